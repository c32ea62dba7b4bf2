/**
 * @file
 * Loss functions. Each backward pass gives the loss too, so training needs no forward call.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** What calls of cross-entropy add to, so that the host can read many batches' results at once. */
typedef struct ww_loss_totals {
    double loss;    /**< The sum of the rows' losses. */
    int64_t labels; /**< That count. */
    /** Rows whose label names the largest logit, or the first of several. */
    int64_t right_answers;
} ww_loss_totals;

/** Start from zero and set the members by name. All pointers are to device memory. */
typedef struct ww_cross_entropy_args {
    ww_type type;
    int64_t rows, columns; /**< Examples and classes. */
    /** The length of a row in memory. Zero means `columns`. The padding is never read, and its
     * gradient is set to zero. */
    int64_t padded_columns;
    const void *logits; /**< Of any finite size, or -infinity for a class that is ruled out. */
    /** The right class for each row. A negative label is ignored: its row has no loss, a gradient
     * of zero, and does not count towards the mean. One of `columns` or more makes the loss NaN. */
    const int32_t *labels;
    float *loss;            /**< The mean over the labels that count, or zero if none does. */
    float *row_losses;      /**< Optional: the loss of each row. */
    const float *grad_loss; /**< Optional: a factor for the gradient, such as a loss scale. */
    void *grad_logits;      /**< Laid out like `logits`, and may be `logits`. */
    ww_loss_totals *totals; /**< Optional: added to. */
} ww_cross_entropy_args;

/** The scratch memory that either pass needs. */
WW_API size_t ww_cross_entropy_workspace_bytes(const ww_cross_entropy_args *args);

/** Works out -log(softmax(row)[label]) for each row. Give `loss`, `row_losses` or `totals`. */
WW_API ww_status ww_cross_entropy_forward(const ww_cross_entropy_args *args, void *workspace,
                                          size_t workspace_bytes, ww_stream stream);

/** Works out `grad_logits`, and in the same pass `loss`, `row_losses` and `totals` if given. */
WW_API ww_status ww_cross_entropy_backward(const ww_cross_entropy_args *args, void *workspace,
                                           size_t workspace_bytes, ww_stream stream);

/** Start from zero and set the members by name. All pointers are to device memory. */
typedef struct ww_squared_error_args {
    ww_type type;
    int64_t count;
    const void *prediction, *target;
    float *loss;            /**< The mean of (prediction - target)^2, or zero if `count` is. */
    const float *grad_loss; /**< Optional: a factor for the gradient, such as a loss scale. */
    void *grad_prediction;  /**< May be `prediction` or `target`. */
} ww_squared_error_args;

/** The scratch memory that either pass needs. It may be zero. */
WW_API size_t ww_squared_error_workspace_bytes(const ww_squared_error_args *args);

/** Works out `loss`. */
WW_API ww_status ww_squared_error_forward(const ww_squared_error_args *args, void *workspace,
                                          size_t workspace_bytes, ww_stream stream);

/** Works out `grad_prediction`, and in the same pass `loss` if it is given. */
WW_API ww_status ww_squared_error_backward(const ww_squared_error_args *args, void *workspace,
                                           size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
