/* dW = dZ^T X for a group of layers. A block works out one tile, with a warpgroup for each 64
 * outputs and one more warp that has TMA fill a ring of stages.
 *
 * X is given 8 more columns, all ones. Their products are the column sums of dZ, so the tensor
 * cores make the bias's gradient too. Tiles that need no bias have them as well: without, a GPT's
 * step is slower, probably since those tiles run ahead and the rest miss their operands in L2. */
#pragma once

#include "kernels/dense_group.h"
#include "kernels/matmul_wgmma_panel.cuh"
#include "kernels/ptx_eviction.cuh"
#include "kernels/stage_ring.cuh"

enum { STAGES = 4, ADDED_QUADS = 3, PARTS_IN_FLIGHT = 4 };

typedef struct Layer {
    CUtensorMap grad_output, input;
    float *grad_weight, *grad_bias;
    int outputs, inputs;
    int tiles_down, tiles_across; /* over the outputs, and over the inputs */
    bool weight_is_transposed, accumulate;
} Layer;

/* The first tiles make full waves of the card. Each of the others is split along the examples, so
 * that they fill it too, and leaves its parts in the workspace. The short last parts follow each
 * other on the multiprocessors that the long ones leave free. There may be too few for their last
 * round, so those are cut again. With 5 multiprocessors:
 *
 *     | long part of tile A          |      Blocks that run side by side are at the same
 *     | long part of tile B          |      examples, and so find each other's rows in L2.
 *     | long part of tile C          |
 *     | last part of A     | cut of C|
 *     | last part of B     | cut of C|                                                       */
typedef struct Division {
    int slabs, whole_tiles, split_tiles;
    int parts, part_slabs;
    int cut_tiles, cuts;
} Division;

typedef struct Group {
    Layer layers[MAX_GROUP_LAYERS];
    Division division;
    float4 *part_sums; /* aligned to a line */
    Eviction eviction; /* of the operands */
} Group;

/* What one block multiplies. */
typedef struct Stint {
    int tile, first_slab, slabs;
} Stint;

/* The workspace holds the first part of every split tile, then the second, and at last the cuts. */
__host__ __device__ inline int piece_of(Division division, int split_tile, int part)
{
    int cut = part < division.parts ? 0 : part - (division.parts - 1);
    return (part - cut) * division.split_tiles + cut * division.cut_tiles + split_tile;
}

__device__ inline bool is_cut(Division division, int split_tile)
{
    return split_tile >= division.split_tiles - division.cut_tiles;
}

__device__ inline Stint stint_of(Division division, int piece)
{
    int part = min(piece / division.split_tiles, division.parts - 1);
    int tile = piece - part * division.split_tiles;
    int first = part * division.part_slabs;
    int slabs = min(division.part_slabs, division.slabs - first);
    if (part < division.parts - 1 || !is_cut(division, tile)) {
        return {division.whole_tiles + tile, first, slabs};
    }
    int cut = (tile - (division.split_tiles - division.cut_tiles)) / division.cut_tiles;
    int start = cut * slabs / division.cuts;
    return {division.whole_tiles + tile - cut * division.cut_tiles, first + start,
            (cut + 1) * slabs / division.cuts - start};
}

/* A tile has `panels` of 64 outputs. It is square, except that 256 x 128 is all the sums that fit.
 */
__host__ __device__ constexpr int input_panels(int panels)
{
    return panels == 4 ? 2 : panels;
}

/* A thread holds a quad of sums, 2 x 2, for each 8 columns of the tile, and one for the ones. */
__host__ __device__ constexpr int quads_for(int panels)
{
    return input_panels(panels) * PANEL_ROWS / 8 + 1;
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
    return {layer, row * panels * PANEL_ROWS, column * input_panels(panels) * PANEL_ROWS};
}

/* Where a thread's sums go. Its first quad is at two neighbouring inputs, and at two outputs that
 * are 8 apart. Both sizes are multiples of 8. */
typedef struct Outlet {
    float *weight, *bias; /* the second is NULL if another thread stores that */
    int64_t input_step, output_step;
    int inputs_left, outputs_left;
    bool accumulate;
} Outlet;

__device__ inline Outlet outlet_of(Tile tile, int thread)
{
    const Layer *layer = tile.layer;
    int lane = thread % WARP_LANES;
    int input = tile.input + lane % 4 * 2;
    int output = tile.output + thread / WARP_LANES * 16 + lane / 4;
    int64_t input_step = layer->weight_is_transposed ? 1 : layer->outputs;
    int64_t output_step = layer->weight_is_transposed ? layer->inputs : 1;
    return {layer->grad_weight + input * input_step + output * output_step,
            layer->grad_bias && input == 0 ? layer->grad_bias + output : NULL,
            input_step,
            output_step,
            layer->inputs - input,
            layer->outputs - output,
            layer->accumulate};
}

__device__ inline void store_gradient(const Outlet &outlet, float *to, float sum)
{
    *to = outlet.accumulate ? *to + sum : sum;
}

__device__ inline void store_quad(const Outlet &outlet, int panels, int quad, const float sums[4])
{
    bool is_bias = quad == quads_for(panels) - 1;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        bool has_output = half * 8 < outlet.outputs_left;
        if (has_output && is_bias && outlet.bias) {
            store_gradient(outlet, &outlet.bias[half * 8], sums[2 * half]);
        }
        if (has_output && !is_bias && quad * 8 < outlet.inputs_left) {
            float *to = outlet.weight + 8 * (quad * outlet.input_step + half * outlet.output_step);
            store_gradient(outlet, to, sums[2 * half]);
            store_gradient(outlet, to + outlet.input_step, sums[2 * half + 1]);
        }
    }
}

