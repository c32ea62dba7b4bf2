#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/batch_norm.h>

enum { RUNNING_MEAN = 2, RUNNING_VARIANCE };

static bool pools(const Layer *layer)
{
    return layer->shape.height != layer->input->shape.height;
}

static ww_batch_norm_args inputs_of(Pass *pass, const Layer *layer)
{
    Shape image = layer->input->shape;
    bool is_pooled = pools(layer);
    float *statistics = use(pass, layer->now.saved);
    return (ww_batch_norm_args){
        .type = pass->model->type,
        .rows = pass->batch * image.height * image.width,
        .channels = image.channels,
        .training = is_training(pass),
        .relu = true,
        .epsilon = 1e-5f,
        .momentum = 0.1f,
        .input = output_of(pass, layer->input),
        .weight = weights_of(pass, layer->weight),
        .bias = weights_of(pass, layer->bias),
        .running_mean = pass->model->master + layer->parameters[RUNNING_MEAN]->offset,
        .running_variance = pass->model->master + layer->parameters[RUNNING_VARIANCE]->offset,
        .mean = statistics,
        .inverse_deviation = statistics ? statistics + image.channels : NULL,
        .accumulate = pass->part > 0,
        .image_height = is_pooled ? image.height : 0,
        .image_width = is_pooled ? image.width : 0,
    };
}

static void forward(Pass *pass, Layer *layer)
{
    layer->now.output = new_like(pass, layer);
    if (is_training(pass)) {
        layer->now.saved = new_slot(pass, (size_t)layer->shape.channels * 2 * sizeof(float));
    }
    ww_batch_norm_args args = inputs_of(pass, layer);
    args.output = use(pass, layer->now.output);
    RUN_WITH(pass, ww_batch_norm_forward, ww_batch_norm_workspace_bytes, &args);
}

static void backward(Pass *pass, Layer *layer)
{
    ww_batch_norm_args args = inputs_of(pass, layer);
    layer->input->now.gradient = pools(layer) ? new_like(pass, layer->input) : layer->now.gradient;
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_input = use(pass, layer->input->now.gradient);
    args.grad_weight = gradient_of(pass, layer->weight);
    args.grad_bias = gradient_of(pass, layer->bias);
    RUN_WITH(pass, ww_batch_norm_backward, ww_batch_norm_workspace_bytes, &args);
}

static const LayerKind batch_norm_relu = {forward, backward};

Layer *add_batch_norm_and_pooling(Network *network, const char *name, Layer *input)
{
    Layer *layer = network_add_layer(network, &batch_norm_relu, name, input);
    ParameterPlan zeros = {PARAMETER_VECTOR, {layer->shape.channels}};
    ParameterPlan ones = {PARAMETER_VECTOR, {layer->shape.channels}, .mean = 1};
    layer->weight = network_add_parameter(network, layer, "weight", ones);
    layer->bias = network_add_parameter(network, layer, "bias", zeros);
    zeros.kind = ones.kind = PARAMETER_STATISTIC;
    layer->parameters[RUNNING_MEAN] = network_add_parameter(network, layer, "running_mean", zeros);
    layer->parameters[RUNNING_VARIANCE] =
        network_add_parameter(network, layer, "running_var", ones);
    if (!network->config->fuse) {
        return add_max_pooling(network, layer);
    }
    layer->shape.height /= 2;
    layer->shape.width /= 2;
    return layer;
}
