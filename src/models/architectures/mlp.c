/* A multi-layer perceptron.
 *
 * Library: activation column_sum convert cross_entropy dense dropout examples matmul optimizer
 * Library: softmax
 */
#include "models/layers.h"

#include <stdio.h>

static void build(Network *network)
{
    const ww_config *config = network->config;
    Layer *x = add_features(network);
    for (int i = 0; i < config->layers; i++) {
        char name[24];
        snprintf(name, sizeof name, "hidden.%d", i);
        x = add_dense(network, name, x, (DensePlan){config->width, WW_RELU});
        x = add_dropout(network, x, NULL);
    }
    add_head(network, x, config->classes);
}

const Architecture mlp_architecture = {TAKES_FEATURES, NULL, build};
