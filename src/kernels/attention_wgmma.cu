/* FlashAttention for Hopper. A block stays on its multiprocessor and takes group after group of
 * tiles. The warps of one warpgroup, the producers, have TMA bring the tiles. Two or three more
 * warpgroups, the consumers, each own a tile of 64 tokens, and multiply it by those that pass by in
 * a ring of stages. They meet only at the ring, so one's products run while another takes
 * exponentials or stores results.
 *
 * The backward kernel makes two passes, one that owns queries and one that owns keys. That works
 * out the weights twice, but each gradient is then summed in one warp's registers: with no atomics,
 * no fp32 copy to clear and convert, and the same bits in every run. */
#include "kernels/attention_engine.h"
#include "kernels/attention_wgmma_schedule.cuh"
#include "kernels/launch.cuh"
#include "kernels/tensor_map.h"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#include "kernels/attention_wgmma_consumer.cuh"
#include "kernels/attention_wgmma_producer.cuh"

template <bool IS_BACKWARD, int WIDTH>
__device__ void set_up_barriers(const Job &job, Shared<IS_BACKWARD, WIDTH> *shared)
{
    if (threadIdx.x < shared->STAGES) {
        mbarrier_init(&shared->filled[threadIdx.x], 1);
        mbarrier_init(&shared->emptied[threadIdx.x], shared->CONSUMERS * WARPGROUP_WARPS);
    }
    if (threadIdx.x < shared->TRAYS) {
        mbarrier_init(&shared->assigned[threadIdx.x], 1);
        mbarrier_init(&shared->accepted[threadIdx.x], WARPGROUP_WARPS);
    }
    if (threadIdx.x == 0 && job.schedule.query_groups) {
        mbarrier_init(&shared->noted, tiles_for(job.queries) * WARPGROUP_WARPS);
    }
    fence_for_async_readers();
    __syncthreads();
}

template <bool IS_BACKWARD, typename T, int WIDTH>
static __global__ void __launch_bounds__(Shared<IS_BACKWARD, WIDTH>::THREADS, 1)
    attend_wgmma(const __grid_constant__ Job job)
{
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    Shared<IS_BACKWARD, WIDTH> *shared = (Shared<IS_BACKWARD, WIDTH> *)memory;
    const int consumers = Shared<IS_BACKWARD, WIDTH>::CONSUMERS;
    int warp = uniform((int)threadIdx.x / WARP_LANES);
    bool is_input = IS_BACKWARD || (lane_index() != GRAD_OUTPUT && lane_index() != OUTPUT);
    if (warp == 1 && lane_index() < INPUTS && is_input) {
        prefetch_tensor_map(&job.inputs[lane_index()]);
    }
    set_up_barriers(job, shared);
    wait_for_previous_kernel();
    allow_next_kernel();
    if (warp < WARPGROUP_WARPS) {
        shrink_registers<consumers == 2 ? 24 : 32>();
        if (warp <= consumers) {
            produce(job, shared, warp);
        }
    } else {
        grow_registers<consumers == 2 ? 240 : 160>();
        consume<T>(job, shared, warp / WARPGROUP_WARPS - 1);
    }
}

#else

/* Other builds get a kernel that is never launched, and that `suits` knows by its bounds. */
template <bool IS_BACKWARD, typename T, int WIDTH>
static __global__ void __launch_bounds__(1) attend_wgmma(const __grid_constant__ Job)
{
    __trap();
}

#endif

/* One of the arrays that a job reads or writes. */
typedef struct Operand {
    const void *data;
    ww_attention_strides strides;
    int64_t tokens;
} Operand;

static ww_status map_operand(const char *operation, const ww_attention_args *args, Operand operand,
                             int box_rows, CUtensorMap *map)
{
    ww_grid grid = {operand.data,
                    args->type,
                    {args->head_size, operand.tokens, args->heads, args->batch},
                    {operand.strides.token, operand.strides.head, operand.strides.batch},
                    {box_rows, 1, 1}};
    return operand.data ? ww_map_grid(operation, grid, map) : WW_SUCCESS;
}

static ww_status map_operands(const char *operation, const ww_attention_args *args,
                              bool is_backward, Job *job)
{
    Operand inputs[INPUTS] = {};
    Operand results[RESULTS] = {};
    inputs[QUERY] = {args->query, args->query_strides, args->queries};
    inputs[KEY] = {args->key, args->key_strides, args->keys};
    inputs[VALUE] = {args->value, args->value_strides, args->keys};
    if (is_backward) {
        inputs[OUTPUT] = {args->output, args->output_strides, args->queries};
        inputs[GRAD_OUTPUT] = {args->grad_output, args->output_strides, args->queries};
        results[QUERY_RESULT] = {args->grad_query, args->query_strides, args->queries};
        results[KEY_RESULT] = {args->grad_key, args->key_strides, args->keys};
        results[VALUE_RESULT] = {args->grad_value, args->value_strides, args->keys};
    } else {
        results[QUERY_RESULT] = {args->output, args->output_strides, args->queries};
    }
    for (int i = 0; i < INPUTS; i++) {
        WW_TRY(map_operand(operation, args, inputs[i], TILE_TOKENS, &job->inputs[i]));
    }
    for (int i = 0; i < RESULTS; i++) {
        WW_TRY(map_operand(operation, args, results[i], WARP_ROWS, &job->results[i]));
        job->wants[i] = results[i].data;
    }
    return WW_SUCCESS;
}

