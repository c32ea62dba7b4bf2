/* Cross-entropy and its gradient, from one read of the logits. */
#pragma once

#include "kernels/cross_entropy_mean.cuh"
#include "kernels/softmax_norm.cuh"

enum { FEW_COLUMNS = 16 };

/* For the one thread that reports on the row. A label beyond the row has no `at_label`. */
__device__ inline Score score_row(const ww_cross_entropy_args *args, int64_t row, int32_t label,
                                  float at_label, SoftmaxNorm norm, bool is_first_peak)
{
    float loss = label < 0 ? 0.0f : NAN;
    if (label >= 0 && label < args->columns) {
        loss = norm.peak - at_label + norm.log_total;
    }
    if (args->row_losses) {
        args->row_losses[row] = loss;
    }
    return {loss, is_first_peak && !isnan(loss)};
}

/* Whether this is the thread that loads and stores that column. */
template <typename T> __device__ bool has_column(KeptRow<T> row, int32_t column)
{
    unsigned ahead = (unsigned)(column - row.first_column);
    return column >= row.first_column && column < row.columns &&
           ahead / VECTOR_ELEMENTS<T> % blockDim.x == 0;
}

/* Whether a column before the label's holds the peak. The whole block must call it. */
template <typename T>
__device__ bool peaks_before(KeptRow<T> logits, SoftmaxNorm norm, int32_t label)
{
    int before = at_most_a_vector<T>(label - column_at<T>(logits.first_column, norm.peak_turn));
    Floats<T> x = floats_at(logits, norm.peak_turn);
    bool is_found = false;
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        is_found |= i < before && x.elements[i] == norm.peak;
    }
    return team_sums({(float)is_found, 0}).x > 0;
}

/* exp(logit - peak) * factor, and zero in the padding whatever those two are. */
template <typename T>
__device__ void store_probabilities(KeptRow<T> logits, int turns, float peak, float factor, T *to,
                                    int64_t padded_columns)
{
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        int64_t column = column_at<T>(logits.first_column, turn);
        Floats<T> values = floats_at(logits, turn);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            values.elements[i] = quick_exp(values.elements[i] - peak) * factor;
        }
        if (column + VECTOR_ELEMENTS<T> > logits.columns) {
            int real = at_most_a_vector<T>(logits.columns - column);
            for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
                values.elements[i] = copy_of(i < real ? values.elements[i] : 0.0f);
            }
        }
        store_in_row(to, column, padded_columns, pack(values));
    }
}

template <typename T>
__global__ void __launch_bounds__(MOST_ROW_THREADS, 2)
    cross_entropy_rows(ww_cross_entropy_args args, Turns turns, Scratch scratch)
{
    wait_for_logits(scratch);
    int64_t row = row_of_team();
    int32_t label = row < args.rows ? args.labels[row] : -1;
    bool is_scored = label >= 0 && label < args.columns;
    const T *input = (const T *)args.logits + row * args.padded_columns;
    int64_t first = first_column_of(input, turns);
    /* A row that is not scored is all padding. */
    KeptRow<T> logits =
        keep_row(0, input, is_scored ? args.columns : 0, first, turns.kept, -INFINITY);
    bool has_label = is_scored && has_column(logits, label);
    float at_label = has_label ? (float)input[label] : NAN;
    int64_t labels = labels_that_count(&args, scratch.counts);
    float grad_row = weight_of_a_row(labels) * (args.grad_loss ? *args.grad_loss : 1);
    wait_for_copies();

    SoftmaxNorm norm = softmax_norm(logits, turns.count);
    bool is_beaten = args.totals && peaks_before(logits, norm, label);
    Score score = {};
    if (row < args.rows && (is_scored ? has_label : threadIdx.x == 0)) {
        score = score_row(&args, row, label, at_label, norm, at_label == norm.peak && !is_beaten);
    }
    if (row < args.rows && args.grad_logits) {
        T *grad = (T *)args.grad_logits + row * args.padded_columns;
        store_probabilities(logits, turns.count, norm.peak, norm.scale * grad_row, grad,
                            args.padded_columns);
        if (has_label) { /* mending one element spares the loop a comparison for each */
            grad[label] = (T)((quick_exp(at_label - norm.peak) * norm.scale - 1) * grad_row);
        }
    }
    hand_in(&args, score, labels, scratch.shares);
}

/* A row that one thread has in its registers. */
typedef struct ShortRow {
    float logits[FEW_COLUMNS];
    int columns;
} ShortRow;

/* Also finds the first column that holds the peak. */
__device__ inline SoftmaxNorm short_row_norm(const ShortRow *row, int *winner)
{
    float peak = -FLT_MAX;
    float total = 0;
    for (int column = 0; column < FEW_COLUMNS; column++) {
        *winner = row->logits[column] > peak ? column : *winner;
        peak = fmaxf(peak, row->logits[column]);
    }
    for (int column = 0; column < FEW_COLUMNS; column++) {
        total += quick_exp(row->logits[column] - peak);
    }
    return norm_of({peak, total}, 0);
}

/* A thread has a row of up to FEW_COLUMNS, padding included. The gradients leave through shared
 * memory, so that a warp writes whole sectors. */
template <typename T>
__global__ void __launch_bounds__(MOST_ROW_THREADS)
    cross_entropy_short_rows(ww_cross_entropy_args args, Turns, Scratch scratch)
{
    wait_for_logits(scratch);
    int stride = (int)args.padded_columns;
    int64_t top = (int64_t)blockIdx.x * blockDim.x;
    int64_t row = top + threadIdx.x;
    int32_t label = row < args.rows ? args.labels[row] : -1;
    const T *input = (const T *)args.logits + row * stride;
    ShortRow own = {.columns = label >= 0 && label < args.columns ? (int)args.columns : 0};
    for (int column = 0; column < FEW_COLUMNS; column++) {
        own.logits[column] = (float)(column < own.columns ? input[column] : (T)-INFINITY);
    }
    float at_label = own.columns ? (float)input[label] : NAN;
    int64_t labels = labels_that_count(&args, scratch.counts);
    float grad_row = weight_of_a_row(labels) * (args.grad_loss ? *args.grad_loss : 1);

    int winner = FEW_COLUMNS;
    SoftmaxNorm norm = short_row_norm(&own, &winner);
    T *tile = (T *)kept_vectors();
    for (int column = 0; column < FEW_COLUMNS; column++) {
        float excess = quick_exp(own.logits[column] - norm.peak) * norm.scale - (column == label);
        if (column < stride) {
            tile[threadIdx.x * stride + column] = (T)(column < own.columns ? excess * grad_row : 0);
        }
    }
    __syncthreads(); /* the tile is full, and every logit has been read */
    int count = args.grad_logits ? (int)min(args.rows - top, (int64_t)blockDim.x) * stride : 0;
    for (int i = (int)threadIdx.x * VECTOR_ELEMENTS<T>; i < count;
         i += (int)blockDim.x * VECTOR_ELEMENTS<T>) {
        store_up_to((T *)args.grad_logits + top * stride + i, count - i, load_vector(tile + i));
    }
    Score score = {};
    if (row < args.rows) {
        score = score_row(&args, row, label, at_label, norm, winner == label);
    }
    hand_in(&args, score, labels, scratch.shares);
}
