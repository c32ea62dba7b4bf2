/* Write it.
 *
 * Cards that train together send each other their gradients, and 16 bits halve that traffic. But
 * the starter, which only rounds to fp16, loses a tiny gradient and overflows on a huge one. Here
 * the numbers are known before they are rounded, so the scale need not be found by trial.
 *
 * Set *scale to the power of two that brings the largest magnitude among the n elements to at least
 * 2^14 and under 2^15, or to 1 if all are zero. Set packed[i] to gradient[i] times that, in fp16.
 * The elements are finite, and the largest is zero or from 2^-60 to 2^60. All the pointers are to
 * the card, and `scratch` is one word, which holds anything at first.
 *
 * The budget: no copy between the host and the card, and at most three launches. */
#include <cuda_fp16.h>

enum { BLOCK = 256 };

#ifdef STARTER
__global__ void pack(const float *gradient, half *packed, float *scale, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        packed[i] = __float2half(gradient[i]);
    }
    if (i == 0) {
        *scale = 1;
    }
}
#else
/* Floats that are not negative have the same order as their bits. */
__global__ void find_largest(const float *gradient, unsigned *largest, int n)
{
    float most = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        most = fmaxf(most, fabsf(gradient[i]));
    }
    for (int distance = 16; distance >= 1; distance /= 2) {
        most = fmaxf(most, __shfl_down_sync(0xffffffff, most, distance));
    }
    if (threadIdx.x % 32 == 0) {
        atomicMax(largest, __float_as_uint(most));
    }
}

__global__ void pack(const float *gradient, const unsigned *largest, half *packed, float *scale,
                     int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float most = __uint_as_float(*largest);
    float factor = most == 0 ? 1 : ldexpf(1, 14 - ilogbf(most));
    if (i < n) {
        packed[i] = __float2half(gradient[i] * factor);
    }
    if (i == 0) {
        *scale = factor;
    }
}
#endif

extern "C" void pack_gradient(const float *gradient, half *packed, float *scale, unsigned *scratch,
                              int n)
{
    int blocks = (n + BLOCK - 1) / BLOCK;
#ifdef STARTER
    pack<<<blocks, BLOCK>>>(gradient, packed, scale, n);
#else
    cudaMemsetAsync(scratch, 0, sizeof *scratch);
    int few_blocks = (blocks + 15) / 16;
    find_largest<<<few_blocks, BLOCK>>>(gradient, scratch, n);
    pack<<<blocks, BLOCK>>>(gradient, scratch, packed, scale, n);
#endif
}
