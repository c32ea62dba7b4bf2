/* A product whose blocks hold whole rows, so that its epilogue can be a layer norm. A block has up
 * to 384 columns in registers, and the blocks of a cluster share a wider row. This is the part
 * that both directions have in common. */
#pragma once

#include "kernels/fused.h"
#include "kernels/ptx_cluster.cuh"
#include "kernels/strip.cuh"

enum {
    NORM_STAGES = 3,
    MOST_CLUSTER_BLOCKS = 4,
    MOST_TAILS = 2,
    STAGING_THREADS = WARPGROUP_THREADS - WARP_LANES
};

typedef struct NormJob {
    CUtensorMap a, b;
    /* Matrices of the result's shape, which come through the ring after the last slab. */
    CUtensorMap tails[MOST_TAILS];
    CUtensorMap results[MOST_TAILS]; /* each is written over its tail, and sent from there */
    const uint32_t *dense_bias, *weight, *bias; /* in pairs */
    float2 *statistics;
    float *parts;
    int rows, width, slabs, tail_count;
    float epsilon;
    bool rewrites_output;
} NormJob;

template <int PANELS> struct NormShared {
    static constexpr int COLUMNS = PANELS * PANEL_ROWS;
    StripRing<GROUPS + PANELS, NORM_STAGES> ring;
    float4 parameters[COLUMNS / 2]; /* two columns' weights, and their biases */
    float2 dense_bias[COLUMNS / 2];
    float4 of_blocks[STRIP_WARPS][MOST_CLUSTER_BLOCKS][WARP_LANES / QUAD_LANES];
    Mbarrier exchanged[STRIP_WARPS], has_parameters;
    alignas(float4) float column_sums[STRIP_WARPS][2 * COLUMNS]; /* of the backward pass */
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* A warp's share of the strip. Two instructions cover the columns, with half of them each. */
template <int PANELS> struct NormWarp {
    static constexpr int COLUMNS = PANELS * PANEL_ROWS, PATCHES = COLUMNS / PATCH_COLUMNS;
    const NormJob &job;
    NormShared<PANELS> *shared;
    int warp;
    float halves[2][COLUMNS / 4];

    __device__ int first_row() const
    {
        return (int)blockIdx.y * STRIP_ROWS + warp * CHUNK_ROWS;
    }

    __device__ int first_column() const
    {
        return (int)blockIdx.x * COLUMNS;
    }

    __device__ float *patch_sums(int patch)
    {
        return &halves[patch / (PATCHES / 2)][patch % (PATCHES / 2) * PATCH_SUMS];
    }

    template <bool B_ALONG_K> __device__ void multiply()
    {
        pin_registers(halves[0]);
        pin_registers(halves[1]);
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            const Panel *stage = shared->ring.wait_for(slab);
            wgmma_fence();
#pragma unroll
            for (int i = 0; i < 2 * SLAB_STEPS; i++) {
                wgmma<FORMAT_BF16, true, B_ALONG_K>(
                    halves[i % 2], step_descriptor<true>(&stage[warp / WARPGROUP_WARPS], i / 2),
                    step_descriptor<B_ALONG_K>(&stage[GROUPS + i % 2 * PANELS / 2], i / 2), true);
            }
            wgmma_commit();
            /* The other warpgroup keeps the tensor cores busy, and so few stages must free up
             * early. */
            wgmma_wait<0>();
            shared->ring.release(slab);
        }
        pin_registers(halves[0]);
        pin_registers(halves[1]);
    }

    /* The warp's chunk of a tail, once it has come. */
    __device__ uint16_t *tail_chunk(int tail, int chunk)
    {
        int panel = (tail * PANELS + chunk) * GROUPS;
        Panel *stage = shared->ring.wait_for(job.slabs + panel / (GROUPS + PANELS));
        return (uint16_t *)&stage[panel % (GROUPS + PANELS)] + warp * CHUNK_CELLS;
    }

    /* The layer norm's weights, or its biases, for the lane's four columns of a patch. */
    __device__ void read_parameters(int patch, float weights[4], float biases[4]) const
    {
#pragma unroll
        for (int pair = 0; pair < 2; pair++) {
            float4 both = shared->parameters[patch * 8 + pair * 4 + threadIdx.x % QUAD_LANES];
            weights[2 * pair] = both.x;
            weights[2 * pair + 1] = both.y;
            biases[2 * pair] = both.z;
            biases[2 * pair + 1] = both.w;
        }
    }

    __device__ void wait_for_parameters()
    {
        mbarrier_wait(&shared->has_parameters, 0);
    }

    /* Gives every block of the cluster this one's four numbers for the lane's two rows. Block b's
     * are then at [b x 8] of the result. */
    __device__ const float4 *exchange(float4 own)
    {
        unsigned lane = threadIdx.x % WARP_LANES;
        Mbarrier *exchanged = &shared->exchanged[warp];
        if (lane == 0) {
            mbarrier_arrive_expecting(exchanged, gridDim.x * sizeof shared->of_blocks[0][0]);
        }
        if (lane % QUAD_LANES < gridDim.x) {
            send_to_block(lane % QUAD_LANES,
                          &shared->of_blocks[warp][blockIdx.x][lane / QUAD_LANES], own, exchanged);
        }
        mbarrier_wait(exchanged, 0);
        return &shared->of_blocks[warp][0][lane / QUAD_LANES];
    }
};

