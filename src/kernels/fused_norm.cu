/* A dense layer with a residual and then a layer norm, and the way back from a dense layer through
 * the layer norm before it. fused_norm.cuh has the product; these are the two epilogues. */
#include "kernels/fused_norm.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* Sends the sum on its way, and gives the mean of each of the lane's rows within this block. */
template <int PANELS> __device__ void add_residual(NormWarp<PANELS> &own, float means[2])
{
    const float2 *biases = &own.shared->dense_bias[threadIdx.x % QUAD_LANES];
    float totals[2] = {};
#pragma unroll
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float *sums = own.patch_sums(c * CHUNK_PATCHES + patch);
            float residual[PATCH_SUMS];
            read_patch(chunk, patch, residual);
            for (int i = 0; i < PATCH_SUMS; i++) {
                float2 bias = biases[(c * CHUNK_PATCHES + patch) * 8 + i / 4 * 4];
                sums[i] += residual[i] + (i % 2 ? bias.y : bias.x);
            }
            write_patch(chunk, patch, sums);
            for (int i = 0; i < PATCH_SUMS; i++) {
                totals[row_of_sum(i)] += sums[i];
            }
        }
        send_chunk_to(&own.job.results[0], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      chunk);
    }
    means[0] = quad_sum(totals[0]) / own.COLUMNS;
    means[1] = quad_sum(totals[1]) / own.COLUMNS;
}

/* The means of the lane's two rows, and then their variances. */
template <int PANELS> __device__ float4 find_moments(NormWarp<PANELS> &own, const float means[2])
{
    float squares[4] = {};
#pragma unroll
    for (int i = 0; i < own.PATCHES * PATCH_SUMS; i++) {
        float distance = own.patch_sums(i / PATCH_SUMS)[i % PATCH_SUMS] - means[row_of_sum(i)];
        squares[i % 4] += distance * distance;
    }
    float4 moments = {means[0], means[1], quad_sum(squares[0] + squares[1]) / own.COLUMNS,
                      quad_sum(squares[2] + squares[3]) / own.COLUMNS};
    if (gridDim.x == 1) {
        return moments;
    }
    /* The whole row's variance is the blocks' mean variance plus the variance of their means. */
    const float4 *all = own.exchange(moments);
    float share = quick_reciprocal((float)gridDim.x);
    moments = {};
    for (unsigned block = 0; block < gridDim.x; block++) {
        moments.x += share * all[block * 8].x;
        moments.y += share * all[block * 8].y;
    }
    for (unsigned block = 0; block < gridDim.x; block++) {
        float4 part = all[block * 8];
        moments.z += share * (part.z + (part.x - moments.x) * (part.x - moments.x));
        moments.w += share * (part.w + (part.y - moments.y) * (part.y - moments.y));
    }
    return moments;
}

template <int PANELS> __device__ void normalise_rows(NormWarp<PANELS> &own, float4 moments)
{
    const NormJob &job = own.job;
    float2 rows[2] = {{moments.x, rsqrtf(moments.z + job.epsilon)},
                      {moments.y, rsqrtf(moments.w + job.epsilon)}};
    for (int half = 0; half < 2; half++) {
        int row = own.first_row() + half * 8 + (int)threadIdx.x % WARP_LANES / QUAD_LANES;
        if (job.statistics && row < job.rows && blockIdx.x == 0 && threadIdx.x % QUAD_LANES == 0) {
            job.statistics[row] = rows[half];
        }
    }
#pragma unroll
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
        wait_for_sent_chunks<PANELS - 1>();
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float *sums = own.patch_sums(c * CHUNK_PATCHES + patch);
            float weights[4];
            float biases[4];
            own.read_parameters(c * CHUNK_PATCHES + patch, weights, biases);
            for (int i = 0; i < PATCH_SUMS; i++) {
                float2 row = rows[row_of_sum(i)];
                sums[i] = (sums[i] - row.x) * row.y * weights[column_of_sum(i)] +
                          biases[column_of_sum(i)];
            }
            write_patch(chunk, patch, sums);
        }
        send_chunk_to(&job.results[1], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      chunk);
    }
}

template <int PANELS> __device__ void run_forward(NormWarp<PANELS> &own)
{
    own.template multiply<false>();
    own.wait_for_parameters();
    float means[2];
    add_residual(own, means);
    normalise_rows(own, find_moments(own, means));
}

/* Each lane brings 8 values, and the 8 lanes that have the same columns end up with one total
 * each. In each round a lane hands half of its values over, and adds its partner's other half. */
__device__ inline float sum_down_columns(float values[8])
{
#pragma unroll
    for (int count = 4; count > 0; count /= 2) {
        bool keeps_upper = threadIdx.x & count * QUAD_LANES;
#pragma unroll
        for (int i = 0; i < count; i++) {
            float kept = keeps_upper ? values[i + count] : values[i];
            float given = keeps_upper ? values[i] : values[i + count];
            values[i] = kept + __shfl_xor_sync(0xffffffff, given, count * QUAD_LANES);
        }
    }
    return values[0];
}

/* `rows` has each row's scale, and what to add after it. */
__device__ inline void read_normalised(uint16_t *chunk, int patch, const float2 rows[2],
                                       float values[PATCH_SUMS])
{
    read_patch(chunk, patch, values);
#pragma unroll
    for (int i = 0; i < PATCH_SUMS; i++) {
        values[i] = values[i] * rows[row_of_sum(i)].x + rows[row_of_sum(i)].y;
    }
}

