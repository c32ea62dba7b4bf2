/* An activation on its own. With the setting `fuse`, a dense layer's epilogue does this instead. */
#include "models/layers.h"
#include "models/pass.h"

static ww_activation_args sizes_of(Pass *pass, const Layer *layer)
{
    return (ww_activation_args){
        .type = pass->model->type,
        .activation = layer->activation,
        .count = rows_of(pass, layer) * features_of(layer),
        .input = output_of(pass, layer->input),
    };
}

static void forward(Pass *pass, Layer *layer)
{
    ww_activation_args args = sizes_of(pass, layer);
    layer->now.output = new_like(pass, layer);
    args.output = use(pass, layer->now.output);
    RUN(pass, ww_activation_forward, &args);
}

static void backward(Pass *pass, Layer *layer)
{
    ww_activation_args args = sizes_of(pass, layer);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_input = new_gradient(pass, layer->input);
    RUN(pass, ww_activation_backward, &args);
}

static const LayerKind activation_kind = {forward, backward, forward};

Layer *add_activation(Network *network, Layer *input, ww_activation activation)
{
    Layer *layer = network_add_layer(network, &activation_kind, "activation", input);
    layer->activation = activation;
    return layer;
}
