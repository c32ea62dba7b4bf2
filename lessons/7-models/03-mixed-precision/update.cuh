/* The end of a step in mixed precision: the update, and the care of the loss scale. */
#pragma once

#include "../network.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

/* It stays on the card, so that the host never waits to learn whether a step overflowed. */
typedef struct Scaler {
    float factor; /* by which the backward pass starts: the loss scale, over `parts` */
    int has_overflowed;
    int calm_steps, skipped_steps;
} Scaler;

enum { STEPS_BEFORE_GROWTH = 25 };

__global__ void find_overflow(const float *gradient, long count, Scaler *scaler)
{
    long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count && !isfinite(gradient[i])) {
        atomicOr(&scaler->has_overflowed, 1);
    }
}

/* SGD with momentum. `weights` is the copy that the layers read. */
template <typename Narrow>
__global__ void update(float *master, Narrow *weights, float *velocity, const float *gradient,
                       long count, float rate, bool keeps_master, const Scaler *scaler)
{
    long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count && !scaler->has_overflowed) {
        velocity[i] = 0.9f * velocity[i] + gradient[i] / scaler->factor;
        float before = keeps_master ? master[i] : (float)weights[i];
        float after = before - rate * velocity[i];
        master[i] = after;
        weights[i] = (Narrow)after;
    }
}

/* A launch of its own, for every block of the update must have read the old factor. */
__global__ void adjust_scale(Scaler *scaler)
{
    if (scaler->has_overflowed) {
        scaler->factor /= 2;
        scaler->calm_steps = 0;
        scaler->skipped_steps++;
    } else if (++scaler->calm_steps == STEPS_BEFORE_GROWTH) {
        scaler->factor *= 2;
        scaler->calm_steps = 0;
    }
    scaler->has_overflowed = 0;
}
