/* For the layers that run a layer norm within their own kernels. */
#pragma once

#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/layer_norm.h>

/* The sizes and the parameters, and none of the buffers. */
ww_layer_norm_args layer_norm_sizes(const Pass *pass, const Layer *layer);

/* Gives the layer a slot for what its backward pass needs, and returns the address. */
float *new_statistics(Pass *pass, Layer *layer);
