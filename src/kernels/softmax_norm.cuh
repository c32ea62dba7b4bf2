/* What softmax and cross-entropy both need to know of a row. */
#pragma once

#include "kernels/rows.cuh"

#include <float.h>
#include <math.h>

/* The probability of x is exp(x - peak) * scale, and its logarithm is x - peak - log_total. In a
 * row that is all -infinity, those come out as zero and -infinity. */
typedef struct SoftmaxNorm {
    float peak, scale, log_total;
    int peak_turn; /* the first in which this thread met its largest logit */
} SoftmaxNorm;

/* Subtract the peak before this multiplies: the rounded product of a huge logit is far off. */
__device__ inline float quick_exp(float x)
{
    return quick_exp2(x * 1.4426950409f);
}

/* x is the largest logit so far, and y the sum of exp(logit - x). */
__device__ inline float2 merge_peaks(float2 a, float2 b)
{
    float shrink = quick_exp(-fabsf(a.x - b.x));
    return {fmaxf(a.x, b.x), a.x > b.x ? fmaf(b.y, shrink, a.y) : fmaf(a.y, shrink, b.y)};
}

__device__ inline SoftmaxNorm norm_of(float2 row, int peak_turn)
{
    if (row.y == 0) {
        return {row.x, 0, 0, peak_turn};
    }
    return {row.x, quick_reciprocal(row.y), logf(row.y), peak_turn};
}

/* A row's peak and total, as merge_peaks has them. */
typedef struct Peak {
    float2 of_row;
    int turn;
} Peak;

/* The row's fill is -infinity. The whole block must call it. */
template <typename T> __device__ Peak find_peak(KeptRow<T> logits, int turns)
{
    /* Not -infinity, which would make NaN of a masked logit. */
    float peak = -FLT_MAX;
    float total = 0;
    int peak_turn = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        Floats<T> x = floats_at(logits, turn);
        float old_peak = peak;
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            peak = fmaxf(peak, x.elements[i]);
        }
        float added = 0;
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            added += quick_exp(x.elements[i] - peak);
        }
        total = total * quick_exp(old_peak - peak) + added;
        peak_turn = peak > old_peak ? turn : peak_turn;
    }
    return {combine_team<merge_peaks>({peak, total}, {-FLT_MAX, 0}), peak_turn};
}

template <typename T> __device__ SoftmaxNorm softmax_norm(KeptRow<T> logits, int turns)
{
    Peak peak = find_peak(logits, turns);
    return norm_of(peak.of_row, peak.turn);
}
