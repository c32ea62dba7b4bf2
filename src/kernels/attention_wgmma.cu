/* FlashAttention for Hopper. A block stays on its multiprocessor and takes group after group of
 * tiles. The warps of one warpgroup, the producers, have TMA bring the tiles. Up to three more
 * warpgroups, the consumers, each own a tile of 64 tokens, and multiply it by those that pass by in
 * a ring of stages. They meet only at the ring, so one's products run while another takes
 * exponentials or stores results.
 *
 * The backward kernel makes two passes, one that owns queries and one that owns keys. That works
 * out the weights twice, but each gradient is then summed in one warp's registers: with no atomics,
 * no fp32 copy to clear and convert, and the same bits in every run. Short sequences go back by
 * attention_one_pass.cu instead. */
#include "kernels/attention_engine.h"
#include "kernels/attention_wgmma_schedule.cuh"
#include "kernels/launch.cuh"
#include "kernels/tensor_map.h"

#include <math.h>

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#include "kernels/attention_wgmma_consumer.cuh"
#include "kernels/attention_wgmma_producer.cuh"

/* A thread that reads or writes shared memory with ordinary instructions arrives for itself. One
 * arrival after __syncwarp would be no faster, and racecheck cannot follow it. */
template <bool IS_BACKWARD, int WIDTH>
__device__ void set_up_barriers(const Job &job, Shared<IS_BACKWARD, WIDTH> *shared)
{
    if (threadIdx.x == 0) {
        unsigned arrivals_each = IS_BACKWARD ? WARPGROUP_THREADS : WARPGROUP_WARPS;
        shared->ring.set_up(1, shared->CONSUMERS * arrivals_each);
        for (int tray = 0; tray < shared->TRAYS; tray++) {
            mbarrier_init(&shared->assigned[tray], IS_BACKWARD ? 1 + WARP_LANES : 1);
            mbarrier_init(&shared->accepted[tray], WARPGROUP_THREADS);
        }
        if (job.schedule.query_groups) {
            mbarrier_init(&shared->noted, tiles_for(job.queries) * WARPGROUP_THREADS);
        }
        fence_for_async_readers();
    }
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
        if (consumers > 1) { /* one consumer can have its registers as it is */
            shrink_registers<consumers == 2 ? 24 : 32>();
        }
        if (warp <= consumers) {
            produce(job, shared, warp);
        }
    } else {
        if (consumers > 1) {
            grow_registers<consumers == 2 ? 240 : 160>();
        }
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
    int more_parts; /* each with a batch of its own */
} Operand;

static ww_status map_operand(const char *operation, const ww_attention_args *args, Operand operand,
                             int box_rows, CUtensorMap *map)
{
    ww_grid grid = {
        operand.data,
        args->type,
        {args->head_size, operand.tokens, args->heads, args->batch * (1 + operand.more_parts)},
        {operand.strides.token, operand.strides.head, operand.strides.batch},
        {box_rows, 1, 1}};
    return operand.data ? ww_map_grid(operation, grid, map) : WW_SUCCESS;
}

