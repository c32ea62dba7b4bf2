/* Adds up the parts of the tiles that were split. */
#pragma once

#include "kernels/dense_group_tiles.cuh"

enum { ADDED_QUADS = 3, PARTS_IN_FLIGHT = 4 };

/* The warp has read these quads for the last time. L2 would still write them all to HBM. */
template <typename Quad>
__device__ void discard_quads(const Group &group, int panels, int split_tile, int parts,
                              int first_quad, int thread)
{
    __syncwarp();
    if (thread % (LINE_BYTES / sizeof(Quad)) != 0) {
        return;
    }
    int end = min(first_quad + ADDED_QUADS, quads_for(panels));
    for (int part = 0; part < parts; part++) {
        int piece = piece_of(group.division, split_tile, part);
        for (int quad = first_quad; quad < end; quad++) {
            discard_line(quad_of_piece<Quad>(group, panels, piece, quad, thread));
        }
    }
}

/* A block adds up a few quads of one warpgroup's, in an order that never changes. blockIdx is those
 * quads, the warpgroup, and the split tile. */
template <typename Quad>
static __global__ void __launch_bounds__(WARPGROUP_THREADS, 6)
    add_group_parts(const __grid_constant__ Group group, int panels)
{
    Division division = group.division;
    int first_quad = (int)blockIdx.x * ADDED_QUADS;
    int thread = (int)(blockIdx.y * WARPGROUP_THREADS + threadIdx.x);
    int split_tile = (int)blockIdx.z;
    int parts = division.parts + (is_cut(division, split_tile) ? division.cuts - 1 : 0);
    Tile tile = tile_at(group, division.whole_tiles + split_tile, panels);
    Outlet outlet = outlet_of(tile, thread);
    wait_for_previous_kernel();
    allow_next_kernel();
    float sums[ADDED_QUADS][4] = {};
#pragma unroll 1
    for (int first = 0; first < parts; first += PARTS_IN_FLIGHT) {
        Quad loaded[PARTS_IN_FLIGHT][ADDED_QUADS] = {};
#pragma unroll
        for (int i = 0; i < PARTS_IN_FLIGHT; i++) {
            int piece = piece_of(division, split_tile, first + i);
            for (int q = 0; q < ADDED_QUADS; q++) {
                if (first + i < parts && first_quad + q < quads_for(panels)) {
                    loaded[i][q] =
                        *quad_of_piece<Quad>(group, panels, piece, first_quad + q, thread);
                }
            }
        }
#pragma unroll
        for (int i = 0; i < PARTS_IN_FLIGHT; i++) {
            for (int q = 0; q < ADDED_QUADS; q++) {
                loaded[i][q].add_to(sums[q]);
            }
        }
    }
    float squares = 0;
#pragma unroll
    for (int q = 0; q < ADDED_QUADS && first_quad + q < quads_for(panels); q++) {
        squares += store_quad(outlet, panels, first_quad + q, sums[q]);
    }
    discard_quads<Quad>(group, panels, split_tile, parts, first_quad, thread);
    if (tile.layer->squares) {
        squares = block_sum(squares);
        if (threadIdx.x == 0) {
            add_squares(tile.layer->squares, squares);
        }
    }
}
