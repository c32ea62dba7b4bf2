/* FlashAttention for Hopper. A block stays on its multiprocessor and takes group after group of
 * tiles. One warp, the producer, has TMA fill a ring of stages with the tiles that pass by, and two
 * or three warpgroups, the consumers, each own a tile of 64 tokens and multiply with wgmma. They
 * meet only at the ring, so one's products run while another takes exponentials or stores results.
 *
 * The backward pass is two launches of the same kernel, one that owns queries and one that owns
 * keys. That works out the weights twice, but each gradient is then summed in one warp's registers:
 * with no atomics, no fp32 copy to clear and convert, and the same bits in every run. */
#include "kernels/attention_engine.h"
#include "kernels/attention_wgmma_schedule.cuh"
#include "kernels/launch.cuh"
#include "kernels/tensor_map.h"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#include "kernels/attention_wgmma_consumer.cuh"
#include "kernels/attention_wgmma_producer.cuh"

template <Pass PASS, int WIDTH> __device__ void set_up_barriers(Shared<PASS, WIDTH> *shared)
{
    if (threadIdx.x < shared->STAGES) {
        mbarrier_init(&shared->filled[threadIdx.x], 1);
        mbarrier_init(&shared->emptied[threadIdx.x], shared->CONSUMERS * WARPGROUP_WARPS);
    }
    if (threadIdx.x < shared->CONSUMERS) {
        mbarrier_init(&shared->assigned[threadIdx.x], 1);
        mbarrier_init(&shared->accepted[threadIdx.x], WARPGROUP_WARPS);
    }
    fence_for_async_readers();
    __syncthreads();
}

template <Pass PASS, typename T, int WIDTH>
static __global__ void __launch_bounds__(Shared<PASS, WIDTH>::THREADS, 1)
    attend_wgmma(const __grid_constant__ Job job)
{
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    Shared<PASS, WIDTH> *shared = (Shared<PASS, WIDTH> *)memory;
    const int consumers = Shared<PASS, WIDTH>::CONSUMERS;
    int warp = uniform((int)threadIdx.x / WARP_LANES);
    if (threadIdx.x == WARP_LANES) {
        for (int i = 0; i < shared->OWN_TILES; i++) {
            prefetch_tensor_map(&job.own[i]);
        }
        prefetch_tensor_map(&job.passing[0]);
        prefetch_tensor_map(&job.passing[1]);
    }
    set_up_barriers(shared);
    wait_for_previous_kernel();
    allow_next_kernel();
    if (warp < WARPGROUP_WARPS) {
        shrink_registers<consumers == 2 ? 24 : 32>();
        if (warp == 0) {
            produce(job, shared);
        }
    } else {
        grow_registers<consumers == 2 ? 240 : 160>();
        consume<T>(job, shared, warp / WARPGROUP_WARPS - 1);
    }
}

#else

/* Other builds get a kernel that is never launched, and that `suits` knows by its bounds. */
template <Pass PASS, typename T, int WIDTH>
static __global__ void __launch_bounds__(1) attend_wgmma(const __grid_constant__ Job)
{
    __trap();
}

#endif

/* One of the arrays that a pass reads or writes. */
typedef struct Operand {
    const void *data;
    ww_attention_strides strides;
    int64_t tokens;
} Operand;

typedef struct Operands {
    Operand own[3], passing[2], results[2];
} Operands;

static Operands operands_of(const ww_attention_args *args, Pass pass)
{
    Operand query = {args->query, args->query_strides, args->queries};
    Operand key = {args->key, args->key_strides, args->keys};
    Operand value = {args->value, args->value_strides, args->keys};
    Operand output = {args->output, args->output_strides, args->queries};
    Operand grad_query = {args->grad_query, args->query_strides, args->queries};
    Operand grad_key = {args->grad_key, args->key_strides, args->keys};
    Operand grad_value = {args->grad_value, args->value_strides, args->keys};
    Operand grad_output = {args->grad_output, args->output_strides, args->queries};
    switch (pass) {
    case FORWARD:
        return {{query}, {key, value}, {output}};
    case GRAD_QUERY:
        return {{query, grad_output, output}, {key, value}, {grad_query}};
    default:
        return {{key, value}, {query, grad_output}, {grad_key, grad_value}};
    }
}

