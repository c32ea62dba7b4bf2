/* The two rungs whose kernels take all the steps. */
#pragma once

#include "cell.cuh"

#include <cooperative_groups.h>
#include <mma.h>

enum { WARP = 32, MAX_HIDDEN = 256 };

/* A block has a sequence. A thread has one row of the weight, and so one gate of one unit.
 * It reads that from the transpose, so that a warp reads neighbours. */
__global__ void __launch_bounds__(GATES *MAX_HIDDEN) forward_in_block(Layer l)
{
    __shared__ float state[MAX_HIDDEN], sums[GATES][MAX_HIDDEN];
    int unit = (int)threadIdx.x;
    int gate = (int)threadIdx.y;
    const __half *weights = l.turned_weight + gate * l.hidden + unit;
    for (int step = 0; step < l.steps; step++) {
        float sum = 0;
#pragma unroll 16
        for (int k = 0; k < (step > 0 ? l.hidden : 0); k++) {
            sum += (float)weights[k * GATES * l.hidden] * state[k];
        }
        sums[gate][unit] = sum;
        __syncthreads(); /* the sums are there, and all are done with the old state */
        if (gate == 0) {
            const float own[] = {sums[RESET][unit], sums[UPDATE][unit], sums[NEW][unit]};
            state[unit] = forward_cell(l, {step, (int)blockIdx.x, unit}, own);
        }
        __syncthreads(); /* the new state is there */
    }
}

/* Here a thread has a third of one column of the weight. */
__global__ void __launch_bounds__(GATES *MAX_HIDDEN) backward_in_block(Layer l)
{
    __shared__ float gradients[GATES][MAX_HIDDEN], sums[GATES][MAX_HIDDEN];
    int unit = (int)threadIdx.x;
    int gate = (int)threadIdx.y;
    const __half *weights = l.hidden_weight + gate * l.hidden * l.hidden + unit;
    float direct = 0;
    for (int step = l.steps - 1; step >= 0; step--) {
        float sum = 0;
#pragma unroll 16
        for (int k = 0; k < (step < l.steps - 1 ? l.hidden : 0); k++) {
            sum += (float)weights[k * l.hidden] * gradients[gate][k];
        }
        sums[gate][unit] = sum;
        __syncthreads();
        if (gate == 0) {
            float through = sums[RESET][unit] + sums[UPDATE][unit] + sums[NEW][unit];
            Handed handed = backward_cell(l, {step, (int)blockIdx.x, unit}, direct + through);
            direct = handed.direct;
            for (int part = 0; part < GATES; part++) {
                gradients[part][unit] = handed.grad_hidden_sums[part];
            }
        }
        __syncthreads();
    }
}

/* A cluster has SEQUENCES sequences, and each of its blocks has UNITS units of them: a warp for a
 * sequence and a lane for a unit. Rows are padded, to spread them over the banks. */
enum { SEQUENCES = 8, UNITS = WARP, CLUSTER = MAX_HIDDEN / UNITS, DEPTH = 16 };
enum { STRIDE = MAX_HIDDEN + 8 };

typedef struct alignas(32) OnChip {
    __half weights[GATES][UNITS][STRIDE];
    /* Every block's states or gradients, for even and odd steps. States need only gate 0's. */
    __half operands[2][GATES][SEQUENCES][STRIDE];
    float sums[GATES][SEQUENCES][UNITS];
} OnChip;

#if __CUDA_ARCH__ >= 900

namespace wmma = nvcuda::wmma;
using cooperative_groups::this_cluster;

/* The forward pass needs this block's rows of each gate's weights, and the backward its columns. */
__device__ void load_weights(const Layer &l, OnChip *chip, bool takes_columns)
{
    int unit = (int)(blockIdx.x * UNITS + threadIdx.x);
    int depth = (l.hidden + DEPTH - 1) / DEPTH * DEPTH;
    for (int gate = 0; gate < GATES; gate++) {
        const __half *weight = l.hidden_weight + gate * l.hidden * l.hidden;
        for (int k = (int)threadIdx.y; k < depth; k += SEQUENCES) {
            int at = takes_columns ? k * l.hidden + unit : unit * l.hidden + k;
            chip->weights[gate][threadIdx.x][k] =
                unit < l.hidden && k < l.hidden ? weight[at] : __half{};
        }
    }
    this_cluster().sync(); /* and every block has started, so the others may write to it */
}

