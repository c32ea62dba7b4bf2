/* The one warp of Hopper's attention that hands out tasks and has TMA bring the tiles. */
#pragma once

#include "kernels/attention_wgmma_schedule.cuh"

template <int WIDTH>
__device__ void load_tile(Tile<WIDTH> *tile, const CUtensorMap *map, const Task &task, int token,
                          Mbarrier *barrier)
{
    for (int panel = 0; panel < Tile<WIDTH>::PANELS; panel++) {
        Place4d place = {{panel * PANEL_COLUMNS, token, task.head, task.batch}};
        tma_load_4d(&tile->panels[panel], map, place, barrier);
    }
}

/* A consumer that loaded log_sum_exp itself would wait behind all the tiles that are on their way.
 */
template <Pass PASS, int WIDTH>
__device__ void assign(const Job &job, Shared<PASS, WIDTH> *shared, int consumer, const Task &task)
{
    Mbarrier *assigned = &shared->assigned[consumer];
    for (int first = 0; PASS == GRAD_QUERY && first < TILE_TOKENS; first += WARP_LANES) {
        int row = first + lane_index();
        if (row < task.rows) {
            load_float_for(assigned, &shared->log_sum_exp[consumer][row],
                           &log_sum_exp_of(job, task)[row]);
        }
    }
    __syncwarp();
    if (is_elected()) {
        shared->tasks[consumer] = task;
        mbarrier_arrive_expecting(assigned, task.rows > 0 ? sizeof shared->own[0] : 0);
        for (int i = 0; task.rows > 0 && i < shared->OWN_TILES; i++) {
            load_tile(&shared->own[consumer][i], &job.own[i], task, task.first_row, assigned);
        }
    }
}

/* The group's first tile has the most steps. It goes to the consumer that had the fewest before. */
template <Pass PASS, int WIDTH>
__device__ Task assign_group(const Job &job, Shared<PASS, WIDTH> *shared, Group group,
                             unsigned parity)
{
    const int consumers = Shared<PASS, WIDTH>::CONSUMERS;
    /* GRAD_KEY starts with the heads that GRAD_QUERY has left in L2. */
    unsigned head = PASS == GRAD_KEY ? job.schedule.heads - 1 - group.head : group.head;
    Task task = {(int)(head / job.heads), (int)(head % job.heads)};
    task.key_length =
        uniform(job.key_lengths ? clamp(job.key_lengths[task.batch], job.keys) : job.keys);
#pragma unroll 1
    for (int i = 0; i < consumers; i++) {
        int consumer = parity ? i : consumers - 1 - i;
        (PASS == GRAD_KEY ? plan_keys : plan_queries)(job, (int)group.rank * consumers + i, &task);
        task.group_steps = max(task.group_steps, task.steps);
        mbarrier_wait(&shared->accepted[consumer], parity);
        assign(job, shared, consumer, task);
    }
    return task;
}

template <Pass PASS, int WIDTH>
__device__ void fill_stage(const Job &job, Shared<PASS, WIDTH> *shared, unsigned stage,
                           const Task &task, int tile)
{
    Mbarrier *filled = &shared->filled[stage];
    const unsigned notes_bytes = PASS == GRAD_KEY ? sizeof(Notes) : 0;
    mbarrier_arrive_expecting(filled, sizeof shared->stages[0] + notes_bytes);
    for (int i = 0; i < 2; i++) {
        load_tile(&shared->stages[stage][i], &job.passing[i], task, tile * TILE_TOKENS, filled);
    }
    if (PASS == GRAD_KEY) {
        bulk_load(&shared->notes[stage], notes_of(job, task, tile), notes_bytes, filled);
    }
}

template <Pass PASS, int WIDTH> __device__ void produce(const Job &job, Shared<PASS, WIDTH> *shared)
{
    Ring<PASS, WIDTH> ring = {shared, 0, 1}; /* the first lap finds every stage empty */
    unsigned task_parity = 1;
    for (unsigned round = 0; round < job.schedule.rounds; round++) {
        Group group;
        if (!find_group(job.schedule, round, &group)) {
            continue;
        }
        Task task = assign_group(job, shared, group, task_parity);
        task_parity ^= 1;
#pragma unroll 1
        for (int step = task.group_steps; step > 0; step--) {
            mbarrier_wait(&shared->emptied[ring.stage], ring.parity);
            __syncwarp();
            if (is_elected()) {
                fill_stage(job, shared, ring.stage, task, passing_tile<PASS>(job, step));
            }
            ring.advance();
        }
    }
    for (int consumer = 0; consumer < shared->CONSUMERS; consumer++) {
        mbarrier_wait(&shared->accepted[consumer], task_parity);
        assign(job, shared, consumer, Task{.group_steps = -1});
    }
}
