#include "models/layers/dense.h"

#include "models/layers/layer_norm.h"

#include <math.h>

ww_dense_args dense_sizes(const Pass *pass, const Layer *layer)
{
    const void *turned = layer->now.turned_weight;
    return (ww_dense_args){
        .type = pass->model->type,
        .tf32 = pass->model->config.precision == WW_PRECISION_TF32,
        .rows = rows_of(pass, layer),
        .inputs = features_of(layer->input),
        .outputs = features_of(layer),
        .weight = turned ? turned : weights_of(pass, layer->weight),
        .weight_is_transposed = layer->is_head && !turned,
        .accumulate = pass->part > 0,
    };
}

ww_dense_args dense_forward_product(Pass *pass, Layer *layer)
{
    ww_dense_args args = dense_sizes(pass, layer);
    layer->now.output = new_like(pass, layer);
    args.input = output_of(pass, layer->input);
    args.bias = weights_of(pass, layer->bias);
    args.activation = layer->activation;
    args.before_activation = use(pass, layer->now.saved);
    args.residual = layer->residual ? output_of(pass, layer->residual) : NULL;
    args.output = use(pass, layer->now.output);
    return args;
}

void dense_forward(Pass *pass, Layer *layer)
{
    if (layer->forward_chain && layer->forward_chain(pass, layer)) {
        return;
    }
    if (is_training(pass) && layer->activation == WW_GELU && !pass->recomputes) {
        layer->now.saved = new_like(pass, layer);
    }
    ww_dense_args args = dense_forward_product(pass, layer);
    Layer *next = layer + 1;
    if (!layer->is_head && next->kind->forward_with) {
        next->kind->forward_with(pass, next, &args);
    } else {
        RUN_WITH(pass, ww_dense_forward, ww_dense_workspace_bytes, &args);
    }
}

/* Where the activation's slope is taken. A ReLU's output is positive wherever its argument was. */
static const void *slope_argument(Pass *pass, Layer *layer)
{
    return use(pass, layer->now.saved ? layer->now.saved : layer->now.output);
}

static void multiply_by_slope(Pass *pass, Layer *layer)
{
    ww_activation_args args = {
        .type = pass->model->type,
        .activation = layer->activation,
        .count = rows_of(pass, layer) * features_of(layer),
        .input = slope_argument(pass, layer),
        .grad_output = use(pass, layer->now.gradient),
        .grad_input = use(pass, layer->now.gradient),
    };
    RUN(pass, ww_activation_backward, &args);
}

void dense_backward_with_slope(Pass *pass, Layer *layer, const ww_dense_args *product)
{
    ww_dense_args args = *product;
    args.previous_activation = layer->activation;
    args.previous_before_activation = slope_argument(pass, layer);
    RUN_WITH(pass, ww_dense_backward, ww_dense_workspace_bytes, &args);
    layer->now.gradient_has_slope = true;
}

/* Only the ends of a block's branches have residuals, and with dropout they are no dense layers. */
bool goes_back_with_block(const Pass *pass, const Layer *layer)
{
    const Layer *narrow = layer->input;
    return pass->recomputes && narrow && is_dense(narrow) && narrow->residual &&
           narrow->input->activation;
}

static void find_input_gradient(Pass *pass, Layer *layer)
{
    Layer *input = layer->input;
    ww_dense_args args = dense_sizes(pass, layer);
    args.grad_output = use(pass, layer->now.gradient);
    /* The call that goes back through a whole block finds room for this itself. */
    args.grad_input = goes_back_with_block(pass, input) ? NULL : new_gradient(pass, input);
    if (input->kind->backward_with) {
        input->kind->backward_with(pass, input, &args);
    } else if (is_dense(input) && input->activation) {
        dense_backward_with_slope(pass, input, &args);
    } else {
        RUN_WITH(pass, ww_dense_backward, ww_dense_workspace_bytes, &args);
    }
}

static ww_dense_args parameter_gradients_of(Pass *pass, Layer *layer)
{
    ww_dense_args args = dense_sizes(pass, layer);
    args.input = output_of(pass, layer->input);
    args.grad_output = use(pass, layer->now.gradient);
    args.weight_is_transposed = layer->is_head;
    args.grad_weight = gradient_of(pass, layer->weight);
    args.grad_bias = layer->bias ? gradient_of(pass, layer->bias) : NULL;
    return args;
}

static void find_waiting_gradients(Pass *pass)
{
    ww_dense_args group[MOST_WAITING] = {0};
    int count = pass->waiting_count;
    const Layer *implied = NULL;
    for (int i = 0; i < count; i++) {
        Layer *layer = pass->waiting[i];
        group[i] = parameter_gradients_of(pass, layer);
        implied = layer->input->now.is_implied ? layer->input : implied;
    }
    pass->waiting_count = 0;
    if (implied) {
        implied->kind->find_gradients(pass, group, count);
        return;
    }
    if (count == 1) {
        RUN_WITH(pass, ww_dense_backward, ww_dense_workspace_bytes, &group[0]);
        return;
    }
    size_t bytes = ww_dense_gradients_workspace_bytes(group, count);
    void *workspace = use(pass, new_slot(pass, bytes));
    if (is_launching(pass)) {
        pass->status = ww_dense_gradients(group, count, workspace, bytes, pass->stream);
    }
}