/* The tails' panels are numbered down the strip, then across it, and then from tail to tail. */
template <int PANELS> __device__ Place tail_place(int panel)
{
    return {((int)blockIdx.x * PANELS + panel / GROUPS % PANELS) * PANEL_ROWS,
            (int)blockIdx.y * STRIP_ROWS + panel % GROUPS * PANEL_ROWS};
}

template <int PANELS, bool B_ALONG_K>
__device__ void produce_strip(const NormJob &job, NormShared<PANELS> *shared)
{
    const int stage_panels = GROUPS + PANELS;
    int panels = job.tail_count * PANELS * GROUPS;
    /* The last columns of A come first: the kernel before wrote them last, so L2 may have them. */
#pragma unroll 1
    for (int turn = 0; turn < job.slabs; turn++) {
        shared->ring.template load_slab<B_ALONG_K>(turn, &job.a, &job.b, tail_place<PANELS>(0),
                                                   job.slabs - 1 - turn, EVICT_FIRST);
    }
#pragma unroll 1
    for (int panel = 0; panel < panels; panel++) {
        unsigned turn = job.slabs + panel / stage_panels;
        if (panel % stage_panels == 0) {
            shared->ring.claim(turn, min(stage_panels, panels - panel));
        }
        shared->ring.load(turn, panel % stage_panels, &job.tails[panel / (PANELS * GROUPS)],
                          tail_place<PANELS>(panel), EVICT_FIRST);
    }
}

/* By the three warps that the producer's warpgroup has to spare. */
template <int PANELS>
__device__ void stage_parameters(const NormJob &job, NormShared<PANELS> *shared)
{
    const int pairs = PANELS * PANEL_ROWS / 2;
#pragma unroll 1
    for (int pair = BLOCK_THREADS - 1 - (int)threadIdx.x; pair < pairs; pair += STAGING_THREADS) {
        int word = (int)blockIdx.x * pairs + pair;
        float values[6];
        widen_word<__nv_bfloat16>(job.weight[word], &values[0]);
        widen_word<__nv_bfloat16>(job.bias[word], &values[2]);
        widen_word<__nv_bfloat16>(job.dense_bias ? job.dense_bias[word] : 0, &values[4]);
        shared->parameters[pair] = make_float4(values[0], values[1], values[2], values[3]);
        shared->dense_bias[pair] = make_float2(values[4], values[5]);
    }
    mbarrier_arrive(&shared->has_parameters);
}

template <int PANELS> __device__ void start_strip(const NormJob &job, NormShared<PANELS> *shared)
{
    if (threadIdx.x == STRIP_THREADS) {
        prefetch_tensor_map(&job.a);
        prefetch_tensor_map(&job.b);
    }
    shared->ring.set_up();
    if (threadIdx.x == 0) {
        mbarrier_init(&shared->has_parameters, STAGING_THREADS);
    }
    if (threadIdx.x < STRIP_WARPS) {
        mbarrier_init(&shared->exchanged[threadIdx.x], 1);
    }
    if (gridDim.x > 1) {
        publish_mbarriers();
        sync_cluster();
    } else {
        fence_for_async_readers();
        __syncthreads();
    }
    wait_for_previous_kernel();
    allow_next_kernel();
}

#endif
