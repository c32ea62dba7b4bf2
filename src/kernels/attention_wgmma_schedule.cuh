/* Which block takes which tiles, and which steps each tile needs.
 *
 * A block takes one group in each round. Under a causal mask, a head's groups go from many steps
 * at rank 0 to few at the last, but two from opposite ends always add up to the same. So most heads
 * are dealt out in such pairs, to neighbouring blocks, which then share the passing tiles in L2.
 * The last heads fill the blocks up evenly: their groups are dealt longest first, to and fro. */
#pragma once

#include "kernels/attention_wgmma_job.cuh"
#include "kernels/host.h"

typedef struct Group {
    unsigned head, rank;
} Group;

static inline Schedule schedule_for(int64_t heads, int64_t groups_per_head, int64_t blocks)
{
    int64_t left_at_least = blocks * 3 / 2; /* groups; fewer could not be spread evenly */
    int64_t pairs_per_block = ww_max(heads * groups_per_head - left_at_least, 0) / (2 * blocks);
    int64_t paired_heads = pairs_per_block * blocks / groups_per_head * 2;
    int64_t last_rounds = ww_ceil_div((heads - paired_heads) * groups_per_head, blocks);
    return {(unsigned)heads, (unsigned)groups_per_head, (unsigned)paired_heads,
            (unsigned)(2 * pairs_per_block), (unsigned)(2 * pairs_per_block + last_rounds)};
}

/* Two heads make as many pairs as one has groups. If that is odd, their middle groups pair up. */
__device__ inline bool find_paired_group(const Schedule &schedule, unsigned round, Group *group)
{
    unsigned groups = schedule.groups_per_head;
    unsigned pair = round / 2 * gridDim.x + blockIdx.x;
    unsigned rank = pair % groups;
    unsigned opposite = groups - 1 - rank;
    group->head = pair / groups * 2 + (2 * rank + round % 2 >= groups);
    group->rank = round % 2 ? max(rank, opposite) : min(rank, opposite);
    return group->head < schedule.paired_heads;
}

/* False if this block has no group in this round. */
__device__ inline bool find_group(const Schedule &schedule, unsigned round, Group *group)
{
    if (round < schedule.paired_rounds) {
        return find_paired_group(schedule, round, group);
    }
    /* The last blocks may have missed a pair, so the longest groups go to them. */
    unsigned seat = round % 2 ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
    unsigned index = (round - schedule.paired_rounds) * gridDim.x + seat;
    unsigned heads = schedule.heads - schedule.paired_heads;
    *group = {schedule.paired_heads + index % heads, index / heads};
    return group->rank < schedule.groups_per_head;
}

__device__ inline int clamp(int value, int most)
{
    return max(0, min(value, most));
}

/* Fills in the rows and the steps of the tile of queries that has the `rank`th most steps. If dQ is
 * not wanted, GRAD_QUERY takes no steps, and only leaves its notes. */
__device__ inline void plan_queries(const Job &job, int rank, Task *task)
{
    task->first_row = (tiles_for(job.queries) - 1 - rank) * TILE_TOKENS;
    task->rows = task->first_row < 0 ? 0 : min(job.queries - task->first_row, TILE_TOKENS);
    int seen_by_any = clamp(task->first_row + task->rows + job.reach, task->key_length);
    int seen_by_all = clamp(task->first_row + 1 + job.reach, task->key_length);
    task->steps = task->rows > 0 && job.wants[0] ? tiles_for(seen_by_any) : 0;
    task->unmasked_steps = seen_by_all / TILE_TOKENS;
}

/* The same for a tile of keys. Rows past the last key need no mask, since they are never stored. */
__device__ inline void plan_keys(const Job &job, int rank, Task *task)
{
    int tiles = tiles_for(job.queries);
    task->first_row = rank * TILE_TOKENS;
    task->rows = clamp(job.keys - task->first_row, TILE_TOKENS);
    int end_row = task->first_row + task->rows;
    int first_to_see_any = clamp(task->first_row - job.reach, job.queries);
    int first_to_see_all = clamp(end_row - 1 - job.reach, job.queries);
    task->steps = task->first_row < task->key_length ? tiles - first_to_see_any / TILE_TOKENS : 0;
    task->unmasked_steps = end_row <= task->key_length ? tiles - tiles_for(first_to_see_all) : 0;
}
