#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/dropout.h>

/* Each rank, micro-batch and layer has a seed of its own, and the count of steps is the offset. */
static ww_dropout_args mask_of(const Pass *pass, const Layer *layer)
{
    const ww_model *model = pass->model;
    ww_dropout_args args = {.type = model->type,
                            .count = rows_of(pass, layer) * features_of(layer)};
    if (is_training(pass) && model->config.dropout > 0) {
        int64_t place = own_rank(pass->ranks) * model->config.micro_batches + pass->part;
        args.probability = model->config.dropout;
        args.seed = mix_seed(mix_seed((uint64_t)model->config.seed, place), layer->dropouts_before);
        args.device_offset = &model->state->progress.calls;
    }
    return args;
}

static void forward(Pass *pass, Layer *layer)
{
    ww_dropout_args args = mask_of(pass, layer);
    if (args.probability == 0 && !layer->residual) {
        layer->now.output = layer->input->now.output;
        return;
    }
    layer->now.output = new_like(pass, layer);
    args.input = output_of(pass, layer->input);
    args.residual = layer->residual ? output_of(pass, layer->residual) : NULL;
    args.output = use(pass, layer->now.output);
    RUN(pass, ww_dropout_forward, &args);
}

static void backward(Pass *pass, Layer *layer)
{
    ww_dropout_args args = mask_of(pass, layer);
    if (layer->residual) {
        layer->residual->now.gradient = layer->now.gradient;
    }
    if (args.probability == 0) {
        layer->input->now.gradient = layer->now.gradient;
        return;
    }
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_input = new_gradient(pass, layer->input);
    RUN(pass, ww_dropout_backward, &args);
}

static const LayerKind dropout = {forward, backward};

Layer *add_dropout(Network *network, Layer *input, Layer *residual)
{
    if (network->config->dropout == 0 && !residual) {
        return input;
    }
    Layer *layer = network_add_layer(network, &dropout, "dropout", input);
    layer->residual = residual;
    layer->dropouts_before = network->dropouts++;
    return layer;
}
