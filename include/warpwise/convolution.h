/**
 * @file
 * Two-dimensional convolution of images in NHWC order, forward and backward.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * The arguments of both passes. Start from zero, and set members by name.
 *
 *     output[n][p][q][k] = bias[k] + the sum over r, s and c of weight[k][r][s][c] *
 *         input[n][p * stride_height + r - padding_height][q * stride_width + s - padding_width][c]
 *
 * Pixels outside the image count as zero. As in PyTorch and cuDNN, the filter is not mirrored.
 * What a pass writes must not overlap what it reads.
 */
typedef struct ww_convolution_args {
    ww_type type; /**< Of every buffer but `grad_weight` and `grad_bias`. */
    int64_t batch, height, width, channels; /**< Of the input. */
    int64_t filters;                        /**< The channels of the output. */
    int filter_height, filter_width;        /**< They must fit in the padded image. */
    int stride_height, stride_width;        /**< Zero means 1. */
    int padding_height, padding_width;      /**< On both sides. */

    const void *input;  /**< batch x height x width x channels. */
    const void *weight; /**< filters x filter_height x filter_width x channels. */
    const void *bias;   /**< Optional: one element for each filter. */
    void *output;       /**< batch x output height x output width x filters. */

    const void *grad_output;
    void *grad_input;   /**< Optional. Every element is written. */
    float *grad_weight; /**< Optional. */
    float *grad_bias;   /**< Optional. */
    bool accumulate;    /**< Adds to `grad_weight` and `grad_bias`, and does not overwrite them. */
} ww_convolution_args;

/** (height + 2 padding - filter_height) / stride + 1. It is zero for an image with no rows, or if
 * the sizes are invalid. */
WW_API int64_t ww_convolution_output_height(const ww_convolution_args *args);

/** The same for the width. */
WW_API int64_t ww_convolution_output_width(const ww_convolution_args *args);

/**
 * The scratch memory that either pass needs on the current device.
 *
 * It does not depend on the pointers, which may all still be NULL.
 */
WW_API size_t ww_convolution_workspace_bytes(const ww_convolution_args *args);

/**
 * Writes `output`.
 *
 * @param workspace At least ww_convolution_workspace_bytes() of device memory, aligned for a float.
 */
WW_API ww_status ww_convolution_forward(const ww_convolution_args *args, void *workspace,
                                        size_t workspace_bytes, ww_stream stream);

/**
 * Writes those of the three gradients that are given. With no pixels, the parameters' are zero.
 *
 * `grad_input` needs `weight`, and `grad_weight` needs `input`. The gradients do not depend on each
 * other, so two calls with a workspace each can work them out in two streams.
 */
WW_API ww_status ww_convolution_backward(const ww_convolution_args *args, void *workspace,
                                         size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
