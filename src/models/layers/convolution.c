#include "models/layers.h"
#include "models/pass.h"

#include <math.h>
#include <warpwise/convolution.h>

enum { SIDE = 3 };

static ww_convolution_args sizes_of(const Pass *pass, const Layer *layer)
{
    Shape image = layer->input->shape;
    return (ww_convolution_args){
        .type = pass->model->type,
        .batch = pass->batch,
        .height = image.height,
        .width = image.width,
        .channels = image.channels,
        .filters = layer->shape.channels,
        .filter_height = SIDE,
        .filter_width = SIDE,
        .padding_height = SIDE / 2,
        .padding_width = SIDE / 2,
        .weight = weights_of(pass, layer->weight),
        .accumulate = pass->part > 0,
    };
}

static void forward(Pass *pass, Layer *layer)
{
    ww_convolution_args args = sizes_of(pass, layer);
    layer->now.output = new_like(pass, layer);
    args.input = output_of(pass, layer->input);
    args.bias = weights_of(pass, layer->bias);
    args.output = use(pass, layer->now.output);
    RUN_WITH(pass, ww_convolution_forward, ww_convolution_workspace_bytes, &args);
}

static void find_parameter_gradients(Pass *pass, Layer *layer)
{
    ww_convolution_args args = sizes_of(pass, layer);
    args.input = output_of(pass, layer->input);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_weight = gradient_of(pass, layer->weight);
    args.grad_bias = gradient_of(pass, layer->bias);
    RUN_WITH(pass, ww_convolution_backward, ww_convolution_workspace_bytes, &args);
}

static void backward(Pass *pass, Layer *layer)
{
    if (!passes_gradient_on(layer)) {
        find_parameter_gradients(pass, layer);
        return;
    }
    begin_aside(pass);
    find_parameter_gradients(pass, layer);
    end_aside(pass);

    ww_convolution_args args = sizes_of(pass, layer);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_input = new_gradient(pass, layer->input);
    RUN_WITH(pass, ww_convolution_backward, ww_convolution_workspace_bytes, &args);
}

static const LayerKind convolution = {forward, backward};

Layer *add_convolution(Network *network, const char *name, Layer *input, int64_t filters)
{
    Layer *layer = network_add_layer(network, &convolution, name, input);
    layer->shape.channels = filters;
    int64_t channels = input->shape.channels;
    ParameterPlan weight = {PARAMETER_MATRIX, {filters, SIDE, SIDE, channels}};
    weight.deviation = 1 / sqrtf((float)(SIDE * SIDE * channels));
    ParameterPlan bias = {PARAMETER_VECTOR, {filters}};
    layer->weight = network_add_parameter(network, layer, "weight", weight);
    layer->bias = network_add_parameter(network, layer, "bias", bias);
    return layer;
}
