/* From a round of the schedule to a consumer's task: its rows, and the steps that it needs. */
#pragma once

#include "kernels/attention_wgmma_schedule.cuh"

/* Fills in the rows and the steps of the tile of queries that has the `rank`th most steps. If dQ is
 * not wanted, GRAD_QUERY takes no steps, and only leaves its notes. */
__device__ inline void plan_queries(const Job &job, int rank, Task *task)
{
    task->first_row = (tiles_for(job.queries) - 1 - rank) * TILE_TOKENS;
    task->rows = task->first_row < 0 ? 0 : min(job.queries - task->first_row, TILE_TOKENS);
    int seen_by_any = clamp(task->first_row + task->rows + job.reach, task->key_length);
    int seen_by_all = clamp(task->first_row + 1 + job.reach, task->key_length);
    int first_tile = task->part * job.part_tiles;
    bool takes_steps = task->rows > 0 && job.wants[QUERY_RESULT];
    task->steps = takes_steps ? max(tiles_for(seen_by_any) - first_tile, 0) : 0;
    task->unmasked_steps = seen_by_all / TILE_TOKENS - first_tile;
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

__device__ inline void plan_tile(const Job &job, int rank, Task *task)
{
    if (task->pass == GRAD_KEY) {
        plan_keys(job, rank, task);
    } else {
        plan_queries(job, rank, task);
    }
}

/* What takes divisions, or a load, to find out about a group. */
typedef struct Errand {
    Pass pass;
    int batch, head, rank; /* the rank is negative if there is no group */
    int part, key_length;
} Errand;

__device__ inline Errand find_errand(const Job &job, unsigned round)
{
    Group group;
    if (!find_group(job.schedule, round, &group)) {
        return {.rank = -1};
    }
    unsigned sequence = group.head / job.heads;
    int batch = (int)(sequence % job.batch);
    int part = (int)(sequence / job.batch);
    int key_length = min(key_length_of(job, batch), (part + 1) * job.part_tiles * TILE_TOKENS);
    return {group.pass, batch, (int)(group.head % job.heads), (int)group.rank, part, key_length};
}

/* The task of a group's longest tile. */
__device__ inline Task first_task(const Job &job, Errand errand, int consumers)
{
    Task task = {.pass = errand.pass,
                 .batch = errand.batch,
                 .head = errand.head,
                 .part = errand.part,
                 .key_length = errand.key_length};
    plan_tile(job, errand.rank * consumers, &task);
    task.group_steps = max(task.steps, 1);
    return task;
}
