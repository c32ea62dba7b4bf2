/**
 * @file
 * Embeddings: a row of a table for each token, plus a vector for its position.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** What is added to a token's row to tell where it stands. */
typedef enum ww_positions {
    WW_NO_POSITIONS,
    WW_LEARNED_POSITIONS, /**< A row of `position_table`. */
    /**
     * Columns 2i and 2i + 1 get the sine and the cosine of position / 10000^(2i / width). The
     * angle is an fp32 number, so they can err by about 2^-21 (position + 2).
     */
    WW_SINUSOIDAL_POSITIONS
} ww_positions;

/**
 * output[t] = scale table[ids[t]] + the vector of position first_position + t % sequence.
 *
 * An id or a position that its table does not have stands for a row of zeros, and has no gradient.
 * So -1 serves as padding. `position_rows` must cover the sequence from `first_position` on: only
 * `device_position` can lead beyond it.
 *
 * Start from zero and set the members by name.
 */
typedef struct ww_embedding_args {
    ww_type type;
    int64_t tokens, vocabulary, width; /**< Each up to 2^30. */
    const int32_t *ids;                /**< One for each token. */
    const void *table;                 /**< vocabulary x width */
    float scale;                       /**< Zero means 1. */
    void *output;                      /**< tokens x width */

    ww_positions positions;
    int64_t sequence; /**< Tokens in each sequence; the last may be short. Zero means all. */
    int64_t first_position;
    /** Optional: added to `first_position` when the kernels run, for decoding in a graph. */
    const int32_t *device_position;
    const void *position_table; /**< position_rows x width */
    int64_t position_rows;

    const void *grad_output;
    float *grad_table;          /**< Optional. */
    float *grad_position_table; /**< Optional, and only for learned positions. */
    /**
     * Adds to both gradients, and touches only the rows that were used. Without it, the other rows
     * are set to zero, which for a large vocabulary is most of the work.
     */
    bool accumulate;
    /** The same for `grad_table` alone, say because a head that shares the table came first. */
    bool accumulate_table;
} ww_embedding_args;

/**
 * The scratch memory of the backward pass: 16 bytes a token, and about half a byte an element. A
 * small vocabulary may take more, up to 8 MiB.
 */
WW_API size_t ww_embedding_workspace_bytes(const ww_embedding_args *args);

/**
 * Writes `output`, which must not overlap the tables. It uses no workspace, which may be NULL.
 * Both passes are fastest when every row starts at a multiple of 16 bytes.
 */
WW_API ww_status ww_embedding_forward(const ww_embedding_args *args, void *workspace,
                                      size_t workspace_bytes, ww_stream stream);

/**
 * Adds up the rows of `grad_output` that belong to each id and to each position, in an order that
 * only the ids, the sizes and the pointers' alignment decide. It reads neither table.
 *
 * @param workspace At least ww_embedding_workspace_bytes() of device memory, aligned for a float.
 */
WW_API ww_status ww_embedding_backward(const ww_embedding_args *args, void *workspace,
                                       size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
