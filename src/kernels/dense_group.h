/* The parameters' gradients of several dense layers in one launch, on Hopper. */
#pragma once

#include <warpwise/dense.h>
#include <warpwise/layer_norm.h>
#include <warpwise/optimizer.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_GROUP_LAYERS = 8 };

typedef struct GroupPlan {
    int panels;     /* of 64 outputs, in a tile: 1 to 4, or to 3 with norms */
    int part_slabs; /* of 64 examples, in each part of a tile that is split */
} GroupPlan;

/* Such a layer's gradient has yet to come through its activation, which no group does. */
static inline bool needs_slope(const ww_dense_args *args)
{
    return args->activation && !args->grad_output_has_slope;
}

bool shape_suits_group(const ww_dense_args *layer, const ww_dense_args *first);
bool pointers_suit_group(const ww_dense_args *layers, int count);

GroupPlan cheapest_group_plan(const ww_dense_args *layers, int count, bool has_norms);
size_t group_workspace_bytes(const ww_dense_args *layers, int count, GroupPlan plan);

/* What ww_dense_norm_gradients() adds to a layer. */
typedef struct GroupExtra {
    ww_layer_norm_args norm; /* if it has `statistics`, the layer's `input` is this norm's */
    ww_square_sum *squares;
} GroupExtra;

/* `extras` is optional, and only for bf16. */
ww_status launch_group(const ww_dense_args *layers, const GroupExtra *extras, int count,
                       GroupPlan plan, void *workspace, ww_stream stream);

#ifdef __cplusplus
}
#endif
