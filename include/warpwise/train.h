/**
 * @file
 * Training a model on a data set.
 */
#pragma once

#include "model.h"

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
    double loss;         /**< This rank's mean since the last report. */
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
    void *context; /**< For the callbacks. */

    /** Of `ranks` copies of the model, each takes its own part of a batch `ranks` times as large.
     */
    int rank, ranks;
    /**
     * Called as each range of the gradient is complete, in the same order on every rank. It must
     * put work in `stream` that replaces these floats, in device memory, by their sum over the
     * ranks. Unless that work can be captured in a graph, turn the setting `graph` off.
     */
    ww_status (*sum_gradients)(float *gradients, int64_t count, ww_stream stream, void *context);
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
