/**
 * @file
 * Layer normalisation of each row of a matrix, with a residual connection fused before it.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** What an `epsilon` of zero stands for. */
#define WW_LAYER_NORM_EPSILON 1e-5f

/**
 * Start from zero and set the members by name. Every matrix has `rows` x `columns` elements. A
 * matrix that a pass writes may be one that it reads, but must not overlap it otherwise.
 */
typedef struct ww_layer_norm_args {
    ww_type type;
    int64_t rows, columns;
    float epsilon; /**< Added to the variance. */
    const void *input;
    const void *residual; /**< Optional: added to `input` before it is normalised. */
    /** With `residual`, and only then: gets input + residual. It is normalised as rounded to
     * `type`. If nothing needs it afterwards, it may be `output`. */
    void *sum;
    const void *weight, *bias; /**< Each optional: `columns` elements of `type`. */
    void *output;
    /** Two floats for each row: its mean, and 1 / sqrt(variance + epsilon). Optional if no backward
     * pass follows. */
    float *statistics;

    const void *grad_output;
    const void *grad_sum; /**< Optional: from the other uses of `sum` or `input`. It is added in. */
    void *grad_input;     /**< Optional. It is the gradient of `residual` too. */
    float *grad_weight, *grad_bias; /**< Each optional: `columns` floats. */
    bool accumulate;                /**< Adds to those two, which are otherwise overwritten. */

    /** The backward pass writes `output` again, so that it need not be kept in between. It then
     * reads `bias`. The values may differ from the first ones in their last place. */
    bool rewrites_output;
} ww_layer_norm_args;

/** The scratch memory that the backward pass needs on the current device. */
WW_API size_t ww_layer_norm_workspace_bytes(const ww_layer_norm_args *args);

/** Writes `output`, `sum` and `statistics`. It leaves the workspace alone, so that may be NULL. */
WW_API ww_status ww_layer_norm_forward(const ww_layer_norm_args *args, void *workspace,
                                       size_t workspace_bytes, ww_stream stream);

/** Of the forward pass's buffers it reads `statistics`, `weight`, and `sum` or else `input`. */
WW_API ww_status ww_layer_norm_backward(const ww_layer_norm_args *args, void *workspace,
                                        size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
