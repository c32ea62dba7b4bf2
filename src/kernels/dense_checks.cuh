/* What the dense layer's calls refuse. */
#pragma once

#include "kernels/dense_products.cuh"

static ww_status check_shape(const char *operation, const ww_dense_args *args)
{
    if (!args) {
        return ww_refuse(operation, "args is NULL");
    }
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(check_matrix(operation, "rows", args->rows, "inputs", args->inputs));
    WW_TRY(check_matrix(operation, "rows", args->rows, "outputs", args->outputs));
    WW_TRY(check_matrix(operation, "inputs", args->inputs, "outputs", args->outputs));
    WW_TRY(check_activation(operation, "activation", args->activation));
    return check_activation(operation, "previous_activation", args->previous_activation);
}

static ww_status check_forward(const char *operation, const ww_dense_args *args)
{
    ww_type type = args->type;
    bool has_no_output = !args->rows || !args->outputs;
    bool has_no_terms = has_no_output || !args->inputs;
    WW_TRY(ww_check_buffer(operation, "input", args->input, type, has_no_terms));
    WW_TRY(ww_check_buffer(operation, "weight", args->weight, type, has_no_terms));
    WW_TRY(ww_check_buffer(operation, "bias", args->bias, type, true));
    WW_TRY(ww_check_buffer(operation, "residual", args->residual, type, true));
    WW_TRY(ww_check_buffer(operation, "before_activation", args->before_activation, type, true));
    return ww_check_buffer(operation, "output", args->output, type, has_no_output);
}

static ww_status check_backward(const char *operation, const ww_dense_args *args)
{
    ww_type type = args->type;
    bool has_no_output = !args->rows || !args->outputs;
    bool has_no_terms = has_no_output || !args->inputs;
    bool needs_previous =
        args->previous_activation && args->grad_input && args->rows && args->inputs;
    if (args->previous_before_activation && !args->previous_activation) {
        return ww_refuse(
            operation, "previous_before_activation is given, and there is no previous_activation");
    }
    WW_TRY(ww_check_buffer(operation, "grad_output", args->grad_output, type, has_no_output));
    WW_TRY(ww_check_buffer(operation, "before_activation", args->before_activation, type,
                           has_no_output || !needs_slope(args)));
    WW_TRY(
        ww_check_buffer(operation, "input", args->input, type, has_no_terms || !args->grad_weight));
    WW_TRY(ww_check_buffer(operation, "weight", args->weight, type,
                           has_no_terms || !args->grad_input));
    WW_TRY(ww_check_buffer(operation, "previous_before_activation",
                           args->previous_before_activation, type, !needs_previous));
    WW_TRY(ww_check_buffer(operation, "grad_input", args->grad_input, type, true));
    WW_TRY(ww_check_buffer(operation, "grad_weight", args->grad_weight, WW_F32, true));
    return ww_check_buffer(operation, "grad_bias", args->grad_bias, WW_F32, true);
}

static ww_status check_layers(const char *operation, const ww_dense_args *layers, int count)
{
    WW_TRY(ww_check_size(operation, "count", count));
    if (!layers && count > 0) {
        return ww_refuse(operation, "layers is NULL");
    }
    for (int i = 0; i < count; i++) {
        WW_TRY(check_shape(operation, &layers[i]));
    }
    return WW_SUCCESS;
}
