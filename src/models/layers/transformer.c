/* The stack of blocks that the gpt and the encoder share. The names are GPT-2's. */
#include "models/layers/dense.h"

#include <math.h>
#include <stdio.h>
#include <warpwise/fused.h>

/* Two branches, each of which reads the stream of vectors `x` and adds something to it. */
static Layer *add_block(Network *network, Layer *x, bool is_causal)
{
    int64_t width = network->config->width;
    float deviation = TRANSFORMER_DEVIATION;
    /* So that the sum of all the branches starts the same size, however many there are. */
    float end_deviation = deviation / sqrtf(2.0f * (float)network->config->layers);

    Layer *y = add_layer_norm(network, "ln_1", x);
    y = add_dense(network, "attn.c_attn", y, (DensePlan){3 * width, WW_IDENTITY, deviation});
    y = add_attention(network, y, is_causal);
    x = add_dense_to(network, "attn.c_proj", y, x, end_deviation);
    if (is_dense(x)) { /* and so there is no dropout, and `fuse` is set */
        x->forward_chain = between_attentions_forward;
    }

    y = add_layer_norm(network, "ln_2", x);
    y = add_dense_gelu(network, "mlp.c_fc", y, 4 * width, deviation);
    return add_dense_to(network, "mlp.c_proj", y, x, end_deviation);
}

Layer *add_transformer(Network *network, Layer *input, bool is_causal)
{
    Layer *x = add_dropout(network, input, NULL);
    for (int block = 0; block < network->config->layers; block++) {
        snprintf(network->scope, sizeof network->scope, "h.%d.", block);
        x = add_block(network, x, is_causal);
    }
    network->scope[0] = '\0';
    return add_layer_norm(network, "ln_f", x);
}

ww_status check_transformer(const ww_config *config)
{
    if (config->width % config->heads != 0) {
        return ww_fail(WW_INVALID_ARGUMENT, "width is %lld, which %lld heads cannot share evenly",
                       (long long)config->width, (long long)config->heads);
    }
    return WW_SUCCESS;
}

bool transformer_recomputes_cheaply(const Pass *pass)
{
    const Network *network = pass->model->network;
    for (const Layer *layer = network->layers; layer < network->layers + network->count; layer++) {
        if (is_dense(layer) && layer->activation == WW_GELU) {
            ww_dense_pair_args pair = {dense_sizes(pass, layer), dense_sizes(pass, layer + 1)};
            pair.first.activation = WW_GELU;
            return ww_dense_pair_is_cheap(&pair);
        }
    }
    return false;
}
