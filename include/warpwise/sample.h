/**
 * @file
 * Drawing a token from each row of logits.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * A column is drawn with the probability softmax(logits / temperature).
 *
 * The draw is the column with the largest logit / temperature - log(-log(u)), where each column has
 * a uniform number u of its own. Philox4x32-10 is given the seed as its key, and the column, the
 * row and the offset (low word first) as its counter, and u is (first word / 512 + 0.5) / 2^23. So
 * a draw does not depend on the number of rows.
 *
 * Start from zero and set the members by name.
 */
typedef struct ww_sample_args {
    ww_type type;
    int64_t rows;    /**< Up to 65,535. */
    int64_t columns; /**< From 1 to 2^31 - 1. */
    int64_t stride;  /**< Elements from one row to the next. Zero stands for `columns`. */
    /** -infinity and NaN rule a column out. A row with nothing else gives column 0. */
    const void *logits;

    float temperature; /**< Zero takes the largest logit, and the first of several. */
    /** Draws among the k largest logits, and any that tie with the last of those. Zero is all. */
    int64_t top_k;

    uint64_t seed;
    uint64_t offset; /**< Give each draw its own. */
    /** Optional, on the device: a count for each row, which is added to `offset` and then goes up
     * by one. So each replay of a graph draws anew. */
    int64_t *draws;

    int32_t *tokens; /**< Gets a column for each row. */
    /**
     * Optional, with `draws`: history_length x rows. It gets the tokens too, in its row
     * draws % history_length. In mapped host memory, it lets the host follow a stream of draws
     * with no copy between them.
     */
    int32_t *history;
    int64_t history_length;
} ww_sample_args;

/** The scratch memory that a draw needs. It depends on `rows` and `columns` alone. */
WW_API size_t ww_sample_workspace_bytes(const ww_sample_args *args);

/** @param workspace At least ww_sample_workspace_bytes() of device memory, aligned for a float. */
WW_API ww_status ww_sample(const ww_sample_args *args, void *workspace, size_t workspace_bytes,
                           ww_stream stream);

#ifdef __cplusplus
}
#endif
