/* Chooses a kernel for an fp32 product, and how to split it along k.
 *
 * Large tiles do the most FMAs for each load, but a small or thin product has too few of them to
 * fill the card. Smaller tiles give more blocks, and so does a split of k, at the price of a second
 * kernel that adds up the parts. The plan depends only on the sizes, the strides, the layouts and
 * the card, so the result repeats to the bit. */
#pragma once

#include "kernels/matmul_engine.h"
#include "kernels/matmul_thin.cuh"
#include "kernels/matmul_tiles.cuh"

#include <math.h>

typedef struct Tiling {
    void (*kernel)(Product);
    int rows, columns, depth, threads, resident_blocks;
    double aligned_speed, unaligned_speed; /* roughly its TFLOP/s on an H100, in a large product */
} Tiling;

template <typename T> static constexpr Tiling tiling_of(double aligned, double unaligned)
{
    return {multiply_tiles<T>,  T::ROWS, T::COLUMNS, T::DEPTH, T::THREADS,
            T::RESIDENT_BLOCKS, aligned, unaligned};
}

static constexpr Tiling tilings[] = {
    tiling_of<Tile<256, 128, 8, 16, 8, 8>>(52, 42), /* large */
    tiling_of<Tile<128, 64, 16, 8, 8, 12>>(50, 45), /* middling, or large and unaligned */
    tiling_of<Tile<64, 64, 16, 8, 4, 16>>(44, 42),  /* a few hundred a side */
    tiling_of<Tile<32, 64, 16, 8, 4, 16>>(42, 33),  /* some 32 rows */
    tiling_of<Tile<64, 32, 16, 8, 4, 16>>(42, 33),  /* some 32 columns */
    tiling_of<Tile<32, 32, 32, 4, 4, 8>>(35, 32),   /* small */
    tiling_of<Tile<16, 64, 16, 4, 4, 16>>(33, 25),  /* few rows */
    tiling_of<Tile<64, 16, 16, 4, 4, 16>>(30, 24),  /* few columns */
};

enum { TILING_COUNT = sizeof tilings / sizeof tilings[0], THIN_TILING = TILING_COUNT };

/* A team is as large as k can keep busy, but a warp's loads should stay in few lines. */
static int thin_members(const ww_matmul_args *args)
{
    bool runs_along_k = args->m <= args->n ? args->b.transposed : !args->a.transposed;
    int members = power_of_two_for(args->k / THIN_LOADS_IN_FLIGHT,
                                   runs_along_k ? WARP_LANES : TEAM_BLOCK_THREADS / WARP_LANES);
    int teams = power_of_two_for(ww_max(args->m, args->n), TEAM_BLOCK_THREADS / members);
    return TEAM_BLOCK_THREADS / teams;
}

/* For one part of one batch. */
static int64_t blocks_for_part(const ww_matmul_args *args, int tiling)
{
    if (tiling == THIN_TILING) {
        return ww_ceil_div(ww_max(args->m, args->n), TEAM_BLOCK_THREADS / thin_members(args));
    }
    return ww_ceil_div(args->m, tilings[tiling].rows) *
           ww_ceil_div(args->n, tilings[tiling].columns);
}

/* Four blocks fill a multiprocessor, and a part of under four turns is not worth a launch. */
static Plan plan_thin(const ww_matmul_args *args, ww_device device)
{
    int unit = thin_members(args) * THIN_LOADS_IN_FLIGHT;
    int64_t blocks = blocks_for_part(args, THIN_TILING) * args->batches;
    int64_t to_fill = 4 * device.multiprocessors / blocks;
    return split(args, THIN_TILING, ww_min(to_fill, args->k / (4 * unit)), unit);
}

/* The time of the busiest multiprocessor, by a model fitted to an H100. It need only rank plans. */
static double estimate_microseconds(const ww_matmul_args *args, Plan plan, int64_t tiles,
                                    ww_device device)
{
    const double flops_per_microsecond = 1e6 / 132; /* on one multiprocessor, at 1 TFLOP/s in all */
    const double warps_to_fill = 8;
    const double slab_latency = 0.6;

    const Tiling *tiling = &tilings[plan.tiling];
    bool is_aligned = args->a.stride % 4 == 0 && args->b.stride % 4 == 0 && args->c_stride % 4 == 0;
    double speed = is_aligned ? tiling->aligned_speed : tiling->unaligned_speed;
    int64_t blocks = ww_ceil_div(tiles * plan.parts, device.multiprocessors);
    int64_t warps = ww_min(blocks, tiling->resident_blocks) * tiling->threads / WARP_LANES;
    speed *= flops_per_microsecond * fmin(1, (double)warps / warps_to_fill);

    /* A block's start and end cost as much as some more k. The more sums a thread has, the fewer
     * other warps there are to hide them. */
    int thread_sums = tiling->rows * tiling->columns / tiling->threads;
    int64_t depth = plan.part_depth + ww_max(thread_sums / 4, 8);
    double computing = 2.0 * (double)blocks * tiling->rows * tiling->columns * depth / speed;
    int64_t slabs = ww_ceil_div(blocks, tiling->resident_blocks) * plan.part_depth / tiling->depth;
    return fmax(computing, (double)slabs * slab_latency) + adding_microseconds(args, plan);
}

/* Tries each tile whole, and split so that every multiprocessor gets a few blocks. */
static Plan plan_fp32(const ww_matmul_args *args, int only_tiling, int only_parts)
{
    ww_device device = ww_current_device();
    if (only_tiling == ANY && (args->m <= MAX_THIN || args->n <= MAX_THIN)) {
        return plan_thin(args, device);
    }
    Plan best = {.microseconds = INFINITY};
    for (int tiling = 0; tiling < TILING_COUNT; tiling++) {
        int64_t tiles = blocks_for_part(args, tiling) * args->batches;
        for (int64_t few = 0; few <= 8 && (only_tiling == ANY || tiling == only_tiling); few++) {
            int64_t parts = ww_max(few, few * device.multiprocessors / tiles);
            Plan plan =
                split(args, tiling, only_parts == ANY ? parts : only_parts, tilings[tiling].depth);
            if (adding_microseconds(args, plan) >= best.microseconds) {
                break;
            }
            plan.microseconds = estimate_microseconds(args, plan, tiles, device);
            best = plan.microseconds < best.microseconds ? plan : best;
        }
    }
    return best;
}
