/* Kernels that pass over a row several times, and read it from global memory once.
 *
 * A row belongs to a team of blockDim.x threads: a part of a warp, or whole warps. A block has
 * blockDim.y teams. In each turn a team's threads take neighbouring vectors. A thread keeps its
 * vectors in shared memory, which no other thread touches, so that needs no barrier. Those for
 * which there is no room it reads again. */
#pragma once

#include "kernels/column_sum.cuh"
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"
#include "kernels/vectors.cuh"

typedef struct Turns {
    int count, kept;
    bool is_shifted; /* a row's vectors start at the 16-byte boundary before it */
} Turns;

typedef struct RowPlan {
    Launch launch;
    Turns turns;
} RowPlan;

/* A team size that the reductions below allow. */
static inline int64_t team_of_at_least(int64_t threads)
{
    int64_t team = 1;
    while (team < threads) {
        team = team < WARP_LANES ? 2 * team : team + WARP_LANES;
    }
    return team;
}

enum { MOST_ROW_THREADS = 512 };

/* For rows of so many pieces, at about `turns` for each thread. Even a short row gets four threads,
 * so that a turn covers whole sectors. */
static inline int64_t team_for(int64_t pieces, int64_t turns)
{
    int64_t wanted = ww_max(ww_ceil_div(pieces, turns), ww_min(pieces, 4));
    return team_of_at_least(ww_min(wanted, MOST_ROW_THREADS));
}

static inline Launch launch_of_teams(const char *operation, int64_t rows, int64_t team,
                                     ww_stream stream)
{
    const int64_t least_block = 128;
    int64_t teams = ww_ceil_div(least_block, team);
    /* No card holds so many rows. The runtime would refuse that grid. */
    int64_t blocks = ww_min(ww_ceil_div(rows, teams), UINT32_MAX);
    return {operation, (unsigned)blocks, dim3((unsigned)team, (unsigned)teams), 0, stream};
}

/* Two blocks must fit on an SM, so that one can load while the other works. */
static inline int64_t kept_room(void)
{
    return ww_current_device().shared_bytes / 2 - 1024;
}

/* For a kernel that keeps a row of each of `matrices`. It shifts rows to the alignment that they
 * have in `leader`, if that is given. The matrix is not empty. */
template <typename T>
static RowPlan plan_rows(const char *operation, int64_t rows, int64_t columns, int matrices,
                         const T *leader, ww_stream stream)
{
    const int64_t width = VECTOR_ELEMENTS<T>;
    const int64_t usual_turns = 4;
    bool is_aligned = ww_is_aligned(leader, VECTOR_BYTES) && columns % width == 0;
    bool is_shifted = leader && !is_aligned && columns >= 8 * width;
    int64_t vectors = ww_ceil_div(columns + (is_shifted ? width - 1 : 0), width);

    int64_t team = team_for(vectors, usual_turns);
    Launch launch = launch_of_teams(operation, rows, team, stream);
    int64_t turns = ww_ceil_div(vectors, team);

    int64_t turn_bytes = team * launch.block.y * matrices * VECTOR_BYTES;
    int64_t kept = ww_min(turns, kept_room() / turn_bytes);
    launch.shared_bytes = (size_t)(kept * turn_bytes);
    return {launch, {(int)turns, (int)kept, is_shifted}};
}

static inline ww_status check_rows(const char *operation, ww_type type, int64_t rows,
                                   int64_t columns)
{
    WW_TRY(ww_check_type(operation, type));
    return check_matrix(operation, "rows", rows, "columns", columns);
}

__device__ inline unsigned thread_in_block(void)
{
    return threadIdx.y * blockDim.x + threadIdx.x;
}

/* It may lie past the end. Such a team must still take part in shuffles and barriers, so give it a
 * row of no columns. */
__device__ inline int64_t row_of_team(void)
{
    return (int64_t)blockIdx.x * blockDim.y + threadIdx.y;
}

/* The vector that starts at `column`, which may be before the row's start or past its end. */
template <typename T>
__device__ Packed<T> load_from_row(const T *row, int64_t column, int64_t columns, float fill)
{
    if (column >= 0 && is_whole_vector(row + column, columns - column)) {
        return load_vector(row + column);
    }
    return load_elements(row + column, columns - column, fill, column < 0 ? (int)-column : 0);
}