/* All but the maps and the schedule. */
static Job job_for(const ww_attention_args *args, void *workspace)
{
    return {.heads = (int)args->heads,
            .queries = (int)args->queries,
            .keys = (int)args->keys,
            .reach = args->is_causal ? (int)(args->keys - args->queries) : ENDLESS,
            .scale = args->scale,
            .exponent_scale = exponent_scale(args),
            .key_lengths = args->key_lengths,
            .log_sum_exp = args->log_sum_exp,
            .notes = (Notes *)workspace};
}

typedef struct Kernel {
    void (*function)(Job);
    int threads, group_tokens, whole_head_tokens;
    size_t shared_bytes;
} Kernel;

template <bool IS_BACKWARD, int WIDTH> static Kernel kernel_of_width(ww_type type)
{
    typedef Shared<IS_BACKWARD, WIDTH> Layout;
    static_assert(sizeof(Layout) <= 227 * 1024, "a block has no more shared memory");
    auto function = type == WW_F16 ? attend_wgmma<IS_BACKWARD, __half, WIDTH>
                                   : attend_wgmma<IS_BACKWARD, __nv_bfloat16, WIDTH>;
    return {function, Layout::THREADS, Layout::CONSUMERS * TILE_TOKENS,
            Layout::WHOLE_HEAD_TILES * TILE_TOKENS, sizeof(Layout)};
}

template <bool IS_BACKWARD> static Kernel kernel_for(const ww_attention_args *args)
{
    return args->head_size <= 64 ? kernel_of_width<IS_BACKWARD, 64>(args->type)
                                 : kernel_of_width<IS_BACKWARD, 128>(args->type);
}

static ww_status launch_job(const char *operation, Kernel kernel, Job job, Schedule schedule,
                            ww_stream stream)
{
    job.schedule = schedule;
    Launch launch = {operation,           schedule.blocks, (unsigned)kernel.threads,
                     kernel.shared_bytes, stream,          true};
    return launch_kernel(launch, kernel.function, job);
}

static ww_status forward(const char *operation, const ww_attention_args *args, ww_stream stream)
{
    Kernel kernel = kernel_for<false>(args);
    Job job = job_for(args, NULL);
    WW_TRY(map_operands(operation, args, false, &job));
    int64_t groups = ww_ceil_div(args->queries, kernel.group_tokens);
    Schedule schedule = schedule_by_groups(FORWARD, args->batch * args->heads, groups);
    return launch_job(operation, kernel, job, schedule, stream);
}

static ww_status backward(const char *operation, const ww_attention_args *args, void *workspace,
                          ww_stream stream)
{
    Kernel kernel = kernel_for<true>(args);
    Job job = job_for(args, workspace);
    WW_TRY(map_operands(operation, args, true, &job));
    int64_t heads = args->batch * args->heads;
    int64_t query_groups = ww_ceil_div(args->queries, kernel.group_tokens);
    int64_t key_groups = ww_ceil_div(args->keys, kernel.group_tokens);
    Schedule of_queries = schedule_by_groups(GRAD_QUERY, heads, query_groups);
    if (!args->grad_key && !args->grad_value) {
        return launch_job(operation, kernel, job, of_queries, stream);
    }
    Schedule of_keys = schedule_by_groups(GRAD_KEY, heads, key_groups);
    Schedule of_heads = schedule_by_heads(heads, query_groups, key_groups);
    /* Whole heads are spread less evenly, but save a launch and a second read of everything. */
    bool is_even_enough = of_heads.rounds <= 1.2 * (of_queries.rounds + of_keys.rounds) + 1;
    if (args->queries <= kernel.whole_head_tokens && is_even_enough) {
        return launch_job(operation, kernel, job, of_heads, stream);
    }
    WW_TRY(launch_job(operation, kernel, job, of_queries, stream));
    return launch_job(operation, kernel, job, of_keys, stream);
}

static size_t workspace_bytes(const ww_attention_args *args)
{
    return args->batch * args->heads * tiles_for((int)args->queries) * sizeof(Notes);
}

/* Heads or sequences that share their elements, by a stride of zero, are left to other engines. */
static bool can_map(const ww_attention_args *args, ww_attention_strides strides)
{
    const int64_t limit = (int64_t)1 << 39;
    return (strides.batch > 0 || args->batch == 1) && (strides.head > 0 || args->heads == 1) &&
           strides.token > 0 && (strides.batch | strides.head | strides.token) < limit;
}

static bool suits(const ww_attention_args *args)
{
    bool has_shape = args->type != WW_F32 && args->head_size <= 128 && args->head_size % 8 == 0 &&
                     ww_max(args->queries, args->keys) <= ENDLESS;
    bool has_layout = can_map(args, args->query_strides) && can_map(args, args->key_strides) &&
                      can_map(args, args->value_strides) && can_map(args, args->output_strides);
    Kernel kernel = kernel_for<false>(args);
    cudaFuncAttributes built = {};
    return has_shape && has_layout &&
           cudaFuncGetAttributes(&built, kernel.function) == cudaSuccess &&
           built.maxThreadsPerBlock == kernel.threads;
}

const AttentionEngine *attention_wgmma_engine(void)
{
    static const AttentionEngine engine = {suits, workspace_bytes, forward, backward};
    return &engine;
}
