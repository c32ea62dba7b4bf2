/* The sum of an array, in two launches: each block adds up a tile, and one block adds up the tiles.
 * The order of the additions depends only on the count and the alignment, so the result repeats. */
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"
#include "kernels/reduce.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <warpwise/sum.h>

enum {
    THREADS = 512,
    LOADS_IN_FLIGHT = 4,
    STEP_VECTORS = THREADS * LOADS_IN_FLIGHT,
    MAX_TILES = 8192, /* few enough that the second launch is quick */
};

/* The loads come before the additions, so that all of them are in flight together. */
template <typename T>
__device__ float sum_vectors(const Vector<T> *vectors, int64_t first, int64_t end)
{
    float sum = 0;
    int64_t i = first + threadIdx.x;
    for (; i + STEP_VECTORS - THREADS < end; i += STEP_VECTORS) {
        Vector<T> loaded[LOADS_IN_FLIGHT];
        for (int64_t load = 0; load < LOADS_IN_FLIGHT; load++) {
            loaded[load] = vectors[i + load * THREADS];
        }
        for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            sum += vector_sum<float>(loaded[load]);
        }
    }
    for (; i < end; i += THREADS) {
        sum += vector_sum<float>(vectors[i]);
    }
    return sum;
}

/* `head` elements come before the first aligned vector. Block 0 takes them, and the last few. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    sum_tiles(const T *input, int64_t count, int head, int64_t tile_vectors, float *sums)
{
    const int64_t width = sizeof(Vector<T>) / sizeof(T);
    int64_t vector_count = (count - head) / width;
    int64_t first = blockIdx.x * tile_vectors;
    wait_for_previous_kernel();
    float sum = sum_vectors((const Vector<T> *)(input + head), first,
                            min(first + tile_vectors, vector_count));
    allow_next_kernel();
    if (blockIdx.x == 0) {
        int64_t in_tail = head + vector_count * width + threadIdx.x;
        sum += (int)threadIdx.x < head ? (float)input[threadIdx.x] : 0.0f;
        sum += in_tail < count ? (float)input[in_tail] : 0.0f;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        sums[blockIdx.x] = sum;
    }
}

typedef struct Tiling {
    int64_t tiles, tile_vectors;
} Tiling;

/* Counted for fp32, so that the workspace is the same for every type. Up to two steps are one
 * block's, which saves the second launch. */
static Tiling tiling_for(int64_t count)
{
    int64_t steps = ww_ceil_div(ww_ceil_div(count, 4), STEP_VECTORS);
    int64_t steps_each = steps <= 2 ? 2 : ww_ceil_div(steps, MAX_TILES);
    return {steps ? ww_ceil_div(steps, steps_each) : 1, steps_each * STEP_VECTORS};
}

template <typename T>
static ww_status launch_tiles(const T *input, int64_t count, Tiling tiling, float *sums,
                              bool starts_early, ww_stream stream)
{
    int64_t to_boundary = (int64_t)(-(uintptr_t)input % sizeof(Vector<T>) / sizeof(T));
    int head = (int)(to_boundary < count ? to_boundary : count);
    int64_t tile_vectors = tiling.tile_vectors * (int64_t)sizeof(T) / (int64_t)sizeof(float);
    Launch launch = {"ww_sum", (unsigned)tiling.tiles, THREADS, 0, stream, starts_early};
    return launch_kernel(launch, sum_tiles<T>, input, count, head, tile_vectors, sums);
}

template <typename T>
static ww_status sum_of(const T *input, int64_t count, float *result, float *sums, ww_stream stream)
{
    Tiling tiling = tiling_for(count);
    if (tiling.tiles == 1) {
        return launch_tiles(input, count, tiling, result, false, stream);
    }
    WW_TRY(launch_tiles(input, count, tiling, sums, false, stream));
    return launch_tiles((const float *)sums, tiling.tiles, Tiling{1, MAX_TILES}, result, true,
                        stream);
}

size_t ww_sum_workspace_bytes(int64_t count)
{
    int64_t tiles =
        ww_check_size(__func__, "count", count) == WW_SUCCESS ? tiling_for(count).tiles : 1;
    return tiles > 1 ? (size_t)tiles * sizeof(float) : 0;
}

ww_status ww_sum(ww_type type, const void *input, int64_t count, float *result, void *workspace,
                 size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(ww_check_type(__func__, type));
    WW_TRY(ww_check_size(__func__, "count", count));
    WW_TRY(ww_check_buffer(__func__, "input", input, type, count == 0));
    WW_TRY(ww_check_buffer(__func__, "result", result, WW_F32, false));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, ww_sum_workspace_bytes(count)));
    float *sums = (float *)workspace;
    if (type == WW_F16) {
        return sum_of((const __half *)input, count, result, sums, stream);
    }
    if (type == WW_BF16) {
        return sum_of((const __nv_bfloat16 *)input, count, result, sums, stream);
    }
    return sum_of((const float *)input, count, result, sums, stream);
}
