/* A dense layer is three products and a column sum. With Z = X W + b, and dZ = dY f'(Z):
 *
 *     Y = f(Z)      dX = dZ W^T      dW = X^T dZ      db = the column sums of dZ
 *
 * The products' epilogues do the rest of the forward pass. One kernel makes dZ and sums it. */
#include "kernels/dense_checks.cuh"
#include "kernels/dense_group.h"
#include "kernels/dense_narrow.h"
#include "kernels/matmul_route.h"
#include "kernels/workspace.h"

/* dZ comes first in the workspace, and each step in turn has the rest. */
static void *carve_grad_sums(const ww_dense_args *args, Carver *carver)
{
    size_t elements = needs_slope(args) ? (size_t)(args->rows * args->outputs) : 0;
    return carve(carver, elements * ww_type_bytes(args->type));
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
    size_t plain = route_for(&product).workspace_bytes;
    product.accumulate = true;
    return larger_size(plain, route_for(&product).workspace_bytes);
}

/* A weight with few tiles takes less time as a group of one than as an ordinary product. */
static bool is_better_as_group(const ww_dense_args *args)
{
    const int64_t most_weights = 1 << 22;
    return args->inputs * args->outputs < most_weights && shape_suits_group(args, args);
}

/* Enough for either pass, whatever the pointers. A pass itself checks only for what it needs. */
static size_t workspace_for(const ww_dense_args *args)
{
    ww_column_sum_args sum = bias_sum(args);
    size_t steps = larger_size(product_bytes(input_product(args, NULL)),
                               product_bytes(weight_product(args, NULL)));
    steps = larger_size(steps, ww_column_sum_workspace_bytes(&sum));
    if (is_better_as_group(args)) {
        steps =
            larger_size(steps, group_workspace_bytes(args, 1, cheapest_group_plan(args, 1, false)));
    }
    size_t forward = product_bytes(forward_product(args));
    if (is_bounded(args->activation)) {
        forward = larger_size(forward, product_bytes(unactivated_product(args)));
    }
    Carver counter = {};
    carve_grad_sums(args, &counter);
    return larger_size(forward, carved_bytes(&counter) + steps);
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
    if (is_narrow_forward(args)) {
        return launch_narrow(args, false, stream);
    }
    /* For a sigmoid or a tanh a product would pass its sums through the workspace in fp32, which
     * takes longer than activating them once they are stored. */
    bool activates_afterwards = is_bounded(args->activation) && !args->residual;
    ww_matmul_args forward =
        activates_afterwards ? unactivated_product(args) : forward_product(args);
    Route route = route_for(&forward);
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, route.workspace_bytes));
    WW_TRY(follow_route(route, workspace, stream));
    ww_activation_args activation = {args->type, args->activation, args->rows * args->outputs,
                                     forward.c, args->output};
    return activates_afterwards ? ww_activation_forward(&activation, stream) : WW_SUCCESS;
}

/* The steps of a backward pass. Those that it does not take are zeros. */
typedef struct Backward {
    Slope slope;
    bool sums_columns;
    ww_dense_args after_slope; /* the layer as the products see it, with dZ for `grad_output` */
    bool is_narrow;
    Route of_input, of_weight;
    GroupPlan group;
    size_t step_bytes; /* the most that a step needs */
} Backward;

static Backward plan_backward(const ww_dense_args *args, void *grad_sums)
{
    Backward plan = {.after_slope = *args};
    ww_dense_args *layer = &plan.after_slope;
    if (needs_slope(args)) {
        plan.slope = {args->activation, args->before_activation, grad_sums};
        layer->grad_output = grad_sums;
    }
    if (is_better_as_group(layer) && pointers_suit_group(layer, 1)) {
        plan.group = cheapest_group_plan(layer, 1, false);
        plan.step_bytes = group_workspace_bytes(layer, 1, plan.group);
    } else if (args->grad_weight) {
        ww_matmul_args product = weight_product(args, layer->grad_output);
        plan.of_weight = route_for(&product);
        plan.step_bytes = plan.of_weight.workspace_bytes;
    }
    plan.sums_columns = needs_slope(args) || (args->grad_bias && !plan.group.panels);
    if (plan.sums_columns) {
        ww_column_sum_args sum = bias_sum(args);
        plan.step_bytes = larger_size(plan.step_bytes, ww_column_sum_workspace_bytes(&sum));
        layer->grad_bias = NULL;
    }
    plan.is_narrow = is_narrow_backward(layer);
    if (args->grad_input && !plan.is_narrow) {
        ww_matmul_args product = input_product(args, layer->grad_output);
        plan.of_input = route_for(&product);
        plan.step_bytes = larger_size(plan.step_bytes, plan.of_input.workspace_bytes);
    }
    return plan;
}

