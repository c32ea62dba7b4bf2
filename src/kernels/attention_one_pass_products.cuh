/* The five products of a pair. A scorer makes two, and hands P and dS to the summer, which makes
 * the other three:
 *
 *     S = Q K^T      P = 2^(scaled S - log_sum_exp)      dV += P^T dO
 *     dP = dO V^T    dS = P (dP - dO . O)                dK += dS^T Q      dQ += dS K */
#pragma once

#include "kernels/attention_one_pass_head.cuh"

/* Turns S into P, and dP into dS. The scaling is rounded on its own, as it was going forward, so
 * that a huge score cancels. */
__device__ inline void weigh(float (&weights)[SCORES], float (&grads)[SCORES], const Notes *notes,
                             float scale)
{
#pragma unroll
    for (int i = 0; i < SCORES; i++) {
        int row = lane_row(half_of(i));
        weights[i] = quick_exp2(__fmul_rn(weights[i], scale) - notes->log_sum_exp[row]);
        grads[i] = weights[i] * (grads[i] - notes->mean_grad[row]);
    }
}

/* Keeps the work that leads to them ahead of the wait that follows. */
__device__ inline void pin_words(Fragments<TILE_TOKENS> &fragments)
{
#pragma unroll
    for (unsigned &word : fragments.words) {
        asm volatile("" : "+r"(word));
    }
}

/* Where a pair's tiles lie, and where its weights go. */
typedef struct PairTurns {
    Turn queries, keys, weights;
} PairTurns;

template <typename T>
__device__ void score_pair(const Job &job, OnePassShared *shared, const Task &task, int key_tile,
                           PairTurns turns)
{
    const QueryStage *queries = &shared->queries[turns.queries.stage];
    const KeyStage *keys = &shared->keys[turns.keys.stage];
    float weights[SCORES], grads[SCORES];
    shared->query_ring.wait_until_filled(turns.queries);
    wgmma_fence();
    start_dots<T>(weights, &queries->query, describe(&keys->key));
    start_dots<T>(grads, &queries->grad_output, describe(&keys->value));
    wgmma_commit();
    mbarrier_wait(&shared->noted[turns.queries.stage], turns.queries.parity);
    wgmma_wait<0>();
    pin_registers(weights);
    pin_registers(grads);

    int seen_by_all = min(task.first_row + 1 + job.reach, task.key_length);
    if ((key_tile + 1) * TILE_TOKENS > seen_by_all) {
        mask_scores<GRAD_QUERY>(weights, job, task, key_tile + 1);
    }
    weigh(weights, grads, &shared->notes[turns.queries.stage], job.exponent_scale);
    Fragments<TILE_TOKENS> rounded_weights = round_to_fragments<T>(weights);
    Fragments<TILE_TOKENS> rounded_grads = round_to_fragments<T>(grads);
    pin_words(rounded_weights);
    pin_words(rounded_grads);

    shared->weight_ring.wait_until_empty(turns.weights);
    store_fragments(&shared->weights[turns.weights.stage].weights, rounded_weights);
    store_fragments(&shared->weights[turns.weights.stage].grads, rounded_grads);
    fence_for_async_readers();
    mbarrier_arrive(&shared->weight_ring.filled[turns.weights.stage]);
}

/* The scorers take the pairs by turns, so one multiplies while the other takes exponentials.
 * Both take every turn of the keys' ring, lest one that has no pair there lose count of its laps.
 */
template <typename T> __device__ void score_heads(const Job &job, OnePassShared *shared, int scorer)
{
    int query_tiles = tiles_for(job.queries);
    Turn first_queries = {};
    PairTurns turns = {};
    unsigned pair = 0;
    for (unsigned head = blockIdx.x; head < job.schedule.heads; head += gridDim.x) {
        Task task = task_of_head(job, head);
        for (int key_tile = 0; key_tile < live_key_tiles(task); key_tile++) {
            shared->key_ring.wait_until_filled(turns.keys);
#pragma unroll 1
            for (int tile = first_query_tile(job, task, key_tile); tile < query_tiles; tile++) {
                if (pair++ % SCORERS == scorer) {
                    task.first_row = tile * TILE_TOKENS;
                    turns.queries = query_turn(first_queries, tile);
                    score_pair<T>(job, shared, task, key_tile, turns);
                }
                advance(&turns.weights, WEIGHT_STAGES);
            }
            shared->key_ring.release(turns.keys.stage);
            advance(&turns.keys, KEY_STAGES);
        }
        first_queries = query_turn(first_queries, query_tiles);
    }
}

