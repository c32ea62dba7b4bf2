/* Hopper's kernels for neighbouring layers. Tests call these directly, with few rows. */
#pragma once

#include "kernels/strip.h"

#include <warpwise/fused.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The blocks that share a row of that width, or zero if there is no kernel for it. */
int norm_cluster_blocks(int64_t width);

ww_status launch_dense_norm(const ww_dense_norm_args *args, ww_stream stream);

/* `parts` needs two rows for each strip: its parts of the gradients of the norm's parameters. */
ww_status launch_norm_gradients(const ww_dense_norm_args *args, float *parts, ww_stream stream);

ww_status launch_pair_gradients(const ww_dense_pair_args *args, ww_stream stream);

size_t classifier_workspace_bytes(const ww_classifier_args *args);
ww_status launch_classifier(const ww_classifier_args *args, void *workspace, ww_stream stream);

#ifdef __cplusplus
}
#endif
