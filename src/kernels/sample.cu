/* Sampling as a search for a maximum. With Gumbel noise added to each scaled logit, the largest sum
 * falls on each column with its softmax probability, and a maximum is the same in any order.
 *
 * The first kernel finds the best of each group of 32 columns, and the second the best of those.
 * For top-k the first leaves out the noise. Only the k best groups can then hold any of the k best
 * logits, so the second kernel looks at few. */
#include "kernels/check_range.h"
#include "kernels/launch.cuh"
#include "kernels/philox.cuh"
#include "kernels/ptx.cuh"
#include "kernels/reduce.cuh"
#include "kernels/vectors.cuh"

#include <math.h>
#include <warpwise/sample.h>

enum { GROUP_THREADS = 512, MOST_CHOICE_THREADS = 1024, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

/* A score in the upper half and a column in the lower, so that the larger number has the larger
 * score, or else the earlier column. Zero is below every entry. */
typedef unsigned long long Entry;

/* An integer that is ordered as the floats are. */
__device__ unsigned rank_of(float score)
{
    /* This makes -infinity of a NaN, and +0 of -0. */
    unsigned bits = __float_as_uint(fmaxf(score, -INFINITY) + 0.0f);
    return bits >> 31 ? ~bits : bits | 0x80000000;
}

__device__ Entry entry_of(float score, unsigned column)
{
    return (Entry)rank_of(score) << 32 | ~column;
}

__device__ unsigned rank_in(Entry entry)
{
    return (unsigned)(entry >> 32);
}

__device__ unsigned column_in(Entry entry)
{
    return ~(unsigned)entry;
}

typedef struct Draw {
    ww_sample_args args;
    int groups;
    bool has_top_k;
    Entry *entries; /* for each row, its groups' best, and then room for all its columns */
} Draw;

__device__ Entry *groups_of_row(const Draw *draw)
{
    return draw->entries + blockIdx.y * (draw->groups + draw->args.columns);
}

template <typename T> __device__ float logit_at(const Draw *draw, unsigned column)
{
    return (float)((const T *)draw->args.logits)[blockIdx.y * draw->args.stride + column];
}

__device__ int64_t draws_of_row(const Draw *draw)
{
    return draw->args.draws ? draw->args.draws[blockIdx.y] : 0;
}

/* The noise is scaled, and not the logit, which a tiny temperature would make infinite. */
__device__ float with_noise(const Draw *draw, float logit, unsigned column)
{
    uint64_t index = (uint64_t)blockIdx.y << 32 | column;
    uint4 words = philox(draw->args.seed, index, draw->args.offset + draws_of_row(draw));
    float uniform = ((float)(words.x >> 9) + 0.5f) * 0x1p-23f;
    return logit - draw->args.temperature * logf(-logf(uniform));
}

__device__ Entry warp_best(Entry entry)
{
    for (int distance = WARP_LANES / 2; distance > 0; distance /= 2) {
        entry = max(entry, __shfl_xor_sync(0xffffffff, entry, distance));
    }
    return entry;
}

template <typename T> __global__ void best_of_groups(const __grid_constant__ Draw draw)
{
    allow_next_kernel();
    wait_for_previous_kernel();
    unsigned column = blockIdx.x * GROUP_THREADS + threadIdx.x;
    Entry entry = 0;
    if (column < draw.args.columns) {
        float logit = logit_at<T>(&draw, column);
        bool is_noisy = draw.args.temperature > 0 && !draw.has_top_k;
        entry = entry_of(is_noisy ? with_noise(&draw, logit, column) : logit, column);
    }
    entry = warp_best(entry);
    if (column % WARP_LANES == 0 && column < draw.args.columns) {
        groups_of_row(&draw)[column / WARP_LANES] = entry;
    }
}

/* The search for the k-th largest rank, part of the way. */
typedef struct Search {
    unsigned prefix; /* its digits so far */
    unsigned k;      /* its place among the ranks that start so */
} Search;

/* One warp finds the digit at which the counts, from the top, add up to k. */
__device__ void choose_digit(Search *next, Search search, const unsigned *counts, int shift)
{
    enum { LANE_DIGITS = DIGITS / WARP_LANES };
    int top = DIGITS - 1 - (int)threadIdx.x * LANE_DIGITS;
    unsigned own = 0;
    for (int i = 0; i < LANE_DIGITS; i++) {
        own += counts[top - i];
    }
    unsigned above = warp_scan(own) - own;
    for (int digit = top; digit > top - LANE_DIGITS; digit--) {
        if (above < search.k && search.k <= above + counts[digit]) {
            *next = {search.prefix | (unsigned)digit << shift, search.k - above};
        }
        above += counts[digit];
    }
}

/* The k-th largest rank, or zero if there are fewer. The whole block must call it. */
__device__ __noinline__ unsigned kth_rank(const Entry *entries, unsigned count, unsigned k)
{
    __shared__ unsigned counts[DIGITS];
    __shared__ Search next;
    Search search = {0, k};
    unsigned known = 0;
    for (int shift = 32 - DIGIT_BITS; shift >= 0 && k <= count; shift -= DIGIT_BITS) {
        for (unsigned digit = threadIdx.x; digit < DIGITS; digit += blockDim.x) {
            counts[digit] = 0;
        }
        __syncthreads();
        for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
            unsigned rank = rank_in(entries[i]);
            if ((rank & known) == search.prefix) {
                atomicAdd(&counts[rank >> shift & (DIGITS - 1)], 1);
            }
        }
        __syncthreads();
        if (threadIdx.x < WARP_LANES) {
            choose_digit(&next, search, counts, shift);
        }
        __syncthreads();
        search = next;
        known |= (DIGITS - 1u) << shift;
    }
    return search.prefix;
}

