#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/layer_norm.h>

static ww_layer_norm_args inputs_of(Pass *pass, const Layer *layer)
{
    return (ww_layer_norm_args){
        .type = pass->model->type,
        .rows = rows_of(pass, layer),
        .columns = features_of(layer),
        .input = output_of(pass, layer->input),
        .weight = weights_of(pass, layer->weight),
        .bias = weights_of(pass, layer->bias),
        .accumulate = pass->part > 0,
    };
}

static void normalise(Pass *pass, Layer *layer, Slot statistics)
{
    ww_layer_norm_args args = inputs_of(pass, layer);
    layer->now.output = new_like(pass, layer);
    args.output = use(pass, layer->now.output);
    args.statistics = use(pass, statistics);
    if (is_launching(pass)) {
        pass->status = ww_layer_norm_forward(&args, NULL, 0, pass->stream);
    }
}

static void forward(Pass *pass, Layer *layer)
{
    if (is_training(pass)) {
        layer->now.saved = new_slot(pass, (size_t)rows_of(pass, layer) * 2 * sizeof(float));
    }
    normalise(pass, layer, layer->now.saved);
}

static void recompute(Pass *pass, Layer *layer)
{
    normalise(pass, layer, 0);
}

static void backward(Pass *pass, Layer *layer)
{
    Layer *input = layer->input;
    ww_layer_norm_args args = inputs_of(pass, layer);
    args.statistics = use(pass, layer->now.saved);
    args.grad_output = use(pass, layer->now.gradient);
    /* If the input was also a residual, a gradient has come back along that path already. */
    args.grad_sum = use(pass, input->now.gradient);
    args.grad_input = new_gradient(pass, input);
    args.grad_weight = gradient_of(pass, layer->weight);
    args.grad_bias = gradient_of(pass, layer->bias);
    RUN_WITH(pass, ww_layer_norm_backward, ww_layer_norm_workspace_bytes, &args);
}

static const LayerKind layer_norm = {forward, backward, recompute};

Layer *add_layer_norm(Network *network, const char *name, Layer *input)
{
    Layer *layer = network_add_layer(network, &layer_norm, name, input);
    ParameterPlan zeros = {PARAMETER_VECTOR, {features_of(layer)}};
    ParameterPlan ones = {PARAMETER_VECTOR, {features_of(layer)}, .mean = 1};
    layer->weight = network_add_parameter(network, layer, "weight", ones);
    layer->bias = network_add_parameter(network, layer, "bias", zeros);
    return layer;
}
