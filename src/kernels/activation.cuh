/* The activation functions and their slopes. */
#pragma once

#include "kernels/host.h"
#include "kernels/ptx.cuh"

#include <warpwise/activation.h>

/* GELU in the form that GPT-2 uses is x sigmoid(a x + b x^3). */
static const float GELU_LINEAR = 1.5957691216f; /* 2 sqrt(2 / pi) */
static const float GELU_CUBIC = 0.044715f * GELU_LINEAR;

static const float TO_MINUS_BASE_2 = -1.4426950409f; /* e^-x is 2 to the power of x times this */

static inline ww_status check_activation(const char *operation, const char *name,
                                         ww_activation activation)
{
    if ((unsigned)activation > WW_TANH) {
        return ww_refuse(operation, "%s is %d, which is no ww_activation", name, (int)activation);
    }
    return WW_SUCCESS;
}

__host__ __device__ inline bool is_bounded(ww_activation activation)
{
    return activation == WW_SIGMOID || activation == WW_TANH;
}

__device__ inline float logistic(float x)
{
    return quick_reciprocal(1.0f + quick_exp2(TO_MINUS_BASE_2 * x));
}

/* The slope is the same at x and -x, and below zero the subtraction loses no digits. */
__device__ inline float logistic_slope(float x)
{
    float low = logistic(-fabsf(x));
    return low * (1 - low);
}

/* IS_ROUGH takes half the time, and is good enough for a result of 16 bits. */
template <bool IS_ROUGH> __device__ float gelu_gate(float x)
{
    if (IS_ROUGH) {
        return 0.5f + 0.5f * quick_tanh(x * (GELU_LINEAR / 2 + GELU_CUBIC / 2 * (x * x)));
    }
    float exponent = x * (TO_MINUS_BASE_2 * GELU_LINEAR + TO_MINUS_BASE_2 * GELU_CUBIC * (x * x));
    return quick_reciprocal(1.0f + quick_exp2(exponent));
}

/* With t = tanh(u) and the gate g = (1 + t) / 2, GELU is x g, and its slope is g + x g (1 - t) u'.
 * Beyond 100 the tanh is 1 or -1, and the cap on the square keeps infinity from meeting a zero.
 * Without it the slope is NaN beyond 10^19. */
template <bool IS_CAPPED = true> __device__ float rough_gelu_with_slope(float x, float *slope)
{
    const float linear = GELU_LINEAR / 2;
    const float cubic = GELU_CUBIC / 2;
    float factor = x * x + linear / cubic;
    factor = IS_CAPPED ? fminf(factor, 1e4f) : factor;
    float t = quick_tanh(x * cubic * factor);
    float gate = 0.5f + 0.5f * t;
    float value = x * gate;
    *slope = gate + (value - value * t) * (3 * cubic * factor - 2 * linear);
    return value;
}

/* A NaN stays one. */
template <bool IS_ROUGH> __device__ float activate(ww_activation activation, float x)
{
    if (activation == WW_RELU) {
        return x < 0 ? 0.0f : x;
    }
    if (is_bounded(activation)) {
        return activation == WW_TANH ? tanhf(x) : logistic(x);
    }
    return activation == WW_GELU ? x * gelu_gate<IS_ROUGH>(x) : x;
}

template <bool IS_ROUGH> __device__ float activation_slope(ww_activation activation, float x)
{
    if (activation == WW_RELU) {
        return x > 0 ? 1.0f : 0.0f;
    }
    if (activation == WW_GELU && IS_ROUGH) {
        float slope;
        rough_gelu_with_slope(x, &slope);
        return slope;
    }
    if (activation == WW_GELU) {
        float gate = gelu_gate<IS_ROUGH>(x);
        float spread = x * gate * (1 - gate); /* zero for a huge x, whose square would overflow */
        return gate + spread * GELU_LINEAR + spread * x * (x * (3 * GELU_CUBIC));
    }
    if (is_bounded(activation)) {
        return activation == WW_TANH ? 4 * logistic_slope(2 * x) : logistic_slope(x);
    }
    return 1.0f;
}

/* From y = f(x), for any function but GELU. */
__device__ inline float slope_from_output(ww_activation activation, float y)
{
    if (is_bounded(activation)) {
        return activation == WW_TANH ? 1 - y * y : y * (1 - y);
    }
    return activation == WW_RELU ? activation_slope<false>(WW_RELU, y) : 1.0f;
}
