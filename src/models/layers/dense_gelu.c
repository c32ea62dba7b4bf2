/* A transformer's widest layer. Its output and GELU's argument are half of all that a block keeps,
 * so with `recompute` both are worked out again, in the kernel that needs them. */
#include "models/layers/dense.h"

#include <warpwise/fused.h>

static void backward_with(Pass *pass, Layer *layer, const ww_dense_args *product)
{
    if (!pass->recomputes) {
        dense_backward_with_slope(pass, layer, product);
        return;
    }
    ww_dense_pair_args pair = {dense_forward_product(pass, layer), *product};
    RUN_WITH(pass, ww_dense_pair_backward, ww_dense_pair_workspace_bytes, &pair);
    layer->now.gradient_has_slope = true;
}

static const LayerKind dense_gelu = {dense_forward, dense_backward, .backward_with = backward_with};

Layer *add_dense_gelu(Network *network, const char *name, Layer *input, int64_t outputs,
                      float deviation)
{
    Layer *layer = add_dense(network, name, input, (DensePlan){outputs, WW_GELU, deviation});
    if (network->config->fuse) {
        layer->kind = &dense_gelu;
        /* With no dropout, the call that goes back through the block makes the input again. */
        input->is_kept = network->config->dropout > 0;
    }
    return layer;
}