/* The sums are the gradient of the norm's output. This leaves them multiplied by its weight, notes
 * the warp's part of the parameters' gradients, and gives the two rows' sums of the new values, and
 * then of those times the normalised input. */
template <int PANELS> __device__ float4 weigh_gradient(NormWarp<PANELS> &own, const float2 rows[2])
{
    int lane = (int)threadIdx.x % WARP_LANES;
    float *column_sums =
        &own.shared
             ->column_sums[own.warp][lane / 16][lane / 8 % 2 * 8 + lane % 4 * 2 + lane / 4 % 2];
    float plain[2] = {};
    float weighted[2] = {};
#pragma unroll
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
#pragma unroll
        for (int patch = c * CHUNK_PATCHES; patch < (c + 1) * CHUNK_PATCHES; patch++) {
            float *sums = own.patch_sums(patch);
            float normalised[PATCH_SUMS];
            float weights[4];
            float biases[4];
            read_normalised(chunk, patch % CHUNK_PATCHES, rows, normalised);
            own.read_parameters(patch, weights, biases);
            float of_columns[8];
            for (int column = 0; column < 4; column++) {
                int i = column / 2 * 4 + column % 2;
                of_columns[column] = sums[i] * normalised[i] + sums[i + 2] * normalised[i + 2];
                of_columns[4 + column] = sums[i] + sums[i + 2];
            }
            column_sums[patch * PATCH_COLUMNS] = sum_down_columns(of_columns);
            for (int i = 0; i < PATCH_SUMS; i++) {
                sums[i] *= weights[column_of_sum(i)];
                plain[row_of_sum(i)] += sums[i];
                weighted[row_of_sum(i)] += sums[i] * normalised[i];
            }
            pin_registers(plain); /* or these would be left for later, and their terms kept */
            pin_registers(weighted);
        }
    }
    float4 totals = {quad_sum(plain[0]), quad_sum(plain[1]), quad_sum(weighted[0]),
                     quad_sum(weighted[1])};
    if (gridDim.x == 1) {
        return totals;
    }
    const float4 *all = own.exchange(totals);
    totals = {};
    for (unsigned block = 0; block < gridDim.x; block++) {
        float4 part = all[block * 8];
        totals = {totals.x + part.x, totals.y + part.y, totals.z + part.z, totals.w + part.w};
    }
    return totals;
}

template <int PANELS>
__device__ void send_input_gradient(NormWarp<PANELS> &own, const float2 rows[2], float4 totals)
{
    float share = -quick_reciprocal((float)own.job.width);
    float plain[2] = {totals.x * share, totals.y * share};
    float weighted[2] = {totals.z * share, totals.w * share};
#pragma unroll
    for (int c = 0; c < PANELS; c++) {
        uint16_t *input = own.tail_chunk(0, c);
        uint16_t *gradient = own.tail_chunk(1, c);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float *sums = own.patch_sums(c * CHUNK_PATCHES + patch);
            float normalised[PATCH_SUMS];
            float added[PATCH_SUMS];
            read_normalised(input, patch, rows, normalised);
            read_patch(gradient, patch, added);
            for (int i = 0; i < PATCH_SUMS; i++) {
                int row = row_of_sum(i);
                sums[i] =
                    (sums[i] + plain[row] + normalised[i] * weighted[row]) * rows[row].x + added[i];
            }
            write_patch(gradient, patch, sums);
        }
        send_chunk_to(&own.job.results[1], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      gradient);
    }
}

template <int PANELS> __device__ void rewrite_output(NormWarp<PANELS> &own, const float2 rows[2])
{
#pragma unroll 1
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float values[PATCH_SUMS];
            float weights[4];
            float biases[4];
            read_normalised(chunk, patch, rows, values);
            own.read_parameters(c * CHUNK_PATCHES + patch, weights, biases);
            for (int i = 0; i < PATCH_SUMS; i++) {
                values[i] = values[i] * weights[column_of_sum(i)] + biases[column_of_sum(i)];
            }
            write_patch(chunk, patch, values);
        }
        send_chunk_to(&own.job.results[0], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      chunk);
    }
}

template <int PANELS> __device__ void store_column_sums(NormWarp<PANELS> &own)
{
    sync_some(1, STRIP_THREADS);
    for (int i = (int)threadIdx.x; i < 2 * own.COLUMNS; i += STRIP_THREADS) {
        int which = i / own.COLUMNS;
        int column = i % own.COLUMNS;
        float sum = 0;
        for (int warp = 0; warp < STRIP_WARPS; warp++) {
            sum += own.shared->column_sums[warp][which][column];
        }
        int64_t part = 2 * blockIdx.y + which;
        own.job.parts[part * own.job.width + own.first_column() + column] = sum;
    }
}

template <int PANELS> __device__ void run_backward(NormWarp<PANELS> &own)
{
    float2 rows[2];
    for (int half = 0; half < 2; half++) {
        int row = own.first_row() + half * 8 + (int)threadIdx.x % WARP_LANES / QUAD_LANES;
        rows[half] = own.job.statistics[min(row, own.job.rows - 1)];
    }
    own.template multiply<true>();
    own.wait_for_parameters();
    for (int half = 0; half < 2; half++) {
        rows[half] = {rows[half].y, -rows[half].x * rows[half].y};
    }
    send_input_gradient(own, rows, weigh_gradient(own, rows));
    if (own.job.rewrites_output) {
        rewrite_output(own, rows);
    }
    store_column_sums(own);
}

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
        } else if (warp > STRIP_WARPS) {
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
    return launch_strips<true>("ww_dense_norm_backward", job, stream);
}
