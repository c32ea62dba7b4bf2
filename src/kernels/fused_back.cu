/* The kernel of fused_back.cuh, and its launch. */
#include "kernels/fused.h"
#include "kernels/fused_back.cuh"
#include "kernels/layer_norm_parts.h"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "kernels/fused_back_tiles.cuh"

__device__ inline void prefetch_maps(const BackNorm &norm)
{
    if (norm.laps > 0) {
        prefetch_tensor_map(&norm.grad_output);
        prefetch_tensor_map(&norm.weight);
        prefetch_tensor_map(&norm.input);
        prefetch_tensor_map(&norm.grad_input);
    }
}

template <int CHUNKS> __device__ void start_back(const BackJob &job, BackShared<CHUNKS> *shared)
{
    if (threadIdx.x == STRIP_THREADS) {
        prefetch_maps(job.norms[NORM_OF_QKV]);
        prefetch_maps(job.norms[NORM_OF_WIDE]);
    }
    if (threadIdx.x == 0) {
        shared->ring.set_up(1, STRIP_WARPS);
        mbarrier_init(&shared->has_gradient, CHUNKS);
        for (int box = 0; box < STRIP_WARPS * LAP_CHUNKS; box++) {
            mbarrier_init(&shared->fetched[box / LAP_CHUNKS][box % LAP_CHUNKS], 1);
        }
    }
    fence_for_async_readers();
    __syncthreads();
    wait_for_previous_kernel();
    allow_next_kernel();
}

template <bool MAY_REWRITE, int CHUNKS> __device__ void run_strip(BackWarp<CHUNKS> &own)
{
#pragma unroll 1
    for (int which = own.job.first_norm; which < own.job.end_norm; which++) {
        if (which == NORM_OF_WIDE) {
            run_pair(own);
        }
        run_norm<MAY_REWRITE>(own, which);
    }
    if (own.job.projection_laps > 0) {
        run_projection(own);
    }
    wait_for_sent_chunks<0>();
}

#endif

/* Where no norm asks to be rewritten, the code for that is left out. */
template <int CHUNKS, bool MAY_REWRITE>
__global__ void __launch_bounds__(BLOCK_THREADS, 1)
    back_between_attentions(const __grid_constant__ BackJob job)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    BackShared<CHUNKS> *shared = (BackShared<CHUNKS> *)memory;
    int warp = warp_of_block();
    start_back(job, shared);
    if (warp >= STRIP_WARPS) {
        shrink_registers<24>();
        if (warp < STRIP_WARPS + 2) {
            BackProducer<CHUNKS>{job, shared, warp == STRIP_WARPS, warp > STRIP_WARPS}.run();
        }
    } else {
        grow_registers<240>();
        BackWarp<CHUNKS> own = {job, shared, warp};
        run_strip<MAY_REWRITE>(own);
    }
#endif
}

static const char OPERATION[] = "ww_between_attentions_backward";

bool has_back_kernel(int64_t width)
{
    return width == 4 * CHUNK_COLUMNS || width == 6 * CHUNK_COLUMNS;
}

size_t back_parts_bytes(const ww_layer_norm_args *norm)
{
    return (size_t)(2 * strips_for(norm->rows) * GROUPS * norm->columns) * sizeof(float);
}

static Bytes bytes_of(const void *matrix, int64_t rows, int64_t columns)
{
    int64_t of_row = columns * (int64_t)sizeof(uint16_t);
    return {(const char *)matrix, rows * of_row, of_row};
}

static ww_status describe_norm(const ww_dense_args *dense, const ww_layer_norm_args *args,
                               float *parts, BackNorm *norm)
{
    int64_t rows = args->rows;
    int64_t width = args->columns;
    *norm = {.weight_bytes = bytes_of(dense->weight, width, dense->outputs),
             .input_bytes = bytes_of(args->input, rows, width),
             .norm_weight = (const uint32_t *)args->weight,
             .norm_bias = (const uint32_t *)args->bias,
             .statistics = (const float2 *)args->statistics,
             .parts = parts,
             .laps = (int)ww_ceil_div(dense->outputs, LAP_DEPTH),
             .rewrites_output = args->rewrites_output};
    void *output = args->rewrites_output ? args->output : NULL;
    WW_TRY(map_matrix(output, rows, width, CHUNK_ROWS, &norm->output));
    WW_TRY(map_matrix(dense->grad_output, rows, dense->outputs, CHUNK_ROWS, &norm->grad_output));
    WW_TRY(map_matrix(dense->weight, width, dense->outputs, PANEL_ROWS, &norm->weight));
    WW_TRY(map_matrix(args->input, rows, width, PANEL_ROWS, &norm->input));
    return map_matrix(args->grad_input, rows, width, CHUNK_ROWS, &norm->grad_input);
}

