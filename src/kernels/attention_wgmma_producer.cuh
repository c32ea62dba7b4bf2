/* The warps of Hopper's attention that have TMA bring the tiles: one for each consumer hands it its
 * tasks, and one more fills the ring. So none of them waits for what another's tiles wait for. */
#pragma once

#include "kernels/attention_wgmma_tasks.cuh"

template <int WIDTH>
__device__ void load_tile(Tile<WIDTH> *tile, const CUtensorMap *map, const Task &task, int token,
                          Mbarrier *barrier)
{
    for (int panel = 0; panel < Tile<WIDTH>::PANELS; panel++) {
        Place4d place = {{panel * PANEL_COLUMNS, token, task.head, task.batch}};
        tma_load_4d(&tile->panels[panel], map, place, barrier);
    }
}

/* A consumer that loaded log_sum_exp itself would wait behind all the tiles on their way. */
template <typename Layout>
__device__ void assign(const Job &job, Layout *shared, const Task &task, int consumer,
                       unsigned number)
{
    int tray = shared->tray_of(consumer, number);
    Mbarrier *assigned = &shared->assigned[tray];
    mbarrier_wait(&shared->accepted[tray], shared->tray_parity(number) ^ 1);
    if (task.pass == GRAD_QUERY) {
        const float *saved = log_sum_exp_of(job, task);
#pragma unroll 1
        for (int row = lane_index(); row < task.rows; row += WARP_LANES) {
            load_float_for(assigned, &shared->own_log_sum_exp[tray][row], &saved[row]);
        }
    }
    const CUtensorMap *maps = &job.inputs[task.pass == GRAD_KEY ? KEY : QUERY];
    int tiles = task.rows == 0 ? 0 : task.pass == FORWARD ? 1 : task.pass == GRAD_QUERY ? 3 : 2;
    __syncwarp();
    if (is_elected()) {
        shared->tasks[tray] = task;
        mbarrier_arrive_expecting(assigned, tiles * sizeof shared->own[0][0]);
#pragma unroll 1
        for (int i = 0; i < tiles; i++) {
            load_tile(&shared->own[tray][i], &maps[i], task, task.first_row, assigned);
        }
    }
}

/* Where the notes of passing queries come from. */
typedef enum NoteSource { NO_NOTES, FROM_WORKSPACE, FROM_THIS_BLOCK } NoteSource;

template <NoteSource SOURCE, typename Layout>
__device__ void fill_stages(const Job &job, Ring<Layout> &ring, const Task &task)
{
    static_assert(sizeof(Notes) == WARP_LANES * VECTOR_BYTES, "a lane copies one vector");
    const Pass pass = SOURCE == NO_NOTES ? GRAD_QUERY : GRAD_KEY; /* FORWARD is the same here */
    const CUtensorMap *maps = &job.inputs[pass == GRAD_KEY ? QUERY : KEY];
    const unsigned notes_bytes = SOURCE == FROM_WORKSPACE ? sizeof(Notes) : 0;
    Layout *shared = ring.shared;
    const Notes *notes = SOURCE == FROM_WORKSPACE ? notes_of(job, task, 0) : shared->head_notes;
#pragma unroll 1
    for (int step = task.group_steps; step > 0; step--) {
        int tile = passing_tile(job, pass, step);
        Mbarrier *filled = &shared->filled[ring.stage];
        mbarrier_wait(&shared->emptied[ring.stage], ring.parity);
        if (SOURCE == FROM_THIS_BLOCK) {
            uint4 *to = (uint4 *)&shared->passing_notes[ring.stage];
            to[lane_index()] = ((const uint4 *)&notes[tile])[lane_index()];
        }
        __syncwarp();
        if (is_elected()) {
            mbarrier_arrive_expecting(filled, sizeof shared->stages[0] + notes_bytes);
            for (int i = 0; i < 2; i++) {
                load_tile(&shared->stages[ring.stage][i], &maps[i], task, tile * TILE_TOKENS,
                          filled);
            }
            if (SOURCE == FROM_WORKSPACE) {
                bulk_load(&shared->passing_notes[ring.stage], &notes[tile], notes_bytes, filled);
            }
        }
        ring.advance();
    }
}

/* No consumer gets to the next head's notes before these have been copied, since every group has a
 * step. */
template <typename Layout>
__device__ void feed_group(const Job &job, Ring<Layout> &ring, const Task &task,
                           unsigned *heads_noted)
{
    if (task.pass != GRAD_KEY) {
        fill_stages<NO_NOTES>(job, ring, task);
    } else if (!job.schedule.query_groups) {
        fill_stages<FROM_WORKSPACE>(job, ring, task);
    } else {
        if (task.first_row == 0) {
            mbarrier_wait(&ring.shared->noted, (*heads_noted)++ % 2);
        }
        fill_stages<FROM_THIS_BLOCK>(job, ring, task);
    }
}

/* Warp c serves consumer c, and the next warp fills the ring. Finding an errand takes as long as
 * doing a short task, so those of 32 rounds are found at once, one in each lane. */
template <bool IS_BACKWARD, int WIDTH>
__device__ void produce(const Job &job, Shared<IS_BACKWARD, WIDTH> *shared, int warp)
{
    const int consumers = shared->CONSUMERS;
    Ring<Shared<IS_BACKWARD, WIDTH>> ring = {shared, 0, 1}; /* the first lap finds all empty */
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
                feed_group(job, ring, task, &count);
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
