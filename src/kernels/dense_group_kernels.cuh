/* dW = dZ^T X for a group of layers. A block works out one tile, with a warpgroup for each 64
 * outputs and one more warp that has TMA fill a ring of stages.
 *
 * X is given 8 more columns, all ones. Their products are the column sums of dZ, so the tensor
 * cores make the bias's gradient too. Tiles that need no bias have them as well: without, a GPT's
 * step is slower, probably since those tiles run ahead and the rest miss their operands in L2. */
#pragma once

#include "kernels/dense_group_norm.cuh"

/* The last warpgroup feeds the others. Without norms it needs only its first warp. */
__host__ __device__ constexpr unsigned threads_for(int panels, bool has_norms)
{
    return (panels * WARPGROUP_WARPS + (has_norms ? (int)WARPGROUP_WARPS : 1)) * WARP_LANES;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

template <int PANELS, bool HAS_NORMS, int COUNT>
__device__ void store_tile(const Group &group, Tile tile, int piece, const float (&sums)[COUNT])
{
    typedef PartQuad<HAS_NORMS> Quad;
    int thread = (int)threadIdx.x;
    /* Two loops, so that neither has to fetch the other's instructions. */
    if (piece >= 0) {
#pragma unroll
        for (int quad = 0; quad < quads_for(PANELS); quad++) {
            *quad_of_piece<Quad>(group, PANELS, piece, quad, thread) = Quad::of(&sums[4 * quad]);
        }
        return;
    }
    Outlet outlet = outlet_of(tile, thread);
    float squares = 0;
#pragma unroll
    for (int quad = 0; quad < quads_for(PANELS); quad++) {
        squares += store_quad(outlet, PANELS, quad, &sums[4 * quad]);
    }
    if (HAS_NORMS && tile.layer->squares) {
        squares = warp_sum(squares);
        if (thread % WARP_LANES == 0) {
            add_squares(tile.layer->squares, squares);
        }
    }
}

#endif

template <Format FORMAT, int PANELS, bool HAS_NORMS>
__global__ void __launch_bounds__(threads_for(PANELS, HAS_NORMS), 1)
    group_gradients(const __grid_constant__ Group group)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    Ring<PANELS> *ring = (Ring<PANELS> *)memory;
    const int first_feeder = PANELS * WARPGROUP_WARPS;
    const bool shares_registers = HAS_NORMS && PANELS == 3; /* an even share has no room for D */
    int warp = warp_of_block();
    int piece = (int)blockIdx.x - group.division.whole_tiles; /* negative for a whole tile */
    Stint stint = {(int)blockIdx.x, 0, group.division.slabs};
    if (piece >= 0) {
        stint = stint_of(group.division, piece);
    }
    Tile tile = tile_at(group, stint.tile, PANELS);
    bool has_norm = HAS_NORMS && tile.layer->norm.statistics;
    if (threadIdx.x == PANELS * WARPGROUP_THREADS) {
        prefetch_tensor_map(&tile.layer->grad_output);
        prefetch_tensor_map(&tile.layer->input);
    }
    set_up_ring<FORMAT>(ring, has_norm ? 1 + NOTING_WARPS : 1);
    wait_for_previous_kernel();
    allow_next_kernel();
    if (warp >= first_feeder) {
        if (shares_registers) {
            shrink_registers<32>();
        }
        if (warp == first_feeder && is_elected()) {
            fill_ring(ring, tile, stint, group.eviction);
        } else if (has_norm && warp > first_feeder && warp <= first_feeder + NOTING_WARPS) {
            note_slabs(ring, tile, stint, (int)threadIdx.x % PANEL_ROWS);
        }
    } else {
        if (shares_registers) {
            grow_registers<160>();
        }
        float sums[4 * quads_for(PANELS)];
        if (has_norm) {
            multiply_scaled_slabs(ring, warp / WARPGROUP_WARPS, stint.slabs, sums);
            apply_norm(ring, sums);
        } else {
            multiply_slabs<FORMAT>(ring, warp / WARPGROUP_WARPS, stint.slabs, sums);
        }
        store_tile<PANELS, HAS_NORMS>(group, tile, piece, sums);
    }
#endif
}
