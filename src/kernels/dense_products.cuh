/* A dense layer's steps, as the arguments of the operations that take them. */
#pragma once

#include "kernels/column_sum.cuh"
#include "kernels/dense_group.h"
#include "kernels/layer_product.cuh"

#include <warpwise/dense.h>

static ww_matrix weight_matrix(const ww_dense_args *args, bool is_turned)
{
    bool is_stored_turned = args->weight_is_transposed;
    return {args->weight, is_stored_turned ? args->inputs : args->outputs,
            is_turned != is_stored_turned};
}

static ww_matmul_args forward_product(const ww_dense_args *args)
{
    ww_matmul_args forward =
        product(args, args->rows, args->outputs, args->inputs, {args->input, args->inputs},
                weight_matrix(args, false), args->output);
    forward.bias = args->bias;
    forward.before_activation = args->before_activation;
    forward.activation = args->activation;
    forward.residual = args->residual;
    return forward;
}

/* It stores Z, for another kernel to activate. */
static ww_matmul_args unactivated_product(const ww_dense_args *args)
{
    ww_matmul_args forward = forward_product(args);
    forward.c = args->before_activation ? args->before_activation : args->output;
    forward.before_activation = NULL;
    forward.activation = WW_IDENTITY;
    return forward;
}

static ww_matmul_args input_product(const ww_dense_args *args, const void *grad_sums)
{
    ww_matmul_args backward =
        product(args, args->rows, args->inputs, args->outputs, {grad_sums, args->outputs},
                weight_matrix(args, true), args->grad_input);
    backward.activation = args->previous_activation;
    backward.slope_at = args->previous_activation ? args->previous_before_activation : NULL;
    return backward;
}

static ww_matmul_args weight_product(const ww_dense_args *args, const void *grad_sums)
{
    bool is_turned = args->weight_is_transposed;
    ww_matrix input = {args->input, args->inputs, !is_turned};
    ww_matrix gradient = {grad_sums, args->outputs, is_turned};
    ww_matmul_args backward = is_turned ? product(args, args->outputs, args->inputs, args->rows,
                                                  gradient, input, args->grad_weight)
                                        : product(args, args->inputs, args->outputs, args->rows,
                                                  input, gradient, args->grad_weight);
    backward.c_is_f32 = true;
    backward.accumulate = args->accumulate;
    return backward;
}

static ww_column_sum_args bias_sum(const ww_dense_args *args)
{
    return {.type = args->type,
            .rows = args->rows,
            .columns = args->outputs,
            .input = args->grad_output,
            .output = args->grad_bias,
            .accumulate = args->accumulate};
}
