/* For the kernels whose blocks take tile after tile. A warp has registers for two tiles' sums, and
 * works on one while the tensor cores fill the other, a chunk beside each of the first slabs. */
#pragma once

#include "kernels/fused_strip.cuh"

enum { TILE_CHUNKS = TILE_COLUMNS / CHUNK_COLUMNS };

template <int STAGES, int OUTBOXES> struct TileShared {
    uint16_t outboxes[STRIP_WARPS][OUTBOXES][CHUNK_CELLS];
    StripRing<GROUPS + TILE_CHUNKS, STAGES> ring;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

typedef float TileSums[TILE_CHUNKS * CHUNK_SUMS];

template <int STAGES, int OUTBOXES>
__device__ void start_tiles(TileShared<STAGES, OUTBOXES> *shared, const CUtensorMap *a,
                            const CUtensorMap *b)
{
    if (threadIdx.x == STRIP_THREADS) {
        prefetch_tensor_map(a);
        prefetch_tensor_map(b);
    }
    shared->ring.set_up();
    fence_for_async_readers();
    __syncthreads();
    wait_for_previous_kernel();
    allow_next_kernel();
}

template <int STAGES, int OUTBOXES> struct TileWarp {
    TileShared<STAGES, OUTBOXES> *shared;
    int warp;
    unsigned turn, chunks_sent;

    /* Starts one slab, and waits for the one before, whose stage it gives back. */
    template <bool B_ALONG_K> __device__ void multiply(TileSums &sums, bool adds, bool follows_one)
    {
        const Panel *stage = shared->ring.wait_for(turn);
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < SLAB_STEPS; step++) {
            wgmma<FORMAT_BF16, true, B_ALONG_K>(
                sums, step_descriptor<true>(&stage[warp / GROUP_WARPS], step),
                step_descriptor<B_ALONG_K>(&stage[GROUPS], step), adds || step > 0);
        }
        wgmma_commit();
        wgmma_wait<1>();
        if (follows_one) {
            shared->ring.release(turn - 1);
        }
        turn++;
    }

    __device__ void finish_product(TileSums &sums)
    {
        wgmma_wait<0>();
        pin_registers(sums);
        shared->ring.release(turn - 1);
    }

    __device__ uint16_t *next_outbox()
    {
        wait_for_sent_chunks<OUTBOXES - 1>();
        return shared->outboxes[warp][chunks_sent++ % OUTBOXES];
    }

    __device__ Place chunk_place(Place tile, int chunk) const
    {
        return {tile.column + chunk * CHUNK_COLUMNS, tile.row + warp * CHUNK_ROWS};
    }
};

#endif