static const Layer *dense_before(const Layer *layer)
{
    const Layer *earlier = layer->input;
    while (earlier && !is_dense(earlier)) {
        earlier = earlier->input;
    }
    return earlier;
}

/* Whether the parameters' gradients should wait for those of the next dense layer to come. A full
 * group waits only for the network's first, which would otherwise be left with a launch alone. */
static bool can_wait(const Pass *pass)
{
    const Layer *layer = pass->waiting[pass->waiting_count - 1];
    const Layer *earlier = dense_before(layer);
    if (!pass->model->config.fuse || !earlier || rows_of(pass, earlier) != rows_of(pass, layer)) {
        return false;
    }
    /* Layers that went back together have no room for as many again. */
    return !dense_before(earlier) || (pass->waiting_count < GROUP_LAYERS && !layer->now.is_done);
}

/* Such a launch gains nothing from a second stream, where it would hold its memory for longer. */
static bool waiting_fill_the_card(const Pass *pass)
{
    const double many_multiply_adds = 1e10;
    double multiply_adds = 0;
    for (int i = 0; i < pass->waiting_count; i++) {
        const Layer *layer = pass->waiting[i];
        multiply_adds += (double)rows_of(pass, layer) * (double)layer->weight->about.count;
    }
    return pass->waiting_count > 1 && multiply_adds > many_multiply_adds;
}

void settle_waiting_gradients(Pass *pass)
{
    if (can_wait(pass)) {
        return;
    }
    if (waiting_fill_the_card(pass)) {
        find_waiting_gradients(pass);
    } else {
        begin_aside(pass);
        find_waiting_gradients(pass);
        end_aside(pass);
    }
}

void dense_backward(Pass *pass, Layer *layer)
{
    if (layer->residual) {
        layer->residual->now.gradient = layer->now.gradient;
    }
    if (layer->activation && !layer->now.gradient_has_slope) {
        multiply_by_slope(pass, layer);
    }
    pass->waiting[pass->waiting_count++] = layer;
    if (!passes_gradient_on(layer)) {
        find_waiting_gradients(pass);
        return;
    }
    find_input_gradient(pass, layer);
    settle_waiting_gradients(pass);
}

static const LayerKind dense = {dense_forward, dense_backward};

Layer *add_dense(Network *network, const char *name, Layer *input, DensePlan plan)
{
    Layer *layer = network_add_layer(network, &dense, name, input);
    layer->shape = (Shape){input->shape.is_per_token, 1, 1, plan.outputs};

    int64_t inputs = features_of(input);
    ParameterPlan weight = {PARAMETER_MATRIX, {inputs, plan.outputs}};
    weight.deviation = plan.deviation ? plan.deviation : 1 / sqrtf((float)inputs);
    ParameterPlan bias = {PARAMETER_VECTOR, {plan.outputs}};
    layer->weight = network_add_parameter(network, layer, "weight", weight);
    layer->bias = network_add_parameter(network, layer, "bias", bias);

    if (plan.activation && !network->config->fuse) {
        return add_activation(network, layer, plan.activation);
    }
    layer->activation = plan.activation;
    return layer;
}

Layer *add_dense_to(Network *network, const char *name, Layer *input, Layer *residual,
                    float deviation)
{
    DensePlan plan = {features_of(residual), .deviation = deviation};
    Layer *layer = add_dense(network, name, input, plan);
    if (network->config->dropout > 0 || !network->config->fuse) {
        return add_dropout(network, layer, residual);
    }
    layer->residual = residual;
    return layer;
}

Layer *add_scores(Network *network, Layer *input, int64_t choices)
{
    Layer *layer = network_add_layer(network, &dense, "head", input);
    layer->shape = (Shape){input->shape.is_per_token, 1, 1, padded_rows(choices)};
    layer->is_head = input->is_kept = true;
    return layer;
}

Layer *add_head(Network *network, Layer *input, int64_t choices)
{
    Layer *layer = add_scores(network, input, choices);
    int64_t inputs = features_of(input);
    ParameterPlan weight = {PARAMETER_MATRIX, {choices, inputs}, .pads_rows = true};
    weight.deviation = 0.5f / sqrtf((float)inputs);
    ParameterPlan bias = {PARAMETER_VECTOR, {choices}, .pads_rows = true};
    layer->weight = network_add_parameter(network, layer, "weight", weight);
    layer->bias = network_add_parameter(network, layer, "bias", bias);
    return layer;
}
