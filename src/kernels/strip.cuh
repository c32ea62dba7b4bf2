/* What the fused kernels and dense_narrow.cu share. A block works on a strip of 128 rows, in bf16.
 * One thread has TMA fill a ring of stages, and two warpgroups multiply 64 rows each. A warp ends
 * up with the sums of 16 rows, and a lane with two columns of every eight, in two rows that are
 * eight apart. */
#pragma once

#include "kernels/fragments.cuh"
#include "kernels/launch.cuh"
#include "kernels/matmul_wgmma_panel.cuh"
#include "kernels/ptx_eviction.cuh"
#include "kernels/stage_ring.cuh"
#include "kernels/strip.h"
#include "kernels/tensor_map.h"
#include "kernels/vectors.cuh"

enum {
    GROUPS = STRIP_ROWS / PANEL_ROWS,
    STRIP_WARPS = GROUPS * WARPGROUP_WARPS,
    STRIP_THREADS = STRIP_WARPS * WARP_LANES,
    BLOCK_THREADS = STRIP_THREADS + WARPGROUP_THREADS, /* the last warpgroup is the producer's */
    PATCH_COLUMNS = 16, /* a patch is what one ldmatrix or stmatrix moves: 8 sums of each lane */
    PATCH_SUMS = 8,
    QUAD_LANES = 4, /* that share a row */
    CHUNK_PATCHES = CHUNK_COLUMNS / PATCH_COLUMNS,
};

/* For loads of whole panels, or with CHUNK_ROWS for stores of a warp's part of one. */
static inline ww_status map_matrix(const void *data, int64_t rows, int64_t columns, int box_rows,
                                   CUtensorMap *map)
{
    ww_tensor tensor = {data, WW_BF16, rows, columns, 1, columns, 0, box_rows};
    return data ? ww_map_tensor("ww_dense", tensor, map) : WW_SUCCESS;
}

/* The producer and the consumers each count the turns that they have taken. */
template <int STAGE_PANELS, int STAGE_COUNT> struct StripRing {
    Panel stages[STAGE_COUNT][STAGE_PANELS];
    StageRing<STAGE_COUNT> barriers;

    __device__ void set_up()
    {
        if (threadIdx.x == 0) {
            barriers.set_up(1, STRIP_WARPS);
        }
    }

    __device__ Mbarrier *filled_at(unsigned turn)
    {
        return &barriers.filled[turn % STAGE_COUNT];
    }

    /* The producer waits until the stage is free, and says how many panels it will load. */
    __device__ void claim(unsigned turn, unsigned panels)
    {
        barriers.claim(turn_after(turn, STAGE_COUNT), panels * PANEL_BYTES);
    }

    __device__ void load(unsigned turn, int panel, const CUtensorMap *map, Place place,
                         Eviction eviction = EVICT_AS_USUAL)
    {
        tma_load(&stages[turn % STAGE_COUNT][panel], map, place, filled_at(turn), eviction);
    }

    /* Fills the stage from `panel` on. */
    template <bool B_ALONG_K>
    __device__ void load_b(unsigned turn, int panel, const CUtensorMap *b, int column, int k)
    {
        for (; panel < STAGE_PANELS; panel++, column += PANEL_ROWS) {
            /* Not a choice between two Places: nvcc 13.0 then leaves their `batch` unset. */
            load(turn, panel, b, Place{B_ALONG_K ? k : column, B_ALONG_K ? column : k, 0});
        }
    }

    /* A slab of k for the tile at `place`: a panel of A for each warpgroup, and then B's. */
    template <bool B_ALONG_K>
    __device__ void load_slab(unsigned turn, const CUtensorMap *a, const CUtensorMap *b,
                              Place place, int slab, Eviction of_a = EVICT_AS_USUAL)
    {
        claim(turn, STAGE_PANELS);
        for (int group = 0; group < GROUPS; group++) {
            load(turn, group, a, Place{slab * PANEL_ROWS, place.row + group * PANEL_ROWS}, of_a);
        }
        load_b<B_ALONG_K>(turn, GROUPS, b, place.column, slab * PANEL_ROWS);
    }

    __device__ Panel *wait_for(unsigned turn)
    {
        barriers.wait_until_filled(turn_after(turn, STAGE_COUNT));
        return stages[turn % STAGE_COUNT];
    }

    __device__ void release(unsigned turn)
    {
        barriers.release(turn % STAGE_COUNT);
    }
};

/* The shuffle shows the compiler that this is the same in every lane. */
__device__ inline int warp_of_block(void)
{
    return __shfl_sync(0xffffffff, (int)threadIdx.x / WARP_LANES, 0);
}

/* Which of a patch's 8 sums are in the lane's second row, and in which of its 4 columns. */
__device__ constexpr int row_of_sum(int i)
{
    return i / 2 % 2;
}

__device__ constexpr int column_of_sum(int i)
{
    return i / 4 * 2 + i % 2;
}

/* A chunk is a warp's 16 rows of a panel. This is the lane's place in one of its patches. */
__device__ inline uint16_t *place_in_patch(uint16_t *chunk, int patch)
{
    int lane = (int)threadIdx.x % WARP_LANES;
    return &chunk[chunk_cell(lane % 16, lane / 16 * 8) ^ patch * PATCH_COLUMNS];
}

__device__ inline void read_patch(uint16_t *chunk, int patch, float values[PATCH_SUMS])
{
    unsigned words[PATCH_SUMS / 2];
    load_matrices<false>(words, place_in_patch(chunk, patch));
#pragma unroll
    for (int i = 0; i < PATCH_SUMS / 2; i++) {
        widen_word<__nv_bfloat16>(words[i], &values[2 * i]);
    }
}

/* It leaves `values` as they were rounded. */
__device__ inline void write_patch(uint16_t *chunk, int patch, float values[PATCH_SUMS])
{
    unsigned words[PATCH_SUMS / 2];
#pragma unroll
    for (int i = 0; i < PATCH_SUMS / 2; i++) {
        words[i] = narrow_to_word<__nv_bfloat16>(&values[2 * i]);
        widen_word<__nv_bfloat16>(words[i], &values[2 * i]);
    }
    store_matrices(place_in_patch(chunk, patch), words);
}

__device__ inline void send_chunk_to(const CUtensorMap *map, int row, int column,
                                     const uint16_t *chunk, Eviction eviction = EVICT_AS_USUAL)
{
    fence_for_async_readers();
    __syncwarp();
    if (is_elected()) {
        tma_store(map, Place{column, row}, chunk, eviction);
    }
}

/* Afterwards the warp may write over all the chunks that it has sent but the last PENDING. */
template <int PENDING> __device__ void wait_for_sent_chunks(void)
{
    wait_for_tma_stores<PENDING>();
    __syncwarp();
}
