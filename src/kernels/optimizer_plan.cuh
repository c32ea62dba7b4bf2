/* What is the same for every parameter in a step. The host works it out if it knows enough, and
 * otherwise one block does, so that the host never waits for the device. */
#pragma once

#include "kernels/host.h"
#include "kernels/pieces.cuh"
#include "kernels/ptx.cuh"
#include "kernels/reduce.cuh"
#include "kernels/square_sum.cuh"

#include <math.h>
#include <warpwise/optimizer.h>

enum { NORM_THREADS = 512, NORM_LOADS = 4, MAX_NORM_TILES = 4096 };
enum { NORM_STEP = NORM_THREADS * NORM_LOADS * VECTOR_ELEMENTS<float> };

typedef struct Plan {
    float gradient_factor; /* unscales and clips */
    float rate;
    float first_correction, root_of_second_correction; /* a correction is 1 / (1 - beta^t) */
    int is_skipped;
} Plan;

__host__ __device__ inline float scheduled_rate(const ww_optimizer_args *args, float peak,
                                                int64_t step)
{
    if (args->warmup_steps && step <= args->warmup_steps) {
        return peak * (float)step / (float)args->warmup_steps;
    }
    if (!args->total_steps) {
        return peak;
    }
    float done =
        (float)(step - args->warmup_steps) / (float)(args->total_steps - args->warmup_steps);
    float share = 0.5f + 0.5f * cosf((float)M_PI * fminf(done, 1));
    return args->final_learning_rate + share * (peak - args->final_learning_rate);
}

/* 1 - powf(beta, step) would lose most of its digits, with beta close to 1. */
__host__ __device__ inline float bias_correction(float beta, int64_t step)
{
    return -1 / expm1f((float)step * logf(beta));
}

__host__ __device__ inline Plan plan_for(const ww_optimizer_args *args, float peak, int64_t step,
                                         float gradient_factor)
{
    return {gradient_factor, scheduled_rate(args, peak, step), bias_correction(args->beta1, step),
            sqrtf(bias_correction(args->beta2, step)), false};
}

__device__ inline float unscaling_factor(const ww_optimizer_args *args)
{
    return args->gradient_scale / (args->loss_scale ? *args->loss_scale : 1);
}

/* Unscaling comes before squaring, so that a large loss scale does not overflow the sum. */
__device__ inline float sum_of_squares(Packed<float> vector, float factor)
{
    Floats<float> values = unpack(vector);
    float sum = 0;
    for (int e = 0; e < VECTOR_ELEMENTS<float>; e++) {
        float value = values.elements[e] * factor;
        sum = fmaf(value, value, sum);
    }
    return sum;
}

__global__ void __launch_bounds__(NORM_THREADS)
    square_tiles(ww_optimizer_args args, int64_t tile_elements, float *sums)
{
    const int stride = NORM_STEP / NORM_LOADS;
    wait_for_previous_kernel();
    allow_next_kernel();
    float factor = unscaling_factor(&args);
    int64_t start = blockIdx.x * tile_elements;
    int64_t end = min(start + tile_elements, args.count - args.squared_count);
    int lead = (int)threadIdx.x * VECTOR_ELEMENTS<float>;
    float sum = 0;
    for (; is_whole_vector(args.gradient, end) && start + NORM_STEP <= end; start += NORM_STEP) {
        Packed<float> loaded[NORM_LOADS];
        for (int load = 0; load < NORM_LOADS; load++) {
            loaded[load] = load_vector(&args.gradient[start + lead + load * stride]);
        }
        for (int load = 0; load < NORM_LOADS; load++) {
            sum += sum_of_squares(loaded[load], factor);
        }
    }
#pragma unroll 1
    for (int64_t i = start + lead; i < end; i += stride) {
        sum += sum_of_squares(load_up_to(&args.gradient[i], end - i), factor);
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        sums[blockIdx.x] = sum;
    }
}

__device__ inline void record_progress(const ww_optimizer_args *args, Plan plan, float norm)
{
    ww_optimizer_progress progress = *args->progress;
    progress.calls++;
    progress.steps += !plan.is_skipped;
    progress.calm_steps = plan.is_skipped ? 0 : progress.calm_steps + 1;
    progress.learning_rate = plan.rate;
    progress.gradient_norm = norm;
    if (args->growth_interval && plan.is_skipped) {
        *args->loss_scale = fmaxf(*args->loss_scale / 2, 0x1p-24f);
    } else if (args->growth_interval && progress.calm_steps >= args->growth_interval) {
        *args->loss_scale = fminf(*args->loss_scale * 2, 0x1p64f);
        progress.calm_steps = 0;
    }
    *args->progress = progress;
}

/* square_tiles has waited for all else, and writes only `sums`. But it reads the loss scale. */
__global__ void __launch_bounds__(NORM_THREADS)
    make_plan(ww_optimizer_args args, const float *sums, int tiles, Plan *result)
{
    if (tiles == 0) {
        wait_for_previous_kernel();
    }
    allow_next_kernel();
    Plan plan = {};
    if (threadIdx.x == 0) {
        float peak = args.device_learning_rate ? *args.device_learning_rate : args.learning_rate;
        int64_t step = args.progress ? args.progress->steps + 1 : args.step;
        plan = plan_for(&args, peak, step, unscaling_factor(&args));
    }
    wait_for_previous_kernel();
    float sum = 0;
    for (int tile = (int)threadIdx.x; tile < tiles; tile += (int)blockDim.x) {
        sum += sums[tile];
    }
    if (args.squares && threadIdx.x < SQUARE_BINS) {
        float factor = unscaling_factor(&args);
        sum += take_squares(args.squares, (int)threadIdx.x) * factor * factor;
    }
    float norm = sqrtf(block_sum(sum));
    if (threadIdx.x != 0) {
        return;
    }
    if (args.max_norm > 0 && !(norm <= args.max_norm)) {
        plan.gradient_factor *= args.max_norm / (norm + 1e-6f);
    }
    plan.is_skipped = args.skip_nonfinite && !isfinite(norm);
    *result = plan;
    if (args.progress) {
        record_progress(&args, plan, norm);
    }
}
