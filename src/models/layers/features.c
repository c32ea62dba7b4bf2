/* The start of a network that takes numbers. The batch is standardised as it is gathered, so this
 * layer only has the shape, and the statistics. */
#include "models/layers.h"

static const LayerKind features = {0};

Layer *add_features(Network *network)
{
    const ww_config *config = network->config;
    Layer *layer = network_add_layer(network, &features, "input", NULL);
    layer->shape =
        (Shape){false, config->image_height, config->image_width, config->image_channels};
    ParameterPlan statistic = {PARAMETER_STATISTIC, {config->image_channels}};
    network_add_parameter(network, layer, "mean", statistic);
    statistic.mean = 1;
    network_add_parameter(network, layer, "scale", statistic);
    return layer;
}
