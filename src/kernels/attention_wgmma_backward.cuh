/* The two backward passes, each for one tile. Both work out again the weights P, their gradient
 * dP = dO V^T, and that of the scores, dS = P (dP - dO . O). In GRAD_KEY the keys are the rows, so
 * that all of these are transposed, and are again the first factor of what follows. */
#pragma once

#include "kernels/attention_wgmma_tiles.cuh"

#include <float.h>

template <typename T, int WIDTH>
__device__ void dot_rows(const Fragments<WIDTH> &a, const Fragments<WIDTH> &b, float dots[2])
{
    dots[0] = dots[1] = 0;
#pragma unroll
    for (int i = 0; i < WIDTH / 2; i += 2) {
        float x[2], y[2];
        widen_word<T>(a.words[i / 2], x);
        widen_word<T>(b.words[i / 2], y);
        dots[half_of(i)] = fmaf(x[1], y[1], fmaf(x[0], y[0], dots[half_of(i)]));
    }
    dots[0] = quad_sum(dots[0]);
    dots[1] = quad_sum(dots[1]);
}

/* Where a query's note lies. The four that a lane needs of each 16 are side by side. */
__device__ inline int note_index(int query)
{
    return query / 16 * 16 + query % 8 / 2 * 4 + query / 8 % 2 * 2 + query % 2;
}

/* The note for a lane's sum `i`, when the queries are the columns. */
__device__ inline float column_note(const float *notes, int i)
{
    Vector<float> four = ((const Vector<float> *)notes)[i / 8 * 4 + lane_index() % ROW_LANES];
    return four.elements[i / 4 % 2 * 2 + i % 2];
}

/* Which gradients a task sums: that of its first own tile, dQ or dK, and dV. For the widest heads
 * the registers hold only one. */
typedef enum Summed { OWN_ALONE, VALUE_ALONE, OWN_AND_VALUE } Summed;

