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

/* Of one row, or with the loss weighted, of a block's rows. */
typedef struct Score {
    float loss;
    int right_answers;
} Score;

typedef struct Scratch {
    unsigned *counts; /* COUNT_BLOCKS of them, or NULL for few labels */
    Score *shares;    /* one for each block */
} Scratch;

__device__ inline unsigned count_strided(const int32_t *labels, int64_t rows, int64_t first,
                                         int stride)
{
    unsigned count = 0;
#pragma unroll 8
    for (int64_t row = first; row < rows; row += stride) {
        count += labels[row] >= 0;
    }
    return count;
}

__global__ void count_labels(const int32_t *labels, int64_t rows, unsigned *counts)
{
    __shared__ unsigned of_warps[COUNT_THREADS / WARP_LANES];
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t first = blockIdx.x * COUNT_THREADS + threadIdx.x;
    unsigned count = warp_sum(count_strided(labels, rows, first, COUNT_BLOCKS * COUNT_THREADS));
    if (threadIdx.x % WARP_LANES == 0) {
        of_warps[threadIdx.x / WARP_LANES] = count;
    }
    __syncthreads();
    count = warp_sum(threadIdx.x < COUNT_THREADS / WARP_LANES ? of_warps[threadIdx.x] : 0);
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

/* Whole warps must call it. */
__device__ inline int64_t labels_that_count(const ww_cross_entropy_args *args,
                                            const unsigned *counts)
{
    unsigned lane = thread_in_block() % WARP_LANES;
    wait_for_previous_kernel();
    return warp_sum<int64_t>(counts ? counts[lane]
                                    : count_strided(args->labels, args->rows, lane, WARP_LANES));
}

__device__ inline float weight_of_a_row(int64_t labels)
{
    return quick_reciprocal(fmaxf((float)labels, 1));
}

/* Integers add up to the same in any order. */
__device__ inline void add_to_total(int64_t *total, int64_t count)
{
    atomicAdd((unsigned long long *)total, (unsigned long long)count);
}

__device__ inline void store_mean(const ww_cross_entropy_args *args, float mean, int64_t labels)
{
    if (args->loss) {
        *args->loss = mean;
    }
    if (args->totals) {
        /* No other thread adds to it. The atomic only spares the wait for a load. */
        atomicAdd(&args->totals->loss, (double)mean * (double)labels);
        add_to_total(&args->totals->labels, labels);
    }
}

/* One thread of each row gives its score, and the others zeros. The whole block must call it, once.
 * A block that is alone needs no add_shares after it. */
__device__ inline void hand_in(const ww_cross_entropy_args *args, Score score, int64_t labels,
                               Score *shares)
{
    __shared__ float of_warps[MOST_ROW_THREADS / WARP_LANES];
    unsigned thread = thread_in_block();
    float loss = warp_sum(score.loss * weight_of_a_row(labels));
    if (thread % WARP_LANES == 0) {
        of_warps[thread / WARP_LANES] = loss;
    }
    int right_answers = __syncthreads_count(score.right_answers);
    if (thread >= WARP_LANES) {
        return;
    }
    loss = warp_sum(thread < blockDim.x * blockDim.y / WARP_LANES ? of_warps[thread] : 0.0f);
    if (thread == 0 && gridDim.x > 1) {
        shares[blockIdx.x] = {loss, right_answers};
    } else if (thread == 0) {
        store_mean(args, loss, labels);
        if (args->totals) {
            add_to_total(&args->totals->right_answers, right_answers);
        }
    }
}

__global__ void __launch_bounds__(ADDING_THREADS)
    add_shares(ww_cross_entropy_args args, Scratch scratch, int64_t count)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    float mean = 0;
    int64_t right_answers = 0;
#pragma unroll 4
    for (int64_t i = threadIdx.x; i < count; i += ADDING_THREADS) {
        mean += scratch.shares[i].loss;
        right_answers += scratch.shares[i].right_answers;
    }
    int64_t labels = args.totals ? labels_that_count(&args, scratch.counts) : 0;
    right_answers = warp_sum(right_answers);
    if (args.totals && threadIdx.x % WARP_LANES == 0 && right_answers) {
        add_to_total(&args.totals->right_answers, right_answers);
    }
    mean = block_sum(mean);
    if (threadIdx.x == 0) {
        store_mean(&args, mean, labels);
    }
}
