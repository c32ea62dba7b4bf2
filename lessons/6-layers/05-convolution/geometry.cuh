/* Which pixel meets which. Pixels are numbered through the whole batch, in the order of memory. */
#pragma once

#include "layer.h"

enum { THREADS = 256, NOWHERE = -1 };

__device__ inline int64_t thread_index(void)
{
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__host__ __device__ inline int taps_of(const Layer &layer)
{
    return layer.filters.height * layer.filters.width;
}

/* The numbers in one filter, and so in the patch of an image that it covers. */
__host__ __device__ inline int patch_size(const Layer &layer)
{
    return taps_of(layer) * layer.in.channels;
}

typedef struct Place {
    int image, row, column;
} Place;

__device__ inline Place place_of(Images images, unsigned pixel)
{
    unsigned row = pixel / images.width;
    return {(int)(row / images.height), (int)(row % images.height), (int)(pixel % images.width)};
}

__device__ inline int pixel_at(Images images, int image, int row, int column)
{
    bool is_inside = row >= 0 && row < images.height && column >= 0 && column < images.width;
    return is_inside ? (image * images.height + row) * images.width + column : NOWHERE;
}

/* The input pixel that an output pixel reads through a tap. In the padding there is none. */
__device__ inline int pixel_read(const Layer &layer, int output, unsigned tap)
{
    Place at = place_of(layer.out, output);
    int row = at.row * layer.stride + (int)(tap / layer.filters.width) - layer.padding;
    int column = at.column * layer.stride + (int)(tap % layer.filters.width) - layer.padding;
    return pixel_at(layer.in, at.image, row, column);
}

/* The reverse: the output pixel that reads an input pixel through a tap. The filter may never have
 * stopped there. */
__device__ inline int pixel_reading(const Layer &layer, int input, unsigned tap)
{
    Place at = place_of(layer.in, input);
    int row = at.row - (int)(tap / layer.filters.width) + layer.padding;
    int column = at.column - (int)(tap % layer.filters.width) + layer.padding;
    if (row % layer.stride != 0 || column % layer.stride != 0) {
        return NOWHERE;
    }
    return pixel_at(layer.out, at.image, row / layer.stride, column / layer.stride);
}

/* The matrices of the three products. The first and the fourth exist nowhere in memory. */
typedef enum Matrix {
    PATCHES,       /* output pixels x (tap, channel) */
    FILTERS,       /* filters x (tap, channel) */
    GRADIENTS,     /* output pixels x filters */
    READERS,       /* input pixels x (tap, filter): the gradient of whatever read the pixel */
    FILTERS_BY_TAP /* (tap, filter) x channels */
} Matrix;

typedef struct Size {
    int rows, columns;
} Size;

__host__ __device__ inline Size size_of(const Layer &layer, Matrix matrix)
{
    int readers = taps_of(layer) * layer.out.channels;
    const Size sizes[] = {{pixels_of(layer.out), patch_size(layer)},
                          {layer.out.channels, patch_size(layer)},
                          {pixels_of(layer.out), layer.out.channels},
                          {pixels_of(layer.in), readers},
                          {readers, layer.in.channels}};
    return sizes[matrix];
}

/* Where an element of such a matrix is stored, or NULL if it is a zero. */
template <Matrix MATRIX> __device__ const __half *find(const Layer &layer, int row, unsigned column)
{
    unsigned channels = layer.in.channels;
    unsigned filters = layer.out.channels;
    if (MATRIX == PATCHES) {
        int64_t pixel = pixel_read(layer, row, column / channels);
        return pixel == NOWHERE ? NULL : &layer.x[pixel * channels + column % channels];
    }
    if (MATRIX == READERS) {
        int64_t pixel = pixel_reading(layer, row, column / filters);
        return pixel == NOWHERE ? NULL : &layer.grad_y[pixel * filters + column % filters];
    }
    if (MATRIX == FILTERS_BY_TAP) {
        return &layer.w[(row % filters * taps_of(layer) + row / filters) * channels + column];
    }
    return (MATRIX == FILTERS ? layer.w : layer.grad_y) +
           (int64_t)row * size_of(layer, MATRIX).columns + column;
}

/* WIDTH neighbouring elements, which move in one instruction. */
template <int WIDTH> struct alignas(WIDTH * sizeof(__half)) Run {
    __half elements[WIDTH];
};

/* A run must lie within one pixel, so WIDTH must divide the channels and the filters. */
template <Matrix MATRIX, int WIDTH>
__device__ Run<WIDTH> load_run(const Layer &layer, int row, int column)
{
    Size size = size_of(layer, MATRIX);
    bool exists = row < size.rows && column < size.columns;
    const __half *start = exists ? find<MATRIX>(layer, row, column) : NULL;
    return start ? *(const Run<WIDTH> *)start : Run<WIDTH>{};
}

enum { VECTOR = 8 };

static inline bool has_vectors(const Layer &layer)
{
    return layer.in.channels % VECTOR == 0 && layer.out.channels % VECTOR == 0;
}
