/**
 * @file
 * Training a model on a data set.
 */
#pragma once

#include "model.h"
#include "ranks.h"

#include <signal.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How well a model does on some examples. */
typedef struct ww_metrics {
    double loss;     /**< The mean cross-entropy, in nats. */
    double accuracy; /**< The share of the labels that got the highest score, from 0 to 1. */
    int64_t labels;  /**< How many were measured: examples, or tokens. */
} ww_metrics;

/** Where a run stands. */
typedef struct ww_progress {
    int64_t step, steps; /**< Done since the model was made, and to be done in all. */
    double epoch;        /**< Passes over the training data so far. */
    double loss;         /**< The mean since the last report, over all ranks. */
    float learning_rate;
    float gradient_norm;   /**< Zero unless clipping or loss scaling measures it. */
    float loss_scale;      /**< 1 without loss scaling. */
    int64_t skipped_steps; /**< Those whose gradients overflowed in fp16. */

    bool has_held_out;   /**< `held_out` was measured at this step. */
    ww_metrics held_out; /**< The latest measurement. */
    bool has_saved;      /**< A checkpoint was written at this step. */
    bool was_stopped;

    double step_ms;           /**< By the host's clock: the median over the last hundred reports. */
    double labels_per_second; /**< Examples, or tokens, on all ranks together. */
    double seconds, seconds_left;
    size_t device_bytes; /**< All that the model and the run hold on the device. */
} ww_progress;

/** Start from zero and set the members by name. All are optional. */
typedef struct ww_train_options {
    /** Where to save: every `checkpoint_seconds`, at the end, and when stopped. */
    const char *checkpoint;
    /** Once this is not zero, training saves and returns WW_SUCCESS. A signal handler may set it.
     */
    const volatile sig_atomic_t *stop;
    /** Called about a hundred times in a run, at least every second or step, and at the end. */
    void (*report)(const ww_progress *progress, void *context);
    void *context; /**< For `report`. */

    /**
     * Makes the run data-parallel. Every rank calls ww_model_train() with the same model and data,
     * and takes `batch` examples of each step. All get the reports, stop or fail together unless
     * one is cut off, and end with the same model. Rank 0 alone writes the checkpoint.
     *
     * If the model was last trained on another number of ranks, and `batch` is as it was then,
     * `batch` is changed so that a step takes as many examples as before.
     */
    ww_ranks *ranks;
} ww_train_options;

/**
 * Trains until the model has taken the steps that its settings ask for. A run that is stopped,
 * saved, loaded and trained again ends with the same bits as one that was not.
 *
 * If the loss stops being finite it returns WW_DIVERGED, and leaves the last checkpoint alone.
 *
 * @param options May be NULL.
 * @param result Optional: gets the last report.
 */
WW_API ww_status ww_model_train(ww_model *model, const ww_dataset *data,
                                const ww_train_options *options, ww_progress *result);

/** Measures the model on the data set's held-out examples. */
WW_API ww_status ww_model_evaluate(ww_model *model, const ww_dataset *data, ww_metrics *metrics);

#ifdef __cplusplus
}
#endif
