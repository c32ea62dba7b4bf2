/* Rows that are too long for a block to keep. From sm_90 on, the blocks of a cluster each keep a
 * segment, and treat it as a row of its own until they combine their results. */
#pragma once

#include "kernels/built.cuh"
#include "kernels/ptx_tma.cuh"
#include "kernels/rows.cuh"

/* A row has 2^bits segments. All but the last have so many columns. */
typedef struct Segments {
    int bits;
    int64_t columns;
} Segments;

/* For KERNEL, which keeps a row of each of `matrices`. */
template <auto KERNEL, typename T> static Segments segments_for(int64_t columns, int matrices)
{
    const int most_bits = 3; /* a cluster may have 8 blocks on any card */
    const int64_t width = VECTOR_ELEMENTS<T>;
    int64_t bytes = columns * matrices * (int64_t)sizeof(T);
    int bits = 0;
    while (bytes >> bits > kept_room() && bits < most_bits &&
           built_attributes<KERNEL>().ptxVersion >= 90) {
        bits++;
    }
    /* A segment is of whole vectors just if a row is, since plan_rows tells alignment by that. */
    int64_t vectors = ww_ceil_div(columns / width, (int64_t)1 << bits);
    return {bits, vectors * width + columns % width};
}

/* A team's part of the matrix. A team past the end has no columns. */
typedef struct Segment {
    int64_t start, columns;
} Segment;

__device__ inline Segment segment_of_team(int64_t rows, int64_t columns, Segments segments)
{
    int64_t row = row_of_team() >> segments.bits;
    int64_t first = (row_of_team() - (row << segments.bits)) * segments.columns;
    return {row * columns + first, row < rows ? min(segments.columns, columns - first) : 0};
}

/* From each team's result to its row's. The whole cluster must call it. */
template <float2 COMBINE(float2, float2)>
__device__ float2 combine_segments(float2 value, [[maybe_unused]] Segments segments)
{
#if __CUDA_ARCH__ >= 900
    __shared__ float2 of_segment;
    if (segments.bits > 0) {
        if (threadIdx.x == 0) {
            of_segment = value;
        }
        sync_cluster();
        unsigned count = 1u << segments.bits;
        value = *(const float2 *)__cluster_map_shared_rank(&of_segment, threadIdx.x % count);
        value = combine_lanes<COMBINE>(value, count);
        sync_cluster(); /* no block may end while another reads from it */
    }
#endif
    return value;
}
