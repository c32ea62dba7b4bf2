/* The start of a network that takes tokens. */
#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/embedding.h>

enum { TABLE, POSITIONS };

static ww_embedding_args sizes_of(const Pass *pass, const Layer *layer)
{
    const ww_config *config = &pass->model->config;
    return (ww_embedding_args){
        .type = pass->model->type,
        .tokens = rows_of(pass, layer),
        .vocabulary = config->vocabulary,
        .width = config->width,
        .ids = pass->tokens,
        .positions = layer->parameters[POSITIONS] ? WW_LEARNED_POSITIONS : WW_NO_POSITIONS,
        .sequence = pass->length,
        .position_rows = config->context,
        .accumulate = pass->part > 0,
    };
}

static void forward(Pass *pass, Layer *layer)
{
    ww_embedding_args args = sizes_of(pass, layer);
    layer->now.output = new_like(pass, layer);
    args.table = weights_of(pass, layer->parameters[TABLE]);
    args.position_table = weights_of(pass, layer->parameters[POSITIONS]);
    args.output = use(pass, layer->now.output);
    if (is_launching(pass)) {
        pass->status = ww_embedding_forward(&args, NULL, 0, pass->stream);
    }
}

static void backward(Pass *pass, Layer *layer)
{
    const Network *network = pass->model->network;
    if (layer->shares_weight && !network->layers[network->count - 1].now.is_done) {
        wait_for_aside(pass); /* where the head's part of the table's gradient may have gone */
    }
    ww_embedding_args args = sizes_of(pass, layer);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_table = gradient_of(pass, layer->parameters[TABLE]);
    args.accumulate_table = layer->shares_weight;
    if (layer->parameters[POSITIONS]) {
        args.grad_position_table = gradient_of(pass, layer->parameters[POSITIONS]);
    }
    RUN_WITH(pass, ww_embedding_backward, ww_embedding_workspace_bytes, &args);
}

static const LayerKind embedding = {forward, backward};

Layer *add_embedding(Network *network, const char *name, const char *positions, float deviation)
{
    const ww_config *config = network->config;
    Layer *layer = network_add_layer(network, &embedding, name, NULL);
    layer->shape = (Shape){true, 1, 1, config->width};
    ParameterPlan table = {
        PARAMETER_MATRIX, {config->vocabulary, config->width}, 0, deviation, .pads_rows = true};
    layer->parameters[TABLE] = network_add_parameter(network, layer, "weight", table);
    if (positions) {
        ParameterPlan rows = {PARAMETER_MATRIX, {config->context, config->width}, 0, deviation};
        layer->parameters[POSITIONS] = network_add_parameter(network, NULL, positions, rows);
    }
    return layer;
}
