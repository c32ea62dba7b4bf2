/* The last step of every kernel that goes back through a layer norm. */
#pragma once

#include "kernels/host.h"

#include <warpwise/layer_norm.h>

enum { MOST_ADDED_NORMS = 2 };

/* Adds up `grad_weight` and `grad_bias` of norms of one width, in a fixed order. For each norm in
 * turn, `parts` has `part_count` rows for its weight, and then as many for its bias. */
ww_status add_norm_parts(const char *operation, const ww_layer_norm_args *norms, int norm_count,
                         const float *parts, int64_t part_count, ww_stream stream);