static ww_status map_operand(const char *operation, const ww_attention_args *args, Operand operand,
                             int box_rows, CUtensorMap *map)
{
    if (!operand.data) {
        return WW_SUCCESS;
    }
    ww_grid grid = {operand.data,
                    args->type,
                    {args->head_size, operand.tokens, args->heads, args->batch},
                    {operand.strides.token, operand.strides.head, operand.strides.batch},
                    {box_rows, 1, 1}};
    return ww_map_grid(operation, grid, map);
}

static ww_status map_operands(const char *operation, const ww_attention_args *args, Pass pass,
                              Job *job)
{
    Operands operands = operands_of(args, pass);
    for (int i = 0; i < 3; i++) {
        WW_TRY(map_operand(operation, args, operands.own[i], TILE_TOKENS, &job->own[i]));
    }
    for (int i = 0; i < 2; i++) {
        WW_TRY(map_operand(operation, args, operands.passing[i], TILE_TOKENS, &job->passing[i]));
        WW_TRY(map_operand(operation, args, operands.results[i], WARP_ROWS, &job->results[i]));
        job->wants[i] = operands.results[i].data;
    }
    return WW_SUCCESS;
}

template <Pass PASS, typename T, int WIDTH>
static ww_status launch_pass(const char *operation, const ww_attention_args *args, void *workspace,
                             ww_stream stream)
{
    typedef Shared<PASS, WIDTH> Layout;
    static_assert(sizeof(Layout) <= 227 * 1024, "a block has no more shared memory");
    int64_t heads = args->batch * args->heads;
    int64_t own_tokens = PASS == GRAD_KEY ? args->keys : args->queries;
    int64_t groups_per_head = ww_ceil_div(own_tokens, Layout::CONSUMERS * TILE_TOKENS);
    unsigned blocks =
        (unsigned)ww_min(heads * groups_per_head, ww_current_device().multiprocessors);
    Job job = {.schedule = schedule_for(heads, groups_per_head, blocks),
               .heads = (int)args->heads,
               .queries = (int)args->queries,
               .keys = (int)args->keys,
               .reach = args->is_causal ? (int)(args->keys - args->queries) : ENDLESS,
               .scale = args->scale,
               .exponent_scale = exponent_scale(args),
               .key_lengths = args->key_lengths,
               .log_sum_exp = args->log_sum_exp,
               .notes = (Notes *)workspace};
    WW_TRY(map_operands(operation, args, PASS, &job));
    Launch launch = {operation, blocks, Layout::THREADS, sizeof(Layout), stream, true};
    return launch_kernel(launch, attend_wgmma<PASS, T, WIDTH>, job);
}

template <Pass PASS>
static ww_status run_pass(const char *operation, const ww_attention_args *args, void *workspace,
                          ww_stream stream)
{
    bool is_half = args->type == WW_F16;
    auto narrow = is_half ? launch_pass<PASS, __half, 64> : launch_pass<PASS, __nv_bfloat16, 64>;
    auto wide = is_half ? launch_pass<PASS, __half, 128> : launch_pass<PASS, __nv_bfloat16, 128>;
    return (args->head_size <= 64 ? narrow : wide)(operation, args, workspace, stream);
}

static ww_status forward(const char *operation, const ww_attention_args *args, ww_stream stream)
{
    return run_pass<FORWARD>(operation, args, NULL, stream);
}

static ww_status backward(const char *operation, const ww_attention_args *args, void *workspace,
                          ww_stream stream)
{
    WW_TRY(run_pass<GRAD_QUERY>(operation, args, workspace, stream));
    bool has_more = args->grad_key || args->grad_value;
    return has_more ? run_pass<GRAD_KEY>(operation, args, workspace, stream) : WW_SUCCESS;
}

static size_t workspace_bytes(const ww_attention_args *args)
{
    return args->batch * args->heads * tiles_for((int)args->queries) * sizeof(Notes);
}

/* Copies that share their elements, by a stride of zero, are left to the other engines. */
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
    cudaFuncAttributes built = {};
    return has_shape && has_layout &&
           cudaFuncGetAttributes(&built, attend_wgmma<FORWARD, __nv_bfloat16, 64>) == cudaSuccess &&
           built.maxThreadsPerBlock == Shared<FORWARD, 64>::THREADS;
}

const AttentionEngine *attention_wgmma_engine(void)
{
    static const AttentionEngine engine = {suits, workspace_bytes, forward, backward};
    return &engine;
}
