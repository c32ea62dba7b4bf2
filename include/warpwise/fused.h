/**
 * @file
 * Neighbouring layers of a transformer, worked out together.
 *
 * Each call stands for several others, and takes their arguments. On Hopper, in bf16, with
 * rows aligned to 16 bytes and enough of them to fill the card, one kernel does the work, and what
 * would have passed between the calls stays on the chip. Otherwise it makes those calls.
 */
#pragma once

#include "dense.h"
#include "layer_norm.h"
#include "losses.h"
#include "optimizer.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A dense layer, and a layer norm before or after it. */
typedef struct ww_dense_norm_args {
    ww_dense_args dense;
    ww_layer_norm_args norm;
} ww_dense_norm_args;

/** The scratch memory that either of the next two needs. It does not depend on the pointers. */
WW_API size_t ww_dense_norm_workspace_bytes(const ww_dense_norm_args *args);

/**
 * ww_dense_forward(), and then ww_layer_norm_forward() of its output, which must be `norm.input`.
 *
 * One kernel serves a dense layer with a residual, whose `outputs` are 256, 384, 512, 768 or 1,024.
 */
WW_API ww_status ww_dense_norm_forward(const ww_dense_norm_args *args, void *workspace,
                                       size_t workspace_bytes, ww_stream stream);

/**
 * ww_dense_backward() for `grad_input` alone, and then ww_layer_norm_backward() of the layer that
 * fed it. `dense.grad_input` must be `norm.grad_output`, and may be left unwritten.
 *
 * One kernel serves the same widths, as `inputs`.
 */
WW_API ww_status ww_dense_norm_backward(const ww_dense_norm_args *args, void *workspace,
                                        size_t workspace_bytes, ww_stream stream);

/** A dense layer, for its parameters' gradients. */
typedef struct ww_dense_norm_gradient_args {
    ww_dense_args dense;
    ww_layer_norm_args norm; /**< That made its input. It is left out if `columns` is zero. */
    /** Optional: the squares of `grad_weight`, as it ends up, are added to it. */
    ww_square_sum *squares;
} ww_dense_norm_gradient_args;

/** The scratch memory that the next call needs, for pointers given and aligned as these are. */
WW_API size_t ww_dense_norm_gradients_workspace_bytes(const ww_dense_norm_gradient_args *layers,
                                                      int count);

/**
 * ww_dense_gradients() of up to 8 layers, whose inputs need not have been kept if they came from a
 * layer norm. With a norm, `dense.input` is ignored. Give the norm's members as the forward pass
 * had them, `epsilon` included, though it needs no `output`. Its `grad_input` must not have
 * replaced its input.
 *
 * One kernel serves bf16 layers that could share a launch, if their norms have a weight and a bias.
 * Its gradients are about as exact as if they were stored in bf16, even for a layer with no norm.
 */
WW_API ww_status ww_dense_norm_gradients(const ww_dense_norm_gradient_args *layers, int count,
                                         void *workspace, size_t workspace_bytes, ww_stream stream);

/** Whether a layer of these sizes gets that kernel. If so, its norm's backward pass should leave
 * `rewrites_output` unset. It does not depend on the pointers. */
WW_API bool ww_dense_norm_gradients_is_fused(const ww_dense_args *layer);

/** A dense layer with an activation, and the dense layer that takes its output. */
typedef struct ww_dense_pair_args {
    ww_dense_args first, second;
} ww_dense_pair_args;

/** The scratch memory that ww_dense_pair_backward() needs, for pointers aligned as these are. */
WW_API size_t ww_dense_pair_workspace_bytes(const ww_dense_pair_args *args);

/**
 * Takes a gradient back through both the second layer and the first one's activation, when nothing
 * was kept of the first layer but its input. It writes `first.output` again, and
 * `second.grad_input`, which is then the gradient of the activation's argument.
 *
 * One kernel serves GELU, if `first.inputs` and `second.outputs` are equal and above 128.
 */
WW_API ww_status ww_dense_pair_backward(const ww_dense_pair_args *args, void *workspace,
                                        size_t workspace_bytes, ww_stream stream);

