/**
 * @file
 * Running a GPT a token at a time, with a cache of the earlier tokens' keys and values.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The parameters of a dense layer, whose weight is inputs x outputs, or of a layer norm. */
typedef struct ww_decode_layer {
    const void *weight;
    const void *bias; /**< Optional. */
} ww_decode_layer;

/**
 * One block of the model, as GPT-2 has it:
 *
 *     x += out(attention(qkv(attention_norm(x))))
 *     x += down(gelu(up(mlp_norm(x))))
 */
typedef struct ww_decode_block {
    ww_decode_layer attention_norm;
    ww_decode_layer qkv; /**< width x 3 width: all the heads' queries, then keys, then values. */
    ww_decode_layer out; /**< width x width. */
    ww_decode_layer mlp_norm;
    ww_decode_layer up;   /**< width x hidden. */
    ww_decode_layer down; /**< hidden x width. */
} ww_decode_block;

/**
 * Start from zero and set the members by name. One struct serves all the calls.
 *
 * Each row of the batch is a text of its own, and its results do not depend on the other rows'
 * tokens. Up to 8 rows share one read of the weights.
 */
typedef struct ww_decode_args {
    ww_type type;  /**< Of the parameters, the cache, and what the layers pass to each other. */
    int64_t batch; /**< Up to 65,535. */
    /** Each from 1 to 2^24. `heads` must divide `width`. */
    int64_t vocabulary, context, width, heads, hidden;
    int64_t depth; /**< The number of blocks. */
    float epsilon; /**< Of the layer norms. Zero stands for WW_LAYER_NORM_EPSILON. */

    const void *token_table;       /**< vocabulary x width. Transposed, it is the last layer too. */
    const void *position_table;    /**< context x width. */
    const ww_decode_block *blocks; /**< On the host. Only ww_decode_pack() reads these two. */
    ww_decode_layer final_norm;

    void *packed; /**< ww_decode_packed_bytes() of device memory, aligned for a float. */
    void *cache;  /**< ww_decode_cache_bytes() of the same. It may start with anything in it. */

    /** On the device: each row's next token. One that is out of range is a row of zeros. */
    const int32_t *tokens;
    /**
     * On the device: how many tokens each row has in the cache. A step adds one to each. Set one
     * back to forget tokens. One outside the context counts as the nearest that is inside.
     */
    int32_t *positions;
    float *logits; /**< batch x vocabulary. */
} ww_decode_args;

/** These three depend on the type and the sizes alone, and give zero if those are wrong. */
WW_API size_t ww_decode_packed_bytes(const ww_decode_args *args);
/** See ww_decode_packed_bytes(). */
WW_API size_t ww_decode_cache_bytes(const ww_decode_args *args);
/** See ww_decode_packed_bytes(). */
WW_API size_t ww_decode_workspace_bytes(const ww_decode_args *args);

/**
 * Copies the parameters to `packed`, in the order in which a step reads them. Call it before the
 * first step, and whenever they have changed. The result serves any batch and context.
 *
 * A layer norm's weight is multiplied into the matrix that follows it, which is rounded again.
 */
WW_API ww_status ww_decode_pack(const ww_decode_args *args, ww_stream stream);

/** As the `row` of ww_decode_remember(): every row gets the same keys and values. */
#define WW_DECODE_ALL_ROWS (-1)

/**
 * Fills one block's cache for one row from a pass over a whole prompt, which is much faster than
 * stepping through it. Afterwards, set the row's position to `count`.
 *
 * @param qkv count x 3 width: what that block's `qkv` layer gave for the first `count` tokens.
 */
WW_API ww_status ww_decode_remember(const ww_decode_args *args, int64_t block, int64_t row,
                                    const void *qkv, int64_t count, ww_stream stream);

/**
 * Adds `tokens` to the cache, and writes the logits of the tokens that could follow them.
 *
 * A variance is taken as the mean square less the squared mean, so a row whose mean is over a
 * hundred times its deviation loses digits.
 *
 * @param workspace At least ww_decode_workspace_bytes() of device memory, aligned for a float.
 */
WW_API ww_status ww_decode_step(const ww_decode_args *args, void *workspace, size_t workspace_bytes,
                                ww_stream stream);

#ifdef __cplusplus
}
#endif
