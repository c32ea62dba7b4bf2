/* How a group's gradients are cut into tiles and parts, and where a thread's sums go. */
#pragma once

#include "kernels/dense_group.h"
#include "kernels/matmul_wgmma_panel.cuh"
#include "kernels/ptx_eviction.cuh"
#include "kernels/reduce.cuh"
#include "kernels/square_sum.cuh"
#include "kernels/vectors.cuh"

/* The layer norm that made a layer's input. Without one, `statistics` is NULL. */
typedef struct InputNorm {
    const float2 *statistics;
    const uint32_t *weight, *bias; /* in pairs */
} InputNorm;

typedef struct Layer {
    CUtensorMap grad_output, input;
    InputNorm norm;
    float *grad_weight, *grad_bias;
    ww_square_sum *squares; /* optional */
    int rows, outputs, inputs;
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
    void *part_sums;   /* aligned to a line */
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

/* Returns the square of what it stores. */
__device__ inline float store_gradient(const Outlet &outlet, float *to, float sum)
{
    sum = outlet.accumulate ? *to + sum : sum;
    *to = sum;
    return sum * sum;
}

/* Returns the sum of the squares that it stores of the weight's gradient. */
__device__ inline float store_quad(const Outlet &outlet, int panels, int quad, const float sums[4])
{
    float squares = 0;
    bool is_bias = quad == quads_for(panels) - 1;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        bool has_output = half * 8 < outlet.outputs_left;
        if (has_output && is_bias && outlet.bias) {
            store_gradient(outlet, &outlet.bias[half * 8], sums[2 * half]);
        }
        if (has_output && !is_bias && quad * 8 < outlet.inputs_left) {
            float *to = outlet.weight + 8 * (quad * outlet.input_step + half * outlet.output_step);
            squares += store_gradient(outlet, to, sums[2 * half]);
            squares += store_gradient(outlet, to + outlet.input_step, sums[2 * half + 1]);
        }
    }
    return squares;
}

/* A quad as it waits in the workspace. A norm's rates have been rounded to bf16 already, and so a
 * group with norms rounds its parts too: they are a tenth of the bytes that it moves. */
template <bool IS_ROUNDED> struct PartQuad;

template <> struct __align__(16) PartQuad<false> {
    float sums[4];

    __device__ static PartQuad of(const float *sums)
    {
        return {sums[0], sums[1], sums[2], sums[3]};
    }

    __device__ void add_to(float *totals) const
    {
        for (int i = 0; i < 4; i++) {
            totals[i] += sums[i];
        }
    }
};

template <> struct __align__(8) PartQuad<true> {
    uint32_t words[2];

    __device__ static PartQuad of(const float *sums)
    {
        return {narrow_to_word<__nv_bfloat16>(sums), narrow_to_word<__nv_bfloat16>(&sums[2])};
    }

    __device__ void add_to(float *totals) const
    {
        PartQuad<false> wide;
        widen_word<__nv_bfloat16>(words[0], wide.sums);
        widen_word<__nv_bfloat16>(words[1], &wide.sums[2]);
        wide.add_to(totals);
    }
};

/* A piece holds the first quad of every thread, then the second, and so on. */
template <typename Quad>
__device__ Quad *quad_of_piece(const Group &group, int panels, int piece, int quad, int thread)
{
    int row = piece * quads_for(panels) + quad;
    return (Quad *)group.part_sums + row * panels * WARPGROUP_THREADS + thread;
}
