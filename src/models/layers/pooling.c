#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/pooling.h>

enum { SIDE = 2 };

static ww_pooling_args sizes_of(const Pass *pass, const Layer *layer)
{
    Shape image = layer->input->shape;
    return (ww_pooling_args){
        .type = pass->model->type,
        .kind = WW_MAX_POOLING,
        .batch = pass->batch,
        .height = image.height,
        .width = image.width,
        .channels = image.channels,
        .window_height = SIDE,
        .window_width = SIDE,
    };
}

static void forward(Pass *pass, Layer *layer)
{
    ww_pooling_args args = sizes_of(pass, layer);
    layer->now.output = new_like(pass, layer);
    if (is_training(pass)) {
        layer->now.saved = new_slot(pass, ww_pooling_indices_bytes(&args));
    }
    args.input = output_of(pass, layer->input);
    args.output = use(pass, layer->now.output);
    args.indices = use(pass, layer->now.saved);
    RUN(pass, ww_pooling_forward, &args);
}

static void backward(Pass *pass, Layer *layer)
{
    ww_pooling_args args = sizes_of(pass, layer);
    args.indices = use(pass, layer->now.saved);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_input = new_gradient(pass, layer->input);
    RUN(pass, ww_pooling_backward, &args);
}

static const LayerKind max_pooling = {forward, backward};

Layer *add_max_pooling(Network *network, Layer *input)
{
    Layer *layer = network_add_layer(network, &max_pooling, "pool", input);
    layer->shape.height /= SIDE;
    layer->shape.width /= SIDE;
    return layer;
}