/* Lists the columns whose rank reaches `least`, in no fixed order, and returns their number. */
template <typename T>
__device__ unsigned list_candidates(const Draw *draw, Entry *candidates, unsigned least)
{
    __shared__ unsigned count;
    if (threadIdx.x == 0) {
        count = 0;
    }
    __syncthreads();
    int lane = threadIdx.x % WARP_LANES;
    for (int first = (int)threadIdx.x - lane; first < draw->groups; first += (int)blockDim.x) {
        int own = first + lane;
        bool has_some = own < draw->groups && rank_in(groups_of_row(draw)[own]) >= least;
        for (unsigned left = __ballot_sync(0xffffffff, has_some); left; left &= left - 1) {
            unsigned column = (first + __ffs((int)left) - 1u) * WARP_LANES + lane;
            if (column < draw->args.columns) {
                Entry entry = entry_of(logit_at<T>(draw, column), column);
                if (rank_in(entry) >= least) {
                    candidates[atomicAdd(&count, 1)] = entry;
                }
            }
        }
    }
    __syncthreads();
    return count;
}

/* The best of this thread's share of the k largest logits, with their noise. */
template <typename T> __device__ Entry best_of_top_k(const Draw *draw)
{
    unsigned k = (unsigned)draw->args.top_k;
    Entry *candidates = groups_of_row(draw) + draw->groups;
    unsigned least = kth_rank(groups_of_row(draw), draw->groups, k);
    unsigned count = list_candidates<T>(draw, candidates, least);
    least = kth_rank(candidates, count, k);
    Entry best = 0;
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
        if (rank_in(candidates[i]) >= least) {
            unsigned column = column_in(candidates[i]);
            best = max(best, entry_of(with_noise(draw, logit_at<T>(draw, column), column), column));
        }
    }
    return best;
}

__device__ void record_token(const Draw *draw, int32_t token, int64_t draws)
{
    const ww_sample_args *args = &draw->args;
    args->tokens[blockIdx.y] = token;
    if (args->history) {
        args->history[(uint64_t)draws % args->history_length * args->rows + blockIdx.y] = token;
    }
    if (args->draws) {
        args->draws[blockIdx.y] = draws + 1;
    }
}

