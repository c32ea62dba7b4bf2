/* Find the bug, and keep the budget.
 *
 * `a` and `b` have rows x channels, stored row after row. Set out[c] to the covariance of their
 * columns c: the mean of (a - the mean of a) * (b - the mean of b). The starter's algebra is right,
 * and it works on values near zero. But these are readings that stay within a few units of some
 * large number, which differs from channel to channel.
 *
 * Stay in floats. Doubles would hide the bug, but most cards run them far more slowly.
 *
 * The budget: coalesced reads, each matrix read only once, and too little shared memory for a
 * table of doubles. */
#include <stdint.h>

enum { LANES = 32, WARPS = 16 };

__global__ void covary(const float *a, const float *b, float *out, int rows, int channels)
{
    __shared__ float3 table[WARPS][LANES];
    int c = (int)(blockIdx.x * LANES + threadIdx.x);
    float3 sums = {0, 0, 0}; /* of a, of b, and of their product */
    if (c < channels) {
#ifdef STARTER
        for (int64_t row = threadIdx.y; row < rows; row += WARPS) {
            float from_a = a[row * channels + c];
            float from_b = b[row * channels + c];
#else
        /* A covariance is the same about any origin, but every warp must use the same one. */
        float origin_a = a[c];
        float origin_b = b[c];
        for (int64_t row = threadIdx.y; row < rows; row += WARPS) {
            float from_a = a[row * channels + c] - origin_a;
            float from_b = b[row * channels + c] - origin_b;
#endif
            sums.x += from_a;
            sums.y += from_b;
            sums.z += from_a * from_b;
        }
    }
    table[threadIdx.y][threadIdx.x] = sums;
    __syncthreads();
    if (c < channels && threadIdx.y == 0) {
        for (int warp = 1; warp < WARPS; warp++) {
            sums.x += table[warp][threadIdx.x].x;
            sums.y += table[warp][threadIdx.x].y;
            sums.z += table[warp][threadIdx.x].z;
        }
        float count = (float)rows;
        out[c] = sums.z / count - (sums.x / count) * (sums.y / count);
    }
}

extern "C" void covariances(const float *a, const float *b, float *out, int rows, int channels)
{
    covary<<<(channels + LANES - 1) / LANES, dim3(LANES, WARPS)>>>(a, b, out, rows, channels);
}
