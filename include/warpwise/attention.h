/**
 * @file
 * Scaled dot-product attention, softmax(scale Q K^T) V, in memory that is linear in the length.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * How many elements lie from one sequence, token and head to the next. The `head_size` elements of
 * one head of one token are always side by side. All zeros stand for a dense array of
 * [batch][token][head][head_size].
 */
typedef struct ww_attention_strides {
    int64_t batch, token, head;
} ww_attention_strides;

/**
 * Start from zero and set the members by name. `query` and `output` have `queries` tokens in each
 * sequence, and `key` and `value` have `keys`. A gradient has the strides of what it is the
 * gradient of. No element that a pass writes may be one that it reads, but they may interleave.
 *
 * If one product gives rows of Q, K and V side by side, each `width` = `heads` x `head_size` long,
 * point `key` and `value` that far into the first row, and give all three the strides
 * {`keys` x 3 `width`, 3 `width`, `head_size`}.
 */
typedef struct ww_attention_args {
    ww_type type;
    int64_t batch, heads;
    int64_t queries, keys; /**< Each at most 2^30. */
    int64_t head_size;     /**< 32, 64 and 128 are the fastest. */
    float scale;           /**< Positive. Zero stands for 1 / sqrt(head_size). */
    /** Query i sees only the keys up to i + `keys` - `queries`, so the last one sees them all. */
    bool is_causal;
    /** Optional, on the device: for each sequence, how many of its keys are real. The others are
     * masked, and get gradients of zero, but must be finite. A length is clamped to the range from
     * 0 to `keys`, and does not move the causal mask. */
    const int32_t *key_lengths;

    const void *query, *key, *value;
    void *output; /**< A query that sees no key gets zeros, and so does its gradient. */
    ww_attention_strides query_strides, key_strides, value_strides, output_strides;
    /** [batch][heads][queries] floats: the logarithm, to base 2, of each softmax's denominator, or
     * -infinity if the query sees no key. Optional if no backward pass follows. */
    float *log_sum_exp;

    const void *grad_output;
    void *grad_query, *grad_key, *grad_value; /**< Each optional. */

    /** Gives the forward pass the workspace too. That makes it several times as fast for a few
     * queries against many keys, and for heads that do not come in pieces of 16 bytes. */
    bool forward_has_workspace;
} ww_attention_args;

/** The scratch memory that either pass needs on the current device. No pointer is read. */
WW_API size_t ww_attention_workspace_bytes(const ww_attention_args *args);

/** Writes `output` and `log_sum_exp`. Without `forward_has_workspace` it leaves the workspace
 * alone, so that may be NULL. */
WW_API ww_status ww_attention_forward(const ww_attention_args *args, void *workspace,
                                      size_t workspace_bytes, ww_stream stream);

/** Reads all that the forward pass read and wrote, and `grad_output`. */
WW_API ww_status ww_attention_backward(const ww_attention_args *args, void *workspace,
                                       size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
