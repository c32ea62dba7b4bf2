/* A language model's head, whose weight is the embedding's table. */
#include "models/layers/dense.h"

#include <warpwise/fused.h>

static void train_with(Pass *pass, Layer *layer, const ww_cross_entropy_args *loss)
{
    ww_classifier_args args = {dense_forward_product(pass, layer), *loss};
    args.head.grad_output = args.loss.logits = args.loss.grad_logits = args.head.output;
    args.head.grad_input = new_gradient(pass, layer->input);
    args.head.grad_weight = gradient_of(pass, layer->weight);
    RUN_WITH(pass, ww_classifier_backward, ww_classifier_workspace_bytes, &args);
    layer->now.is_done = true;
}

static const LayerKind fused = {dense_forward, dense_backward, .train_with = train_with};

Layer *add_tied_head(Network *network, Layer *input, Layer *embedding)
{
    Layer *layer = add_scores(network, input, network->config->vocabulary);
    layer->weight = embedding->weight;
    layer->shares_weight = embedding->shares_weight = true;
    if (network->config->fuse) {
        layer->kind = &fused;
    }
    return layer;
}
