/* Back through a dense layer and the GELU before it, with nothing kept but that layer's input X.
 * Each tile is two products of the same shape:
 *
 *     Z = X W1 + b      H = GELU(Z)      dZ = (dY W2^T) GELU'(Z)
 *
 * H and the slope are worked out while the tensor cores are busy with the second product. */
#include "kernels/activation.cuh"
#include "kernels/fused.h"
#include "kernels/strip_tiles.cuh"

typedef struct PairJob {
    CUtensorMap input, first_weight, grad_output, second_weight, hidden, grad_hidden;
    const uint32_t *bias; /* in pairs */
    int columns, slabs, tiles_across, tiles;
} PairJob;

typedef TileShared<GROUPS, 4, 4> PairShared;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* A strip's tiles go to neighbouring blocks, which read its two operands at the same time. One
 * block that took them in turn would find those pushed out of L2 by all that is written meanwhile.
 */
__device__ inline Place tile_place(const PairJob &job, int tile)
{
    return {tile % job.tiles_across * TILE_COLUMNS, tile / job.tiles_across * STRIP_ROWS};
}

__device__ void produce_pairs(const PairJob &job, PairShared *shared)
{
    unsigned turn = 0;
#pragma unroll 1
    for (int tile = (int)blockIdx.x; tile < job.tiles; tile += (int)gridDim.x) {
        Place place = tile_place(job, tile);
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            shared->ring.load_slab<false>(turn++, &job.input, &job.first_weight, place, slab);
        }
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            shared->ring.load_slab<true>(turn++, &job.grad_output, &job.second_weight, place, slab);
        }
    }
}

struct PairWarp : TileWarp<PairShared> {
    const PairJob &job;

    /* Sends a piece of H, and leaves the slopes in place of Z. */
    __device__ void activate_piece(TileSums &sums, const TileBias &bias, Place tile, int piece)
    {
#pragma unroll
        for (int patch = piece * PIECE_PATCHES; patch < (piece + 1) * PIECE_PATCHES; patch++) {
            float (&slopes)[PATCH_SUMS] = *(float (*)[PATCH_SUMS]) & sums[patch * PATCH_SUMS];
            float values[PATCH_SUMS];
            with_bias(sums, bias, patch, values);
            for (int i = 0; i < PATCH_SUMS; i++) {
                values[i] = rough_gelu_with_slope(values[i], &slopes[i]);
            }
            pin_registers(slopes); /* or they would be left for later, and their terms kept */
            send_patch(&job.hidden, tile, patch, values, EVICT_FIRST);
        }
    }

    __device__ void run_tile(Place tile)
    {
        TileBias bias = load_tile_bias(job.bias, tile.column, job.columns);
        TileSums before = {}; /* unset, it would seem to need the last tile's values kept */
        TileSums gradient;
        pin_registers(before);
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            multiply<false>(before, slab);
        }
        finish_product(before);
        multiply_beside(
            job.slabs, [&](int slab) { multiply<true>(gradient, slab); },
            [&](int piece) { activate_piece(before, bias, tile, piece); });
        finish_product(gradient);
#pragma unroll
        for (int patch = 0; patch < TILE_CHUNKS * CHUNK_PATCHES; patch++) {
            float values[PATCH_SUMS];
            for (int i = 0; i < PATCH_SUMS; i++) {
                values[i] = gradient[patch * PATCH_SUMS + i] * before[patch * PATCH_SUMS + i];
            }
            send_patch(&job.grad_hidden, tile, patch, values);
        }
    }
};

#endif

__global__ void __launch_bounds__(BLOCK_THREADS, 1)
    pair_gradients(const __grid_constant__ PairJob job)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    PairShared *shared = (PairShared *)memory;
    int warp = warp_of_block();
    start_tiles(shared, &job.input, &job.first_weight);
    if (warp >= STRIP_WARPS) {
        shrink_registers<40>();
        if (threadIdx.x == STRIP_THREADS) {
            produce_pairs(job, shared);
        }
    } else {
        grow_registers<232>();
        PairWarp own = {{shared, warp}, job};
#pragma unroll 1
        for (int tile = (int)blockIdx.x; tile < job.tiles; tile += (int)gridDim.x) {
            own.run_tile(tile_place(job, tile));
        }
        wait_for_sent_chunks<0>();
    }
#endif
}

ww_status launch_pair_gradients(const ww_dense_pair_args *args, ww_stream stream)
{
    const ww_dense_args *first = &args->first;
    const ww_dense_args *second = &args->second;
    int64_t rows = first->rows;
    int64_t width = first->inputs;
    PairJob job = {.bias = (const uint32_t *)first->bias,
                   .columns = (int)first->outputs,
                   .slabs = (int)ww_ceil_div(width, PANEL_ROWS),
                   .tiles_across = (int)ww_ceil_div(first->outputs, TILE_COLUMNS),
                   .tiles = (int)tiles_of(first)};
    int64_t waves = ww_ceil_div(job.tiles, ww_current_device().multiprocessors);
    WW_TRY(map_matrix(first->input, rows, width, PANEL_ROWS, &job.input));
    WW_TRY(map_matrix(first->weight, width, job.columns, PANEL_ROWS, &job.first_weight));
    WW_TRY(map_matrix(second->grad_output, rows, width, PANEL_ROWS, &job.grad_output));
    WW_TRY(map_matrix(second->weight, job.columns, width, PANEL_ROWS, &job.second_weight));
    WW_TRY(map_matrix(first->output, rows, job.columns, CHUNK_ROWS, &job.hidden));
    WW_TRY(map_matrix(second->grad_input, rows, job.columns, CHUNK_ROWS, &job.grad_hidden));
    unsigned blocks = (unsigned)ww_ceil_div(job.tiles, waves);
    Launch launch = {"ww_dense_pair_backward", blocks, BLOCK_THREADS,
                     sizeof(PairShared),       stream, true};
    return launch_kernel(launch, pair_gradients, job);
}
