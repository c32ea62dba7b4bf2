/* A recurrent language model.
 *
 * Library: activation column_sum convert cross_entropy dense dropout examples matmul optimizer
 * Library: softmax embedding gru sample
 */
#include "models/generate_stepper.h"
#include "models/layers.h"

#include <stdio.h>

static void build(Network *network)
{
    const ww_config *config = network->config;
    Layer *x = add_embedding(network, "embedding", NULL, 1);
    for (int i = 0; i < config->layers; i++) {
        char name[24];
        snprintf(name, sizeof name, "gru.%d", i);
        x = add_gru(network, name, x);
        x = add_dropout(network, x, NULL);
    }
    add_head(network, x, config->vocabulary);
}

const Architecture gru_architecture = {TAKES_STREAM, NULL, build, &gru_stepper};
