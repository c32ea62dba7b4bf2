/* For the kernels whose blocks take tile after tile. A warp has registers for two tiles' sums, and
 * works on one while the tensor cores fill the other: a piece of it beside each of the first slabs.
 */
#pragma once

#include "kernels/strip.cuh"

enum {
    TILE_CHUNKS = TILE_COLUMNS / CHUNK_COLUMNS,
    PIECE_PATCHES = 2,
    CHUNK_PIECES = CHUNK_PATCHES / PIECE_PATCHES,
    TILE_PIECES = TILE_CHUNKS * CHUNK_PIECES,
};

/* A stage has B's panels at its end, and before them A's, unless those lie elsewhere. */
template <int A_PANELS, int STAGES, int OUTBOXES> struct TileShared {
    static constexpr int FIRST_B_PANEL = A_PANELS, OUTBOX_COUNT = OUTBOXES;
    uint16_t outboxes[STRIP_WARPS][OUTBOXES][CHUNK_CELLS];
    StripRing<A_PANELS + TILE_CHUNKS, STAGES> ring;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

typedef float TileSums[TILE_CHUNKS * CHUNK_SUMS];

/* A lane's share of a tile's bias: columns 2 l and 2 l + 1 of each chunk, for lane l. */
typedef struct TileBias {
    uint32_t words[TILE_CHUNKS];
} TileBias;

__device__ inline TileBias load_tile_bias(const uint32_t *bias, int first_column, int columns)
{
    TileBias own;
#pragma unroll
    for (int chunk = 0; chunk < TILE_CHUNKS; chunk++) {
        int column = first_column + chunk * CHUNK_COLUMNS + (int)threadIdx.x % WARP_LANES * 2;
        own.words[chunk] = bias && column < columns ? bias[column / 2] : 0;
    }
    return own;
}

/* A patch of a tile's sums, plus the bias. */
__device__ inline void with_bias(const TileSums &sums, const TileBias &bias, int patch,
                                 float values[PATCH_SUMS])
{
    float biases[4];
#pragma unroll
    for (int pair = 0; pair < 2; pair++) {
        int lane = patch % CHUNK_PATCHES * 8 + pair * 4 + (int)threadIdx.x % QUAD_LANES;
        uint32_t word = __shfl_sync(0xffffffff, bias.words[patch / CHUNK_PATCHES], lane);
        widen_word<__nv_bfloat16>(word, &biases[2 * pair]);
    }
#pragma unroll
    for (int i = 0; i < PATCH_SUMS; i++) {
        values[i] = sums[patch * PATCH_SUMS + i] + biases[column_of_sum(i)];
    }
}

template <typename Shared>
__device__ void start_tiles(Shared *shared, const CUtensorMap *a, const CUtensorMap *b)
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

template <typename Shared> struct TileWarp {
    Shared *shared;
    int warp;
    unsigned turn, chunks_sent;

    /* Starts a slab, and waits for the one before, whose stage it gives back. */
    template <bool B_ALONG_K>
    __device__ void multiply(TileSums &sums, int slab, const Panel *a = NULL)
    {
        const Panel *stage = shared->ring.wait_for(turn);
        a = Shared::FIRST_B_PANEL ? stage : a;
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < SLAB_STEPS; step++) {
            wgmma<FORMAT_BF16, true, B_ALONG_K>(
                sums, step_descriptor<true>(&a[warp / WARPGROUP_WARPS], step),
                step_descriptor<B_ALONG_K>(&stage[Shared::FIRST_B_PANEL], step),
                slab > 0 || step > 0);
        }
        wgmma_commit();
        wgmma_wait<1>();
        if (slab > 0) {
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

    /* Takes a tile's patches in order, and sends each chunk off as it is complete. */
    __device__ void send_patch(const CUtensorMap *map, Place tile, int patch,
                               float values[PATCH_SUMS], Eviction eviction = EVICT_AS_USUAL)
    {
        uint16_t *outbox = shared->outboxes[warp][chunks_sent % Shared::OUTBOX_COUNT];
        if (patch % CHUNK_PATCHES == 0) {
            wait_for_sent_chunks<Shared::OUTBOX_COUNT - 1>();
        }
        write_patch(outbox, patch % CHUNK_PATCHES, values);
        if (patch % CHUNK_PATCHES == CHUNK_PATCHES - 1) {
            send_chunk_to(map, tile.row + warp * CHUNK_ROWS,
                          tile.column + patch / CHUNK_PATCHES * CHUNK_COLUMNS, outbox, eviction);
            chunks_sent++;
        }
    }
};

/* A whole product, with `beside(piece)` called for every piece of a tile on the way. */
template <typename Multiply, typename Beside>
__device__ void multiply_beside(int slabs, Multiply multiply, Beside beside)
{
#pragma unroll
    for (int piece = 0; piece < TILE_PIECES; piece++) {
        if (piece == 0 || piece < slabs) {
            multiply(piece);
        }
        beside(piece);
    }
#pragma unroll 1
    for (int slab = TILE_PIECES; slab < slabs; slab++) {
        multiply(slab);
    }
}

/* The loop over a block's tiles, of which there is at least one. `own` is a TileWarp with
 *   notes_for(tile), which loads what the tile's epilogue will need,
 *   multiply_slab(sums, slab), and
 *   finish_patch(sums, notes, patch), the epilogue. */
template <typename Warp> __device__ void alternate_tiles(Warp &own, int tiles, int slabs)
{
    decltype(own.notes_for(0)) notes = {};
    auto finish_piece = [&](const TileSums &sums, int piece) {
#pragma unroll
        for (int i = 0; i < PIECE_PATCHES; i++) {
            own.finish_patch(sums, notes, piece * PIECE_PATCHES + i);
        }
    };
    /* Whether that was the last. */
    auto run_tile = [&](int tile, TileSums &sums, const TileSums &before) {
        auto next_notes = own.notes_for(tile);
        multiply_beside(
            slabs, [&](int slab) { own.multiply_slab(sums, slab); },
            [&](int piece) {
                if (tile > 0) {
                    finish_piece(before, piece);
                }
            });
        own.finish_product(sums);
        notes = next_notes;
        if (tile < tiles - 1) {
            return false;
        }
#pragma unroll
        for (int piece = 0; piece < TILE_PIECES; piece++) {
            finish_piece(sums, piece);
        }
        return true;
    };
    TileSums even = {};
    TileSums odd = {};
#pragma unroll 1
    for (int tile = 0; !run_tile(tile, even, odd) && !run_tile(tile + 1, odd, even); tile += 2) {
    }
    wait_for_sent_chunks<0>();
}

#endif
