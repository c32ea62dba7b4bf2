/* A dense layer is three products and a column sum. With Z = X W + b, and dZ = dY f'(Z):
 *
 *     Y = f(Z)      dX = dZ W^T      dW = X^T dZ      db = the column sums of dZ
 *
 * The products' epilogues do the rest of the forward pass. One kernel makes dZ and sums it. */
#include "kernels/column_sum.cuh"
#include "kernels/dense_group.h"
#include "kernels/dense_narrow.h"

#include <warpwise/dense.h>
#include <warpwise/matmul.h>

static ww_matrix weight_matrix(const ww_dense_args *args, bool is_turned)
{
    bool is_stored_turned = args->weight_is_transposed;
    return {args->weight, is_stored_turned ? args->inputs : args->outputs,
            is_turned != is_stored_turned};
}

static ww_matmul_args product(const ww_dense_args *args, int64_t m, int64_t n, int64_t k,
                              ww_matrix a, ww_matrix b, void *c)
{
    return {.type = args->type,
            .m = m,
            .n = n,
            .k = k,
            .a = a,
            .b = b,
            .c = c,
            .c_stride = n,
            .tf32 = args->tf32};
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

static bool needs_slope(const ww_dense_args *args)
{
    return args->activation && !args->grad_output_has_slope;
}

/* dZ comes first in the workspace, with room to align it, and each step in turn has the rest. */
static size_t grad_sums_bytes(const ww_dense_args *args)
{
    int64_t bytes = args->rows * args->outputs * (int64_t)ww_type_bytes(args->type);
    return needs_slope(args) && bytes ? (size_t)(ww_ceil_div(bytes, LINE_BYTES) + 1) * LINE_BYTES
                                      : 0;
}

static size_t larger_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* A product's needs can depend on whether it has an epilogue, and so on which pointers are NULL.
 * This asks about both kinds. */
static size_t product_bytes(ww_matmul_args product)
{
    product.bias = product.slope_at = product.residual = product.before_activation = NULL;
    size_t plain = ww_matmul_workspace_bytes(&product);
    product.accumulate = true;
    return larger_size(plain, ww_matmul_workspace_bytes(&product));
}

/* A weight with few tiles takes less time as a group of one than as an ordinary product. */
static bool is_better_as_group(const ww_dense_args *args)
{
    const int64_t most_weights = 1 << 22;
    return args->inputs * args->outputs < most_weights && shape_suits_group(args, args);
}

static size_t workspace_for(const ww_dense_args *args)
{
    ww_column_sum_args sum = bias_sum(args);
    size_t steps = larger_size(product_bytes(input_product(args, NULL)),
                               product_bytes(weight_product(args, NULL)));
    steps = larger_size(steps, ww_column_sum_workspace_bytes(&sum));
    if (is_better_as_group(args)) {
        steps = larger_size(steps, group_workspace_bytes(args, 1, GroupPlan{}));
    }
    return larger_size(product_bytes(forward_product(args)), grad_sums_bytes(args) + steps);
}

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

/* Its tiles are wide, so the columns must nearly fill them. */
static bool suits_narrow(const ww_dense_args *args, int64_t depth, int64_t columns)
{
    int64_t covered = ww_ceil_div(columns, TILE_COLUMNS) * TILE_COLUMNS;
    return suits_strips(args) && depth > MOST_NARROW_DEPTH / 2 && depth <= MOST_NARROW_DEPTH &&
           columns > TILE_COLUMNS && 8 * columns >= 7 * covered &&
           fills_hopper(strips_for(args->rows));
}

static bool is_narrow_forward(const ww_dense_args *args)
{
    return (!args->activation || args->activation == WW_GELU) && !args->residual &&
           !args->before_activation && ww_is_aligned(args->bias, WORD_BYTES) &&
           are_vectors(args->input, args->weight, args->output) &&
           suits_narrow(args, args->inputs, args->outputs);
}

static bool is_narrow_backward(const ww_dense_args *args)
{
    return !args->previous_activation &&
           are_vectors(args->grad_output, args->weight, args->grad_input) &&
           suits_narrow(args, args->outputs, args->inputs);
}

size_t ww_dense_workspace_bytes(const ww_dense_args *args)
{
    return check_shape(__func__, args) == WW_SUCCESS ? workspace_for(args) : 0;
}

ww_status ww_dense_forward(const ww_dense_args *args, void *workspace, size_t workspace_bytes,
                           ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(check_forward(__func__, args));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, workspace_for(args)));
    if (is_narrow_forward(args)) {
        return launch_narrow(args, false, stream);
    }
    ww_matmul_args forward = forward_product(args);
    if (!is_bounded(args->activation) || args->residual) {
        return ww_matmul(&forward, workspace, workspace_bytes, stream);
    }
    /* For these two functions a product would pass its sums through the workspace in fp32, which
     * takes longer than activating them once they are stored. */
    forward.c = args->before_activation ? args->before_activation : args->output;
    forward.before_activation = NULL;
    forward.activation = WW_IDENTITY;
    WW_TRY(ww_matmul(&forward, workspace, workspace_bytes, stream));
    ww_activation_args activation = {args->type, args->activation, args->rows * args->outputs,
                                     forward.c, args->output};
    return ww_activation_forward(&activation, stream);
}

