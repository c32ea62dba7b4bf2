/**
 * @file
 * Batch normalisation, with an optional ReLU after it.
 */
#pragma once

#include "core.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * The arguments of both passes. Start from zero, and set members by name. For each channel,
 *
 *     output = (input - mean) / sqrt(variance + epsilon) * weight + bias
 *
 * Parameters, their gradients and statistics have one element for each channel.
 */
typedef struct ww_batch_norm_args {
    ww_type type;
    int64_t rows;     /**< For NHWC images, batch x height x width. */
    int64_t channels; /**< At most 2^27. */
    /** The mean and the variance are the batch's own. Otherwise they are the running ones, which
     * the backward pass treats as constants. */
    bool training;
    bool relu;      /**< Negative outputs become zero. */
    float epsilon;  /**< Above zero. 1e-5 is usual. */
    float momentum; /**< The batch's share in the new running statistics. 0.1 is usual. */

    const void *input;  /**< rows x channels. Both passes read it. */
    const void *weight; /**< NULL stands for ones. */
    const void *bias;   /**< NULL stands for zeros. */
    void *output;       /**< The backward pass does not read it, even with `relu`. */

    /** Read when not training. A forward pass in training updates each that is not NULL, with a
     * variance that divides by rows - 1. One row leaves the variance as it is, and none both. */
    float *running_mean, *running_variance;
    /** In training, the forward pass writes the batch's mean and 1 / sqrt(variance + epsilon) here,
     * and the backward pass reads them. */
    float *mean, *inverse_deviation;

    const void *grad_output;
    void *grad_input;               /**< Optional. It may be `grad_output` itself. */
    float *grad_weight, *grad_bias; /**< Each is optional. */
    bool accumulate;                /**< Adds to those two, and does not overwrite them. */

    /**
     * Optional: the rows are the pixels of images of this size, and a 2 x 2 max pooling comes last.
     * `output` and `grad_output` then have height / 2 x width / 2 pixels for each image, and
     * neither pass can work in place. Ties and NaN are as in ww_pooling_forward(), but the cells
     * are compared before they are rounded to `type`. No indices are kept.
     */
    int64_t image_height, image_width;
} ww_batch_norm_args;

/** The scratch memory that either pass needs. */
WW_API size_t ww_batch_norm_workspace_bytes(const ww_batch_norm_args *args);

/**
 * Writes `output`, which may be `input` itself if no backward pass is to follow. The variance keeps
 * its accuracy however large the mean is beside it. The mean is an fp32 number, good to a few ulps
 * of the channel's first value.
 *
 * @param workspace At least ww_batch_norm_workspace_bytes() of device memory, aligned for a float.
 * It may be NULL when not training.
 */
WW_API ww_status ww_batch_norm_forward(const ww_batch_norm_args *args, void *workspace,
                                       size_t workspace_bytes, ww_stream stream);

/** Writes the gradients. `input`, the parameters and the statistics must be as the forward pass
 * left them. */
WW_API ww_status ww_batch_norm_backward(const ww_batch_norm_args *args, void *workspace,
                                        size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
