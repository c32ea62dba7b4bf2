/* Meet a budget.
 *
 * Models of sound use a convolution along time that looks only at the past, and whose taps lie
 * `dilation` steps apart. With 32 channels and 32 filters, and zeros before step 0,
 *
 *     y[t][f] = the sum over tap and c of  x[t - tap * dilation][c] * w[tap][f][c]
 *
 * Here is the gradient of x. `grad_y` and `grad_x` are steps x 32, and `w` is taps x 32 x 32. The
 * pointers are aligned to 256 bytes. The starter is right, but it uses no tensor core.
 *
 * The budget: the multiplications on the tensor cores, and one launch, so nothing can be unfolded
 * first or folded afterwards. */
#include <cuda_fp16.h>
#include <mma.h>
#include <stdint.h>

enum { CHANNELS = 32 };

#ifdef STARTER
__global__ void input_gradient(const __half *grad_y, const __half *w, float *grad_x, int steps,
                               int taps, int dilation)
{
    int t = blockIdx.x * blockDim.y + threadIdx.y;
    int c = threadIdx.x;
    if (t >= steps) {
        return;
    }
    float sum = 0;
    for (int tap = 0; tap < taps && t + tap * dilation < steps; tap++) {
        for (int f = 0; f < CHANNELS; f++) {
            sum += (float)grad_y[(t + tap * dilation) * CHANNELS + f] *
                   (float)w[(tap * CHANNELS + f) * CHANNELS + c];
        }
    }
    grad_x[t * CHANNELS + c] = sum;
}
#else
namespace wmma = nvcuda::wmma;

enum { SIDE = 16, HALVES = CHANNELS / SIDE, WARPS = 4, VECTOR = 8 };

/* One tap's part of the matrix of readers: the rows of grad_y from `first` on, and then zeros. */
__device__ void gather(const __half *grad_y, int first, int steps, __half *slab)
{
    for (int cell = (int)threadIdx.x * VECTOR; cell < SIDE * CHANNELS; cell += 32 * VECTOR) {
        bool exists = first + cell / CHANNELS < steps;
        *(uint4 *)&slab[cell] = exists ? *(const uint4 *)&grad_y[first * CHANNELS + cell] : uint4{};
    }
}

/* A warp takes 16 steps. */
__global__ void input_gradient(const __half *grad_y, const __half *w, float *grad_x, int steps,
                               int taps, int dilation)
{
    __shared__ __align__(32) __half slabs[WARPS][SIDE * CHANNELS];
    __shared__ __align__(32) float tiles[WARPS][SIDE * CHANNELS];
    __half *slab = slabs[threadIdx.y];
    float *tile = tiles[threadIdx.y];
    int top = (int)(blockIdx.x * WARPS + threadIdx.y) * SIDE;

    wmma::fragment<wmma::matrix_a, SIDE, SIDE, SIDE, __half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, SIDE, SIDE, SIDE, __half, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, SIDE, SIDE, SIDE, float> sums[HALVES];
    for (int half = 0; half < HALVES; half++) {
        wmma::fill_fragment(sums[half], 0.0f);
    }
    for (int tap = 0; tap < taps; tap++) {
        gather(grad_y, top + tap * dilation, steps, slab);
        __syncwarp();
        for (int f = 0; f < CHANNELS; f += SIDE) {
            wmma::load_matrix_sync(a, &slab[f], CHANNELS);
            for (int half = 0; half < HALVES; half++) {
                wmma::load_matrix_sync(b, &w[(tap * CHANNELS + f) * CHANNELS + half * SIDE],
                                       CHANNELS);
                wmma::mma_sync(sums[half], a, b, sums[half]);
            }
        }
        __syncwarp();
    }
    for (int half = 0; half < HALVES; half++) {
        wmma::store_matrix_sync(&tile[half * SIDE], sums[half], CHANNELS, wmma::mem_row_major);
    }
    __syncwarp();
    for (int row = 0; row < SIDE && top + row < steps; row++) {
        grad_x[(top + row) * CHANNELS + threadIdx.x] = tile[row * CHANNELS + threadIdx.x];
    }
}
#endif

extern "C" void dilated_backward(const __half *grad_y, const __half *w, float *grad_x, int steps,
                                 int taps, int dilation)
{
#ifdef STARTER
    input_gradient<<<(steps + 7) / 8, dim3(CHANNELS, 8)>>>(grad_y, w, grad_x, steps, taps,
                                                           dilation);
#else
    int blocks = (steps + WARPS * SIDE - 1) / (WARPS * SIDE);
    input_gradient<<<blocks, dim3(32, WARPS)>>>(grad_y, w, grad_x, steps, taps, dilation);
#endif
}