typedef float Sums[PANEL_COLUMNS / 2];

/* Starts sums += a x b, or with IS_TRANSPOSED a^T x b. Unless it `adds`, it replaces them. */
template <typename T, bool IS_TRANSPOSED>
__device__ void start_product(Sums &sums, const NarrowTile *a, const NarrowTile *b, bool adds)
{
#pragma unroll
    for (int k = 0; k < TILE_TOKENS; k += DEPTH) {
        uint64_t a_part = describe(a) + (IS_TRANSPOSED ? pieces_to(k, 0) : pieces_to(0, k));
        wgmma<FORMAT_OF<T>, !IS_TRANSPOSED, false>(sums, a_part, describe(b) + pieces_to(k, 0),
                                                   adds || k > 0);
    }
}

/* Its registers hold dK and dV of the tile of keys in hand, and dQ of the whole head. */
template <typename T> struct Summer {
    const Job &job;
    OnePassShared *shared;
    Sums grad_key, grad_value, grad_queries[ONE_PASS_TILES];
    Turn first_queries, keys, weights;
    unsigned outbox;

    __device__ void add_pair(Sums &grad_query, const QueryStage *queries, bool has_query_sums,
                             bool has_key_sums)
    {
        const WeightStage *pair = &shared->weights[weights.stage];
        shared->weight_ring.wait_until_filled(weights);
        wgmma_fence();
        start_product<T, true>(grad_value, &pair->weights, &queries->grad_output, has_key_sums);
        start_product<T, true>(grad_key, &pair->grads, &queries->query, has_key_sums);
        start_product<T, false>(grad_query, &pair->grads, &shared->keys[keys.stage].key,
                                has_query_sums);
        wgmma_commit();
        wgmma_wait<0>();
        pin_registers(grad_value);
        pin_registers(grad_key);
        pin_registers(grad_query);
        shared->weight_ring.release(weights.stage);
        advance(&weights, WEIGHT_STAGES);
    }

    /* Sends a finished gradient off, which frees its registers. */
    __device__ void send(int result, Task task, int tile, Sums &sums, float factor)
    {
        if (job.wants[result]) {
            task.first_row = tile * TILE_TOKENS;
            wait_for_outboxes<OUTBOXES - 1>();
            send_result<T>(&job.results[result], task, &shared->outboxes[outbox], sums, factor,
                           factor);
            outbox = outbox + 1 == OUTBOXES ? 0 : outbox + 1;
        }
        forget(sums);
    }

    /* The loop is unrolled, since a register cannot be chosen by a number. */
    __device__ void sum_key_tile(const Task &task, int key_tile)
    {
        int first = first_query_tile(job, task, key_tile);
        int first_of_next = first_query_tile(job, task, key_tile + 1);
#pragma unroll
        for (int tile = 0; tile < ONE_PASS_TILES; tile++) {
            if (tile >= first && tile < tiles_for(job.queries)) {
                unsigned stage = query_turn(first_queries, tile).stage;
                add_pair(grad_queries[tile], &shared->queries[stage], key_tile > 0, tile > first);
                if (tile < first_of_next) {
                    shared->query_ring.release(stage);
                    send(QUERY_RESULT, task, tile, grad_queries[tile], job.scale);
                }
            }
        }
        shared->key_ring.release(keys.stage);
        advance(&keys, KEY_STAGES);
        send(KEY_RESULT, task, key_tile, grad_key, job.scale);
        send(VALUE_RESULT, task, key_tile, grad_value, 1);
    }

    /* For keys that are all padding. */
    __device__ void send_zeros(int result, const Task &task, int key_tile)
    {
        Sums zeros = {};
        send(result, task, key_tile, zeros, 0);
    }
};

template <typename T> __device__ void sum_heads(const Job &job, OnePassShared *shared)
{
    Summer<T> summer = {job, shared};
    for (unsigned head = blockIdx.x; head < job.schedule.heads; head += gridDim.x) {
        Task task = task_of_head(job, head);
#pragma unroll 1
        for (int key_tile = 0; key_tile < live_key_tiles(task); key_tile++) {
            summer.sum_key_tile(task, key_tile);
        }
#pragma unroll 1
        for (int key_tile = live_key_tiles(task); key_tile < tiles_for(job.keys); key_tile++) {
            summer.send_zeros(KEY_RESULT, task, key_tile);
            summer.send_zeros(VALUE_RESULT, task, key_tile);
        }
        summer.first_queries = query_turn(summer.first_queries, tiles_for(job.queries));
    }
    wait_for_outboxes();
}
