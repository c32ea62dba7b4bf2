/* A dense layer with a residual and then a layer norm, and the way back from a dense layer through
 * the layer norm before it. fused_norm.cuh has the product, and each epilogue has a file. */
#include "kernels/fused_norm.cuh"
#include "kernels/layer_norm_parts.h"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "kernels/fused_norm_backward.cuh"
#include "kernels/fused_norm_forward.cuh"
#endif

/* blockIdx.x is the block's rank in its cluster, and blockIdx.y its strip. */
template <int PANELS, bool IS_BACKWARD>
__global__ void __launch_bounds__(BLOCK_THREADS, 1)
    product_with_norm(const __grid_constant__ NormJob job)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    NormShared<PANELS> *shared = (NormShared<PANELS> *)memory;
    int warp = warp_of_block();
    start_strip(job, shared);
    if (warp >= STRIP_WARPS) {
        shrink_registers<24>();
        if (threadIdx.x == STRIP_THREADS) {
            produce_strip<PANELS, IS_BACKWARD>(job, shared);
        } else if (warp > STRIP_WARPS && !IS_BACKWARD) {
            stage_parameters(job, shared);
        }
    } else {
        grow_registers<240>();
        NormWarp<PANELS> own = {job, shared, warp};
        if constexpr (IS_BACKWARD) {
            run_backward(own);
        } else {
            run_forward(own);
        }
        wait_for_sent_chunks<0>();
    }
#endif
}

static int panels_for(int64_t width)
{
    return width % (6 * PANEL_ROWS) == 0 ? 6 : 4;
}

int norm_cluster_blocks(int64_t width)
{
    int64_t columns = panels_for(width) * PANEL_ROWS;
    bool fits = width % columns == 0 && width / columns <= MOST_CLUSTER_BLOCKS;
    return fits ? (int)(width / columns) : 0;
}

static NormJob job_for(const ww_layer_norm_args *norm, int64_t depth, int tails)
{
    return {.weight = (const uint32_t *)norm->weight,
            .bias = (const uint32_t *)norm->bias,
            .statistics = (float2 *)norm->statistics,
            .rows = (int)norm->rows,
            .width = (int)norm->columns,
            .slabs = (int)ww_ceil_div(depth, PANEL_ROWS),
            .tail_count = tails,
            .epsilon = norm->epsilon ? norm->epsilon : WW_LAYER_NORM_EPSILON,
            .rewrites_output = norm->rewrites_output};
}

template <bool IS_BACKWARD>
static ww_status launch_strips(const char *operation, const NormJob &job, ww_stream stream)
{
    bool is_wide = panels_for(job.width) == 6;
    dim3 grid(norm_cluster_blocks(job.width), (unsigned)ww_ceil_div(job.rows, STRIP_ROWS));
    size_t bytes = is_wide ? sizeof(NormShared<6>) : sizeof(NormShared<4>);
    Launch launch = {operation, grid, BLOCK_THREADS, bytes, stream, true, grid.x};
    return launch_kernel(
        launch, is_wide ? product_with_norm<6, IS_BACKWARD> : product_with_norm<4, IS_BACKWARD>,
        job);
}

ww_status launch_dense_norm(const ww_dense_norm_args *args, ww_stream stream)
{
    const ww_dense_args *dense = &args->dense;
    NormJob job = job_for(&args->norm, dense->inputs, 1);
    job.dense_bias = (const uint32_t *)dense->bias;
    WW_TRY(map_matrix(dense->input, job.rows, dense->inputs, PANEL_ROWS, &job.a));
    WW_TRY(map_matrix(dense->weight, dense->inputs, job.width, PANEL_ROWS, &job.b));
    WW_TRY(map_matrix(dense->residual, job.rows, job.width, PANEL_ROWS, &job.tails[0]));
    WW_TRY(map_matrix(dense->output, job.rows, job.width, CHUNK_ROWS, &job.results[0]));
    WW_TRY(map_matrix(args->norm.output, job.rows, job.width, CHUNK_ROWS, &job.results[1]));
    return launch_strips<false>("ww_dense_norm_forward", job, stream);
}

ww_status launch_norm_gradients(const ww_dense_norm_args *args, float *parts, ww_stream stream)
{
    const ww_dense_args *dense = &args->dense;
    const ww_layer_norm_args *norm = &args->norm;
    NormJob job = job_for(norm, dense->outputs, 2);
    job.parts = parts;
    WW_TRY(map_matrix(dense->grad_output, job.rows, dense->outputs, PANEL_ROWS, &job.a));
    WW_TRY(map_matrix(dense->weight, job.width, dense->outputs, PANEL_ROWS, &job.b));
    WW_TRY(map_matrix(norm->input, job.rows, job.width, PANEL_ROWS, &job.tails[0]));
    WW_TRY(map_matrix(norm->grad_sum, job.rows, job.width, PANEL_ROWS, &job.tails[1]));
    WW_TRY(map_matrix(norm->rewrites_output ? norm->output : NULL, job.rows, job.width, CHUNK_ROWS,
                      &job.results[0]));
    WW_TRY(map_matrix(norm->grad_input, job.rows, job.width, CHUNK_ROWS, &job.results[1]));
    WW_TRY(launch_strips<true>("ww_dense_norm_backward", job, stream));
    return add_norm_parts("ww_dense_norm_backward", norm, 1, parts, strips_for(job.rows), stream);
}
