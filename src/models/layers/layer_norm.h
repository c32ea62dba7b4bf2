/* For the layers that run a layer norm within their own kernels. */
#pragma once

#include "models/layers.h"
#include "models/pass.h"

#include <warpwise/layer_norm.h>

/* The sizes and the parameters, and none of the buffers. */
ww_layer_norm_args layer_norm_sizes(const Pass *pass, const Layer *layer);

/* Gives the layer a slot for what its backward pass needs, and returns the address. */
float *new_statistics(Pass *pass, Layer *layer);

/* All but `grad_output`. The input's gradient goes to that slot. */
ww_layer_norm_args norm_gradient_arguments(Pass *pass, Layer *layer, Slot grad_input);

/* Does without an output that was not kept, if the next layer's gradient can. */
void imply_norm_output(const Pass *pass, Layer *layer);

/* Gives `args` the layer's output, to be written again if it is needed and was not kept. */
void settle_norm_output(Pass *pass, Layer *layer, ww_layer_norm_args *args);

/* ---- between_backward.c ---- */

/* Goes back from `next`, the product after the norm, or with NULL from the norm's gradient. It
 * leaves the block's three last dense layers waiting for their parameters' gradients. */
void between_attentions_backward(Pass *pass, Layer *last_norm, const ww_dense_args *next);