template <Pass PASS, Summed SUMMED, typename T, int WIDTH> struct Backward {
    static constexpr bool OF_KEYS = PASS == GRAD_KEY;
    static constexpr bool SUMS_OWN = SUMMED != VALUE_ALONE, SUMS_VALUE = SUMMED != OWN_ALONE;
    /* Sums of 256 columns leave no registers for the own tiles, nor for two steps at once. */
    static constexpr bool IS_CRAMPED = (SUMS_OWN + SUMS_VALUE) * WIDTH > 128;

    const Job &job;
    const Task &task;
    Shared<true, WIDTH> *shared;
    Factor<IS_CRAMPED, WIDTH> own[2];
    float grad_own[WIDTH / 2];
    float grad_value[WIDTH / 2];
    float log_sum_exp[2], mean_grads[2]; /* unless OF_KEYS */

    /* Of the latest step. */
    float weights[SCORES]; /* S, and then P */
    float grads[SCORES];   /* dP, and then dS */
    Fragments<TILE_TOKENS> rounded_weights, rounded_grads;

    /* A row's four lanes agree, so each stores one of the two rows' four numbers. */
    __device__ void leave_notes()
    {
        int half = lane_index() % 2;
        bool has_mean = lane_index() % ROW_LANES >= 2;
        float upper = has_mean ? mean_grads[0] : log_sum_exp[0];
        float lower = has_mean ? mean_grads[1] : log_sum_exp[1];
        int tile = (unsigned)task.first_row / TILE_TOKENS;
        Notes *notes =
            job.schedule.query_groups ? &shared->head_notes[tile] : notes_of(job, task, tile);
        float *numbers = has_mean ? notes->mean_grad : notes->log_sum_exp;
        if (task.part == 0) { /* every part has the same */
            numbers[note_index(lane_row(half))] = half ? lower : upper;
        }
        if (job.schedule.query_groups) {
            mbarrier_arrive(&shared->noted);
        }
    }

    __device__ void begin(int tray)
    {
        Tile<WIDTH> *tiles = shared->own[tray];
        for (int i = 0; i < 2; i++) {
            own[i] = as_factor<IS_CRAMPED>(&tiles[i]);
        }
        if constexpr (!OF_KEYS) {
            if constexpr (IS_CRAMPED) {
                dot_rows<T>(load_fragments(&tiles[1]), load_fragments(&tiles[2]), mean_grads);
            } else {
                dot_rows<T>(own[1], load_fragments(&tiles[2]), mean_grads);
            }
            for (int half = 0; half < 2; half++) {
                float saved = shared->own_log_sum_exp[tray][lane_row(half)];
                log_sum_exp[half] = saved == -INFINITY ? INFINITY : saved;
            }
            leave_notes();
            for (float &number : log_sum_exp) {
                number += fabsf(number) * FLT_EPSILON; /* by its last bit */
            }
        }
    }

    __device__ void start_scores(unsigned stage)
    {
        start_dots<T>(weights, own[0], describe_passing(shared, stage, 0));
        if (SUMS_OWN) {
            start_dots<T>(grads, own[1], describe_passing(shared, stage, 1));
        }
    }

    template <bool IS_FIRST> __device__ void take_scores(int step)
    {
        pin_registers(weights);
        if (SUMS_OWN) {
            pin_registers(grads);
        }
        if (step > task.unmasked_steps) {
            mask_scores<PASS>(weights, job, task, step);
        }
    }

    /* In one instruction, a huge score does not cancel the log_sum_exp that was rounded from it,
     * and a weight of 1 comes out wrong. dV needs that weight, but its dS is zero, so dQ does not:
     * as long as the weight stays finite, which the larger log_sum_exp of `begin` sees to. */
    __device__ float weight_of(int i, const Notes *notes)
    {
        if (OF_KEYS) {
            float scaled = __fmul_rn(weights[i], job.exponent_scale);
            return quick_exp2(scaled - column_note(notes->log_sum_exp, i));
        }
        return quick_exp2(fmaf(weights[i], job.exponent_scale, -log_sum_exp[half_of(i)]));
    }

    template <int BEGIN, int END> __device__ void weigh(unsigned stage)
    {
        const Notes *notes = &shared->passing_notes[stage];
#pragma unroll
        for (int i = BEGIN; i < END; i++) {
            float mean = OF_KEYS ? column_note(notes->mean_grad, i) : mean_grads[half_of(i)];
            weights[i] = weight_of(i, notes);
            grads[i] = weights[i] * (grads[i] - mean);
            pin(SUMS_OWN ? grads[i] : weights[i]);
        }
    }

    template <bool IS_FIRST> __device__ void round_weights(int)
    {
        rounded_grads = round_to_fragments<T>(grads);
        if (SUMS_VALUE) {
            rounded_weights = round_to_fragments<T>(weights);
        }
    }

    __device__ void start_sums(unsigned stage)
    {
        if (SUMS_OWN) {
            start_weighted_sum<T>(grad_own, rounded_grads, describe_passing(shared, stage, 0));
        }
        if (SUMS_VALUE) {
            start_weighted_sum<T>(grad_value, rounded_weights, describe_passing(shared, stage, 1));
        }
    }

    __device__ void pin_sums()
    {
        if (SUMS_OWN) {
            pin_registers(grad_own);
        }
        if (SUMS_VALUE) {
            pin_registers(grad_value);
        }
    }

    __device__ void finish(int consumer)
    {
        const int result = OF_KEYS ? KEY_RESULT : QUERY_RESULT;
        Task placed = OF_KEYS ? task : task_in_results(job, task);
        wait_for_outboxes();
        if (SUMS_OWN && job.wants[result]) {
            send_result<T>(&job.results[result], placed, shared->outbox(consumer, 0), grad_own,
                           job.scale, job.scale);
        }
        if (SUMS_VALUE && job.wants[VALUE_RESULT]) {
            if (shared->OUTBOXES == 1) {
                wait_for_outboxes();
            }
            send_result<T>(&job.results[VALUE_RESULT], placed, shared->outbox(consumer, 1),
                           grad_value, 1, 1);
        }
    }
};
