/* A language model's head, whose weight is the embedding's table. */
#include "models/layers/dense.h"

#include <warpwise/fused.h>
#include <warpwise/transpose.h>

/* With more, the scores' gradient is too large to keep until the last block's is done with. */
enum { MOST_JOINED_CLASSES = 512 };

static void train_with(Pass *pass, Layer *layer, const ww_cross_entropy_args *loss)
{
    ww_classifier_args args = {dense_forward_product(pass, layer), *loss};
    args.head.grad_output = args.loss.logits = args.loss.grad_logits = args.head.output;
    args.head.grad_input = new_gradient(pass, layer->input);
    args.head.grad_weight = gradient_of(pass, layer->weight);
    RUN_WITH(pass, ww_classifier_backward, ww_classifier_workspace_bytes, &args);
    layer->now.is_done = true;
}

/* The calls that take a whole block can take a small head too, in the place of a next block's first
 * layer. They need its weight the same way round as that layer's. */
static void prepare(Pass *pass, Layer *layer)
{
    ww_dense_args head = dense_sizes(pass, layer);
    if (!pass->recomputes || head.outputs > MOST_JOINED_CLASSES) {
        return;
    }
    size_t bytes = (size_t)(head.outputs * head.inputs) * ww_type_bytes(head.type);
    layer->now.turned = new_slot(pass, bytes);
    void *turned = use(pass, layer->now.turned);
    if (is_launching(pass)) {
        pass->status =
            ww_transpose(head.type, head.weight, head.outputs, head.inputs, turned, pass->stream);
    }
    layer->now.turned_weight = turned;
}

static void backward(Pass *pass, Layer *layer)
{
    use(pass, layer->now.turned); /* which keeps the turned weight alive until here */
    dense_backward(pass, layer);
}

static const LayerKind fused = {dense_forward, backward, .train_with = train_with,
                                .prepare = prepare};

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
