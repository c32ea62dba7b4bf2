/* What a warpgroup does with tiles: the two kinds of product, the mask, and sending results off.
 *
 * A warp has 16 of a product's 64 rows. A lane has two of those, 8 apart, and two neighbouring
 * columns in every eight. Rounded in pairs, a product's sums are just the registers that the next
 * product takes as its A, so weights never pass through memory. */
#pragma once

#include "kernels/attention_wgmma_job.cuh"
#include "kernels/fragments.cuh"

#include <math.h>

enum { DEPTH = 16 /* of one wgmma */, SCORES = TILE_TOKENS / 2 /* in a lane */, ROW_LANES = 4 };

/* A lane's part of 64 rows of 16-bit elements. */
template <int COLUMNS> struct Fragments {
    unsigned words[COLUMNS / 4];
};

__device__ inline int warp_row(void)
{
    return (int)(threadIdx.x / WARP_LANES % WARPGROUP_WARPS) * WARP_ROWS;
}

/* Which of a lane's two rows its sum `i` lies in. */
__device__ constexpr int half_of(int i)
{
    return i / 2 % 2;
}

__device__ inline int lane_row(int half)
{
    return warp_row() + lane_index() / ROW_LANES + 8 * half;
}

__device__ inline float quad_max(float value)
{
    value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, 1));
    return fmaxf(value, __shfl_xor_sync(0xffffffff, value, 2));
}

/* Where this lane points ldmatrix or stmatrix, for the warp's rows and 16 columns. */
template <int WIDTH> __device__ uint4 *lane_piece(Tile<WIDTH> *tile, int column)
{
    int row = warp_row() + lane_index() % 16;
    int piece = column % PANEL_COLUMNS / 8 + lane_index() / 16;
    return &tile->panels[column / PANEL_COLUMNS].pieces[row][piece ^ row % 8];
}

template <int WIDTH> __device__ Fragments<WIDTH> load_fragments(Tile<WIDTH> *tile)
{
    Fragments<WIDTH> fragments;
#pragma unroll
    for (int column = 0; column < WIDTH; column += DEPTH) {
        load_matrices<false>(&fragments.words[column / 4], lane_piece(tile, column));
    }
    return fragments;
}

template <int WIDTH>
__device__ void store_fragments(Tile<WIDTH> *tile, const Fragments<WIDTH> &fragments)
{
#pragma unroll
    for (int column = 0; column < WIDTH; column += DEPTH) {
        store_matrices(lane_piece(tile, column), &fragments.words[column / 4]);
    }
}

template <typename T, int COUNT>
__device__ Fragments<2 * COUNT> round_to_fragments(const float (&values)[COUNT])
{
    Fragments<2 * COUNT> fragments;
#pragma unroll
    for (int i = 0; i < COUNT; i += 2) {
        fragments.words[i / 2] = narrow_to_word<T>(&values[i]);
    }
    return fragments;
}

/* A descriptor counts in pieces of 16 bytes, so one is made from another with one addition. */
template <bool IS_BACKWARD, int WIDTH>
__device__ uint64_t describe_passing(Shared<IS_BACKWARD, WIDTH> *shared, unsigned stage, int which)
{
    const unsigned tile_pieces = sizeof(Tile<WIDTH>) / VECTOR_BYTES;
    uint64_t first = matrix_descriptor(shared->stages, sizeof(Panel)) + stage * 2 * tile_pieces;
    return first + which * tile_pieces;
}

__device__ constexpr int pieces_to(int row, int column)
{
    int rows = column / PANEL_COLUMNS * TILE_TOKENS + row;
    return (rows * PANEL_COLUMNS + column % PANEL_COLUMNS) / 8;
}

/* Tells the compiler that the old values are dead, so that their registers are free until now. */
__device__ inline void forget(float (&scores)[SCORES])
{
#pragma unroll
    for (int i = 0; i < SCORES; i++) {
        asm volatile("" : "=f"(scores[i]));
    }
}

/* Keeps the work that leads to a value ahead of the waits that follow. */
__device__ inline void pin(float &value)
{
    asm volatile("" : "+f"(value));
}

