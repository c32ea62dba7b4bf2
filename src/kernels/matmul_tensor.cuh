/* What the tensor-core engines share: how operands lie in shared memory, and which block takes
 * which tile.
 *
 * A block multiplies one slab of k after another, each 128 bytes deep whatever the type. A slab of
 * an operand is made of panels, each for 64 of A's rows or B's columns. A panel keeps the layout
 * of global memory, whichever way k runs. */
#pragma once

#include "kernels/matmul_chunks.cuh"
#include "kernels/panel.cuh"
#include "kernels/ptx_mma.cuh"

enum {
    SLAB_BYTES = PANEL_ROW_BYTES,
    STEP_BYTES = 32, /* of k, in one instruction */
    SLAB_STEPS = SLAB_BYTES / STEP_BYTES,
};

/* A unit of work is a tile of one part of one batch. */
typedef struct Work {
    int64_t units;
    unsigned tiles_down, tiles_across, parts;
    int k, part_depth, slab_depth;
    Format format;
    bool a_along_k, b_along_k; /* neighbours in memory differ in k; always so for TF32 */
} Work;

typedef struct Unit {
    unsigned tile_row, tile_column, batch;
    unsigned matrix; /* of the epilogue */
    int first_k, depth;
} Unit;

/* Tiles are numbered down bands of a few rows, so that those that run together make a square, and
 * share their operands in L2. */
__device__ inline Unit unit_at(const Work &work, unsigned index, unsigned band_rows)
{
    unsigned tiles = work.tiles_down * work.tiles_across;
    unsigned matrix = index / tiles;
    unsigned tile = index % tiles;
    unsigned top = tile / (band_rows * work.tiles_across) * band_rows;
    unsigned in_band = tile - top * work.tiles_across;
    unsigned height = min(band_rows, work.tiles_down - top);
    int first_k = (int)(matrix % work.parts) * work.part_depth;
    return {top + in_band % height,
            in_band / height,
            matrix / work.parts,
            matrix,
            first_k,
            min(work.k - first_k, work.part_depth)};
}

/* The format and the layouts are part of the instructions. Only the loop over k needs a copy for
 * each, so one kernel holds all nine, and calls this to run loop.run<FORMAT, A, B>(). */
template <Format FORMAT, typename Loop> __device__ void run_in_layout(const Work &work, Loop &loop)
{
    if (work.a_along_k && work.b_along_k) {
        loop.template run<FORMAT, true, true>();
    } else if (work.a_along_k) {
        loop.template run<FORMAT, true, false>();
    } else if (work.b_along_k) {
        loop.template run<FORMAT, false, true>();
    } else {
        loop.template run<FORMAT, false, false>();
    }
}

template <typename Loop> __device__ void run_in_format(const Work &work, Loop &loop)
{
#if __CUDA_ARCH__ >= 800
    if (work.format == FORMAT_TF32) {
        loop.template run<FORMAT_TF32, true, true>();
        return;
    }
    if (work.format == FORMAT_BF16) {
        run_in_layout<FORMAT_BF16>(work, loop);
        return;
    }
#endif
    run_in_layout<FORMAT_F16>(work, loop);
}

static inline int slab_depth_of(const ww_matmul_args *args)
{
    return SLAB_BYTES / (int)ww_type_bytes(args->type);
}

static inline Work work_for(const ww_matmul_args *args, Plan plan, int rows, int columns)
{
    static const Format formats[] = {FORMAT_TF32, FORMAT_F16, FORMAT_BF16}; /* by ww_type */
    int64_t down = ww_ceil_div(args->m, rows);
    int64_t across = ww_ceil_div(args->n, columns);
    return {.units = down * across * plan.parts * args->batches,
            .tiles_down = (unsigned)down,
            .tiles_across = (unsigned)across,
            .parts = (unsigned)plan.parts,
            .k = (int)args->k,
            .part_depth = plan.part_depth,
            .slab_depth = slab_depth_of(args),
            .format = formats[args->type],
            .a_along_k = !args->a.transposed,
            .b_along_k = args->b.transposed};
}
