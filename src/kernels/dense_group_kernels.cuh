/* dW = dZ^T X for a group of layers. A block works out one square tile, with a warpgroup for each
 * 64 outputs and one more warp that has TMA fill a ring of stages.
 *
 * X is given 8 more columns, all ones. Their products are the column sums of dZ, so the tensor
 * cores make the bias's gradient too. */
#pragma once

#include "kernels/dense_group.h"
#include "kernels/matmul_wgmma_panel.cuh"
#include "kernels/stage_ring.cuh"

enum { STAGES = 4, ADDING_THREADS = 256 };

typedef struct Layer {
    CUtensorMap grad_output, input;
    float *grad_weight, *grad_bias;
    int outputs, inputs;
    int tiles_down, tiles_across; /* over the outputs, and over the inputs */
    bool weight_is_transposed, accumulate;
} Layer;

/* The first tiles make full waves of the card. Each of the others is split along the examples, so
 * that they fill it too, and leaves its parts in the workspace. */
typedef struct Group {
    Layer layers[MAX_GROUP_LAYERS];
    int slabs, whole_tiles, split_tiles, parts, part_slabs;
    float4 *part_sums;
} Group;

/* A thread holds a quad of sums, 2 x 2, for each 8 columns of the tile, and one for the ones. */
__host__ __device__ constexpr int quads_for(int panels)
{
    return panels * PANEL_ROWS / 8 + 1;
}

__host__ __device__ constexpr int tile_quads_for(int panels)
{
    return quads_for(panels) * panels * WARPGROUP_THREADS;
}

typedef struct Tile {
    const Layer *layer;
    int output, input; /* the first */
} Tile;

/* Tiles are numbered along the shorter side, so that neighbours share more of their operands. */
__device__ inline Tile tile_at(const Group &group, int index, int panels)
{
    const Layer *layer = group.layers;
    for (; index >= layer->tiles_down * layer->tiles_across; layer++) {
        index -= layer->tiles_down * layer->tiles_across;
    }
    bool is_tall = layer->tiles_down > layer->tiles_across;
    int row = is_tall ? index / layer->tiles_across : index % layer->tiles_down;
    int column = is_tall ? index % layer->tiles_across : index / layer->tiles_down;
    return {layer, row * panels * PANEL_ROWS, column * panels * PANEL_ROWS};
}

__device__ inline void store_gradient(const Layer *layer, float *to, float sum)
{
    *to = layer->accumulate ? *to + sum : sum;
}

/* `thread` and `quad` say where wgmma had these sums. Both sizes are multiples of 8. */
__device__ inline void store_quad(Tile tile, int panels, int thread, int quad, const float sums[4])
{
    const Layer *layer = tile.layer;
    int lane = thread % WARP_LANES;
    int input = tile.input + quad * 8 + lane % 4 * 2;
    bool is_bias = quad == quads_for(panels) - 1;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        int output = tile.output + thread / WARP_LANES * 16 + half * 8 + lane / 4;
        if (output >= layer->outputs) {
            return;
        }
        if (is_bias && layer->grad_bias && tile.input == 0 && lane % 4 == 0) {
            store_gradient(layer, &layer->grad_bias[output], sums[2 * half]);
        }
        if (!is_bias && input < layer->inputs) {
            int64_t output_step = layer->weight_is_transposed ? layer->inputs : 1;
            int64_t input_step = layer->weight_is_transposed ? 1 : layer->outputs;
            float *to = layer->grad_weight + output * output_step + input * input_step;
            store_gradient(layer, to, sums[2 * half]);
            store_gradient(layer, to + input_step, sums[2 * half + 1]);
        }
    }
}

