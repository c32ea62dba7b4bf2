/**
 * @file
 * The mean of each sequence's vectors, which turns a text of any length into one vector.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Start from zero and set the members by name. No two buffers may overlap. */
typedef struct ww_sequence_mean_args {
    ww_type type;
    int64_t batch, tokens, width;
    /** Optional: for each sequence, how many of its tokens are real. The others are not read, and
     * get gradients of zero. A length is clamped to the range from 0 to `tokens`. */
    const int32_t *lengths;
    const void *input; /**< batch x tokens x width. */
    void *output;      /**< batch x width. The mean of no tokens is zero. */

    const void *grad_output;
    void *grad_input;
} ww_sequence_mean_args;

/** Writes `output`. */
WW_API ww_status ww_sequence_mean_forward(const ww_sequence_mean_args *args, ww_stream stream);

/** Writes `grad_input`. It does not read `input`. */
WW_API ww_status ww_sequence_mean_backward(const ww_sequence_mean_args *args, ww_stream stream);

#ifdef __cplusplus
}
#endif
