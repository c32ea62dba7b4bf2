#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/sequence_mean.h>

static ww_sequence_mean_args sizes_of(const Pass *pass, const Layer *layer)
{
    return (ww_sequence_mean_args){
        .type = pass->model->type,
        .batch = pass->batch,
        .tokens = pass->length,
        .width = features_of(layer),
        .lengths = pass->lengths,
    };
}

static void forward(Pass *pass, Layer *layer)
{
    ww_sequence_mean_args args = sizes_of(pass, layer);
    layer->now.output = new_like(pass, layer);
    args.input = output_of(pass, layer->input);
    args.output = use(pass, layer->now.output);
    RUN(pass, ww_sequence_mean_forward, &args);
}

static void backward(Pass *pass, Layer *layer)
{
    ww_sequence_mean_args args = sizes_of(pass, layer);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_input = new_gradient(pass, layer->input);
    RUN(pass, ww_sequence_mean_backward, &args);
}

static const LayerKind sequence_mean = {forward, backward};

Layer *add_sequence_mean(Network *network, Layer *input)
{
    Layer *layer = network_add_layer(network, &sequence_mean, "mean", input);
    layer->shape.is_per_token = false;
    return layer;
}
