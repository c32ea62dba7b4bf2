/* The layer's arrays, and its products. Sequences are steps x batch x width. */
#pragma once

#include "harness/lesson.h"

#include <cuda_fp16.h>
#include <cuda_runtime.h>

enum { X, INPUT_WEIGHT, HIDDEN_WEIGHT, INPUT_BIAS, HIDDEN_BIAS, GRAD_Y };
enum { Y, GRAD_X, GRAD_INPUT_WEIGHT, GRAD_HIDDEN_WEIGHT, GRAD_INPUT_BIAS, GRAD_HIDDEN_BIAS };
enum { RESET, UPDATE, NEW, GATES };

/* What the backward pass needs of one unit at one step. */
typedef struct alignas(16) Gates {
    float reset, update, candidate, hidden_new;
} Gates;

typedef struct Layer {
    int steps, batch, inputs, hidden;
    const __half *x, *input_weight, *hidden_weight, *input_bias, *hidden_bias, *grad_y;
    __half *y, *grad_x;
    float *grad_input_weight, *grad_hidden_weight, *grad_input_bias, *grad_hidden_bias;

    /* These lie in the workspace, and are sequences too. */
    Gates *gates;
    float *input_sums;                          /* W_i x */
    __half *grad_input_sums, *grad_hidden_sums; /* of W_i x and W_h h */
    /* These have one step. */
    float *hidden_sums;           /* W_h h */
    float *direct, *through_sums; /* the two ways by which a state's gradient comes back */

    __half *turned_weight; /* the transpose of hidden_weight */
    char *room;            /* for the library */
    size_t room_bytes;

    cudaStream_t stream;
} Layer;

/* Some steps in a row. */
typedef struct Span {
    int first, count;
} Span;

/* Ours or the vendor's. */
typedef void Multiply(const Layer *l, ww_matmul_args product);

void launch_hoisted_with(const Problem *problem, Multiply *multiply);

/* Where a step starts in a sequence of this width. */
template <typename T> static T *at_step(const Layer *l, T *sequence, int step, int width)
{
    return sequence ? sequence + (int64_t)step * l->batch * width : NULL;
}

template <typename T>
static ww_matmul_args product(int m, int n, int k, ww_matrix a, ww_matrix b, T *c)
{
    return {WW_F16, m, n, k, a, b, c, n, sizeof(T) == sizeof(float)};
}

static inline ww_matmul_args input_product(const Layer *l, Span span)
{
    int sums = GATES * l->hidden;
    ww_matrix x = {at_step(l, l->x, span.first, l->inputs), l->inputs};
    return product(span.count * l->batch, sums, l->inputs, x, {l->input_weight, l->inputs, true},
                   at_step(l, l->input_sums, span.first, sums));
}

static inline ww_matmul_args hidden_product(const Layer *l, int step)
{
    ww_matrix state = {at_step(l, l->y, step - 1, l->hidden), l->hidden};
    return product(l->batch, GATES * l->hidden, l->hidden, state,
                   {l->hidden_weight, l->hidden, true}, l->hidden_sums);
}

static inline ww_matmul_args grad_state_product(const Layer *l, int step)
{
    int sums = GATES * l->hidden;
    ww_matrix gradient = {at_step(l, l->grad_hidden_sums, step, sums), sums};
    return product(l->batch, l->hidden, sums, gradient, {l->hidden_weight, l->hidden},
                   l->through_sums);
}

static inline ww_matmul_args grad_x_product(const Layer *l, Span span)
{
    int sums = GATES * l->hidden;
    ww_matrix gradient = {at_step(l, l->grad_input_sums, span.first, sums), sums};
    return product(span.count * l->batch, l->inputs, sums, gradient, {l->input_weight, l->inputs},
                   at_step(l, l->grad_x, span.first, l->inputs));
}

/* The span with the last step comes first, and the others add to what it wrote. */
static inline ww_matmul_args weight_product(const Layer *l, Span span, const __half *grad_sums,
                                            ww_matrix operand, float *grad_weight)
{
    int sums = GATES * l->hidden;
    ww_matrix gradient = {at_step(l, grad_sums, span.first, sums), sums, true};
    ww_matmul_args args =
        product(sums, (int)operand.stride, span.count * l->batch, gradient, operand, grad_weight);
    args.accumulate = span.first + span.count < l->steps;
    return args;
}

static inline ww_matmul_args grad_input_weight_product(const Layer *l, Span span)
{
    ww_matrix x = {at_step(l, l->x, span.first, l->inputs), l->inputs};
    return weight_product(l, span, l->grad_input_sums, x, l->grad_input_weight);
}

/* Each step's gradient goes with the state before it. Step 0's is zero, and is left out. */
static inline ww_matmul_args grad_hidden_weight_product(const Layer *l, Span span)
{
    if (span.first == 0) {
        span = {1, span.count - 1};
    }
    ww_matrix states = {at_step(l, l->y, span.first - 1, l->hidden), l->hidden};
    return weight_product(l, span, l->grad_hidden_sums, states, l->grad_hidden_weight);
}