/* Warps 0 to 2 multiply one gate's weights each. */
__device__ void multiply_on_chip(const Layer &l, OnChip *chip, const __half *operand)
{
    unsigned gate = threadIdx.y;
    wmma::fragment<wmma::matrix_a, SEQUENCES, UNITS, DEPTH, __half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, SEQUENCES, UNITS, DEPTH, __half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, SEQUENCES, UNITS, DEPTH, float> sums;
    wmma::fill_fragment(sums, 0.0f);
    for (int k = 0; operand && k < l.hidden; k += DEPTH) {
        wmma::load_matrix_sync(a, operand + k, STRIDE);
        wmma::load_matrix_sync(b, &chip->weights[gate][0][k], STRIDE);
        wmma::mma_sync(sums, a, b, sums);
    }
    wmma::store_matrix_sync(&chip->sums[gate][0][0], sums, UNITS, wmma::mem_row_major);
}

__device__ void tell_every_block(__half *place, __half value)
{
    for (int rank = 0; rank < CLUSTER; rank++) {
        *this_cluster().map_shared_rank(place, rank) = value;
    }
}

__global__ void forward_in_cluster(Layer l)
{
    extern __shared__ OnChip chip[];
    unsigned lane = threadIdx.x, warp = threadIdx.y;
    Cell cell = {0, (int)(blockIdx.y * SEQUENCES + warp), (int)(blockIdx.x * UNITS + lane)};
    bool exists = cell.sequence < l.batch && cell.unit < l.hidden;
    load_weights(l, chip, false);
    for (; cell.step < l.steps; cell.step++) {
        int turn = cell.step % 2;
        if (warp < GATES) {
            multiply_on_chip(l, chip, cell.step > 0 ? chip->operands[turn][0][0] : NULL);
        }
        __syncthreads();
        const float own[] = {chip->sums[RESET][warp][lane], chip->sums[UPDATE][warp][lane],
                             chip->sums[NEW][warp][lane]};
        __half state = exists ? forward_cell(l, cell, own) : __half{};
        /* Into the other buffer, since a slower block may still be multiplying with this one. */
        tell_every_block(&chip->operands[1 - turn][0][warp][cell.unit], state);
        this_cluster().sync();
    }
}

__global__ void backward_in_cluster(Layer l)
{
    extern __shared__ OnChip chip[];
    unsigned lane = threadIdx.x, warp = threadIdx.y;
    Cell cell = {0, (int)(blockIdx.y * SEQUENCES + warp), (int)(blockIdx.x * UNITS + lane)};
    bool exists = cell.sequence < l.batch && cell.unit < l.hidden;
    load_weights(l, chip, true);
    Handed handed = {};
    for (cell.step = l.steps - 1; cell.step >= 0; cell.step--) {
        int turn = cell.step % 2;
        if (warp < GATES) {
            bool is_last = cell.step == l.steps - 1;
            multiply_on_chip(l, chip, is_last ? NULL : chip->operands[turn][warp][0]);
        }
        __syncthreads();
        float through = chip->sums[RESET][warp][lane] + chip->sums[UPDATE][warp][lane] +
                        chip->sums[NEW][warp][lane];
        if (exists) {
            handed = backward_cell(l, cell, handed.direct + through);
        }
        for (int gate = 0; gate < GATES; gate++) {
            tell_every_block(&chip->operands[1 - turn][gate][warp][cell.unit],
                             handed.grad_hidden_sums[gate]);
        }
        this_cluster().sync();
    }
}

#else

/* For the host's pass, and for older cards, on which the harness does not launch them. */
__global__ void forward_in_cluster(Layer)
{
}

__global__ void backward_in_cluster(Layer)
{
}

#endif