/* What a call is given besides its layers. */
typedef struct Call {
    const char *operation;
    void *workspace;
    size_t workspace_bytes;
    ww_stream stream;
    bool only_checks; /* that the workspace is large enough */
} Call;

static ww_status go_back(Call call, const ww_dense_args *args)
{
    Carver carver = {call.workspace};
    Backward plan = plan_backward(args, carve_grad_sums(args, &carver));
    WW_TRY(ww_check_workspace(call.operation, call.workspace, call.workspace_bytes,
                              carved_bytes(&carver) + plan.step_bytes));
    if (call.only_checks) {
        return WW_SUCCESS;
    }
    void *rest = (char *)call.workspace + carved_bytes(&carver);
    ww_stream stream = call.stream;
    if (plan.sums_columns) {
        WW_TRY(
            launch_column_sum(call.operation, bias_sum(args), plan.slope, (float *)rest, stream));
    }
    WW_TRY(plan.is_narrow ? launch_narrow(&plan.after_slope, true, stream)
                          : follow_route(plan.of_input, rest, stream));
    return plan.group.panels ? launch_group(&plan.after_slope, NULL, 1, plan.group, rest, stream)
                             : follow_route(plan.of_weight, rest, stream);
}

ww_status ww_dense_backward(const ww_dense_args *args, void *workspace, size_t workspace_bytes,
                            ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(check_backward(__func__, args));
    return go_back({__func__, workspace, workspace_bytes, stream}, args);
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
        if (length > 0) {
            GroupPlan plan = cheapest_group_plan(&layers[i], length, false);
            bytes = larger_size(bytes, group_workspace_bytes(&layers[i], length, plan));
        }
        bytes = larger_size(bytes, workspace_for(&layers[i]));
    }
    return bytes;
}

/* Takes as many layers, from the first on, as share their launches, and says how many that were. */
static ww_status take_layers(Call call, const ww_dense_args *layers, int count, int *taken)
{
    *taken = group_length(layers, count);
    if (*taken == 0 || !pointers_suit_group(layers, *taken)) {
        *taken = 1;
        ww_dense_args layer = without_grad_input(layers[0]);
        return go_back(call, &layer);
    }
    GroupPlan plan = cheapest_group_plan(layers, *taken, false);
    WW_TRY(ww_check_workspace(call.operation, call.workspace, call.workspace_bytes,
                              group_workspace_bytes(layers, *taken, plan)));
    return call.only_checks ? WW_SUCCESS
                            : launch_group(layers, NULL, *taken, plan, call.workspace, call.stream);
}

static ww_status take_all_layers(Call call, const ww_dense_args *layers, int count)
{
    for (int first = 0, taken = 0; first < count; first += taken) {
        WW_TRY(take_layers(call, &layers[first], count - first, &taken));
    }
    return WW_SUCCESS;
}

ww_status ww_dense_gradients(const ww_dense_args *layers, int count, void *workspace,
                             size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_layers(__func__, layers, count));
    for (int i = 0; i < count; i++) {
        ww_dense_args layer = without_grad_input(layers[i]);
        WW_TRY(check_backward(__func__, &layer));
    }
    Call call = {__func__, workspace, workspace_bytes, stream};
    /* Unless one step takes all the layers, none may start before all are known to have room. */
    bool is_one_step =
        count <= 1 || (group_length(layers, count) == count && pointers_suit_group(layers, count));
    if (!is_one_step) {
        Call rehearsal = call;
        rehearsal.only_checks = true;
        WW_TRY(take_all_layers(rehearsal, layers, count));
    }
    return take_all_layers(call, layers, count);
}