/* A piece holds the first quad of every thread, then the second, and so on. */
__device__ inline float4 *quad_of_piece(const Group &group, int panels, int piece, int quad,
                                        int thread)
{
    return &group.part_sums[(piece * quads_for(panels) + quad) * panels * WARPGROUP_THREADS +
                            thread];
}

template <int PANELS> struct Ring {
    struct {
        Panel grad_output[PANELS], input[input_panels(PANELS)], ones;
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
__device__ void fill_ring(Ring<PANELS> *ring, Tile tile, Stint stint, Eviction eviction)
{
    const unsigned bytes = (PANELS + input_panels(PANELS)) * PANEL_BYTES;
    for (int slab = 0; slab < stint.slabs; slab++) {
        auto *stage = &ring->stages[slab % STAGES];
        Mbarrier *filled = ring->barriers.claim(turn_after(slab, STAGES), bytes);
        int example = (stint.first_slab + slab) * PANEL_ROWS;
        for (int panel = 0; panel < PANELS; panel++) {
            tma_load(&stage->grad_output[panel], &tile.layer->grad_output,
                     Place{tile.output + panel * PANEL_ROWS, example, 0}, filled, eviction);
            if (panel < input_panels(PANELS)) {
                tma_load(&stage->input[panel], &tile.layer->input,
                         Place{tile.input + panel * PANEL_ROWS, example, 0}, filled, eviction);
            }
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
    int piece = (int)blockIdx.x - group.division.whole_tiles; /* negative for a whole tile */
    Stint stint = {(int)blockIdx.x, 0, group.division.slabs};
    if (piece >= 0) {
        stint = stint_of(group.division, piece);
    }
    Tile tile = tile_at(group, stint.tile, PANELS);
    if (thread == PANELS * WARPGROUP_THREADS) {
        prefetch_tensor_map(&tile.layer->grad_output);
        prefetch_tensor_map(&tile.layer->input);
    }
    set_up_ring<FORMAT>(ring);
    wait_for_previous_kernel();
    allow_next_kernel();
    if (warpgroup == PANELS) {
        if (is_elected()) {
            fill_ring(ring, tile, stint, group.eviction);
        }
        return;
    }
    float sums[4 * quads_for(PANELS)];
    multiply_slabs<FORMAT>(ring, warpgroup, stint.slabs, sums);
    /* Two loops, so that neither has to fetch the other's instructions. */
    if (piece >= 0) {
#pragma unroll
        for (int quad = 0; quad < quads_for(PANELS); quad++) {
            const float *own = &sums[4 * quad];
            *quad_of_piece(group, PANELS, piece, quad, thread) = {own[0], own[1], own[2], own[3]};
        }
        return;
    }
    Outlet outlet = outlet_of(tile, thread);
#pragma unroll
    for (int quad = 0; quad < quads_for(PANELS); quad++) {
        store_quad(outlet, PANELS, quad, &sums[4 * quad]);
    }
#endif
}

/* The warp has read these quads for the last time. L2 would still write them all to HBM. */
__device__ inline void discard_quads(const Group &group, int panels, int split_tile, int parts,
                                     int first_quad, int thread)
{
    __syncwarp();
    if (thread % (LINE_BYTES / sizeof(float4)) != 0) {
        return;
    }
    int end = min(first_quad + ADDED_QUADS, quads_for(panels));
    for (int part = 0; part < parts; part++) {
        int piece = piece_of(group.division, split_tile, part);
        for (int quad = first_quad; quad < end; quad++) {
            discard_line(quad_of_piece(group, panels, piece, quad, thread));
        }
    }
}

/* A block adds up a few quads of one warpgroup's, in an order that never changes. blockIdx is those
 * quads, the warpgroup, and the split tile. */
static __global__ void __launch_bounds__(WARPGROUP_THREADS, 6)
    add_group_parts(const __grid_constant__ Group group, int panels)
{
    Division division = group.division;
    int first_quad = (int)blockIdx.x * ADDED_QUADS;
    int thread = (int)(blockIdx.y * WARPGROUP_THREADS + threadIdx.x);
    int split_tile = (int)blockIdx.z;
    int parts = division.parts + (is_cut(division, split_tile) ? division.cuts - 1 : 0);
    Outlet outlet = outlet_of(tile_at(group, division.whole_tiles + split_tile, panels), thread);
    wait_for_previous_kernel();
    allow_next_kernel();
    float sums[ADDED_QUADS][4] = {};
#pragma unroll 1
    for (int first = 0; first < parts; first += PARTS_IN_FLIGHT) {
        float4 loaded[PARTS_IN_FLIGHT][ADDED_QUADS] = {};
#pragma unroll
        for (int i = 0; i < PARTS_IN_FLIGHT; i++) {
            int piece = piece_of(division, split_tile, first + i);
            for (int q = 0; q < ADDED_QUADS; q++) {
                if (first + i < parts && first_quad + q < quads_for(panels)) {
                    loaded[i][q] = *quad_of_piece(group, panels, piece, first_quad + q, thread);
                }
            }
        }
#pragma unroll
        for (int i = 0; i < PARTS_IN_FLIGHT; i++) {
            for (int q = 0; q < ADDED_QUADS; q++) {
                sums[q][0] += loaded[i][q].x;
                sums[q][1] += loaded[i][q].y;
                sums[q][2] += loaded[i][q].z;
                sums[q][3] += loaded[i][q].w;
            }
        }
    }
#pragma unroll
    for (int q = 0; q < ADDED_QUADS && first_quad + q < quads_for(panels); q++) {
        store_quad(outlet, panels, first_quad + q, sums[q]);
    }
    discard_quads(group, panels, split_tile, parts, first_quad, thread);
}
