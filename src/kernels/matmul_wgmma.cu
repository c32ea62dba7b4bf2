/* The tensor-core product for Hopper. A block stays on its multiprocessor and takes tile after
 * tile. One thread, the producer, has TMA fill a ring of stages, and two warpgroups, the consumers,
 * multiply 64 rows each with wgmma. Two blocks can form a cluster and share their slabs of B. In
 * the last tiling the consumers do not share a tile, but take tiles by turns. */
#include "kernels/built.cuh"
#include "kernels/launch.cuh"
#include "kernels/matmul_costs.cuh"
#include "kernels/matmul_wgmma_job.cuh"
#include "kernels/tensor_map.h"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#include "kernels/matmul_wgmma_consumer.cuh"
#include "kernels/matmul_wgmma_pingpong.cuh"
#include "kernels/matmul_wgmma_producer.cuh"

__device__ inline void set_up_barriers(const Job &job, Shared *shared, bool takes_turns)
{
    unsigned readers = takes_turns ? WARPGROUP_WARPS : CONSUMER_WARPS;
    if (threadIdx.x == 0) {
        shared->ring.set_up(1, readers * job.cluster_blocks);
        for (int warp = 0; takes_turns && warp < CONSUMER_WARPS; warp++) {
            mbarrier_init(&shared->delivered[warp][0], 1);
            mbarrier_init(&shared->delivered[warp][1], 1);
        }
        for (int consumer = 0; takes_turns && consumer < CONSUMERS; consumer++) {
            mbarrier_init(&shared->turns[consumer], WARPGROUP_WARPS);
        }
    }
    if (job.cluster_blocks > 1) {
        publish_mbarriers();
        sync_cluster();
    } else {
        fence_for_async_readers();
        __syncthreads();
    }
}

/* blockIdx.x is the block's rank in its cluster, and blockIdx.y is the cluster. */
template <int COLUMNS>
__global__ void __launch_bounds__(THREADS, 1) multiply_wgmma(const __grid_constant__ Job job)
{
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    Shared *shared = (Shared *)memory;
    /* The shuffle shows the compiler that this is the same in every lane. */
    unsigned warp = __shfl_sync(0xffffffff, threadIdx.x / WARP_LANES, 0);
    if (threadIdx.x == WARP_LANES) {
        prefetch_tensor_map(&job.a);
        prefetch_tensor_map(&job.b);
        if (job.finishes_by_tma) {
            prefetch_tensor_map(&job.c);
        }
    }
    const bool takes_turns = COLUMNS == PINGPONG_COLUMNS;
    set_up_barriers(job, shared, takes_turns);
    wait_for_previous_kernel();
    allow_next_kernel();
    if (warp < WARPGROUP_WARPS) {
        shrink_registers<takes_turns ? 24 : 56>();
        if (threadIdx.x == 0) {
            produce<COLUMNS>(job, shared);
        }
    } else if constexpr (takes_turns) {
        grow_registers<240>();
        if (job.work.format == FORMAT_F16) {
            consume_in_turns<__half, FORMAT_F16>(job, shared, warp - WARPGROUP_WARPS);
        } else {
            consume_in_turns<__nv_bfloat16, FORMAT_BF16>(job, shared, warp - WARPGROUP_WARPS);
        }
    } else {
        grow_registers<224>();
        consume<COLUMNS>(job, shared, warp - WARPGROUP_WARPS);
    }
}

#else

/* Other builds get a kernel that is never launched, and that has_wgmma knows by its bounds. */
template <int COLUMNS>
__global__ void __launch_bounds__(1) multiply_wgmma(const __grid_constant__ Job)
{
    __trap();
}

#endif

typedef struct Tiling {
    void (*kernel)(Job);
    int columns, cluster_blocks;
    double slab_microseconds, other_microseconds;
} Tiling;

template <int COLUMNS>
static constexpr Tiling tiling_of(int cluster_blocks, double slab, double other)
{
    return {multiply_wgmma<COLUMNS>, COLUMNS, cluster_blocks, slab, other};
}

static constexpr Tiling tilings[] = {
    tiling_of<64>(1, 0.28, 0.6),   tiling_of<128>(1, 0.40, 0.6),
    tiling_of<128>(2, 0.385, 0.8), tiling_of<256>(1, 0.67, 1.6),
    tiling_of<256>(2, 0.65, 1.8),  tiling_of<PINGPONG_COLUMNS>(1, 0.51, 1.3),
};

enum { TILING_COUNT = sizeof tilings / sizeof tilings[0], PINGPONG = TILING_COUNT - 1 };

static bool has_pingpong_shape(const ww_matmul_args *args)
{
    return !args->a.transposed && args->type != WW_F32 && !args->c_is_f32 &&
           (!args->activation || args->activation == WW_GELU) &&
           (args->n | args->c_stride) % 8 == 0;
}

/* It has only the epilogues that a transformer uses. The plan does not ask about these, since the
 * workspace must not depend on which pointers a dense layer is given. */
static bool has_pingpong_epilogue(const ww_matmul_args *args)
{
    if (!args->activation) {
        return !args->before_activation;
    }
    return !args->residual && !args->accumulate && !(args->slope_at && args->before_activation);
}

