/* What the warps of Hopper's product share: the job, and the layout of shared memory. */
#pragma once

#include "kernels/matmul_tensor.cuh"
#include "kernels/ptx_wgmma.cuh"
#include "kernels/stage_ring.cuh"

/* The first warpgroup produces, and the others consume. */
enum {
    CONSUMERS = 2,
    CONSUMER_WARPS = CONSUMERS * WARPGROUP_WARPS,
    THREADS = (1 + CONSUMERS) * WARPGROUP_THREADS,
    ROWS = CONSUMERS * PANEL_ROWS,
    BAND_ROWS = 16, /* of tiles */
    RING_BYTES = 192 * 1024,
    MAX_STAGES = 8,
    PINGPONG_COLUMNS = 192, /* tiles of this width are those of matmul_wgmma_pingpong.cuh */
};

typedef struct Job {
    CUtensorMap a, b;
    CUtensorMap c, before_activation, other; /* if `finishes_by_tma` */
    Work work;                               /* its tiles are those of a whole cluster */
    Epilogue epilogue;
    unsigned cluster_blocks;
    bool a_is_batched, b_is_batched;
    bool finishes_by_tma;
} Job;

/* A stage holds a slab. After a tile's slabs, it may hold up to 128 columns of the epilogue's
 * other matrix, as one panel for each consumer and then the same for the next 64 columns. */
template <int COLUMNS> union Stage {
    static constexpr int OTHER_COLUMNS = COLUMNS < 128 ? COLUMNS : 128;
    static constexpr int COUNT = RING_BYTES / ((ROWS + COLUMNS) * SLAB_BYTES);

    struct {
        Panel a[CONSUMERS], b[COLUMNS / PANEL_ROWS];
    } slab;
    Panel other[OTHER_COLUMNS / CHUNK_COLUMNS][CONSUMERS];
};

typedef union Outbox {
    float sums[CHUNK_CELLS];
    uint16_t rounded[2][CHUNK_CELLS];
} Outbox;

typedef struct Shared {
    char stages[RING_BYTES];
    Outbox outboxes[CONSUMER_WARPS];
    /* Beside a unit's first slab, the unit itself: working it out would hold the consumers up. */
    Unit units[MAX_STAGES];
    StageRing<MAX_STAGES> ring;
    Mbarrier turns[CONSUMERS], delivered[CONSUMER_WARPS][2]; /* only for ping-pong */
} Shared;

template <int COLUMNS> __device__ Stage<COLUMNS> *stage_at(Shared *shared, unsigned stage)
{
    return (Stage<COLUMNS> *)shared->stages + stage;
}

/* Every block of a cluster goes through the same units, and takes its own rows of each. */
__device__ inline Unit block_unit(const Job &job, unsigned index)
{
    Unit unit = unit_at(job.work, index, job.cluster_blocks == 1 ? BAND_ROWS : BAND_ROWS / 2);
    unit.tile_row = unit.tile_row * job.cluster_blocks + blockIdx.x;
    return unit;
}