template <int PANELS> struct Ring {
    struct {
        Panel grad_output[PANELS], input[PANELS], ones;
    } stages[STAGES];
    StageRing<STAGES> barriers;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

template <Format FORMAT, int PANELS> __device__ void set_up_ring(Ring<PANELS> *ring)
{
    const unsigned two_ones = FORMAT == FORMAT_F16 ? 0x3c003c00 : 0x3f803f80;
    /* wgmma reads only the first piece of each row of the ones, which the swizzle has moved. */
    for (unsigned i = threadIdx.x; i < STAGES * PANEL_ROWS; i += blockDim.x) {
        ring->stages[i / PANEL_ROWS].ones.pieces[i % PANEL_ROWS][i % 8] =
            make_uint4(two_ones, two_ones, two_ones, two_ones);
    }
    if (threadIdx.x == 0) {
        ring->barriers.set_up(1, PANELS * WARPGROUP_WARPS);
    }
    fence_for_async_readers();
    __syncthreads();
}

template <int PANELS>
__device__ void fill_ring(Ring<PANELS> *ring, Tile tile, int first_slab, int slabs)
{
    for (int slab = 0; slab < slabs; slab++) {
        auto *stage = &ring->stages[slab % STAGES];
        Mbarrier *filled = ring->barriers.claim(turn_after(slab, STAGES), 2 * PANELS * PANEL_BYTES);
        int example = (first_slab + slab) * PANEL_ROWS;
        for (int panel = 0; panel < PANELS; panel++) {
            tma_load(&stage->grad_output[panel], &tile.layer->grad_output,
                     Place{tile.output + panel * PANEL_ROWS, example, 0}, filled);
            tma_load(&stage->input[panel], &tile.layer->input,
                     Place{tile.input + panel * PANEL_ROWS, example, 0}, filled);
        }
    }
}

template <Format FORMAT, int PANELS, int COUNT>
__device__ void multiply_slabs(Ring<PANELS> *ring, int warpgroup, int slabs, float (&sums)[COUNT])
{
#pragma unroll 1
    for (int slab = 0; slab < slabs; slab++) {
        const auto *stage = &ring->stages[slab % STAGES];
        ring->barriers.wait_until_filled(turn_after(slab, STAGES));
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < SLAB_STEPS; step++) {
            wgmma<FORMAT, false, false>(
                sums, step_descriptor<false>(&stage->grad_output[warpgroup], step),
                step_descriptor<false>(stage->input, step), slab > 0 || step > 0);
        }
        wgmma_commit();
        wgmma_wait<1>(); /* for the slab before, so that the tensor cores never run dry */
        if (slab > 0) {
            ring->barriers.release((slab - 1) % STAGES);
        }
    }
    wgmma_wait<0>();
    pin_registers(sums);
}

#endif

template <Format FORMAT, int PANELS>
__global__ void __launch_bounds__(PANELS *WARPGROUP_THREADS + WARP_LANES, 1)
    group_gradients(const __grid_constant__ Group group)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    Ring<PANELS> *ring = (Ring<PANELS> *)memory;
    int thread = (int)threadIdx.x;
    /* The shuffle shows the compiler that this is the same in every lane. */
    int warpgroup = __shfl_sync(0xffffffff, thread / WARPGROUP_THREADS, 0);
    int index = (int)blockIdx.x;
    int piece = index - group.whole_tiles; /* negative for a whole tile */
    int first_slab = 0;
    int slabs = group.slabs;
    if (piece >= 0) {
        index = group.whole_tiles + piece % group.split_tiles;
        first_slab = piece / group.split_tiles * group.part_slabs;
        slabs = min(group.part_slabs, group.slabs - first_slab);
    }
    Tile tile = tile_at(group, index, PANELS);
    set_up_ring<FORMAT>(ring);
    wait_for_previous_kernel();
    allow_next_kernel();
    if (warpgroup == PANELS) {
        if (thread % WARP_LANES == 0) {
            fill_ring(ring, tile, first_slab, slabs);
        }
        return;
    }
    float sums[4 * quads_for(PANELS)];
    multiply_slabs<FORMAT>(ring, warpgroup, slabs, sums);
#pragma unroll
    for (int quad = 0; quad < quads_for(PANELS); quad++) {
        const float *own = &sums[4 * quad];
        if (piece < 0) {
            store_quad(tile, PANELS, thread, quad, own);
        } else {
            float4 *part = group.part_sums + (int64_t)piece * tile_quads_for(PANELS);
            part[quad * PANELS * WARPGROUP_THREADS + thread] =
                make_float4(own[0], own[1], own[2], own[3]);
        }
    }
#endif
}

/* A thread adds up one quad of the split tile blockIdx.y, in an order that never changes. */
static __global__ void __launch_bounds__(ADDING_THREADS)
    add_group_parts(const __grid_constant__ Group group, int panels)
{
    int index = (int)(blockIdx.x * ADDING_THREADS + threadIdx.x);
    Tile tile = tile_at(group, group.whole_tiles + (int)blockIdx.y, panels);
    wait_for_previous_kernel();
    allow_next_kernel();
    if (index >= tile_quads_for(panels)) {
        return;
    }
    float sums[4] = {};
#pragma unroll 4
    for (int64_t part = 0; part < group.parts; part++) {
        int64_t piece = part * group.split_tiles + blockIdx.y;
        float4 quad = group.part_sums[piece * tile_quads_for(panels) + index];
        sums[0] += quad.x;
        sums[1] += quad.y;
        sums[2] += quad.z;
        sums[3] += quad.w;
    }
    int threads = panels * WARPGROUP_THREADS;
    store_quad(tile, panels, index % threads, index / threads, sums);
}
