/* The one thread of Hopper's product that has TMA fill the ring. */
#pragma once

#include "kernels/matmul_wgmma_job.cuh"

__device__ inline Place panel_place(bool along_k, int outer, int k, int batch)
{
    return along_k ? Place{k, outer, batch} : Place{outer, k, batch};
}

template <int COLUMNS>
__device__ void load_slab(const Job &job, Unit unit, int k, Stage<COLUMNS> *stage, Mbarrier *filled)
{
    for (int panel = 0; panel < CONSUMERS; panel++) {
        int row = (int)unit.tile_row * ROWS + panel * PANEL_ROWS;
        Place place = panel_place(job.work.a_along_k, row, k, job.a_is_batched ? unit.batch : 0);
        tma_load(&stage->slab.a[panel], &job.a, place, filled);
    }
    for (int panel = 0; panel < COLUMNS / PANEL_ROWS; panel++) {
        int column = (int)unit.tile_column * COLUMNS + panel * PANEL_ROWS;
        Place place = panel_place(job.work.b_along_k, column, k, job.b_is_batched ? unit.batch : 0);
        if (job.cluster_blocks == 1) {
            tma_load(&stage->slab.b[panel], &job.b, place, filled);
        } else if (panel % 2 == blockIdx.x) {
            tma_multicast(&stage->slab.b[panel], &job.b, place, filled, 0b11);
        }
    }
}

template <int COLUMNS>
__device__ void load_other(const Job &job, Unit unit, int first_column, Stage<COLUMNS> *stage,
                           Mbarrier *filled)
{
    for (int column = 0; column < Stage<COLUMNS>::OTHER_COLUMNS; column += CHUNK_COLUMNS) {
        for (int consumer = 0; consumer < CONSUMERS; consumer++) {
            Place place = {(int)unit.tile_column * COLUMNS + first_column + column,
                           (int)unit.tile_row * ROWS + consumer * PANEL_ROWS, (int)unit.matrix};
            tma_load(&stage->other[column / CHUNK_COLUMNS][consumer], &job.other, place, filled);
        }
    }
}

template <int COLUMNS> __device__ void produce(const Job &job, Shared *shared)
{
    bool loads_other = COLUMNS != PINGPONG_COLUMNS && job.finishes_by_tma && job.epilogue.other;
    const unsigned stages = Stage<COLUMNS>::COUNT;
    Turn turn = {};
    for (unsigned index = blockIdx.y; index < job.work.units; index += gridDim.y) {
        Unit unit = block_unit(job, index);
        for (int k = 0; k < unit.depth; k += job.work.slab_depth) {
            Stage<COLUMNS> *stage = stage_at<COLUMNS>(shared, turn.stage);
            shared->ring.wait_until_empty(turn);
            if (k == 0 && COLUMNS != PINGPONG_COLUMNS) {
                shared->units[turn.stage] = unit;
            }
            Mbarrier *filled = shared->ring.announce(turn, sizeof stage->slab);
            load_slab(job, unit, unit.first_k + k, stage, filled);
            advance(&turn, stages);
        }
        for (int column = 0; loads_other && column < COLUMNS;
             column += Stage<COLUMNS>::OTHER_COLUMNS) {
            Stage<COLUMNS> *stage = stage_at<COLUMNS>(shared, turn.stage);
            load_other(job, unit, column, stage, shared->ring.claim(turn, sizeof stage->other));
            advance(&turn, stages);
        }
    }
    if (job.cluster_blocks > 1) {
        shared->ring.wait_until_all_empty(turn, stages);
    }
}
