/**
 * @file
 * A dense layer, forward and backward.
 */
#pragma once

#include "activation.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * output = f(input weight + bias) + residual.
 *
 * Matrices are stored by rows, with no gaps, and what a pass writes must not overlap what it reads.
 * Start from zero and set the members by name. One struct serves both passes.
 */
typedef struct ww_dense_args {
    ww_type type; /**< Of every buffer but `grad_weight` and `grad_bias`. */
    int64_t rows; /**< Examples in the batch. */
    int64_t inputs, outputs;
    bool tf32; /**< Lets the tensor cores round WW_F32 operands to 11 significant bits. */

    const void *input;  /**< rows x inputs. */
    const void *weight; /**< inputs x outputs. */
    /** `weight` and its gradient are outputs x inputs, as in PyTorch or an embedding table. */
    bool weight_is_transposed;
    const void *bias; /**< Optional: one element for each output. */
    ww_activation activation;
    /** Optional: rows x outputs, and it may be `output` itself. Its gradient is `grad_output`. */
    const void *residual;
    void *output; /**< rows x outputs. */
    /** The forward pass stores f's argument here, if given. The backward pass takes f's slope
     * there. */
    void *before_activation;

    const void *grad_output;
    void *grad_input;   /**< Optional. */
    float *grad_weight; /**< Optional. */
    float *grad_bias;   /**< Optional. */
    bool accumulate;    /**< Adds to `grad_weight` and `grad_bias`, and does not overwrite them. */

    /**
     * Optional: the `activation` and the `before_activation` of a layer whose output is this one's
     * input. `grad_input` is then multiplied by that activation's slope as it is stored, which
     * saves that layer a pass over memory. That layer must set `grad_output_has_slope`, and have no
     * `residual`.
     */
    ww_activation previous_activation;
    const void *previous_before_activation; /**< rows x inputs. */
    bool grad_output_has_slope; /**< `grad_output` is already the gradient of f's argument. */
} ww_dense_args;

/**
 * The scratch memory that either pass needs on the current device.
 *
 * It does not depend on the pointers, which may all still be NULL.
 */
WW_API size_t ww_dense_workspace_bytes(const ww_dense_args *args);

/**
 * Writes `output`, and `before_activation` if that is given.
 *
 * The argument of a sigmoid or a tanh may be rounded to `type` first.
 *
 * @param workspace At least ww_dense_workspace_bytes() of device memory, aligned for a float.
 */
WW_API ww_status ww_dense_forward(const ww_dense_args *args, void *workspace,
                                  size_t workspace_bytes, ww_stream stream);

/**
 * Writes those of the three gradients that are given. With no rows, the parameters' are zero.
 *
 * `grad_input` needs `weight`, and `grad_weight` needs `input`. The gradient of f's argument is
 * rounded to `type` on its way to the two products.
 */
WW_API ww_status ww_dense_backward(const ww_dense_args *args, void *workspace,
                                   size_t workspace_bytes, ww_stream stream);

/** The scratch memory that ww_dense_gradients() needs. It does not depend on the pointers. */
WW_API size_t ww_dense_gradients_workspace_bytes(const ww_dense_args *layers, int count);

/**
 * Writes `grad_weight` and `grad_bias` of several layers, as ww_dense_backward() does for one. It
 * ignores `grad_input`. No two of the gradients may overlap.
 *
 * One layer's gradient seldom has enough tiles to fill a card. On Hopper, up to 8 layers share a
 * launch, and their biases cost no pass of their own, if they have the same 16-bit type and the
 * same `rows`, their rows are aligned to 16 bytes, and no slope is left to apply.
 */
WW_API ww_status ww_dense_gradients(const ww_dense_args *layers, int count, void *workspace,
                                    size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
