/**
 * @file
 * A layer of gated recurrent units (GRU) over a whole sequence, forward and backward.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** `saved` holds this many elements for each element of `output`. */
enum { WW_GRU_SAVED = 4 };

/**
 * PyTorch's GRU, of one layer and one direction. Each step turns an input x and the state h into
 * the next state, which is also the step's output:
 *
 *     r = sigmoid(W_ir x + b_ir + W_hr h + b_hr)
 *     z = sigmoid(W_iz x + b_iz + W_hz h + b_hz)
 *     n = tanh(W_in x + b_in + r * (W_hn h + b_hn))
 *     h = (1 - z) * n + z * h
 *
 * Weights and biases stack their three parts in the order r, z, n. The state, the inputs' products
 * and the gates' gradients are rounded to `type`; sums are kept in fp32.
 *
 * Arrays have no gaps, and what a pass writes must not overlap what it reads, unless a member says
 * so. Start from zero and set the members by name. One struct serves both passes.
 */
typedef struct ww_gru_args {
    ww_type type; /**< Of every buffer but the gradients of the weights and the biases. */
    int64_t steps, batch;
    int64_t inputs; /**< The width of x. */
    int64_t hidden; /**< The width of h. */
    /** Sequences are batch x steps x width. Otherwise they are steps x batch x width. */
    bool batch_major;
    bool tf32; /**< Lets the tensor cores round WW_F32 operands to 11 significant bits. */

    const void *input;         /**< A sequence, `inputs` wide. */
    const void *input_weight;  /**< (3 hidden) x inputs. */
    const void *hidden_weight; /**< (3 hidden) x hidden. */
    const void *input_bias;    /**< Optional: 3 hidden. */
    const void *hidden_bias;   /**< Optional: 3 hidden. */
    const void *initial_state; /**< Optional: batch x hidden. NULL means zeros. */
    void *output;              /**< A sequence, `hidden` wide. The backward pass reads it. */
    /** Optional: batch x hidden. It may be `initial_state` itself, if no backward pass follows. */
    void *final_state;
    /**
     * What the forward pass leaves for the backward pass, which alone needs it: WW_GRU_SAVED times
     * as many elements as `output`, in a layout of the library's own.
     */
    void *saved;

    const void *grad_output;      /**< Optional. NULL means zeros. */
    const void *grad_final_state; /**< Optional. NULL means zeros. */
    void *grad_input;             /**< Optional, like all that follow. */
    void *grad_initial_state;     /**< It may be `grad_final_state` itself. */
    float *grad_input_weight, *grad_hidden_weight;
    float *grad_input_bias, *grad_hidden_bias;
    bool accumulate; /**< Adds to the four parameters' gradients, and does not overwrite them. */
} ww_gru_args;

/**
 * The scratch memory that either pass needs on the current device.
 *
 * It does not depend on the pointers, which may all still be NULL.
 */
WW_API size_t ww_gru_workspace_bytes(const ww_gru_args *args);

/**
 * Writes `output`, and `final_state` and `saved` if they are given. With no steps, the final state
 * is the initial one.
 *
 * @param workspace At least ww_gru_workspace_bytes() of device memory, aligned for a float.
 */
WW_API ww_status ww_gru_forward(const ww_gru_args *args, void *workspace, size_t workspace_bytes,
                                ww_stream stream);

/**
 * Back-propagates through all the steps, and writes those of the gradients that are given.
 *
 * It needs the forward pass's arguments, with `output` and `saved` as that pass left them, and
 * changes neither. With no steps or no batch, the parameters' gradients are zero.
 */
WW_API ww_status ww_gru_backward(const ww_gru_args *args, void *workspace, size_t workspace_bytes,
                                 ww_stream stream);

#ifdef __cplusplus
}
#endif
