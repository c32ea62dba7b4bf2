/* The warps of Hopper's attention that have TMA bring the tiles: one for each consumer hands it its
 * tasks, and one more fills the ring. So none of them waits for what another's tiles wait for. */
#pragma once

#include "kernels/attention_wgmma_tasks.cuh"

#include <math.h>

/* A consumer that loaded log_sum_exp itself would wait behind all the tiles on their way. */
__device__ inline void copy_log_sum_exp(const Job &job, const Task &task, float to[TILE_TOKENS])
{
    const float *saved = log_sum_exp_of(job, task);
    int row = lane_index();
    float upper = row < task.rows ? saved[row] : -INFINITY;
    float lower = row + WARP_LANES < task.rows ? saved[row + WARP_LANES] : -INFINITY;
    to[row] = upper;
    to[row + WARP_LANES] = lower;
}

template <bool IS_BACKWARD, int WIDTH>
__device__ void assign(const Job &job, Shared<IS_BACKWARD, WIDTH> *shared, const Task &task,
                       int consumer, unsigned number)
{
    int tray = shared->tray_of(consumer, number);
    Mbarrier *assigned = &shared->assigned[tray];
    mbarrier_wait(&shared->accepted[tray], shared->tray_parity(number) ^ 1);
    const CUtensorMap *maps = &job.inputs[task.pass == GRAD_KEY ? KEY : QUERY];
    int tiles = task.rows == 0 ? 0 : task.pass == FORWARD ? 1 : task.pass == GRAD_QUERY ? 3 : 2;
    __syncwarp();
    if (is_elected()) {
        shared->tasks[tray] = task;
        mbarrier_arrive_expecting(assigned, tiles * sizeof shared->own[0][0]);
#pragma unroll 1
        for (int i = 0; i < tiles; i++) {
            load_tile(&shared->own[tray][i], &maps[i], task, task.first_row, assigned,
                      job.eviction);
        }
    }
    if (IS_BACKWARD) {
        if (task.pass == GRAD_QUERY) {
            copy_log_sum_exp(job, task, shared->own_log_sum_exp[tray]);
        }
        mbarrier_arrive(assigned);
    }
}

/* Where the notes of passing queries come from. */
typedef enum NoteSource { NO_NOTES, FROM_WORKSPACE, FROM_THIS_BLOCK } NoteSource;

template <NoteSource SOURCE, typename Layout>
__device__ void fill_stages(const Job &job, Layout *shared, Turn *turn, const Task &task)
{
    static_assert(sizeof(Notes) == WARP_LANES * VECTOR_BYTES, "a lane copies one vector");
    const Pass pass = SOURCE == NO_NOTES ? GRAD_QUERY : GRAD_KEY; /* FORWARD is the same here */
    const CUtensorMap *maps = &job.inputs[pass == GRAD_KEY ? QUERY : KEY];
    const unsigned notes_bytes = SOURCE == FROM_WORKSPACE ? sizeof(Notes) : 0;
    const Notes *notes = SOURCE == FROM_WORKSPACE ? notes_of(job, task, 0) : shared->head_notes;
#pragma unroll 1
    for (int step = task.group_steps; step > 0; step--) {
        int tile = passing_tile(job, task, pass, step);
        shared->ring.wait_until_empty(*turn);
        if (SOURCE == FROM_THIS_BLOCK) {
            uint4 *to = (uint4 *)&shared->passing_notes[turn->stage];
            to[lane_index()] = ((const uint4 *)&notes[tile])[lane_index()];
        }
        __syncwarp();
        if (is_elected()) {
            Mbarrier *filled = shared->ring.announce(*turn, sizeof shared->stages[0] + notes_bytes);
            for (int i = 0; i < 2; i++) {
                load_tile(&shared->stages[turn->stage][i], &maps[i], task, tile * TILE_TOKENS,
                          filled, job.eviction);
            }
            if (SOURCE == FROM_WORKSPACE) {
                bulk_load(&shared->passing_notes[turn->stage], &notes[tile], notes_bytes, filled);
            }
        }
        advance(turn, Layout::STAGES);
    }
}

/* No consumer gets to the next head's notes before these have been copied, since every group has a
 * step. */
template <typename Layout>
__device__ void feed_group(const Job &job, Layout *shared, Turn *turn, const Task &task,
                           unsigned *heads_noted)
{
    if (task.pass != GRAD_KEY) {
        fill_stages<NO_NOTES>(job, shared, turn, task);
    } else if (!job.schedule.query_groups) {
        fill_stages<FROM_WORKSPACE>(job, shared, turn, task);
    } else {
        if (task.first_row == 0) {
            mbarrier_wait(&shared->noted, (*heads_noted)++ % 2);
        }
        fill_stages<FROM_THIS_BLOCK>(job, shared, turn, task);
    }
}

/* Warp c serves consumer c, and the next warp fills the ring. Finding an errand takes as long as
 * doing a short task, so those of 32 rounds are found at once, one in each lane. */
template <bool IS_BACKWARD, int WIDTH>
__device__ void produce(const Job &job, Shared<IS_BACKWARD, WIDTH> *shared, int warp)
{
    const int consumers = shared->CONSUMERS;
    Turn turn = {};
    unsigned count = 0; /* of the tasks assigned, or of the heads whose notes have come */
    for (unsigned first = 0; first < job.schedule.rounds; first += WARP_LANES) {
        Errand mine = find_errand(job, first + lane_index());
#pragma unroll 1
        for (int lane = 0; lane < min(job.schedule.rounds - first, WARP_LANES); lane++) {
            Errand errand = copy_of_lane(mine, lane);
            if (errand.rank < 0) {
                continue;
            }
            errand.pass = IS_BACKWARD ? errand.pass : FORWARD; /* which the compiler cannot know */
            Task task = first_task(job, errand, consumers);
            if (warp == consumers) {
                feed_group(job, shared, &turn, task, &count);
            } else {
                /* Whoever had a group's longest tile gets the next one's shortest. */
                int seat = count % 2 ? consumers - 1 - warp : warp;
                plan_tile(job, errand.rank * consumers + seat, &task);
                assign(job, shared, task, warp, count++);
            }
        }
    }
    if (warp < consumers) {
        assign(job, shared, Task{}, warp, count);
    }
}