static ww_status map_operands(const char *operation, const ww_attention_args *args,
                              bool is_backward, KeyParts parts, Job *job)
{
    Operand inputs[INPUTS] = {};
    Operand results[RESULTS] = {};
    inputs[QUERY] = {args->query, args->query_strides, args->queries};
    inputs[KEY] = {args->key, args->key_strides, args->keys};
    inputs[VALUE] = {args->value, args->value_strides, args->keys};
    results[QUERY_RESULT] = {parts.results, parts.strides, args->queries, parts.count - 1};
    if (is_backward) {
        inputs[OUTPUT] = {args->output, args->output_strides, args->queries};
        inputs[GRAD_OUTPUT] = {args->grad_output, args->output_strides, args->queries};
        results[KEY_RESULT] = {args->grad_key, args->key_strides, args->keys};
        results[VALUE_RESULT] = {args->grad_value, args->value_strides, args->keys};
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
static Job job_for(const ww_attention_args *args, KeyParts parts, void *workspace)
{
    /* A short head's tiles are read once, or twice in a row. The next kernel wants the results. */
    const int short_keys = 512;
    return {.batch = (int)args->batch,
            .heads = (int)args->heads,
            .queries = (int)args->queries,
            .keys = (int)args->keys,
            .part_tiles = tiles_for(parts.keys),
            .reach = args->is_causal ? (int)(args->keys - args->queries) : ENDLESS,
            .scale = args->scale,
            .exponent_scale = exponent_scale(args),
            .key_lengths = args->key_lengths,
            .log_sum_exp = parts.log_sum_exp,
            .notes = (Notes *)workspace,
            .eviction = args->keys <= short_keys ? EVICT_FIRST : EVICT_AS_USUAL};
}

typedef struct Kernel {
    void (*function)(Job);
    int threads, group_tokens, whole_head_tokens;
    size_t shared_bytes;
    bool is_widest;
} Kernel;

template <bool IS_BACKWARD, int WIDTH> static Kernel kernel_of_width(ww_type type)
{
    typedef Shared<IS_BACKWARD, WIDTH> Layout;
    static_assert(sizeof(Layout) <= 227 * 1024, "a block has no more shared memory");
    auto function = type == WW_F16 ? attend_wgmma<IS_BACKWARD, __half, WIDTH>
                                   : attend_wgmma<IS_BACKWARD, __nv_bfloat16, WIDTH>;
    return {function,
            Layout::THREADS,
            Layout::CONSUMERS * TILE_TOKENS,
            Layout::IS_WIDEST ? 0 : Layout::WHOLE_HEAD_TILES * TILE_TOKENS,
            sizeof(Layout),
            Layout::IS_WIDEST};
}

template <bool IS_BACKWARD> static Kernel kernel_for(const ww_attention_args *args)
{
    return args->head_size <= 64    ? kernel_of_width<IS_BACKWARD, 64>(args->type)
           : args->head_size <= 128 ? kernel_of_width<IS_BACKWARD, 128>(args->type)
                                    : kernel_of_width<IS_BACKWARD, WIDEST>(args->type);
}

static ww_status launch_job(const char *operation, Kernel kernel, Job job, Schedule schedule,
                            ww_stream stream)
{
    job.schedule = schedule;
    Launch launch = {operation,           schedule.blocks, (unsigned)kernel.threads,
                     kernel.shared_bytes, stream,          true};
    return launch_kernel(launch, kernel.function, job);
}

static ww_status forward(const char *operation, const ww_attention_args *args, KeyParts parts,
                         ww_stream stream)
{
    Kernel kernel = kernel_for<false>(args);
    Job job = job_for(args, parts, NULL);
    WW_TRY(map_operands(operation, args, false, parts, &job));
    int64_t groups = ww_ceil_div(args->queries, kernel.group_tokens);
    Schedule schedule =
        schedule_by_groups(FORWARD, parts.count * args->batch * args->heads, groups);
    return launch_job(operation, kernel, job, schedule, stream);
}

/* One pass keeps each head on one multiprocessor, and two passes spread the work over them all.
 * Where one pass takes 1 for a pair of tiles, two take about 1.5, and 10 more to get going. */
static bool is_faster_in_one_pass(const ww_attention_args *args)
{
    int64_t query_tiles = tiles_for((int)args->queries);
    int64_t key_tiles = tiles_for((int)args->keys);
    int64_t diagonal = args->is_causal ? ww_min(query_tiles, key_tiles) : 0;
    int64_t pairs = query_tiles * key_tiles - diagonal * (diagonal - 1) / 2;
    double heads_each = (double)(args->batch * args->heads) / ww_current_device().multiprocessors;
    return args->head_size <= PANEL_COLUMNS && query_tiles <= ONE_PASS_TILES &&
           ceil(heads_each) * pairs <= 1.5 * heads_each * pairs + 10;
}

/* For the widest heads, a launch for each gradient. */
static ww_status launch_for_keys(const char *operation, Kernel kernel, Job job, Schedule schedule,
                                 ww_stream stream)
{
    job.part_tiles = tiles_for(job.keys);
    if (kernel.is_widest && job.wants[KEY_RESULT] && job.wants[VALUE_RESULT]) {
        WW_TRY(launch_job(operation, kernel, job, schedule, stream));
        job.wants[KEY_RESULT] = false;
    }
    return launch_job(operation, kernel, job, schedule, stream);
}

static ww_status backward(const char *operation, const ww_attention_args *args, KeyParts parts,
                          void *workspace, ww_stream stream)
{
    Kernel kernel = kernel_for<true>(args);
    Job job = job_for(args, parts, workspace);
    WW_TRY(map_operands(operation, args, true, parts, &job));
    int64_t heads = args->batch * args->heads;
    if (parts.count == 1 && is_faster_in_one_pass(args)) {
        job.schedule = schedule_by_heads(heads, 1, 0);
        return launch_one_pass(operation, args->type, &job, stream);
    }
    int64_t query_groups = ww_ceil_div(args->queries, kernel.group_tokens);
    int64_t key_groups = ww_ceil_div(args->keys, kernel.group_tokens);
    Schedule of_queries = schedule_by_groups(GRAD_QUERY, parts.count * heads, query_groups);
    if (!args->grad_key && !args->grad_value) {
        return launch_job(operation, kernel, job, of_queries, stream);
    }
    Schedule of_keys = schedule_by_groups(GRAD_KEY, heads, key_groups);
    Schedule of_heads = schedule_by_heads(heads, query_groups, key_groups);
    /* Whole heads are spread less evenly, but save a launch and a second read of everything. */
    bool is_even_enough = of_heads.rounds <= 1.2 * (of_queries.rounds + of_keys.rounds) + 1;
    if (parts.count == 1 && args->queries <= kernel.whole_head_tokens && is_even_enough) {
        return launch_job(operation, kernel, job, of_heads, stream);
    }
    WW_TRY(launch_job(operation, kernel, job, of_queries, stream));
    return launch_for_keys(operation, kernel, job, of_keys, stream);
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
    bool has_shape = args->type != WW_F32 && args->head_size <= WIDEST &&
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
