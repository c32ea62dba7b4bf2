/* Hopper's product for a dense layer whose sums are short. */
#pragma once

#include "kernels/strip.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MOST_NARROW_DEPTH = 384 };

/* The forward product with its bias and perhaps GELU, or the plain one that gives `grad_input`. */
ww_status launch_narrow(const ww_dense_args *args, bool is_backward, ww_stream stream);

#ifdef __cplusplus
}
#endif
