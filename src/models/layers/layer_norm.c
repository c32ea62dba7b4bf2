#include "models/layers/layer_norm.h"

#include "models/layers/dense.h"

#include <warpwise/fused.h>

ww_layer_norm_args layer_norm_sizes(const Pass *pass, const Layer *layer)
{
    return (ww_layer_norm_args){
        .type = pass->model->type,
        .rows = rows_of(pass, layer),
        .columns = features_of(layer),
        .weight = weights_of(pass, layer->weight),
        .bias = weights_of(pass, layer->bias),
        .accumulate = pass->part > 0,
    };
}

static ww_layer_norm_args inputs_of(Pass *pass, const Layer *layer)
{
    ww_layer_norm_args args = layer_norm_sizes(pass, layer);
    args.input = output_of(pass, layer->input);
    return args;
}

float *new_statistics(Pass *pass, Layer *layer)
{
    layer->now.saved = new_slot(pass, (size_t)rows_of(pass, layer) * 2 * sizeof(float));
    return use(pass, layer->now.saved);
}

static ww_layer_norm_args forward_arguments(Pass *pass, Layer *layer, bool keeps_statistics)
{
    ww_layer_norm_args args = inputs_of(pass, layer);
    layer->now.output = new_like(pass, layer);
    args.output = use(pass, layer->now.output);
    args.statistics = keeps_statistics ? new_statistics(pass, layer) : NULL;
    return args;
}

static void normalise(Pass *pass, ww_layer_norm_args args)
{
    if (is_launching(pass)) {
        pass->status = ww_layer_norm_forward(&args, NULL, 0, pass->stream);
    }
}

static void forward(Pass *pass, Layer *layer)
{
    normalise(pass, forward_arguments(pass, layer, is_training(pass)));
}

static void recompute(Pass *pass, Layer *layer)
{
    normalise(pass, forward_arguments(pass, layer, false));
}

static void forward_with(Pass *pass, Layer *layer, const ww_dense_args *product)
{
    ww_dense_norm_args args = {*product, forward_arguments(pass, layer, is_training(pass))};
    RUN_WITH(pass, ww_dense_norm_forward, ww_dense_norm_workspace_bytes, &args);
}

ww_layer_norm_args norm_gradient_arguments(Pass *pass, Layer *layer, Slot grad_input)
{
    ww_layer_norm_args args = inputs_of(pass, layer);
    args.statistics = use(pass, layer->now.saved);
    /* If the input was also a residual, a gradient has come back along that path already. */
    args.grad_sum = use(pass, layer->input->now.gradient);
    layer->input->now.gradient = grad_input;
    args.grad_input = use(pass, grad_input);
    args.grad_weight = gradient_of(pass, layer->weight);
    args.grad_bias = gradient_of(pass, layer->bias);
    return args;
}

void settle_norm_output(Pass *pass, Layer *layer, ww_layer_norm_args *args)
{
    if (!layer->now.output && !layer->now.is_implied) {
        layer->now.output = new_like(pass, layer);
        args->rewrites_output = true;
    }
    args->output = use(pass, layer->now.output);
}

void imply_norm_output(const Pass *pass, Layer *layer)
{
    ww_dense_args next = dense_sizes(pass, layer + 1);
    layer->now.is_implied = !layer->now.output && ww_dense_norm_gradients_is_fused(&next);
}

static void find_gradients(Pass *pass, const ww_dense_args *waiting, int count)
{
    ww_dense_norm_gradient_args group[MOST_WAITING] = {0};
    bool is_last_part = pass->part == pass->model->config.micro_batches - 1;
    for (int i = 0; i < count; i++) {
        const Layer *dense = pass->waiting[i];
        const Layer *norm = dense->input;
        group[i].dense = waiting[i];
        if (!dense->shares_weight) {
            group[i].squares = is_last_part ? pass->squares : NULL;
            pass->squared_count += dense->weight->padded_count;
        }
        if (norm->now.is_implied) {
            group[i].norm = inputs_of(pass, norm);
            group[i].norm.statistics = use(pass, norm->now.saved);
        }
    }
    size_t bytes = ww_dense_norm_gradients_workspace_bytes(group, count);
    void *workspace = use(pass, new_slot(pass, bytes));
    if (is_launching(pass)) {
        pass->status = ww_dense_norm_gradients(group, count, workspace, bytes, pass->stream);
    }
}

static ww_layer_norm_args backward_arguments(Pass *pass, Layer *layer)
{
    ww_layer_norm_args args = norm_gradient_arguments(pass, layer, new_like(pass, layer));
    args.grad_output = use(pass, layer->now.gradient);
    return args;
}

static void backward(Pass *pass, Layer *layer)
{
    if (goes_back_with_block(pass, layer)) {
        between_attentions_backward(pass, layer, NULL);
        settle_waiting_gradients(pass);
        return;
    }
    ww_layer_norm_args args = backward_arguments(pass, layer);
    RUN_WITH(pass, ww_layer_norm_backward, ww_layer_norm_workspace_bytes, &args);
}

static void backward_with(Pass *pass, Layer *layer, const ww_dense_args *product)
{
    if (goes_back_with_block(pass, layer)) {
        between_attentions_backward(pass, layer, product);
        return;
    }
    ww_dense_norm_args args = {*product, backward_arguments(pass, layer)};
    imply_norm_output(pass, layer);
    settle_norm_output(pass, layer, &args.norm);
    RUN_WITH(pass, ww_dense_norm_backward, ww_dense_norm_workspace_bytes, &args);
    layer->now.is_done = true;
}

static const LayerKind alone = {forward, backward, recompute};
static const LayerKind fused = {forward,      backward,      recompute,
                                forward_with, backward_with, find_gradients};

Layer *add_layer_norm(Network *network, const char *name, Layer *input)
{
    Layer *layer = network_add_layer(network, network->config->fuse ? &fused : &alone, name, input);
    ParameterPlan zeros = {PARAMETER_VECTOR, {features_of(layer)}};
    ParameterPlan ones = {PARAMETER_VECTOR, {features_of(layer)}, .mean = 1};
    layer->weight = network_add_parameter(network, layer, "weight", ones);
    layer->bias = network_add_parameter(network, layer, "bias", zeros);
    return layer;
}
