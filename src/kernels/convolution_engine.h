/* What convolution.cu asks of the families of kernels. */
#pragma once

#include "kernels/host.h"

/* Each pass reads two of the first three, and works out the other. IMAGE stands for the input or
 * its gradient, and likewise the rest. */
typedef enum Tensor { IMAGE, WEIGHT, OUTPUT, BIAS, TENSOR_COUNT } Tensor;

/* The sizes along one axis of the image. A tap is one position in the filter. */
typedef struct Side {
    int size, outputs;
    int taps, stride, padding;
} Side;

/* One pass. */
typedef struct Convolution {
    const char *operation;
    ww_type type;
    Tensor result; /* as a result, WEIGHT is of floats */
    int64_t batch;
    int channels, filters;
    Side down, across;
    void *data[TENSOR_COUNT];
} Convolution;

/* A weight's gradient is a sum over all the pixels, which is cut into parts so that the card has
 * enough blocks. An engine writes a whole gradient for each part, one after another. */
typedef struct Plan {
    int tiling, parts;
    bool sums_bias; /* each part is then followed by its share of the bias's gradient */
} Plan;

/* The arguments have been checked, and the result is not empty. */
typedef struct Engine {
    bool (*suits)(const Convolution *c);
    Plan (*plan)(const Convolution *c, int tiling); /* zero leaves the tiling to it */
    ww_status (*launch)(const Convolution *c, Plan plan, ww_stream stream);
    bool needs_alignment; /* of its pointers, to 16 bytes */
} Engine;

const Engine *gathering_convolution(void); /* suits every pass, on every card */
const Engine *direct_convolution(void);
const Engine *wgmma_convolution(void);

/* A tensor, as a matrix with its last axis along the rows. */
typedef struct Matrix {
    void *data;
    ww_type type;
    int64_t rows, columns;
} Matrix;

/* convolution_resize.cu copies a matrix to one of another size, with zeros where it has nothing. */
ww_status launch_resize(const char *operation, Matrix from, Matrix to, bool accumulate,
                        ww_stream stream);

static inline int64_t output_pixels(const Convolution *c)
{
    return c->batch * c->down.outputs * c->across.outputs;
}

/* Every tensor has four axes. The weight's first is the filter, and the output's last. */
typedef struct Sizes {
    int64_t first, height, width, last;
} Sizes;

static inline Sizes sizes_of(const Convolution *c, Tensor tensor)
{
    switch (tensor) {
    case IMAGE:
        return {c->batch, c->down.size, c->across.size, c->channels};
    case WEIGHT:
        return {c->filters, c->down.taps, c->across.taps, c->channels};
    case OUTPUT:
        return {c->batch, c->down.outputs, c->across.outputs, c->filters};
    default:
        return {c->result == OUTPUT, 1, 1, c->filters};
    }
}

static inline Matrix matrix_of(const Convolution *c, Tensor tensor)
{
    Sizes sizes = sizes_of(c, tensor);
    ww_type type = tensor == WEIGHT && c->result == WEIGHT ? WW_F32 : c->type;
    return {c->data[tensor], type, sizes.first * sizes.height * sizes.width, sizes.last};
}

static inline int64_t elements_of(const Convolution *c, Tensor tensor)
{
    Matrix matrix = matrix_of(c, tensor);
    return matrix.rows * matrix.columns;
}
