/* Hopper's backward pass for short sequences, where reading the arrays takes longer than the
 * arithmetic. A block takes whole heads, reads each element once, and makes five products for each
 * pair of tiles where attention_wgmma.cu makes seven. Its four warpgroups form a pipeline:
 *
 *     feed  ->  two scorers  ->  summer
 *
 * The summer alone adds to the gradients, pair after pair, so they repeat to the bit. Its registers
 * are what limits the number of queries. The keys only pass through, and may be any number. */
#include "kernels/attention_one_pass_feed.cuh"
#include "kernels/attention_one_pass_products.cuh"
#include "kernels/launch.cuh"

enum {
    THREADS = (1 + SCORERS + 1) * WARPGROUP_THREADS,
    /* Of a thread. Four warpgroups have 512 between them, and the summer needs all it may have. */
    FEED_REGISTERS = 48,
    SCORER_REGISTERS = 104,
    SUMMER_REGISTERS = 256,
};

/* Threads that read or write notes arrive one by one, and the others a warp at a time. */
__device__ inline void set_up_barriers(OnePassShared *shared)
{
    if (threadIdx.x == 0) {
        shared->query_ring.set_up(1, WARPGROUP_WARPS);
        shared->output_ring.set_up(1, TILE_TOKENS);
        shared->key_ring.set_up(1, (SCORERS + 1) * WARPGROUP_WARPS);
        shared->weight_ring.set_up(WARPGROUP_THREADS, WARPGROUP_WARPS);
        for (Mbarrier &noted : shared->noted) {
            mbarrier_init(&noted, TILE_TOKENS);
        }
        fence_for_async_readers();
    }
    __syncthreads();
}

/* Other builds get an empty kernel, which is never launched. */
template <typename T>
static __global__ void __launch_bounds__(THREADS, 1)
    attend_back_in_one_pass(const __grid_constant__ Job job)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    OnePassShared *shared = (OnePassShared *)memory;
    int warp = uniform((int)threadIdx.x / WARP_LANES);
    if (warp == 1 && lane_index() < INPUTS) {
        prefetch_tensor_map(&job.inputs[lane_index()]);
    }
    set_up_barriers(shared);
    wait_for_previous_kernel();
    allow_next_kernel();
    if (warp < WARPGROUP_WARPS) {
        shrink_registers<FEED_REGISTERS>();
        if (warp == 0) {
            bring_keys(job, shared);
        } else if (warp == 1) {
            bring_queries(job, shared);
        } else {
            make_notes<T>(job, shared);
        }
    } else if (warp < (1 + SCORERS) * WARPGROUP_WARPS) {
        shrink_registers<SCORER_REGISTERS>();
        score_heads<T>(job, shared, warp / WARPGROUP_WARPS - 1);
    } else {
        grow_registers<SUMMER_REGISTERS>();
        sum_heads<T>(job, shared);
    }
#endif
}

ww_status launch_one_pass(const char *operation, ww_type type, const Job *job, ww_stream stream)
{
    static_assert(sizeof(OnePassShared) <= 227 * 1024, "a block has no more shared memory");
    Launch launch = {operation, job->schedule.blocks, THREADS, sizeof(OnePassShared), stream, true};
    auto kernel =
        type == WW_F16 ? attend_back_in_one_pass<__half> : attend_back_in_one_pass<__nv_bfloat16>;
    return launch_kernel(launch, kernel, *job);
}
