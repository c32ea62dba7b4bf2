#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/attention.h>

/* The bytes from a token's query to its key, and from that to its value. */
static size_t part_bytes(const Pass *pass, const Layer *layer)
{
    return (size_t)features_of(layer) * ww_type_bytes(pass->model->type);
}

static ww_attention_args arguments_of(Pass *pass, Layer *layer)
{
    int64_t heads = pass->model->config.heads;
    int64_t width = features_of(layer);
    ww_attention_strides strides = {pass->length * 3 * width, 3 * width, width / heads};
    const char *query = output_of(pass, layer->input);
    return (ww_attention_args){
        .type = pass->model->type,
        .batch = pass->batch,
        .heads = heads,
        .queries = pass->length,
        .keys = pass->length,
        .head_size = width / heads,
        .is_causal = layer->is_causal,
        .key_lengths = pass->lengths,
        .query = query,
        .key = query + part_bytes(pass, layer),
        .value = query + 2 * part_bytes(pass, layer),
        .query_strides = strides,
        .key_strides = strides,
        .value_strides = strides,
        .output = use(pass, layer->now.output),
        .log_sum_exp = use(pass, layer->now.saved),
    };
}

static void forward(Pass *pass, Layer *layer)
{
    layer->now.output = new_like(pass, layer);
    if (is_training(pass)) {
        int64_t softmaxes = rows_of(pass, layer) * pass->model->config.heads;
        layer->now.saved = new_slot(pass, (size_t)softmaxes * sizeof(float));
    }
    ww_attention_args args = arguments_of(pass, layer);
    args.forward_has_workspace = true;
    RUN_WITH(pass, ww_attention_forward, ww_attention_workspace_bytes, &args);
}

static void backward(Pass *pass, Layer *layer)
{
    ww_attention_args args = arguments_of(pass, layer);
    char *grad_query = new_gradient(pass, layer->input);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_query = grad_query;
    args.grad_key = grad_query + part_bytes(pass, layer);
    args.grad_value = grad_query + 2 * part_bytes(pass, layer);
    RUN_WITH(pass, ww_attention_backward, ww_attention_workspace_bytes, &args);
}

static const LayerKind attention = {forward, backward};

Layer *add_attention(Network *network, Layer *input, bool is_causal)
{
    Layer *layer = network_add_layer(network, &attention, "attn", input);
    layer->shape.channels /= 3;
    layer->is_causal = is_causal;
    return layer;
}
