/**
 * @file
 * Picking a batch of examples from a data set that the device can read.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** How a data set's `values` are stored. */
typedef enum ww_examples_kind {
    WW_BYTE_FEATURES,  /**< count x length bytes. */
    WW_FLOAT_FEATURES, /**< count x length floats. */
    /** `count` int32 tokens. An example is a window of `length`, and a token's label is the next
     * token. Shuffling also shifts the windows, by a new amount in each epoch. */
    WW_TOKEN_STREAM,
    /** int32 tokens, of which text i has those from starts[i] up to starts[i + 1]. It is cut off
     * at `length`. */
    WW_TOKEN_TEXTS
} ww_examples_kind;

/**
 * Row r of the batch is the example at place first + r + step x step_stride of an endless list.
 * With `shuffle` that list is one epoch after another, each a permutation of its own that the seed
 * decides. Without, it is the examples in order, and then blanks.
 *
 * A blank has features of zero. Its label is -1, and so is any token that an example lacks.
 *
 * Start from zero and set the members by name.
 */
typedef struct ww_examples_args {
    ww_examples_kind kind;
    int64_t count;
    int64_t length; /**< From 1 to 2^24. */
    const void *values;
    const int64_t *starts; /**< count + 1, for texts alone. */
    const int32_t *labels; /**< Optional: one for each example. A stream needs none. */

    /** Optional: feature i becomes (value - mean[i % channels]) x scale[i % channels]. */
    const float *mean, *scale;
    int64_t channels;

    int64_t batch; /**< Up to 2^30. */
    int64_t first;
    const int64_t *device_step; /**< Optional: read when the kernel runs. NULL means zero. */
    int64_t step_stride;
    bool shuffle;
    uint64_t seed;

    ww_type type;           /**< Of features. Tokens stay int32. */
    void *batch_values;     /**< batch x length. */
    int32_t *batch_labels;  /**< One for each example, or for each token of a stream. */
    int32_t *batch_lengths; /**< For texts alone: the tokens that each has. */
} ww_examples_args;

/** The examples in an epoch. For a stream that depends on `length` and on `shuffle`. */
WW_API int64_t ww_examples_in_epoch(const ww_examples_args *args);

/** Writes the batch. */
WW_API ww_status ww_examples_gather(const ww_examples_args *args, ww_stream stream);

#ifdef __cplusplus
}
#endif
