/* A convolutional network. Each stage halves the image's sides and doubles its channels.
 *
 * Library: activation column_sum convert cross_entropy dense dropout examples matmul optimizer
 * Library: softmax batch_norm convolution pooling
 */
#include "models/layers.h"

#include <stdio.h>

static ww_status check(const ww_config *config)
{
    int64_t side = ww_min(config->image_height, config->image_width);
    if (config->layers > 16 || side >> config->layers == 0) {
        return ww_fail(
            WW_INVALID_ARGUMENT,
            "an image of %lld x %lld cannot be halved %lld times: lower layers, or train "
            "an mlp",
            (long long)config->image_height, (long long)config->image_width,
            (long long)config->layers);
    }
    return WW_SUCCESS;
}

static void build(Network *network)
{
    const ww_config *config = network->config;
    Layer *x = add_features(network);
    for (int stage = 0; stage < config->layers; stage++) {
        snprintf(network->scope, sizeof network->scope, "stage.%d.", stage);
        x = add_convolution(network, "conv", x, config->channels << stage);
        x = add_batch_norm_and_pooling(network, "norm", x);
    }
    network->scope[0] = '\0';
    x = add_dense(network, "hidden", x, (DensePlan){config->width, WW_RELU});
    x = add_dropout(network, x, NULL);
    add_head(network, x, config->classes);
}

const Architecture cnn_architecture = {TAKES_FEATURES, check, build};
