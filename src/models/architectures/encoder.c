/* A classifier of texts. Every token sees every other of its text, and none sees the padding.
 *
 * Library: activation column_sum convert cross_entropy dense dropout examples matmul optimizer
 * Library: softmax attention embedding fused layer_norm sequence_mean
 */
#include "models/layers.h"

static void build(Network *network)
{
    Layer *x = add_embedding(network, "wte", "wpe.weight", TRANSFORMER_DEVIATION);
    x = add_transformer(network, x, false);
    x = add_sequence_mean(network, x);
    add_head(network, x, network->config->classes);
}

const Architecture encoder_architecture = {TAKES_TEXTS, check_transformer, build, NULL,
                                           transformer_recomputes_cheaply};
