/* The forward pass of one tile of queries.
 *
 * A weight is 2^(scaled score - baseline). FlashAttention keeps the baseline at the row's largest
 * score so far, but any will do under which no weight overflows. So only a row's first step looks
 * for the largest. The others use the baseline as it is, and their weights' total, which they need
 * anyway, tells them in the rare case that they must raise it and weigh again. */
#pragma once

#include "kernels/attention_wgmma_tiles.cuh"

#include <float.h>

template <typename T, int WIDTH> struct Forward {
    static constexpr bool IS_CRAMPED = WIDTH > 128;
    static constexpr float MOST_WEIGHT = 1 << 14; /* well within fp16 */

    const Job &job;
    const Task &task;
    Shared<false, WIDTH> *shared;
    Factor<IS_CRAMPED, WIDTH> query;
    float output[WIDTH / 2];
    float baselines[2];
    float totals[2]; /* of this lane's weights in the earlier steps */

    /* Of the latest step. */
    float scores[SCORES], weights[SCORES], step_totals[2];
    float scale; /* that the scores still need */
    Fragments<TILE_TOKENS> rounded_weights;

    __device__ void begin(int tray)
    {
        query = as_factor<IS_CRAMPED>(&shared->own[tray][0]);
        baselines[0] = baselines[1] = -FLT_MAX; /* -infinity would make NaN of a masked score */
    }

    __device__ void start_scores(unsigned stage)
    {
        start_dots<T>(scores, query, describe_passing(shared, stage, 0));
    }

    template <int BEGIN, int END> __device__ void weigh(unsigned)
    {
#pragma unroll
        for (int i = BEGIN; i < END; i++) {
            weights[i] = quick_exp2(fmaf(scores[i], scale, -baselines[half_of(i)]));
            bool is_first = i == 2 * half_of(i);
            step_totals[half_of(i)] = is_first ? weights[i] : step_totals[half_of(i)] + weights[i];
            pin(step_totals[half_of(i)]);
        }
    }

    /* FlashAttention's own step. It scales the scores on their own, so that the largest cancels
     * however huge it is. */
    template <bool HAS_SUMS> __device__ void raise_baselines(int step)
    {
        if (step > task.unmasked_steps) {
            mask_scores<FORWARD>(scores, job, task, step);
        }
        float highest[2] = {baselines[0], baselines[1]};
#pragma unroll
        for (int i = 0; i < SCORES; i++) {
            scores[i] = __fmul_rn(scores[i], job.exponent_scale);
            highest[half_of(i)] = fmaxf(highest[half_of(i)], scores[i]);
        }
        scale = 1;
        float shrinks[2];
        for (int half = 0; half < 2; half++) {
            highest[half] = quad_max(highest[half]);
            shrinks[half] = HAS_SUMS ? quick_exp2(baselines[half] - highest[half]) : 1;
            baselines[half] = highest[half];
            totals[half] *= shrinks[half];
        }
#pragma unroll
        for (int i = 0; i < WIDTH / 2; i++) {
            output[i] *= shrinks[half_of(i)];
        }
    }

    template <bool IS_FIRST> __device__ void take_scores(int step)
    {
        pin_registers(scores);
        scale = job.exponent_scale;
        if (IS_FIRST) {
            raise_baselines<false>(step);
        }
    }

    template <bool IS_FIRST> __device__ void round_weights(int step)
    {
        rounded_weights = round_to_fragments<T>(weights);
        bool is_light = step_totals[0] + step_totals[1] <= MOST_WEIGHT;
        if (!IS_FIRST && __any_sync(0xffffffff, !is_light || step > task.unmasked_steps)) {
            raise_baselines<true>(step);
            weigh<0, SCORES>(0);
            rounded_weights = round_to_fragments<T>(weights);
        }
        totals[0] += step_totals[0];
        totals[1] += step_totals[1];
    }

    __device__ void start_sums(unsigned stage)
    {
        start_weighted_sum<T>(output, rounded_weights, describe_passing(shared, stage, 1));
    }

    __device__ void pin_sums()
    {
        pin_registers(output);
    }

    __device__ void finish(int consumer)
    {
        float factors[2];
        for (int half = 0; half < 2; half++) {
            totals[half] = quad_sum(totals[half]);
            factors[half] = totals[half] == 0 ? 0 : quick_reciprocal(totals[half]);
        }
        Task placed = task_in_results(job, task);
        wait_for_outboxes();
        send_result<T>(&job.results[QUERY_RESULT], placed, shared->outbox(consumer, 0), output,
                       factors[0], factors[1]);
        /* A row's four lanes agree, so the even ones take the upper row and the odd the lower. */
        int half = lane_index() % 2;
        float saved = (half ? baselines[1] : baselines[0]) + __log2f(half ? totals[1] : totals[0]);
        if (job.log_sum_exp && lane_index() % ROW_LANES < 2 && lane_row(half) < task.rows) {
            log_sum_exp_of(job, placed)[lane_row(half)] = saved;
        }
    }
};
