/* Back through a dense layer and the GELU before it, with nothing kept but that layer's input X.
 * Each tile is two products of the same shape:
 *
 *     Z = X W1 + b      H = GELU(Z)      dZ = (dY W2^T) GELU'(Z)
 *
 * H and the slope are worked out while the tensor cores are busy with the second product. */
#include "kernels/activation.cuh"
#include "kernels/fused_tiles.cuh"

enum { STAGES = 4, OUTBOXES = 4 };

typedef struct PairJob {
    CUtensorMap input, first_weight, grad_output, second_weight, hidden, grad_hidden;
    const uint32_t *bias; /* in pairs */
    int columns, slabs, tiles_across, tiles, tiles_each;
} PairJob;

typedef TileShared<STAGES, OUTBOXES> PairShared;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* With g the gate and u its argument, GELU is x g, and its slope is g + x g (1 - g) u'. */
__device__ inline float rough_gelu_with_slope(float x, float *slope)
{
    float gate = gelu_gate<true>(x);
    float value = x * gate;
    float rate = GELU_LINEAR + 3 * GELU_CUBIC * fminf(x * x, 1e4f); /* never infinity times zero */
    *slope = gate + (value - value * gate) * rate;
    return value;
}

/* A block's tiles follow each other along a strip, whose two operands then stay in L2. */
__device__ inline Place tile_place(const PairJob &job, int tile)
{
    return {tile % job.tiles_across * TILE_COLUMNS, tile / job.tiles_across * STRIP_ROWS};
}

__device__ void produce_tiles(const PairJob &job, PairShared *shared, int first, int end)
{
    unsigned turn = 0;
#pragma unroll 1
    for (int tile = first; tile < end; tile++) {
        Place place = tile_place(job, tile);
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            shared->ring.load_slab<false>(turn++, &job.input, &job.first_weight, place.row,
                                          place.column, slab * PANEL_ROWS);
        }
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            shared->ring.load_slab<true>(turn++, &job.grad_output, &job.second_weight, place.row,
                                         place.column, slab * PANEL_ROWS);
        }
    }
}

struct PairWarp : TileWarp<STAGES, OUTBOXES> {
    const PairJob &job;

    /* Sends a chunk of H, and leaves the slopes in place of Z.
     * Lane l has columns 2 l and 2 l + 1 of the bias. */
    __device__ void activate_chunk(float *sums, uint32_t bias, Place place)
    {
        uint16_t *outbox = next_outbox();
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float biases[4];
            for (int pair = 0; pair < 2; pair++) {
                int lane = patch * 8 + pair * 4 + (int)threadIdx.x % QUAD_LANES;
                widen_word<__nv_bfloat16>(__shfl_sync(0xffffffff, bias, lane), &biases[2 * pair]);
            }
            float values[PATCH_SUMS];
            for (int i = 0; i < PATCH_SUMS; i++) {
                float z = sums[patch * PATCH_SUMS + i] + biases[column_of_sum(i)];
                values[i] = rough_gelu_with_slope(z, &sums[patch * PATCH_SUMS + i]);
            }
            /* Or the slopes would be left for later, and all that they need kept until then. */
            pin_registers(*(float (*)[PATCH_SUMS]) & sums[patch * PATCH_SUMS]);
            write_patch(outbox, patch, values);
        }
        send_chunk_to(&job.hidden, place.row, place.column, outbox);
    }

    __device__ void send_gradient(const float *sums, const float *slopes, Place place)
    {
        uint16_t *outbox = next_outbox();
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float values[PATCH_SUMS];
            for (int i = 0; i < PATCH_SUMS; i++) {
                values[i] = sums[patch * PATCH_SUMS + i] * slopes[patch * PATCH_SUMS + i];
            }
            write_patch(outbox, patch, values);
        }
        send_chunk_to(&job.grad_hidden, place.row, place.column, outbox);
    }

    __device__ void run_tile(Place tile)
    {
        uint32_t biases[TILE_CHUNKS];
#pragma unroll
        for (int chunk = 0; chunk < TILE_CHUNKS; chunk++) {
            int column = chunk_place(tile, chunk).column + (int)threadIdx.x % WARP_LANES * 2;
            biases[chunk] = column < job.columns ? job.bias[column / 2] : 0;
        }
        TileSums before = {}; /* unset, it would seem to need the last tile's values kept */
        TileSums gradient;
        pin_registers(before);
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            multiply<false>(before, true, slab > 0);
        }
        finish_product(before);
#pragma unroll
        for (int chunk = 0; chunk < TILE_CHUNKS; chunk++) {
            multiply<true>(gradient, chunk > 0, chunk > 0);
            activate_chunk(&before[chunk * CHUNK_SUMS], biases[chunk], chunk_place(tile, chunk));
        }
#pragma unroll 1
        for (int slab = TILE_CHUNKS; slab < job.slabs; slab++) {
            multiply<true>(gradient, true, true);
        }
        finish_product(gradient);
#pragma unroll
        for (int chunk = 0; chunk < TILE_CHUNKS; chunk++) {
            send_gradient(&gradient[chunk * CHUNK_SUMS], &before[chunk * CHUNK_SUMS],
                          chunk_place(tile, chunk));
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
    int first = (int)blockIdx.x * job.tiles_each;
    int end = min(first + job.tiles_each, job.tiles);
    start_tiles(shared, &job.input, &job.first_weight);
    if (warp >= STRIP_WARPS) {
        shrink_registers<24>();
        if (threadIdx.x == STRIP_THREADS) {
            produce_tiles(job, shared, first, end);
        }
    } else {
        grow_registers<240>();
        PairWarp own = {{shared, warp}, job};
#pragma unroll 1
        for (int tile = first; tile < end; tile++) {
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
    job.tiles_each = (int)ww_ceil_div(job.tiles, ww_current_device().multiprocessors);
    WW_TRY(map_matrix(first->input, rows, width, PANEL_ROWS, &job.input));
    WW_TRY(map_matrix(first->weight, width, job.columns, PANEL_ROWS, &job.first_weight));
    WW_TRY(map_matrix(second->grad_output, rows, width, PANEL_ROWS, &job.grad_output));
    WW_TRY(map_matrix(second->weight, job.columns, width, PANEL_ROWS, &job.second_weight));
    WW_TRY(map_matrix(first->output, rows, job.columns, CHUNK_ROWS, &job.hidden));
    WW_TRY(map_matrix(second->grad_input, rows, job.columns, CHUNK_ROWS, &job.grad_hidden));
    unsigned blocks = (unsigned)ww_ceil_div(job.tiles, job.tiles_each);
    Launch launch = {"ww_dense_pair_backward", blocks, BLOCK_THREADS,
                     sizeof(PairShared),       stream, true};
    return launch_kernel(launch, pair_gradients, job);
}
