/* Attention's two kinds of product on the tensor cores, for tiles of 64 tokens. */
#pragma once

#include "attention.h"
#include "kernels/ptx_mma.cuh"
#include "kernels/vectors.cuh"

enum { TILE = 64, STRIP_ROWS = 16, TILE_THREADS = TILE / STRIP_ROWS * WARP_LANES, GROUPS = 8 };

/* With 16 bytes of padding, the 8 rows that ldmatrix reads at once lie in different banks. */
typedef struct __align__(VECTOR_BYTES) Tile {
    __half at[TILE][SIZE + 8];
} Tile;

/* A warp's 16 rows of 64 sums, as 8 fragments of 16 x 8. Each lane has a share in two rows:
 * at[group][i] is in row_of(i / 2) of the tile, and in column_of(group, i). */
typedef struct Strip {
    float at[GROUPS][4];
} Strip;

__device__ inline int row_of(int half)
{
    return threadIdx.x / WARP_LANES * STRIP_ROWS + threadIdx.x % WARP_LANES / 4 + 8 * half;
}

__device__ inline int column_of(int group, int i)
{
    return 8 * group + threadIdx.x % 4 * 2 + i % 2;
}

/* Rows from `count` on are zeros. */
__device__ inline void load_tile(Tile *tile, const __half *from, int stride, int count)
{
    int column = threadIdx.x % 8 * 8;
#pragma unroll
    for (int done = 0; done < TILE; done += TILE_THREADS / 8) {
        int row = done + threadIdx.x / 8;
        *(uint4 *)&tile->at[row][column] =
            row < count ? *(const uint4 *)&from[row * stride + column] : uint4{};
    }
}

__device__ inline void load_part(Tile *tile, Attention a, int first, int part)
{
    load_tile(tile, a.qkv + in_qkv(a, first, part), PARTS * a.heads * SIZE, a.tokens - first);
}

__device__ inline void load_grad_output(Tile *tile, Attention a, int first)
{
    load_tile(tile, a.grad_output + in_output(a, first), a.heads * SIZE, a.tokens - first);
}

/* The dot product of each of the warp's rows of `own` with each row of `other`. */
__device__ inline Strip dot_rows(const Tile *own, const Tile *other)
{
    int lane = threadIdx.x % WARP_LANES;
    int top = threadIdx.x / WARP_LANES * STRIP_ROWS;
    Strip dots = {};
#pragma unroll
    for (int k = 0; k < SIZE; k += 16) {
        unsigned a[4], b[4];
        load_matrices<false>(a, &own->at[top + lane % 16][k + lane / 16 * 8]);
        for (int group = 0; group < GROUPS; group += 2) {
            int row = 8 * group + lane / 16 * 8 + lane % 8;
            load_matrices<false>(b, &other->at[row][k + lane / 8 % 2 * 8]);
            multiply_add<FORMAT_F16>(dots.at[group], a, b);
            multiply_add<FORMAT_F16>(dots.at[group + 1], a, b + 2);
        }
    }
    return dots;
}

/* Adds to each row of `sums` all the rows of `other`, each times its weight. */
__device__ inline void add_weighted_rows(Strip *sums, const Strip *weights, const Tile *other)
{
    int lane = threadIdx.x % WARP_LANES;
#pragma unroll
    for (int k = 0; k < TILE; k += 16) {
        unsigned a[4], b[4];
        for (int i = 0; i < 4; i++) { /* two fragments of sums make one fragment of A */
            a[i] = narrow_to_word<__half>(&weights->at[k / 8 + i / 2][i % 2 * 2]);
        }
        for (int group = 0; group < GROUPS; group += 2) {
            load_matrices<true>(b, &other->at[k + lane % 16][8 * group + lane / 16 * 8]);
            multiply_add<FORMAT_F16>(sums->at[group], a, b);
            multiply_add<FORMAT_F16>(sums->at[group + 1], a, b + 2);
        }
    }
}

/* Stores this lane's share of one of its two rows. */
__device__ inline void store_row(__half *row, const Strip *strip, int half, float factor)
{
    for (int group = 0; group < GROUPS; group++) {
        const float *pair = &strip->at[group][2 * half];
        *(__half2 *)&row[column_of(group, 0)] =
            __floats2half2_rn(pair[0] * factor, pair[1] * factor);
    }
}

/* Four neighbouring lanes share a row. */
__device__ inline float row_max(float value)
{
    value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, 1));
    return fmaxf(value, __shfl_xor_sync(0xffffffff, value, 2));
}

__device__ inline float row_sum(float value)
{
    value += __shfl_xor_sync(0xffffffff, value, 1);
    return value + __shfl_xor_sync(0xffffffff, value, 2);
}
