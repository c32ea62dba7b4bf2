/* With k up to 384, a product writes about as fast as memory can take it, and those writes push A
 * out of L2 before its next tile reads it again. So here a block keeps its whole strip of A in
 * shared memory, and only the weight streams past. */
#include "kernels/activation.cuh"
#include "kernels/dense_narrow.h"
#include "kernels/strip_tiles.cuh"

typedef struct NarrowJob {
    CUtensorMap a, b, c;
    const uint32_t *bias; /* in pairs */
    int columns, slabs, tiles;
} NarrowJob;

typedef struct NarrowShared {
    Panel strip[MOST_NARROW_DEPTH / PANEL_ROWS][GROUPS];
    TileShared<0, 4, 2> tiles;
} NarrowShared;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* The strip comes with the first tile's slabs. */
template <bool B_ALONG_K> __device__ void produce_narrow(const NarrowJob &job, NarrowShared *shared)
{
    auto *ring = &shared->tiles.ring;
    unsigned turn = 0;
#pragma unroll 1
    for (int tile = 0; tile < job.tiles; tile++) {
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++, turn++) {
            ring->claim(turn, TILE_CHUNKS + (tile == 0 ? GROUPS : 0));
            for (int group = 0; tile == 0 && group < GROUPS; group++) {
                Place place = {slab * PANEL_ROWS,
                               (int)blockIdx.x * STRIP_ROWS + group * PANEL_ROWS};
                tma_load(&shared->strip[slab][group], &job.a, place, ring->filled_at(turn));
            }
            ring->template load_b<B_ALONG_K>(turn, 0, &job.b, tile * TILE_COLUMNS,
                                             slab * PANEL_ROWS);
        }
    }
}

template <bool IS_BACKWARD, ww_activation ACTIVATION>
struct NarrowWarp : TileWarp<decltype(NarrowShared::tiles)> {
    const NarrowJob &job;
    const Panel (*strip)[GROUPS];

    struct Notes {
        Place tile;
        TileBias bias;
    };

    __device__ Notes notes_for(int tile) const
    {
        Place place = {tile * TILE_COLUMNS, (int)blockIdx.x * STRIP_ROWS};
        return {place, load_tile_bias(IS_BACKWARD ? NULL : job.bias, place.column, job.columns)};
    }

    __device__ void multiply_slab(TileSums &sums, int slab)
    {
        multiply<IS_BACKWARD>(sums, slab, strip[slab]);
    }

    __device__ void finish_patch(const TileSums &sums, Notes &notes, int patch)
    {
        float values[PATCH_SUMS];
        if (IS_BACKWARD) {
            memcpy(values, &sums[patch * PATCH_SUMS], sizeof values);
        } else {
            with_bias(sums, notes.bias, patch, values);
        }
        for (int i = 0; ACTIVATION && i < PATCH_SUMS; i++) {
            values[i] = activate<true>(ACTIVATION, values[i]);
        }
        send_patch(&job.c, notes.tile, patch, values);
    }
};

#endif

template <bool IS_BACKWARD, ww_activation ACTIVATION>
__global__ void __launch_bounds__(BLOCK_THREADS, 1)
    multiply_narrow(const __grid_constant__ NarrowJob job)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    NarrowShared *shared = (NarrowShared *)memory;
    int warp = warp_of_block();
    start_tiles(&shared->tiles, &job.a, &job.b);
    if (warp >= STRIP_WARPS) {
        shrink_registers<40>();
        if (threadIdx.x == STRIP_THREADS) {
            produce_narrow<IS_BACKWARD>(job, shared);
        }
    } else {
        grow_registers<232>();
        NarrowWarp<IS_BACKWARD, ACTIVATION> own = {{&shared->tiles, warp}, job, shared->strip};
        alternate_tiles(own, job.tiles, min(job.slabs, (int)TILE_PIECES));
    }
#endif
}

ww_status launch_narrow(const ww_dense_args *args, bool is_backward, ww_stream stream)
{
    int64_t depth = is_backward ? args->outputs : args->inputs;
    int64_t columns = is_backward ? args->inputs : args->outputs;
    NarrowJob job = {.bias = (const uint32_t *)args->bias,
                     .columns = (int)columns,
                     .slabs = (int)ww_ceil_div(depth, PANEL_ROWS),
                     .tiles = (int)ww_ceil_div(columns, TILE_COLUMNS)};
    const void *a = is_backward ? args->grad_output : args->input;
    const void *c = is_backward ? args->grad_input : args->output;
    WW_TRY(map_matrix(a, args->rows, depth, PANEL_ROWS, &job.a));
    WW_TRY(map_matrix(args->weight, args->inputs, args->outputs, PANEL_ROWS, &job.b));
    WW_TRY(map_matrix(c, args->rows, columns, CHUNK_ROWS, &job.c));
    auto forward =
        args->activation ? multiply_narrow<false, WW_GELU> : multiply_narrow<false, WW_IDENTITY>;
    Launch launch = {"ww_dense",    (unsigned)strips_for(args->rows),
                     BLOCK_THREADS, sizeof(NarrowShared),
                     stream,        true};
    return launch_kernel(launch, is_backward ? multiply_narrow<true, WW_IDENTITY> : forward, job);
}
