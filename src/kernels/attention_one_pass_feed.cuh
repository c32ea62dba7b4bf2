/* The first warpgroup of the one-pass kernel: a warp that brings keys, one that brings queries, and
 * two that make the queries' notes. */
#pragma once

#include "kernels/attention_one_pass_head.cuh"

__device__ inline void bring_keys(const Job &job, OnePassShared *shared)
{
    Turn turn = {};
    for (unsigned head = blockIdx.x; head < job.schedule.heads; head += gridDim.x) {
        Task task = task_of_head(job, head);
        for (int tile = 0; tile < live_key_tiles(task); tile++) {
            shared->key_ring.wait_until_empty(turn);
            if (is_elected()) {
                KeyStage *stage = &shared->keys[turn.stage];
                Mbarrier *filled = shared->key_ring.announce(turn, sizeof *stage);
                load_tile(&stage->key, &job.inputs[KEY], task, tile * TILE_TOKENS, filled,
                          job.eviction);
                load_tile(&stage->value, &job.inputs[VALUE], task, tile * TILE_TOKENS, filled,
                          job.eviction);
            }
            advance(&turn, KEY_STAGES);
        }
    }
}

/* O is needed only for the notes, so it has a short ring of its own. */
__device__ inline void bring_queries(const Job &job, OnePassShared *shared)
{
    Turn turn = {};
    Turn output_turn = {};
    for (unsigned head = blockIdx.x; head < job.schedule.heads; head += gridDim.x) {
        Task task = task_of_head(job, head);
        for (int token = 0; token < job.queries; token += TILE_TOKENS) {
            shared->query_ring.wait_until_empty(turn);
            if (is_elected()) {
                QueryStage *stage = &shared->queries[turn.stage];
                Mbarrier *filled = shared->query_ring.announce(turn, sizeof *stage);
                load_tile(&stage->query, &job.inputs[QUERY], task, token, filled, job.eviction);
                load_tile(&stage->grad_output, &job.inputs[GRAD_OUTPUT], task, token, filled,
                          job.eviction);
            }
            shared->output_ring.wait_until_empty(output_turn);
            if (is_elected()) {
                NarrowTile *output = &shared->outputs[output_turn.stage];
                Mbarrier *filled = shared->output_ring.announce(output_turn, sizeof *output);
                load_tile(output, &job.inputs[OUTPUT], task, token, filled, job.eviction);
            }
            advance(&turn, QUERY_STAGES);
            advance(&output_turn, OUTPUT_STAGES);
        }
    }
}

/* A lane takes a whole row. Through the swizzle, neighbouring lanes read different banks. */
template <typename T> __device__ float dot_of_row(const NarrowTile *a, const NarrowTile *b, int row)
{
    float sums[2] = {};
#pragma unroll 4
    for (int piece = 0; piece < PANEL_COLUMNS / 8; piece++) {
        Floats<T> x = unpack(load_vector((const T *)&a->panels[0].pieces[row][piece ^ row % 8]));
        Floats<T> y = unpack(load_vector((const T *)&b->panels[0].pieces[row][piece ^ row % 8]));
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            sums[i % 2] = fmaf(x.elements[i], y.elements[i], sums[i % 2]);
        }
    }
    return sums[0] + sums[1];
}

/* For a whole head at once, since each load queues behind the tiles that are on their way. */
__device__ inline void load_log_sum_exps(const Job &job, const Task &task, int row,
                                         float (&saved)[ONE_PASS_TILES])
{
#pragma unroll
    for (int tile = 0; tile < ONE_PASS_TILES; tile++) {
        int query = tile * TILE_TOKENS + row;
        saved[tile] = query < job.queries ? log_sum_exp_of(job, task)[query] : -INFINITY;
    }
}

/* A thread has the same row of every tile. */
template <typename T> __device__ void make_notes(const Job &job, OnePassShared *shared)
{
    int row = threadIdx.x % TILE_TOKENS;
    Turn turn = {};
    Turn output_turn = {};
    for (unsigned head = blockIdx.x; head < job.schedule.heads; head += gridDim.x) {
        float saved[ONE_PASS_TILES];
        load_log_sum_exps(job, task_of_head(job, head), row, saved);
#pragma unroll 1
        for (int token = 0; token < job.queries; token += TILE_TOKENS) {
            shared->query_ring.wait_until_filled(turn);
            shared->output_ring.wait_until_filled(output_turn);
            Notes *notes = &shared->notes[turn.stage];
            notes->mean_grad[row] = dot_of_row<T>(&shared->queries[turn.stage].grad_output,
                                                  &shared->outputs[output_turn.stage], row);
            notes->log_sum_exp[row] = saved[0] == -INFINITY ? INFINITY : saved[0];
            mbarrier_arrive(&shared->noted[turn.stage]);
            fence_for_async_readers(); /* or TMA could overtake the loads of O */
            mbarrier_arrive(&shared->output_ring.emptied[output_turn.stage]);
            advance(&turn, QUERY_STAGES);
            advance(&output_turn, OUTPUT_STAGES);
            for (int tile = 1; tile < ONE_PASS_TILES; tile++) {
                saved[tile - 1] = saved[tile];
            }
        }
    }
}
