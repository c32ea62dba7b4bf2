/* What lesson.cu shares with vendor.cu. */
#pragma once

#include "harness/lesson.h"

#include <cuda_fp16.h>

enum { X, W, GRAD_Y };      /* the harness's inputs */
enum { Y, GRAD_X, GRAD_W }; /* and its outputs */

typedef struct Images {
    int count, height, width, channels;
} Images;

/* The filters are stored like images, so all three tensors have the same kind of shape. */
typedef struct Layer {
    Images in, filters, out;
    int stride, padding;
    const __half *x, *w, *grad_y;
    __half *y, *grad_x;
    float *grad_w;
} Layer;

/* With an odd window and a stride of 1, this padding keeps the images' size. */
static inline Layer layer_of(const Problem *problem)
{
    int window = (int)setting(problem, "window");
    int stride = (int)setting(problem, "stride");
    int padding = window / 2;
    Images in = {(int)setting(problem, "batch"), (int)setting(problem, "height"),
                 (int)setting(problem, "width"), (int)setting(problem, "channels")};
    Images filters = {(int)setting(problem, "filters"), window, window, in.channels};
    Images out = {in.count, (in.height + 2 * padding - window) / stride + 1,
                  (in.width + 2 * padding - window) / stride + 1, filters.count};
    return {.in = in,
            .filters = filters,
            .out = out,
            .stride = stride,
            .padding = padding,
            .x = (const __half *)problem->input[X],
            .w = (const __half *)problem->input[W],
            .grad_y = (const __half *)problem->input[GRAD_Y],
            .y = (__half *)problem->output[Y],
            .grad_x = (__half *)problem->output[GRAD_X],
            .grad_w = problem->output[GRAD_W]};
}

__host__ __device__ inline int pixels_of(Images images)
{
    return images.count * images.height * images.width;
}

__host__ __device__ inline int64_t elements_of(Images images)
{
    return (int64_t)pixels_of(images) * images.channels;
}
