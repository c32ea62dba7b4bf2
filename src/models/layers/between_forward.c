/* A transformer's forward pass from one attention to the next, where that is a single kernel. */
#include "models/layers/dense.h"
#include "models/layers/layer_norm.h"

#include <warpwise/fused.h>

/* The layers' places after the projection. */
enum { MIDDLE_NORM = 1, WIDE, NARROW, LAST_NORM, NEXT };

static ww_dense_args sizes_of(const Pass *pass, const Layer *layer)
{
    ww_dense_args args = dense_sizes(pass, layer);
    args.bias = weights_of(pass, layer->bias);
    args.activation = layer->activation;
    return args;
}

static void *new_output(Pass *pass, Layer *layer)
{
    layer->now.output = new_like(pass, layer);
    return use(pass, layer->now.output);
}

static bool can_join(const Pass *pass, const Layer *next)
{
    return is_dense(next) && !dense_sizes(pass, next).weight_is_transposed;
}

static void give_buffers(Pass *pass, Layer *norm, bool is_last, ww_layer_norm_args *args)
{
    norm->now.stayed_on_chip = !is_last && !(is_training(pass) && norm->is_kept);
    args->output = norm->now.stayed_on_chip ? NULL : new_output(pass, norm);
    args->statistics = is_training(pass) ? new_statistics(pass, norm) : NULL;
}

bool between_attentions_forward(Pass *pass, Layer *projection)
{
    Layer *layers = projection;
    bool has_next = can_join(pass, &layers[NEXT]);
    ww_between_attentions_args args = {
        .projection = sizes_of(pass, projection),
        .middle_norm = layer_norm_sizes(pass, &layers[MIDDLE_NORM]),
        .wide = sizes_of(pass, &layers[WIDE]),
        .narrow = sizes_of(pass, &layers[NARROW]),
        .last_norm = layer_norm_sizes(pass, &layers[LAST_NORM]),
        .next = has_next ? sizes_of(pass, &layers[NEXT]) : (ww_dense_args){0},
    };
    bool keeps_wide = is_training(pass) && !pass->recomputes;
    if (keeps_wide || !ww_between_attentions_forward_is_fused(&args)) {
        return false;
    }
    args.projection = dense_forward_product(pass, projection);
    give_buffers(pass, &layers[MIDDLE_NORM], false, &args.middle_norm);
    layers[WIDE].now.stayed_on_chip = true;
    /* Only the backward pass would read the projection's output. */
    layers[NARROW].now.output =
        is_training(pass) ? new_like(pass, projection) : projection->now.output;
    args.narrow.output = use(pass, layers[NARROW].now.output);
    give_buffers(pass, &layers[LAST_NORM], !has_next, &args.last_norm);
    args.next.output = has_next ? new_output(pass, &layers[NEXT]) : NULL;
    RUN_WITH(pass, ww_between_attentions_forward, ww_between_attentions_forward_workspace_bytes,
             &args);
    return true;
}