/** Whether that takes no longer than reading what could have been kept: narrow layers wait for
 * memory, and have arithmetic to spare. */
WW_API bool ww_dense_pair_is_cheap(const ww_dense_pair_args *args);

/** All that a transformer does from one attention to the next. Each layer feeds the one below. */
typedef struct ww_between_attentions_args {
    ww_dense_args projection; /**< Of attention's output. */
    ww_layer_norm_args middle_norm;
    ww_dense_args wide;
    ww_dense_args narrow; /**< Its residual is the projection's output. */
    ww_layer_norm_args last_norm;
    /** The next queries, keys and values, or a head. It is left out if `outputs` is zero. */
    ww_dense_args next;
} ww_between_attentions_args;

/** The scratch memory that the next call needs, for pointers given and aligned as these are. */
WW_API size_t ww_between_attentions_forward_workspace_bytes(const ww_between_attentions_args *args);

/**
 * The six layers' forward passes. It ignores `narrow.residual`, and each `input` but the first.
 *
 * An output that only the next layer needs may be NULL: that of `wide`, or of either norm.
 * `narrow.output` may be `projection.output`, which may be `projection.residual`. No other buffer
 * that is written may overlap another.
 *
 * One kernel serves a width of 128, 256 or 384, if only `wide` has an activation, that is GELU,
 * and nothing of `wide` is kept. The projection must be square, and have a residual.
 */
WW_API ww_status ww_between_attentions_forward(const ww_between_attentions_args *args,
                                               void *workspace, size_t workspace_bytes,
                                               ww_stream stream);

/** Whether these sizes and activations get that kernel. It does not depend on the pointers. */
WW_API bool ww_between_attentions_forward_is_fused(const ww_between_attentions_args *args);

/** The scratch memory that the next call needs, for pointers given and aligned as these are. */
WW_API size_t
ww_between_attentions_backward_workspace_bytes(const ww_between_attentions_args *args);

/**
 * Takes a gradient back from `next.grad_output` to `projection.grad_input`. It stands for
 * ww_dense_norm_backward() of `next` and `last_norm`, ww_dense_pair_backward() of `wide` and
 * `narrow`, ww_dense_norm_backward() of `wide` and `middle_norm`, and ww_dense_backward() of
 * `projection` for `grad_input` alone. The dense layers' own gradients are left to
 * ww_dense_gradients(), for which this writes `wide.output` and each `grad_output`.
 *
 * Each `grad_input` must be the `grad_output` of the layer before, and `middle_norm.grad_sum` must
 * be `narrow.grad_output`. The norms' `grad_output`, which may be left unwritten, may both be
 * `projection.grad_input`. `wide.grad_output` gets the gradient of the activation's argument.
 *
 * `middle_norm.output` must be `wide.input`, and with `rewrites_output` need not have been kept.
 * Both may be NULL if ww_dense_norm_gradients() will find the weight's gradient. Unless that call
 * will read a norm's `input`, its `grad_input` may replace it. `last_norm.grad_sum` may be
 * `middle_norm.grad_input`.
 *
 * One kernel serves GELU at a width of 256 or 384. Its slope is NaN for an argument beyond 10^19.
 */
WW_API ww_status ww_between_attentions_backward(const ww_between_attentions_args *args,
                                                void *workspace, size_t workspace_bytes,
                                                ww_stream stream);

/** A model's last dense layer, and the loss of its scores. */
typedef struct ww_classifier_args {
    ww_dense_args head;
    ww_cross_entropy_args loss;
} ww_classifier_args;

/** The scratch memory that ww_classifier_backward() needs. It does not depend on the pointers. */
WW_API size_t ww_classifier_workspace_bytes(const ww_classifier_args *args);

/**
 * ww_dense_forward(), ww_cross_entropy_backward() and ww_dense_backward(). The four buffers between
 * them must be one, `head.output`, which may end up holding anything. The loss's `totals` may get
 * no `right_answers`.
 *
 * With thousands of classes, a transposed weight, no bias, and the loss asked for in `totals`
 * alone, the first product's epilogue takes the exponentials, and no pass is made over the scores.
 */
WW_API ww_status ww_classifier_backward(const ww_classifier_args *args, void *workspace,
                                        size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
