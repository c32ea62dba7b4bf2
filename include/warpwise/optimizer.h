/**
 * @file
 * A step of SGD, Adam or AdamW over all of a model's parameters, kept in one array.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** How a parameter w follows its gradient g at step t. The rules are PyTorch's. */
typedef enum ww_optimizer_kind {
    /** g += weight_decay w; m = beta1 m + g; w -= rate m. */
    WW_SGD,
    /**
     * g += weight_decay w; m = beta1 m + (1 - beta1) g; v = beta2 v + (1 - beta2) g^2;
     * w -= rate (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + epsilon).
     */
    WW_ADAM,
    /** As Adam, but the decay leaves g alone: first w -= rate weight_decay w. */
    WW_ADAMW
} ww_optimizer_kind;

/** What the steps keep count of, in device memory. Zero it before the first. */
typedef struct ww_optimizer_progress {
    int64_t calls;       /**< Skipped or not. It suits dropout's `device_offset`. */
    int64_t steps;       /**< The calls that were not skipped. */
    int64_t calm_steps;  /**< Since the last skip, or the last growth of the loss scale. */
    float learning_rate; /**< Of the latest call, by the schedule. */
    float gradient_norm; /**< Of the latest call, unscaled and unclipped. Zero if not measured. */
} ww_optimizer_progress;

/**
 * A sum of squares in device memory, which is the same to the bit in whatever order kernels add to
 * it. Zero it before the first.
 */
typedef struct ww_square_sum {
    uint64_t bins[16];
} ww_square_sum;

/**
 * The gradient is unscaled, then clipped, then used. It is never written.
 *
 * Start from zero and set the members by name. No two arrays may overlap.
 */
typedef struct ww_optimizer_args {
    ww_optimizer_kind kind;
    int64_t count;
    float *parameters;
    const float *gradient;
    float *first_moment;  /**< m, zero at first. SGD without momentum has none. */
    float *second_moment; /**< v, zero at first. SGD has none. */
    void *copy;           /**< Optional: gets the new parameters, rounded to `type`. */
    ww_type type;

    float beta1, beta2; /**< From 0 up to 1. The first is SGD's momentum. */
    float epsilon;      /**< Above zero, except for SGD. */
    float weight_decay;
    int64_t undecayed_first, undecayed_count; /**< Parameters with no decay, such as biases. */

    float learning_rate;
    const float *device_learning_rate; /**< Optional: takes its place when the kernels run. */
    int64_t warmup_steps; /**< Up to here the rate is learning_rate t / warmup_steps. */
    /** If not zero, half a cosine then takes the rate to `final_learning_rate` at this step. */
    int64_t total_steps;
    float final_learning_rate;

    int64_t step; /**< t, from 1. Plain SGD with no schedule may leave it zero. */
    /** Optional: t is then one more than its `steps`, and not `step`. A graph needs this. */
    ww_optimizer_progress *progress;

    float gradient_scale; /**< Multiplies the gradient, say to average it. Zero means 1. */
    float *loss_scale;    /**< Optional, in device memory: divides the gradient. */
    /** If the gradient's norm is above this, it is multiplied by max_norm / (norm + 10^-6). */
    float max_norm;
    /** No array changes if the unscaled gradient's sum of squares is not finite in fp32. */
    bool skip_nonfinite;
    /**
     * If not zero, a skip halves `loss_scale`, and this many calm steps double it, within 2^-24 to
     * 2^64. It needs `skip_nonfinite` and `progress`.
     */
    int64_t growth_interval;

    /** The step leaves so many of the last parameters, but not all, to ww_optimizer_catch_up(). */
    int64_t deferred_count;

    /**
     * Optional: the squares of the gradient's last `squared_count` elements, as
     * ww_dense_norm_gradients() left them. The norm then does not read those. The step zeroes it.
     */
    ww_square_sum *squares;
    int64_t squared_count;
} ww_optimizer_args;

/** The scratch memory that a step needs: about 16 KiB. */
WW_API size_t ww_optimizer_step_workspace_bytes(const ww_optimizer_args *args);

/**
 * Updates every parameter in one launch. If any setting is in device memory, a launch of one block
 * comes first, and `max_norm` or `skip_nonfinite` put a pass over the gradient before that.
 *
 * @param workspace At least ww_optimizer_step_workspace_bytes() of device memory, aligned for a
 * float.
 */
WW_API ww_status ww_optimizer_step(const ww_optimizer_args *args, void *workspace,
                                   size_t workspace_bytes, ww_stream stream);

/**
 * Updates `count` parameters from `first` on, which the latest step deferred. Each must be updated
 * once before the next step, and they then have the bits that they would have had at once.
 *
 * On Hopper it runs beside the kernel ahead of it in the stream, on the multiprocessors which that
 * leaves idle. So nothing between the step and this call may touch these parameters' arrays.
 *
 * @param args, workspace The step's own, unchanged.
 */
WW_API ww_status ww_optimizer_catch_up(const ww_optimizer_args *args, int64_t first, int64_t count,
                                       const void *workspace, ww_stream stream);

#ifdef __cplusplus
}
#endif