template <typename T>
__device__ void store_in_row(T *row, int64_t column, int64_t columns, Packed<T> packed)
{
    if (column >= 0 && is_whole_vector(row + column, columns - column)) {
        store_vector(row + column, packed);
    } else if (column < columns) {
        store_elements(row + column, columns - column, packed, column < 0 ? (int)-column : 0);
    }
}

/* One thread's share of a row. */
template <typename T> struct KeptRow {
    const T *data;
    int64_t columns;
    int64_t first_column; /* of this thread's first vector */
    float fill;           /* stands for what lies outside the row */
    int kept_turns;
    Packed<T> *slots;
};

template <typename T> __device__ int64_t first_column_of(const T *row, Turns turns)
{
    int shift = turns.is_shifted ? (int)((uintptr_t)row % VECTOR_BYTES / sizeof(T)) : 0;
    return (int)threadIdx.x * VECTOR_ELEMENTS<T> - shift;
}

template <typename T> __device__ int64_t column_at(int64_t first_column, int turn)
{
    return first_column + (int64_t)turn * (int)(blockDim.x * VECTOR_ELEMENTS<T>);
}

template <typename T> __device__ Packed<T> *slot_at(KeptRow<T> row, int turn)
{
    return row.slots + turn * blockDim.x * blockDim.y;
}

/* The block's dynamic shared memory. */
__device__ inline void *kept_vectors(void)
{
    extern __shared__ uint4 vectors[];
    return vectors;
}

/* Starts to fetch a row of the kernel's matrix number `matrix`. Wait for the copies before use. */
template <typename T>
__device__ KeptRow<T> keep_row(int matrix, const T *data, int64_t columns, int64_t first_column,
                               int kept_turns, float fill)
{
    unsigned earlier_slots = matrix * kept_turns * blockDim.x * blockDim.y;
    Packed<T> *slots = (Packed<T> *)kept_vectors() + earlier_slots + thread_in_block();
    KeptRow<T> row = {data, columns, first_column, fill, kept_turns, slots};
#pragma unroll 1
    for (int turn = 0; turn < kept_turns; turn++) {
        int64_t column = column_at<T>(first_column, turn);
        if (column >= 0 && is_whole_vector(data + column, columns - column)) {
            copy_to_shared((Vector<uint32_t> *)slot_at(row, turn),
                           (const Vector<uint32_t> *)(data + column));
        } else if (column >= columns) {
            *slot_at(row, turn) = pack_copies<T>(fill);
        } else {
            *slot_at(row, turn) = load_from_row(data, column, columns, fill);
        }
    }
    return row;
}

template <typename T> __device__ Floats<T> floats_at(KeptRow<T> row, int turn)
{
    if (turn < row.kept_turns) {
        return unpack(*slot_at(row, turn));
    }
    int64_t column = column_at<T>(row.first_column, turn);
    return unpack(load_from_row(row.data, column, row.columns, row.fill));
}

template <float2 COMBINE(float2, float2)>
__device__ float2 combine_lanes(float2 value, unsigned lanes)
{
#pragma unroll
    for (unsigned distance = 1; distance < WARP_LANES; distance *= 2) {
        if (distance < lanes) {
            value = COMBINE(value, {__shfl_xor_sync(0xffffffff, value.x, (int)distance),
                                    __shfl_xor_sync(0xffffffff, value.y, (int)distance)});
        }
    }
    return value;
}

/* Every thread gets its team's result. The whole block must call it. */
template <float2 COMBINE(float2, float2)> __device__ float2 combine_team(float2 value, float2 none)
{
    __shared__ float2 of_warps[MOST_ROW_THREADS / WARP_LANES];
    value = combine_lanes<COMBINE>(value, blockDim.x);
    if (blockDim.x <= WARP_LANES) {
        return value;
    }
    unsigned warps = blockDim.x / WARP_LANES;
    unsigned lane = threadIdx.x % WARP_LANES;
    if (lane == 0) {
        of_warps[thread_in_block() / WARP_LANES] = value;
    }
    __syncthreads();
    value = lane < warps ? of_warps[threadIdx.y * warps + lane] : none;
    __syncthreads(); /* all have read before the next call writes */
    value = combine_lanes<COMBINE>(value, warps);
    return {__shfl_sync(0xffffffff, value.x, 0), __shfl_sync(0xffffffff, value.y, 0)};
}

__device__ inline float2 add_pairs(float2 a, float2 b)
{
    return {a.x + b.x, a.y + b.y};
}

/* Two sums at once. */
__device__ inline float2 team_sums(float2 values)
{
    return combine_team<add_pairs>(values, {0, 0});
}