ww_status ww_dense_backward(const ww_dense_args *args, void *workspace, size_t workspace_bytes,
                            ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(check_backward(__func__, args));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, workspace_for(args)));
    void *rest = (char *)workspace + grad_sums_bytes(args);
    size_t rest_bytes = workspace_bytes - grad_sums_bytes(args);

    Slope slope = {};
    if (needs_slope(args)) {
        slope = {args->activation, args->before_activation,
                 (char *)workspace + -(uintptr_t)workspace % LINE_BYTES};
    }
    const void *grad_sums = slope.activation ? slope.products : args->grad_output;
    ww_dense_args group = *args;
    group.grad_output = grad_sums;
    bool is_group = is_better_as_group(args) && pointers_suit_group(&group, 1);
    if (slope.activation || (args->grad_bias && !is_group)) {
        WW_TRY(launch_column_sum(__func__, bias_sum(args), slope, (float *)rest, stream));
        group.grad_bias = NULL;
    }
    if (is_narrow_backward(&group)) {
        WW_TRY(launch_narrow(&group, true, stream));
    } else if (args->grad_input) {
        ww_matmul_args backward = input_product(args, grad_sums);
        WW_TRY(ww_matmul(&backward, rest, rest_bytes, stream));
    }
    if (is_group) {
        return launch_group(&group, 1, GroupPlan{}, rest, stream);
    }
    if (args->grad_weight) {
        ww_matmul_args backward = weight_product(args, grad_sums);
        WW_TRY(ww_matmul(&backward, rest, rest_bytes, stream));
    }
    return WW_SUCCESS;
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

static ww_dense_args without_grad_input(ww_dense_args layer)
{
    layer.grad_input = NULL;
    return layer;
}

/* How many layers, from the first on, have shapes that let them share a launch. */
static int group_length(const ww_dense_args *layers, int count)
{
    int length = 0;
    while (length < ww_min(count, MAX_GROUP_LAYERS) && !needs_slope(&layers[length]) &&
           shape_suits_group(&layers[length], &layers[0])) {
        length++;
    }
    return length;
}

size_t ww_dense_gradients_workspace_bytes(const ww_dense_args *layers, int count)
{
    if (check_layers(__func__, layers, count) != WW_SUCCESS) {
        return 0;
    }
    /* A pointer may keep any layer out of its group, and so any layer may start one. */
    size_t bytes = 0;
    for (int i = 0; i < count; i++) {
        int length = group_length(&layers[i], count - i);
        size_t grouped = length ? group_workspace_bytes(&layers[i], length, GroupPlan{}) : 0;
        bytes = larger_size(bytes, larger_size(grouped, workspace_for(&layers[i])));
    }
    return bytes;
}

ww_status ww_dense_gradients(const ww_dense_args *layers, int count, void *workspace,
                             size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_layers(__func__, layers, count));
    for (int i = 0; i < count; i++) {
        ww_dense_args layer = without_grad_input(layers[i]);
        WW_TRY(check_backward(__func__, &layer));
    }
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_dense_gradients_workspace_bytes(layers, count)));
    for (int first = 0; first < count;) {
        int length = group_length(&layers[first], count - first);
        if (length > 0 && pointers_suit_group(&layers[first], length)) {
            WW_TRY(launch_group(&layers[first], length, GroupPlan{}, workspace, stream));
            first += length;
        } else {
            ww_dense_args layer = without_grad_input(layers[first++]);
            WW_TRY(ww_dense_backward(&layer, workspace, workspace_bytes, stream));
        }
    }
    return WW_SUCCESS;
}
