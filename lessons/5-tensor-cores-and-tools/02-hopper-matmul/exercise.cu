/* Find the bugs.
 *
 * `x` is the tensor map of a bf16 matrix of `rows` x `k`, with boxes of 64 x 64. Its rows form
 * groups of 64. `out` has `rows` x 64 floats: each row's dot products with the 64 rows of its own
 * group, where rows beyond the end count as zeros.
 *
 * A block takes a group. One thread has TMA fill a ring, and a warpgroup multiplies each stage by
 * its own transpose. There are four bugs, all in how they hand the stages to each other.
 *
 * The budget keeps the design: threads load nothing from global memory, and the loop has no
 * __syncthreads. */
#include "kernels/ptx_tma.cuh"
#include "kernels/ptx_wgmma.cuh"

enum { GROUP = 64, DEPTH = 64, STAGES = 2, CONSUMER_WARPS = 4, THREADS = 160 };

typedef struct Ring {
    uint16_t stages[STAGES][GROUP][DEPTH];
    Mbarrier filled[STAGES], emptied[STAGES];
} Ring;

__device__ void produce(Ring *ring, const CUtensorMap *x, int k)
{
    for (int slab = 0; slab * DEPTH < k; slab++) {
        int stage = slab % STAGES, lap = slab / STAGES;
        mbarrier_wait(&ring->emptied[stage], (lap + 1) % 2);
#ifdef STARTER
        int columns = min(DEPTH, k - slab * DEPTH);
        mbarrier_arrive_expecting(&ring->filled[stage], GROUP * columns * sizeof(uint16_t));
#else
        /* The zeros beyond the matrix count too. */
        mbarrier_arrive_expecting(&ring->filled[stage], sizeof ring->stages[stage]);
#endif
        tma_load(ring->stages[stage], x, {slab * DEPTH, (int)blockIdx.x * GROUP},
                 &ring->filled[stage]);
    }
}

__device__ void consume(Ring *ring, float (&sums)[32], int k)
{
    for (int slab = 0; slab * DEPTH < k; slab++) {
        int stage = slab % STAGES;
#ifdef STARTER
        mbarrier_wait(&ring->filled[stage], slab % 2);
#else
        mbarrier_wait(&ring->filled[stage], slab / STAGES % 2); /* one phase for each lap */
#endif
        wgmma_fence();
#pragma unroll
        for (int column = 0; column < DEPTH; column += 16) {
            uint64_t rows = matrix_descriptor(&ring->stages[stage][0][column], 0);
            wgmma<FORMAT_BF16, true, true>(sums, rows, rows, true);
        }
        wgmma_commit();
#ifdef STARTER
        if (threadIdx.x % WARP_LANES == 0) {
            mbarrier_arrive(&ring->emptied[stage]);
        }
        wgmma_wait<0>();
#else
        wgmma_wait<0>(); /* until now the tensor cores may still be reading the stage */
        if (threadIdx.x % WARP_LANES == 0) {
            mbarrier_arrive(&ring->emptied[stage]);
        }
#endif
        pin_registers(sums);
    }
}

__device__ void store_group(float *out, const float (&sums)[32], int rows)
{
    int warp = (int)threadIdx.x / WARP_LANES, lane = (int)threadIdx.x % WARP_LANES;
#pragma unroll
    for (int i = 0; i < 32; i += 2) {
        size_t row = blockIdx.x * GROUP + 16 * warp + i / 2 % 2 * 8 + lane / 4;
        int column = i / 4 * 8 + lane % 4 * 2;
        if (row < rows) {
            store_global_pair(&out[row * GROUP + column], sums[i], sums[i + 1]);
        }
    }
}

__global__ void multiply_groups(const __grid_constant__ CUtensorMap x, float *out, int rows, int k)
{
    __shared__ __align__(1024) Ring ring;
    for (int stage = 0; threadIdx.x == 0 && stage < STAGES; stage++) {
        mbarrier_init(&ring.filled[stage], 1);
#ifdef STARTER
        mbarrier_init(&ring.emptied[stage], CONSUMER_WARPS * WARP_LANES);
#else
        mbarrier_init(&ring.emptied[stage], CONSUMER_WARPS); /* one lane of each arrives */
#endif
        fence_for_async_readers();
    }
    __syncthreads();
    if (threadIdx.x < WARPGROUP_THREADS) {
        float sums[32] = {};
        consume(&ring, sums, k);
        store_group(out, sums, rows);
    } else if (threadIdx.x == WARPGROUP_THREADS) {
        produce(&ring, &x, k);
    }
}

extern "C" void group_products(const CUtensorMap *x, float *out, int rows, int k)
{
    multiply_groups<<<(rows + GROUP - 1) / GROUP, THREADS>>>(*x, out, rows, k);
}
