/* The mean over the labels that count. The gradient is divided by their number, so they are counted
 * first. Each block then leaves its rows' share of the loss, and one block adds up the shares. */
#pragma once

#include "kernels/reduce.cuh"
#include "kernels/rows.cuh"

#include <warpwise/losses.h>

enum {
    COUNT_THREADS = 512,
    COUNT_BLOCKS = WARP_LANES, /* a warp reads their counts in one load */
    FEW_LABELS = 512,          /* each warp counts so few for itself, which saves a launch */
    ADDING_THREADS = 1024,
};

typedef struct Scratch {
    float *counts; /* COUNT_BLOCKS of them, or NULL for few labels */
    float *shares; /* one for each block */
} Scratch;

/* Of one row, in one of its threads. The others have zeros. */
typedef struct Score {
    float loss;
    bool counts, is_right;
} Score;

__device__ inline float count_strided(const int32_t *labels, int64_t rows, int64_t first,
                                      int stride)
{
    int count = 0;
#pragma unroll 8
    for (int64_t row = first; row < rows; row += stride) {
        count += labels[row] >= 0;
    }
    return (float)count;
}

__global__ void count_labels(const int32_t *labels, int64_t rows, float *counts)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t first = blockIdx.x * COUNT_THREADS + threadIdx.x;
    float count = block_sum(count_strided(labels, rows, first, COUNT_BLOCKS * COUNT_THREADS));
    if (threadIdx.x == 0) {
        counts[blockIdx.x] = count;
    }
}

/* count_labels has waited for the logits already, so after it they can be loaded at once. */
__device__ inline void wait_for_logits(Scratch scratch)
{
    if (!scratch.counts) {
        wait_for_previous_kernel();
    }
    allow_next_kernel();
}

/* The number of labels that count, or 1 if none does. Whole warps must call it. */
__device__ inline float divisor_of_mean(const ww_cross_entropy_args *args, const float *counts)
{
    unsigned lane = thread_in_block() % WARP_LANES;
    wait_for_previous_kernel();
    float count = counts ? counts[lane] : count_strided(args->labels, args->rows, lane, WARP_LANES);
    return fmaxf(warp_sum(count), 1);
}

__device__ inline void store_mean(const ww_cross_entropy_args *args, float mean, float divisor)
{
    if (args->loss) {
        *args->loss = mean;
    }
    if (args->totals) {
        atomicAdd(&args->totals->loss, (double)mean * divisor); /* alone, but need not wait */
    }
}

/* The whole block must call it, once. A block that is alone needs no add_shares after it. */
__device__ inline void hand_in(const ww_cross_entropy_args *args, Score score, float divisor,
                               float *shares)
{
    __shared__ float of_warps[MOST_ROW_THREADS / WARP_LANES];
    unsigned thread = thread_in_block();
    float share = warp_sum(score.loss * quick_reciprocal(divisor));
    if (thread % WARP_LANES == 0) {
        of_warps[thread / WARP_LANES] = share;
    }
    unsigned long long labels = __syncthreads_count(score.counts);
    unsigned long long right_answers = args->totals ? __syncthreads_count(score.is_right) : 0;
    if (thread >= WARP_LANES) {
        return;
    }
    share = warp_sum(thread < blockDim.x * blockDim.y / WARP_LANES ? of_warps[thread] : 0.0f);
    if (thread != 0) {
        return;
    }
    if (args->totals) { /* integers add up to the same in any order */
        atomicAdd((unsigned long long *)&args->totals->labels, labels);
        atomicAdd((unsigned long long *)&args->totals->right_answers, right_answers);
    }
    if (gridDim.x == 1) {
        store_mean(args, share, divisor);
    } else {
        shares[blockIdx.x] = share;
    }
}

__global__ void __launch_bounds__(ADDING_THREADS)
    add_shares(ww_cross_entropy_args args, Scratch scratch, int64_t count)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    float divisor = args.totals ? divisor_of_mean(&args, scratch.counts) : 0;
    float mean = 0;
#pragma unroll 8
    for (int64_t i = threadIdx.x; i < count; i += ADDING_THREADS) {
        mean += scratch.shares[i];
    }
    mean = block_sum(mean);
    if (threadIdx.x == 0) {
        store_mean(&args, mean, divisor);
    }
}