template <typename T>
__global__ void __launch_bounds__(MOST_CHOICE_THREADS)
    choose_tokens(const __grid_constant__ Draw draw)
{
    __shared__ Entry of_warps[WARP_LANES];
    allow_next_kernel();
    wait_for_previous_kernel();
    int64_t draws = draws_of_row(&draw);
    Entry best = 0;
    if (draw.has_top_k) {
        best = best_of_top_k<T>(&draw);
    } else {
        for (unsigned i = threadIdx.x; i < draw.groups; i += blockDim.x) {
            best = max(best, groups_of_row(&draw)[i]);
        }
    }
    best = warp_best(best);
    if (threadIdx.x % WARP_LANES == 0) {
        of_warps[threadIdx.x / WARP_LANES] = best;
    }
    __syncthreads();
    if (threadIdx.x < WARP_LANES) {
        best = warp_best(threadIdx.x < blockDim.x / WARP_LANES ? of_warps[threadIdx.x] : 0);
    }
    if (threadIdx.x == 0) {
        record_token(&draw, (int32_t)column_in(best), draws);
    }
}

template <typename T> static ww_status sample(const char *operation, Draw draw, ww_stream stream)
{
    unsigned rows = (unsigned)draw.args.rows;
    dim3 grid((unsigned)ww_ceil_div(draw.args.columns, GROUP_THREADS), rows);
    WW_TRY(
        launch_kernel({operation, grid, GROUP_THREADS, 0, stream, true}, best_of_groups<T>, draw));
    unsigned threads = (unsigned)ww_min((int64_t)draw.groups * WARP_LANES, MOST_CHOICE_THREADS);
    return launch_kernel({operation, dim3(1, rows), threads, 0, stream, true}, choose_tokens<T>,
                         draw);
}

static ww_status check_shape(const char *operation, const ww_sample_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(check_range(operation, "", "rows", args->rows, 0, UINT16_MAX));
    return check_range(operation, "", "columns", args->columns, 1, INT32_MAX);
}

static ww_status check_draw(const char *operation, const ww_sample_args *args)
{
    WW_TRY(check_shape(operation, args));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(ww_check_size(operation, "top_k", args->top_k));
    if (args->stride != 0) {
        WW_TRY(check_range(operation, "", "stride", args->stride, args->columns, (int64_t)1 << 40));
    }
    if (!(args->temperature >= 0 && args->temperature <= 1e30f)) {
        return ww_refuse(operation, "temperature is %g, and must be from 0 to 1e30",
                         args->temperature);
    }
    bool is_empty = args->rows == 0;
    WW_TRY(ww_check_buffer(operation, "logits", args->logits, args->type, is_empty));
    WW_TRY(ww_check_pointer(operation, "tokens", args->tokens, sizeof(int32_t), is_empty));
    WW_TRY(ww_check_pointer(operation, "history", args->history, sizeof(int32_t), true));
    if (args->history) {
        WW_TRY(check_range(operation, "", "history_length", args->history_length, 1, INT32_MAX));
    }
    return ww_check_pointer(operation, "draws", args->draws, sizeof(int64_t), !args->history);
}

size_t ww_sample_workspace_bytes(const ww_sample_args *args)
{
    if (check_shape(__func__, args) != WW_SUCCESS || args->rows == 0) {
        return 0;
    }
    /* One more leaves room to align them. */
    int64_t entries = args->rows * (ww_ceil_div(args->columns, WARP_LANES) + args->columns) + 1;
    return entries * sizeof(Entry);
}

ww_status ww_sample(const ww_sample_args *args, void *workspace, size_t workspace_bytes,
                    ww_stream stream)
{
    WW_TRY(check_draw(__func__, args));
    WW_TRY(
        ww_check_workspace(__func__, workspace, workspace_bytes, ww_sample_workspace_bytes(args)));
    if (args->rows == 0) {
        return WW_SUCCESS;
    }
    Draw draw = {*args, (int)ww_ceil_div(args->columns, WARP_LANES)};
    draw.args.stride = args->stride ? args->stride : args->columns;
    draw.has_top_k = args->temperature > 0 && args->top_k > 0 && args->top_k < args->columns;
    draw.entries = (Entry *)((char *)workspace + (uintptr_t)workspace % sizeof(Entry));
    return CALL_FOR_TYPE(args->type, sample, __func__, draw, stream);
}
