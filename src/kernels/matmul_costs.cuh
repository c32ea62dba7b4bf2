/* How the tensor-core engines choose a tile, and a split of k. The times are fitted to an H100, and
 * need only rank plans. */
#pragma once

#include "kernels/matmul_tensor.cuh"

#include <math.h>

/* What L2 takes for a request of up to a line, when the whole card is asking. */
static const double REQUEST_MICROSECONDS = 1.1e-5;

/* A tile's size, and roughly what it costs. */
typedef struct TileCost {
    int rows, columns;
    int at_once; /* on the whole card */
    double slab_microseconds, other_microseconds;
} TileCost;

/* A slab's row is as long as a line, and costs more where it lies in two, or splits sectors. */
static inline double slab_requests(ww_matrix matrix, ww_type type, int64_t size, int tile_size)
{
    int64_t stride = matrix.stride * (int64_t)ww_type_bytes(type);
    double each = stride % SECTOR_BYTES ? 1.8 : stride % LINE_BYTES ? 1.25 : 1;
    return (double)ww_min(size, tile_size) * each;
}

static inline double tiles_microseconds(const ww_matmul_args *args, TileCost cost, Plan plan,
                                        int64_t units)
{
    /* Floats, and rows that are not aligned, take the slow way out. */
    bool stores_slowly =
        plan.parts > 1 || args->c_is_f32 || args->type == WW_F32 || args->c_stride % 8;
    double other = cost.other_microseconds + (stores_slowly ? 0.02 * cost.columns : 0);
    double requests = slab_requests(args->a, args->type, args->m, cost.rows) +
                      slab_requests(args->b, args->type, args->n, cost.columns);
    double loading = requests * REQUEST_MICROSECONDS;
    int64_t whole_waves = units / cost.at_once;
    int64_t rest = units % cost.at_once;
    double slab = (double)whole_waves * fmax(cost.slab_microseconds, cost.at_once * loading) +
                  (rest ? fmax(cost.slab_microseconds, (double)rest * loading) : 0);
    int slabs = plan.part_depth / slab_depth_of(args);
    return slabs * slab + (double)(whole_waves + (rest > 0)) * other;
}

/* Tries each tile whole, and split so that the card is filled from one to four times. */
static inline Plan cheapest_plan(const ww_matmul_args *args, const TileCost *costs, int count,
                                 int only_tiling, int only_parts)
{
    Plan best = {.microseconds = INFINITY};
    for (int tiling = 0; tiling < count; tiling++) {
        TileCost cost = costs[tiling];
        if (only_tiling != ANY && tiling != only_tiling) {
            continue;
        }
        int64_t tiles = work_for(args, Plan{tiling, 1}, cost.rows, cost.columns).units;
        for (int64_t fills = 0; fills <= 4; fills++) {
            int64_t parts = only_parts == ANY ? fills * cost.at_once / tiles : only_parts;
            Plan plan = split(args, tiling, parts, slab_depth_of(args));
            double adding = adding_microseconds(args, plan);
            if (adding >= best.microseconds) {
                break;
            }
            plan.microseconds = tiles_microseconds(args, cost, plan, tiles * plan.parts) + adding;
            best = plan.microseconds < best.microseconds ? plan : best;
        }
    }
    return best;
}
