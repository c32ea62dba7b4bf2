/* What other kinds of layer build on. */
#pragma once

#include "models/layers.h"
#include "models/pass.h"

void dense_forward(Pass *pass, Layer *layer);
void dense_backward(Pass *pass, Layer *layer);

/* The sizes and the weight, and none of the buffers. */
ww_dense_args dense_sizes(const Pass *pass, const Layer *layer);

/* Gives the layer an output, and says how to fill it. */
ww_dense_args dense_forward_product(Pass *pass, Layer *layer);

/* Runs the product that gives a dense layer its gradient, with its slope in the epilogue. */
void dense_backward_with_slope(Pass *pass, Layer *layer, const ww_dense_args *product);

/* The `forward_chain` of a transformer block's projection. */
bool between_attentions_forward(Pass *pass, Layer *projection);

/* Whether this is the norm after a block, and between_attentions_backward() takes both. */
bool goes_back_with_block(const Pass *pass, const Layer *layer);

/* Works out the parameters' gradients of the layers that wait, unless more should join them. */
void settle_waiting_gradients(Pass *pass);

/* A head with no parameters yet. */
Layer *add_scores(Network *network, Layer *input, int64_t choices);

static inline bool is_dense(const Layer *layer)
{
    return layer->kind->forward == dense_forward;
}