/* Starts scores = own x passing^T: each own token's dot product with each passing one. */
template <typename T, int WIDTH>
__device__ void start_dots(float (&scores)[SCORES], const Fragments<WIDTH> &own, uint64_t passing)
{
    forget(scores);
#pragma unroll
    for (int k = 0; k < WIDTH; k += DEPTH) {
        wgmma_from_registers<FORMAT_OF<T>, true>(scores, &own.words[k / 4],
                                                 passing + pieces_to(0, k), k > 0);
    }
}

/* The same from shared memory, which then needs all of its bandwidth to keep up. */
template <typename T, int WIDTH>
__device__ void start_dots(float (&scores)[SCORES], const Tile<WIDTH> *own, uint64_t passing)
{
    forget(scores);
    uint64_t start = matrix_descriptor(own, sizeof(Panel));
#pragma unroll
    for (int k = 0; k < WIDTH; k += DEPTH) {
        wgmma<FORMAT_OF<T>, true, true>(scores, start + pieces_to(0, k), passing + pieces_to(0, k),
                                        k > 0);
    }
}

/* Starts sums += weights x passing, at most 128 columns at a time. */
template <typename T, int COUNT>
__device__ void start_weighted_sum(float (&sums)[COUNT], const Fragments<TILE_TOKENS> &weights,
                                   uint64_t passing)
{
    const int most = COUNT < 64 ? COUNT : 64;
#pragma unroll
    for (int first = 0; first < COUNT; first += most) {
#pragma unroll
        for (int k = 0; k < TILE_TOKENS; k += DEPTH) {
            wgmma_from_registers<FORMAT_OF<T>, false>((float (&)[most])sums[first],
                                                      &weights.words[k / 4],
                                                      passing + pieces_to(k, 2 * first), true);
        }
    }
}

/* An own tile is wgmma's first factor: from registers, unless they are short. */
template <bool IS_CRAMPED, int WIDTH> __device__ auto as_factor(Tile<WIDTH> *tile)
{
    if constexpr (IS_CRAMPED) {
        return (const Tile<WIDTH> *)tile;
    } else {
        return load_fragments(tile);
    }
}

template <bool IS_CRAMPED, int WIDTH>
using Factor = std::conditional_t<IS_CRAMPED, const Tile<WIDTH> *, Fragments<WIDTH>>;

/* Sets the score to -infinity wherever the query does not see the key. */
template <Pass PASS>
__device__ void mask_scores(float (&scores)[SCORES], const Job &job, const Task &task, int step)
{
    int first_column =
        passing_tile(job, task, PASS, step) * TILE_TOKENS + lane_index() % ROW_LANES * 2;
    int edges[2]; /* the first query that sees a key, or the first key that a query does not see */
    for (int half = 0; half < 2; half++) {
        int row = task.first_row + lane_row(half);
        int first_query = row < task.key_length ? row - job.reach : 2 * ENDLESS;
        int end_key = min(row + job.reach + 1, task.key_length);
        edges[half] = (PASS == GRAD_KEY ? first_query : end_key) - first_column;
    }
#pragma unroll
    for (int i = 0; i < SCORES; i++) {
        bool is_before_edge = i / 4 * 8 + i % 2 < edges[half_of(i)];
        scores[i] = is_before_edge == (PASS == GRAD_KEY) ? -INFINITY : scores[i];
    }
}

/* For all but the latest PENDING. */
template <int PENDING = 0> __device__ void wait_for_outboxes(void)
{
    wait_for_tma_stores<PENDING>();
    __syncwarp();
}

/* Each warp drops its rows, times their factors, in the outbox, and TMA takes them from there while
 * the next task runs.  */
template <typename T, int WIDTH>
__device__ void send_result(const CUtensorMap *map, const Task &task, Tile<WIDTH> *outbox,
                            float (&sums)[WIDTH / 2], float upper_factor, float lower_factor)
{
#pragma unroll
    for (int i = 0; i < WIDTH / 2; i++) {
        sums[i] *= half_of(i) ? lower_factor : upper_factor;
    }
    store_fragments(outbox, round_to_fragments<T>(sums));
    fence_for_async_readers();
    __syncwarp();
    int row = uniform(warp_row());
    if (is_elected()) {
        for (int panel = 0; panel < Tile<WIDTH>::PANELS; panel++) {
            Place4d place = {{panel * PANEL_COLUMNS, task.first_row + row, task.head, task.batch}};
            tma_store_4d(map, place, outbox->panels[panel].pieces[row]);
        }
    }
}
