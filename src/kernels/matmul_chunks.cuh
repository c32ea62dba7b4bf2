/* Takes the tensor cores' sums to C. A lane holds pairs from all over a tile, so they pass through
 * shared memory a chunk at a time, and are read from there by whole rows. */
#pragma once

#include "kernels/matmul_epilogue.cuh"

enum {
    CHUNK_ROWS = 16,
    CHUNK_COLUMNS = 64,
    CHUNK_CELLS = CHUNK_ROWS * CHUNK_COLUMNS,
    CHUNK_SUMS = CHUNK_CELLS / WARP_LANES, /* in each lane */
    PIECES_AT_ONCE = 8,
};

/* Swizzled, so that rows that are written together lie in different banks. For 16-bit cells this is
 * TMA's swizzle. */
__device__ inline int chunk_cell(int row, int column)
{
    return row * CHUNK_COLUMNS + (column ^ row % 8 * 8);
}

__device__ inline void write_chunk(float *chunk, const float *sums)
{
    int lane = (int)threadIdx.x % WARP_LANES;
#pragma unroll
    for (int i = 0; i < CHUNK_SUMS; i += 2) {
        float *cell = &chunk[chunk_cell(lane / 4 + i % 4 * 4, i / 4 * 8 + lane % 4 * 2)];
        *(float2 *)cell = make_float2(sums[i], sums[i + 1]);
    }
}

/* Registers can be named only by constants. This lets a loop over the chunks stay rolled, so that
 * the epilogue's code exists once. */
template <int COUNT>
__device__ void pick_chunk(float (&values)[CHUNK_SUMS], const float (&sums)[COUNT], int chunk)
{
#pragma unroll
    for (int candidate = 0; candidate < COUNT / CHUNK_SUMS; candidate++) {
        if (candidate == 0 || candidate == chunk) {
#pragma unroll
            for (int i = 0; i < CHUNK_SUMS; i++) {
                values[i] = copy_of(sums[candidate * CHUNK_SUMS + i]);
            }
        }
    }
}

template <int WIDTH, int ROW_STEP>
__device__ void finish_chunk_part(const Epilogue &epilogue, const float *chunk, Origin origin,
                                  int row, int column)
{
    float values[PIECES_AT_ONCE][WIDTH];
#pragma unroll
    for (int p = 0; p < PIECES_AT_ONCE; p++) {
        const float *cell = &chunk[chunk_cell(row + p * ROW_STEP, column)];
        Piece<float, WIDTH> piece = load_piece<WIDTH>(cell);
        memcpy(values[p], &piece, sizeof piece);
    }
    finish<ROW_STEP>(epilogue, {origin.batch, origin.row + row, origin.column + column}, values);
}

__device__ inline void finish_chunk(const Epilogue &epilogue, const float *chunk, Origin origin)
{
    int lane = (int)threadIdx.x % WARP_LANES;
    bool splits_a_piece = epilogue.columns % 4 && origin.column + CHUNK_COLUMNS > epilogue.columns;
    if (epilogue.is_aligned && !splits_a_piece) {
        finish_chunk_part<4, 2>(epilogue, chunk, origin, lane / 16, lane % 16 * 4);
        return;
    }
#pragma unroll 1
    for (int quarter = 0; quarter < 4; quarter++) {
        finish_chunk_part<1, 1>(epilogue, chunk, origin, quarter / 2 * PIECES_AT_ONCE,
                                quarter % 2 * WARP_LANES + lane);
    }
}

/* A warp's sums make chunks that lie side by side, or else one below the other. */
template <int COUNT>
__device__ void finish_sums(const Epilogue &epilogue, const float (&sums)[COUNT], float *room,
                            Origin origin, bool are_side_by_side)
{
#pragma unroll 1
    for (int chunk = 0; chunk < COUNT / CHUNK_SUMS; chunk++) {
        if (origin.row >= epilogue.rows || origin.column >= epilogue.columns) {
            return;
        }
        float values[CHUNK_SUMS];
        pick_chunk(values, sums, chunk);
        write_chunk(room, values);
        __syncwarp();
        finish_chunk(epilogue, room, origin);
        __syncwarp();
        origin.column += are_side_by_side ? CHUNK_COLUMNS : 0;
        origin.row += are_side_by_side ? 0 : CHUNK_ROWS;
    }
}