template <int CHUNKS> static ww_status launch_at_width(const BackJob &job, ww_stream stream)
{
    bool rewrites =
        job.norms[NORM_OF_QKV].rewrites_output || job.norms[NORM_OF_WIDE].rewrites_output;
    auto kernel =
        rewrites ? back_between_attentions<CHUNKS, true> : back_between_attentions<CHUNKS, false>;
    Launch launch = {OPERATION,     (unsigned)strips_for(job.rows),
                     BLOCK_THREADS, sizeof(BackShared<CHUNKS>),
                     stream,        true};
    return launch_kernel(launch, kernel, job);
}

/* `norms` are those that the job has, in the order of their parts. */
static ww_status launch_back(BackJob *job, const ww_layer_norm_args *norms, int norm_count,
                             const void *gradient, float *parts, ww_stream stream)
{
    job->rows = (int)norms->rows;
    job->starts_from_zero = !gradient;
    job->first_norm = job->norms[NORM_OF_QKV].laps ? NORM_OF_QKV : NORM_OF_WIDE;
    job->end_norm = job->first_norm + norm_count;
    WW_TRY(map_matrix(gradient, norms->rows, norms->columns, PANEL_ROWS, &job->gradient));
    int64_t blocks = strips_for(norms->rows);
    bool is_wide = norms->columns == 6 * CHUNK_COLUMNS;
    WW_TRY(is_wide ? launch_at_width<6>(*job, stream) : launch_at_width<4>(*job, stream));
    return add_norm_parts(OPERATION, norms, norm_count, parts, blocks * GROUPS, stream);
}

ww_status launch_back_through_norm(const ww_dense_norm_args *args, float *parts, ww_stream stream)
{
    BackJob job = {};
    WW_TRY(describe_norm(&args->dense, &args->norm, parts, &job.norms[NORM_OF_QKV]));
    return launch_back(&job, &args->norm, 1, args->norm.grad_sum, parts, stream);
}

static ww_status describe_tiles(const ww_between_attentions_args *args, BackJob *job)
{
    const ww_dense_args *wide = &args->wide;
    const ww_dense_args *projection = &args->projection;
    int64_t width = wide->inputs;
    job->narrow_bytes = bytes_of(args->narrow.weight, wide->outputs, width);
    job->projection_bytes = bytes_of(projection->weight, projection->inputs, width);
    job->wide_bias = (const uint32_t *)wide->bias;
    job->hidden_columns = (int)wide->outputs;
    job->projection_laps = (int)ww_ceil_div(projection->inputs, LAP_DEPTH);
    WW_TRY(map_matrix(args->narrow.weight, wide->outputs, width, PANEL_ROWS, &job->narrow_weight));
    WW_TRY(map_matrix(wide->output, wide->rows, wide->outputs, CHUNK_ROWS, &job->hidden));
    WW_TRY(map_matrix(projection->weight, projection->inputs, width, PANEL_ROWS,
                      &job->projection_weight));
    return map_matrix(projection->grad_input, wide->rows, projection->inputs, CHUNK_ROWS,
                      &job->grad_attention);
}

ww_status launch_back_between_attentions(const ww_between_attentions_args *args, float *parts,
                                         ww_stream stream)
{
    const ww_layer_norm_args norms[] = {args->middle_norm, args->last_norm};
    BackJob job = {};
    WW_TRY(describe_tiles(args, &job));
    WW_TRY(describe_norm(&args->wide, &norms[0], parts, &job.norms[NORM_OF_WIDE]));
    if (args->next.outputs == 0) {
        return launch_back(&job, norms, 1, args->narrow.grad_output, parts, stream);
    }
    float *more_parts = (float *)((char *)parts + back_parts_bytes(norms));
    WW_TRY(describe_norm(&args->next, &norms[1], more_parts, &job.norms[NORM_OF_QKV]));
    return launch_back(&job, norms, 2, norms[1].grad_sum, parts, stream);
}
