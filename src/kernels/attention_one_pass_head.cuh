/* What the warps of the one-pass kernel share: its rings, and the order of a head's pairs.
 *
 * A pair is a tile of keys with a tile of queries. Every warp walks them alike: the keys in order,
 * and for each the queries that see it. Under a causal mask, with four tiles:
 *
 *     queries 0   0
 *             1   1 4
 *             2   2 5 7
 *             3   3 6 8 9
 *          keys   0 1 2 3
 *
 * So the tiles of either kind are finished in the order in which they came, and a ring does for
 * each. The next head's tiles move in as this one's move out. */
#pragma once

#include "kernels/attention_wgmma_tiles.cuh"

enum {
    SCORERS = 2,
    /* What fits. Other shares of the memory were no faster. */
    QUERY_STAGES = 6,
    OUTPUT_STAGES = 2,
    KEY_STAGES = 3,
    WEIGHT_STAGES = 2,
    OUTBOXES = 3,
};

static_assert((int)QUERY_STAGES >= ONE_PASS_TILES, "a head's queries are all there at once");
/* A scorer waits only for the queries of its own pairs, and parity tells only two laps apart. */
static_assert(QUERY_STAGES >= WEIGHT_STAGES + SCORERS, "a scorer could get a whole lap ahead");

typedef Tile<PANEL_COLUMNS> NarrowTile;

typedef struct QueryStage {
    NarrowTile query, grad_output;
} QueryStage;

typedef struct KeyStage {
    NarrowTile key, value;
} KeyStage;

/* P and dS of one pair, rounded. The queries are the rows. */
typedef struct WeightStage {
    NarrowTile weights, grads;
} WeightStage;

typedef struct OnePassShared {
    QueryStage queries[QUERY_STAGES];
    NarrowTile outputs[OUTPUT_STAGES];
    KeyStage keys[KEY_STAGES];
    WeightStage weights[WEIGHT_STAGES];
    NarrowTile outboxes[OUTBOXES];
    Notes notes[QUERY_STAGES]; /* in the order of the queries */

    StageRing<QUERY_STAGES> query_ring;
    StageRing<OUTPUT_STAGES> output_ring;
    StageRing<KEY_STAGES> key_ring;
    StageRing<WEIGHT_STAGES> weight_ring;
    Mbarrier noted[QUERY_STAGES]; /* a stage's notes are released with its tiles */
} OnePassShared;

/* The block takes every gridDim.x-th head. Only the task's head and key_length are filled in. */
__device__ inline Task task_of_head(const Job &job, unsigned number)
{
    int batch = (int)(number / job.heads);
    return {.batch = batch,
            .head = (int)(number % job.heads),
            .key_length = uniform(key_length_of(job, batch))};
}

/* Those that are not all padding. The first is always taken, since it brings the queries in. */
__device__ inline int live_key_tiles(const Task &task)
{
    return max(tiles_for(task.key_length), 1);
}

/* A tile of keys is paired with the tiles of queries from this one on. */
__device__ inline int first_query_tile(const Job &job, const Task &task, int key_tile)
{
    if (key_tile >= live_key_tiles(task)) {
        return tiles_for(job.queries);
    }
    return key_tile == 0 ? 0 : max(key_tile * TILE_TOKENS - job.reach, 0) / TILE_TOKENS;
}

/* Of a tile of queries, given that of the head's first. */
__device__ inline Turn query_turn(Turn first, int tile)
{
    unsigned stage = first.stage + tile;
    bool wraps = stage >= QUERY_STAGES;
    return Turn{wraps ? stage - QUERY_STAGES : stage, first.parity ^ wraps};
}

__device__ inline uint64_t describe(const NarrowTile *tile)
{
    return matrix_descriptor(tile, sizeof(Panel));
}
