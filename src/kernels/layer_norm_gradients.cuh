/* Layer normalisation, backward. With n the normalised input and g = grad_output * weight,
 *
 *     grad_input = (g - mean(g) - n mean(g n)) / deviation
 *
 * needs sums along each row, and the parameters' gradients need sums down each column. So a thread
 * stays with its columns for many rows, and has their sums in registers. Each block leaves one part
 * of those sums, and a last kernel adds the parts in a fixed order.
 *
 * A row too long for a block's registers is cut into slabs. Its two means then come from a kernel
 * that runs first. */
#pragma once

#include "kernels/layer_norm.cuh"

enum {
    THREADS = 384, /* on an SM: with what that leaves each of the registers, nothing spills */
};

typedef struct Scratch {
    float *parts;     /* [weight or bias][part][column], or NULL if neither is wanted */
    float *row_means; /* two for each row, or NULL if a row is one slab */
} Scratch;

/* x is the mean, and y one over the deviation. */
__device__ inline float2 pair_of(const float *pairs, int64_t row)
{
    return {pairs[2 * row], pairs[2 * row + 1]};
}

template <typename T, int N>
__global__ void __launch_bounds__(MOST_ROW_THREADS)
    long_row_means(ww_layer_norm_args args, float per_column, float *row_means)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t row = blockIdx.x;
    float2 statistics = pair_of(args.statistics, row);
    float2 sums = {0, 0};
#pragma unroll 2
    for (int64_t column = (int64_t)threadIdx.x * N; column < args.columns;
         column += (int64_t)MOST_ROW_THREADS * N) {
        int64_t at = row * args.columns + column;
        Values<N> x = widen(load_piece<N>((const T *)args.input + at));
        Values<N> grad = widen(load_piece<N>((const T *)args.grad_output + at));
        Values<N> weight = load_share<T, N, 1>(args.weight, column, {1}, 1).at(0);
        for (int i = 0; i < N; i++) {
            float g = grad.elements[i] * weight.elements[i];
            sums = add_pairs(sums, {g, g * ((x.elements[i] - statistics.x) * statistics.y)});
        }
    }
    sums = team_sums(sums);
    if (threadIdx.x == 0) {
        row_means[2 * row] = sums.x * per_column;
        row_means[2 * row + 1] = sums.y * per_column;
    }
}

/* A thread's sums down its columns. */
template <int N, int TURNS> struct ColumnSums {
    Values<N> of_weight[TURNS], of_bias[TURNS];
};

/* The thread's pieces of the row start at column `first`. The whole block must call it. */
template <typename T, int N, int TURNS>
__device__ void take_row(const ww_layer_norm_args *args, int64_t row, int64_t first, TurnSet turns,
                         float per_column, const float *row_means, ColumnSums<N, TURNS> *down)
{
    int64_t at = row * args->columns + first;
    Share<T, N, TURNS> inputs = load_share<T, N, TURNS>(args->input, at, turns);
    Share<T, N, TURNS> grads = load_share<T, N, TURNS>(args->grad_output, at, turns);
    Share<T, N, TURNS> passed = load_share<T, N, TURNS>(args->grad_sum, at, turns);
    Share<T, N, TURNS> weights = load_share<T, N, TURNS>(args->weight, first, turns, 1);
    float2 statistics = turns.count ? pair_of(args->statistics, row) : float2{0, 0};
    float2 means = turns.count && row_means ? pair_of(row_means, row) : float2{0, 0};
    if (args->rewrites_output) {
        store_output(args, inputs, weights, {statistics.x, 0, statistics.y}, first, at, turns);
    }

    Values<N> normal[TURNS];
    Values<N> g[TURNS];
    float2 sums = {0, 0};
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        Values<N> weight = weights.at(turn);
        normal[turn] = inputs.at(turn);
        g[turn] = grads.at(turn);
        for (int i = 0; i < N; i++) {
            float n = (normal[turn].elements[i] - statistics.x) * statistics.y;
            down->of_weight[turn].elements[i] += g[turn].elements[i] * n;
            down->of_bias[turn].elements[i] += g[turn].elements[i];
            normal[turn].elements[i] = n;
            g[turn].elements[i] *= weight.elements[i];
            sums = add_pairs(sums, {g[turn].elements[i], g[turn].elements[i] * n});
        }
    }
    if (!row_means) {
        sums = team_sums(sums);
        means = {sums.x * per_column, sums.y * per_column};
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        Values<N> grad = passed.at(turn);
        for (int i = 0; i < N; i++) {
            float centred = g[turn].elements[i] - means.x - normal[turn].elements[i] * means.y;
            grad.elements[i] += centred * statistics.y;
        }
        if (args->grad_input && has_turn(turns, turn)) {
            store_turn<T, TURNS>(args->grad_input, at, turn, grad);
        }
    }
}

/* Adds up the teams' sums for each column of the slab. */
template <int N, int TURNS>
__device__ void store_part(const Values<N> (&sums)[TURNS], float *part, int64_t columns, int lead)
{
    float *of_teams = (float *)kept_vectors();
    unsigned width = TURNS * blockDim.x * N;
    __syncthreads(); /* nobody still needs what is there */
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        int column = thread_offset<N, TURNS>() + turn_offset<N, TURNS>(turn);
        *(Values<N> *)&of_teams[threadIdx.y * width + column] = sums[turn];
    }
    __syncthreads();
    int64_t slab_start = (int64_t)blockIdx.x * width - lead;
#pragma unroll 1
    for (unsigned i = thread_in_block(); i < width && slab_start + i < columns;
         i += blockDim.x * blockDim.y) {
        float sum = 0;
#pragma unroll 4
        for (unsigned team = 0; team < blockDim.y; team++) {
            sum += of_teams[team * width + i];
        }
        if (slab_start + i >= 0) {
            part[slab_start + i] = sum;
        }
    }
}

/* blockIdx.x is the slab, and blockIdx.y the part. */
template <typename T, int N, int TURNS>
__global__ void __launch_bounds__(THREADS)
    layer_norm_gradients(ww_layer_norm_args args, float per_column, Scratch scratch)
{
    /* A block's rows lie multiples of gridDim.y apart, and so may all have the same lead. */
    unsigned width = TURNS * blockDim.x * N;
    bool has_lead = gridDim.y % SECTOR_ELEMENTS<T> == 0;
    int lead = has_lead ? lead_of<T, TURNS>(args.grad_input, blockIdx.y * args.columns) : 0;
    int64_t first = (int64_t)blockIdx.x * width + thread_offset<N, TURNS>() - lead;
    TurnSet turns = turns_within<N, TURNS>(first, args.columns);
    /* Neighbouring rows go to different blocks, which all get their part of a short last round. */
    int64_t place = threadIdx.y * gridDim.y + blockIdx.y;
    ColumnSums<N, TURNS> down = {};
    wait_for_previous_kernel();
    allow_next_kernel();
#pragma unroll 1
    for (int64_t top = 0; top < args.rows; top += (int64_t)gridDim.y * blockDim.y) {
        int64_t row = top + place;
        TurnSet in_row = {row < args.rows ? turns.count : 0, turns.skips_first};
        take_row<T>(&args, row, first, in_row, per_column, scratch.row_means, &down);
    }
    if (scratch.parts) {
        float *part = scratch.parts + blockIdx.y * args.columns;
        store_part(down.of_weight, part, args.columns, lead);
        store_part(down.of_bias, part + gridDim.y * args.columns, args.columns, lead);
    }
}