static Plan plan_wgmma(const ww_matmul_args *args, int tiling, int parts)
{
    int multiprocessors = ww_current_device().multiprocessors;
    TileCost costs[TILING_COUNT];
    for (int i = 0; i < TILING_COUNT; i++) {
        Tiling t = tilings[i];
        costs[i] = {ROWS * t.cluster_blocks, t.columns, multiprocessors / t.cluster_blocks,
                    t.slab_microseconds, t.other_microseconds};
    }
    Plan plan = cheapest_plan(args, costs, tiling == ANY ? PINGPONG : TILING_COUNT, tiling, parts);
    if (tiling != ANY || parts > 1 || !has_pingpong_shape(args)) {
        return plan;
    }
    /* It hides an epilogue only behind another tile. */
    const double hidden_gelu_microseconds = 2;
    bool has_turns =
        work_for(args, Plan{PINGPONG, 1}, ROWS, PINGPONG_COLUMNS).units > multiprocessors;
    costs[PINGPONG].other_microseconds -=
        has_turns && args->activation ? hidden_gelu_microseconds : 0;
    Plan in_turns = cheapest_plan(args, costs, TILING_COUNT, PINGPONG, 1);
    return (has_turns || plan.parts > 1) && in_turns.microseconds < plan.microseconds ? in_turns
                                                                                      : plan;
}

/* `rows` and `columns` are those of the matrix as the product uses it. */
static ww_status map_operand(const ww_matmul_args *args, ww_matrix matrix, int64_t rows,
                             int64_t columns, CUtensorMap *map)
{
    ww_tensor tensor = {matrix.data,
                        args->type,
                        matrix.transposed ? columns : rows,
                        matrix.transposed ? rows : columns,
                        matrix.batch_stride ? args->batches : 1,
                        matrix.stride,
                        matrix.batch_stride,
                        PANEL_ROWS};
    return ww_map_tensor("ww_matmul", tensor, map);
}

static bool can_finish_by_tma(Epilogue epilogue)
{
    ww_matrix c = {epilogue.c, epilogue.stride, false, epilogue.batch_stride};
    return epilogue.type != WW_F32 && epilogue.is_aligned && epilogue.columns % 8 == 0 &&
           rows_are_aligned(c, epilogue.type) && ww_is_aligned(epilogue.other, VECTOR_BYTES) &&
           ww_is_aligned(epilogue.before_activation, VECTOR_BYTES);
}

/* For a matrix with C's layout, if there is one. */
static ww_status map_like_c(Epilogue epilogue, const void *data, int64_t batches, int box_rows,
                            CUtensorMap *map)
{
    ww_tensor tensor = {data,    epilogue.type,   epilogue.rows,         epilogue.columns,
                        batches, epilogue.stride, epilogue.batch_stride, box_rows};
    return data ? ww_map_tensor("ww_matmul", tensor, map) : WW_SUCCESS;
}

static ww_status launch_wgmma(const ww_matmul_args *args, Plan plan, Epilogue epilogue,
                              ww_stream stream)
{
    Tiling tiling = tilings[plan.tiling];
    if (plan.tiling == PINGPONG &&
        !(has_pingpong_shape(args) && has_pingpong_epilogue(args) && can_finish_by_tma(epilogue))) {
        tiling = tilings[1]; /* the nearest in size */
    }
    Job job = {.work = work_for(args, plan, ROWS * tiling.cluster_blocks, tiling.columns),
               .epilogue = epilogue,
               .cluster_blocks = (unsigned)tiling.cluster_blocks,
               .a_is_batched = args->a.batch_stride != 0,
               .b_is_batched = args->b.batch_stride != 0,
               .finishes_by_tma = can_finish_by_tma(epilogue)};
    WW_TRY(map_operand(args, args->a, args->m, args->k, &job.a));
    WW_TRY(map_operand(args, args->b, args->k, args->n, &job.b));
    if (job.finishes_by_tma) {
        WW_TRY(map_like_c(epilogue, epilogue.c, args->batches, CHUNK_ROWS, &job.c));
        WW_TRY(map_like_c(epilogue, epilogue.before_activation, args->batches, CHUNK_ROWS,
                          &job.before_activation));
        int other_rows = tiling.columns == PINGPONG_COLUMNS ? (int)CHUNK_ROWS : (int)PANEL_ROWS;
        WW_TRY(map_like_c(epilogue, epilogue.other, args->batches, other_rows, &job.other));
    }
    /* As few clusters as finish in the same number of waves, since they share the card's power. */
    int64_t waves =
        ww_ceil_div(job.work.units, ww_current_device().multiprocessors / tiling.cluster_blocks);
    dim3 grid(job.cluster_blocks, (unsigned)ww_ceil_div(job.work.units, waves));
    Launch launch = {"ww_matmul", grid, THREADS, sizeof(Shared), stream, true, job.cluster_blocks};
    return launch_kernel(launch, tiling.kernel, job);
}

const Engine *wgmma_engine(void)
{
    static const Engine engine = {TILING_COUNT, plan_wgmma, launch_wgmma};
    return &engine;
}

bool has_wgmma(void)
{
    return built_attributes<multiply_wgmma<64>>().maxThreadsPerBlock == THREADS;
}
