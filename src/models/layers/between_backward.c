/* The way back from one attention to the one before, in one call. With `recompute`, the norm that
 * follows a transformer's block hands it all of that block's layers but attention and its input. */
#include "models/layers/dense.h"
#include "models/layers/layer_norm.h"

#include <warpwise/fused.h>

/* Unless the next layer's gradient will read the norm's input, its gradient takes its place. */
static ww_layer_norm_args norm_arguments(Pass *pass, Layer *layer, void *grad_output)
{
    Slot grad_input = layer->now.is_implied ? new_like(pass, layer) : layer->input->now.output;
    ww_layer_norm_args args = norm_gradient_arguments(pass, layer, grad_input);
    args.grad_output = grad_output;
    layer->now.is_done = true;
    return args;
}

static ww_dense_args product_of(Pass *pass, Layer *layer, void *grad_input)
{
    ww_dense_args args = dense_sizes(pass, layer);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_input = grad_input;
    return args;
}

void between_attentions_backward(Pass *pass, Layer *last_norm, const ww_dense_args *next)
{
    Layer *narrow = last_norm->input;
    Layer *wide = narrow->input;
    Layer *middle_norm = wide->input;
    Layer *projection = middle_norm->input;
    /* It is written last, and until then can hold what passes from a dense layer to its norm. */
    void *grad_attention = new_gradient(pass, projection->input);

    ww_between_attentions_args args = {0};
    void *arriving = next ? grad_attention : use(pass, last_norm->now.gradient);
    if (next) {
        imply_norm_output(pass, last_norm);
    }
    args.last_norm = norm_arguments(pass, last_norm, arriving);
    if (next) {
        args.next = *next;
        args.next.grad_input = arriving;
        settle_norm_output(pass, last_norm, &args.last_norm);
    }
    args.narrow = product_of(pass, narrow, new_gradient(pass, wide));
    projection->now.gradient = narrow->now.gradient; /* along the residual */
    imply_norm_output(pass, middle_norm);
    args.middle_norm = norm_arguments(pass, middle_norm, grad_attention);
    settle_norm_output(pass, middle_norm, &args.middle_norm);
    args.wide = dense_forward_product(pass, wide);
    args.wide.grad_output = args.narrow.grad_input;
    args.wide.grad_input = grad_attention;
    args.projection = product_of(pass, projection, grad_attention);
    projection->residual->now.gradient = projection->now.gradient;
    RUN_WITH(pass, ww_between_attentions_backward, ww_between_attentions_backward_workspace_bytes,
             &args);

    Layer *const dense_layers[] = {narrow, wide, projection};
    for (int i = 0; i < 3; i++) {
        dense_layers[i]->now.is_done = true;
        pass->waiting[pass->waiting_count++] = dense_layers[i];
    }
}
