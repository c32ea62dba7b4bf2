/* Hopper's kernels for neighbouring layers. Tests call these directly, with few rows. */
#pragma once

#include "kernels/strip.h"

#include <warpwise/fused.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For a matrix that passes through the workspace, in whole cache lines. */
ww_status check_output_size(const char *operation, const ww_dense_args *dense);
size_t matrix_bytes(ww_type type, int64_t rows, int64_t columns);

static inline size_t output_bytes(const ww_dense_args *dense)
{
    return matrix_bytes(dense->type, dense->rows, dense->outputs);
}

/* A norm's forward pass for a second time: the first has added any residual already. */
static inline ww_layer_norm_args as_repeated(ww_layer_norm_args norm)
{
    norm.input = norm.sum ? norm.sum : norm.input;
    norm.residual = norm.sum = NULL;
    norm.statistics = NULL;
    return norm;
}

/* The blocks that share a row of that width, or zero if there is no kernel for it. */
int norm_cluster_blocks(int64_t width);

ww_status launch_dense_norm(const ww_dense_norm_args *args, ww_stream stream);

/* `parts` needs two rows for each strip: its parts of the gradients of the norm's parameters. */
ww_status launch_norm_gradients(const ww_dense_norm_args *args, float *parts, ww_stream stream);

ww_status launch_pair_gradients(const ww_dense_pair_args *args, ww_stream stream);

/* That each layer takes the output of the one before. */
ww_status check_chain(const char *operation, const ww_between_attentions_args *args);

static inline bool has_next(const ww_between_attentions_args *args)
{
    return args->next.outputs != 0;
}

bool is_chain_width(int64_t width);
ww_status launch_chain_forward(const ww_between_attentions_args *args, ww_stream stream);

/* The kernel of fused_back.cuh. Its `parts` needs so many bytes for each norm. Without `next`, it
 * starts from `narrow.grad_output`. */
bool has_back_kernel(int64_t width);
size_t back_parts_bytes(const ww_layer_norm_args *norm);
ww_status launch_back_through_norm(const ww_dense_norm_args *args, float *parts, ww_stream stream);
ww_status launch_back_between_attentions(const ww_between_attentions_args *args, float *parts,
                                         ww_stream stream);

/* Whether a kernel can go back through these two, as far as their pointers and options go. */
bool suits_norm_gradients(const ww_dense_norm_args *args);

static inline ww_dense_args input_gradient_alone(ww_dense_args dense)
{
    dense.grad_weight = dense.grad_bias = NULL;
    return dense;
}

size_t classifier_workspace_bytes(const ww_classifier_args *args);
ww_status launch_classifier(const ww_classifier_args *args, void *workspace, ww_stream stream);

#ifdef __cplusplus
}
#endif
