#include "harness/lesson.h"
#include "support/text.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

/* Each picture comes twice, so that pinning for every frame takes more calls than two buffers. */
enum { PICTURES = 2, FRAMES = 2 * PICTURES };

void open_mirror(int height, int width);
void mirror_frame(float *const rows[], int height, int width);
void close_mirror(void);

static void deliver(const float *device_input, float *device_output, int height, int width)
{
    size_t row_bytes = (size_t)width * sizeof(float);
    float **rows = (float **)allocate((size_t)height, sizeof *rows);
    for (int y = 0; y < height; y++) {
        rows[y] = allocate(row_bytes, 1);
        cudaMemcpy(rows[y], device_input + (size_t)y * width, row_bytes, cudaMemcpyDeviceToHost);
    }
    mirror_frame(rows, height, width);
    for (int y = 0; y < height; y++) {
        cudaMemcpy(device_output + (size_t)y * width, rows[y], row_bytes, cudaMemcpyHostToDevice);
        free(rows[y]);
    }
    free((void *)rows);
}

static void launch(const Problem *problem)
{
    int height = (int)setting(problem, "height");
    int width = (int)setting(problem, "width");
    open_mirror(height, width);
    for (int frame = 0; frame < FRAMES; frame++) {
        int picture = frame % PICTURES;
        deliver(problem->input[picture], problem->output[picture], height, width);
    }
    close_mirror();
}

static Shape shape(const Problem *problem)
{
    int64_t width = setting(problem, "width");
    int64_t pixels = setting(problem, "height") * width;
    return (Shape){.input = {pixels, pixels}, .output = {pixels, pixels}, .output_columns = width};
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t width = setting(problem, "width");
    int64_t pixels = setting(problem, "height") * width;
    for (int picture = 0; picture < PICTURES; picture++) {
        for (int64_t i = 0; i < pixels; i++) {
            int64_t x = i % width;
            expected[picture][i] = problem->input[picture][i - x + width - 1 - x];
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"height", "width"},
    .shape = shape,
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"the first frame", "the second frame"},
};
