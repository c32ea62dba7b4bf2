/* Layer normalisation, backward. With n the normalised input and g = grad_output * weight,
 *
 *     grad_input = (g - mean(g) - n mean(g n)) / deviation
 *
 * needs sums along each row, and the parameters' gradients need sums down each column. So a thread
 * stays with its columns for many rows, and has their sums in registers. Each block leaves one part
 * of those sums, and a last kernel adds the parts in a fixed order.
 *
 * A row too long for a block's registers is cut into slabs. Its two means then come from a kernel
 * that runs first. */
#include "kernels/layer_norm.cuh"

enum {
    TURNS = 3,
    THREADS = 384, /* with what that leaves each of an SM's registers, nothing spills */
    INPUT = 0,     /* the matrices that are kept */
    GRAD_OUTPUT = 1,
    GRAD_SUM = 2,
    KEPT_MATRICES = 3,
    ADDING_WARPS = 32,
};

typedef struct Scratch {
    float *parts;     /* [weight or bias][part][column], or NULL if neither is wanted */
    float *row_means; /* two for each row, or NULL if a row is one slab */
} Scratch;

/* x is the mean, and y one over the deviation. */
__device__ float2 statistics_of(const ww_layer_norm_args *args, int64_t row)
{
    return row < args->rows ? float2{args->statistics[2 * row], args->statistics[2 * row + 1]}
                            : float2{0, 0};
}

template <typename T>
__global__ void __launch_bounds__(MOST_ROW_THREADS)
    long_row_means(ww_layer_norm_args args, float per_column, float *row_means)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t row = blockIdx.x;
    float2 statistics = statistics_of(&args, row);
    float2 sums = {0, 0};
#pragma unroll 1
    for (int64_t column = (int64_t)threadIdx.x * VECTOR_ELEMENTS<T>; column < args.columns;
         column = column_at<T>(column, 1)) {
        int64_t at = row * args.columns + column;
        Packed<T> input = load_up_to((const T *)args.input + at, args.columns - column);
        Floats<T> grad =
            unpack(load_up_to((const T *)args.grad_output + at, args.columns - column));
        Floats<T> weight = unpack(load_parameter<T>(args.weight, column, args.columns, 1));
        Floats<T> x = unpack(input);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float g = grad.elements[i] * weight.elements[i];
            sums = add_pairs(sums, {g, g * ((x.elements[i] - statistics.x) * statistics.y)});
        }
    }
    sums = team_sums(sums);
    if (threadIdx.x == 0) {
        row_means[2 * row] = sums.x * per_column;
        row_means[2 * row + 1] = sums.y * per_column;
    }
}

template <typename T>
__device__ KeptRow<T> fetch(const ww_layer_norm_args *args, int matrix, const void *data,
                            int64_t row, int64_t first_column)
{
    int64_t columns = row < args->rows ? args->columns : 0;
    return keep_row(matrix, (const T *)data + row * args->columns, columns, first_column, TURNS, 0);
}

/* Adds up the teams' sums for each column of the slab, in the memory that held the rows. */
template <typename T>
__device__ void store_part(const Floats<T> (&sums)[TURNS], float *part, int64_t columns)
{
    float *of_teams = (float *)kept_vectors();
    unsigned width = TURNS * blockDim.x * VECTOR_ELEMENTS<T>;
    __syncthreads(); /* nobody still needs what is there */
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        unsigned vector = (threadIdx.y * TURNS + turn) * blockDim.x + threadIdx.x;
        ((Floats<T> *)of_teams)[vector] = sums[turn];
    }
    __syncthreads();
    int64_t slab_start = (int64_t)blockIdx.x * width;
#pragma unroll 1
    for (unsigned i = thread_in_block(); i < width && slab_start + i < columns;
         i += blockDim.x * blockDim.y) {
        float sum = 0;
        for (unsigned team = 0; team < blockDim.y; team++) {
            sum += of_teams[team * width + i];
        }
        part[slab_start + i] = sum;
    }
}

/* `means` has those of g and of g n. */
template <typename T>
__device__ Floats<T> input_gradient(Floats<T> normal, Floats<T> g, float2 means, float2 statistics,
                                    Packed<T> grad_sum)
{
    Floats<T> grad = unpack(grad_sum);
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        grad.elements[i] += (g.elements[i] - means.x - normal.elements[i] * means.y) * statistics.y;
    }
    return grad;
}

template <typename T>
__device__ void rewrite_output(const ww_layer_norm_args *args, int64_t row, int64_t column,
                               Floats<T> normal, Floats<T> weight)
{
    Floats<T> values = unpack(load_parameter<T>(args->bias, column, args->columns, 0));
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        values.elements[i] += normal.elements[i] * weight.elements[i];
    }
    store_in_row((T *)args->output + row * args->columns, column, args->columns, pack(values));
}

/* blockIdx.x is the slab, and blockIdx.y the part. A row is fetched while the one before is worked
 * on: its input and grad_output as one group of copies, and its grad_sum as the next. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    layer_norm_gradients(ww_layer_norm_args args, float per_column, Scratch scratch)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t first = ((int64_t)blockIdx.x * TURNS * blockDim.x + threadIdx.x) * VECTOR_ELEMENTS<T>;
    int64_t row = (int64_t)blockIdx.y * blockDim.y + threadIdx.y;
    int64_t row_step = (int64_t)gridDim.y * blockDim.y;
    KeptRow<T> inputs = fetch<T>(&args, INPUT, args.input, row, first);
    KeptRow<T> grads = fetch<T>(&args, GRAD_OUTPUT, args.grad_output, row, first);
    commit_copies();
    float2 statistics = statistics_of(&args, row);
    Packed<T> weights[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        weights[turn] = load_parameter<T>(args.weight, column_at<T>(first, turn), args.columns, 1);
    }

    Floats<T> grad_weight[TURNS] = {};
    Floats<T> grad_bias[TURNS] = {};
    for (; row - threadIdx.y < args.rows; row += row_step) {
        KeptRow<T> passed = {};
        if (args.grad_sum) {
            passed = fetch<T>(&args, GRAD_SUM, args.grad_sum, row, first);
        }
        commit_copies();
        wait_for_groups<1>();

        Floats<T> normal[TURNS];
        Floats<T> g[TURNS];
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            normal[turn] = unpack(*slot_at(inputs, turn));
            g[turn] = unpack(*slot_at(grads, turn));
        }
        fetch<T>(&args, INPUT, args.input, row + row_step, first);
        fetch<T>(&args, GRAD_OUTPUT, args.grad_output, row + row_step, first);
        commit_copies();
        float2 next_statistics = statistics_of(&args, row + row_step);

        float2 sums = {0, 0};
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            Floats<T> weight = unpack(weights[turn]);
            for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
                float n = (normal[turn].elements[i] - statistics.x) * statistics.y;
                grad_weight[turn].elements[i] += g[turn].elements[i] * n;
                grad_bias[turn].elements[i] += g[turn].elements[i];
                normal[turn].elements[i] = n;
                g[turn].elements[i] *= weight.elements[i];
                sums = add_pairs(sums, {g[turn].elements[i], g[turn].elements[i] * n});
            }
            if (args.rewrites_output && row < args.rows) {
                rewrite_output(&args, row, column_at<T>(first, turn), normal[turn], weight);
            }
        }
        sums = team_sums(sums);
        float2 means = {sums.x * per_column, sums.y * per_column};
        if (scratch.row_means && row < args.rows) {
            means = {scratch.row_means[2 * row], scratch.row_means[2 * row + 1]};
        }

        wait_for_groups<1>();
        int64_t columns = row < args.rows && args.grad_input ? args.columns : 0;
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            Packed<T> added = args.grad_sum ? *slot_at(passed, turn) : Packed<T>{};
            Floats<T> grad = input_gradient(normal[turn], g[turn], means, statistics, added);
            store_in_row((T *)args.grad_input + row * args.columns, column_at<T>(first, turn),
                         columns, pack(grad));
        }
        statistics = next_statistics;
    }
    wait_for_copies();
    if (scratch.parts) {
        float *part = scratch.parts + blockIdx.y * args.columns;
        store_part(grad_weight, part, args.columns);
        store_part(grad_bias, part + gridDim.y * args.columns, args.columns);
    }
}

/* Both parameters in one launch: blockIdx.y says which. A lane has a column. */
__global__ void add_layer_norm_parts(ww_layer_norm_args args, const float *parts, int64_t count)
{
    __shared__ float of_warps[ADDING_WARPS][WARP_LANES];
    int64_t column = (int64_t)blockIdx.x * WARP_LANES + threadIdx.x;
    float *result = blockIdx.y ? args.grad_bias : args.grad_weight;
    bool is_wanted = result && column < args.columns;
    wait_for_previous_kernel();
    allow_next_kernel();
    float sum = 0;
#pragma unroll 5
    for (int64_t part = threadIdx.y; is_wanted && part < count; part += ADDING_WARPS) {
        sum += parts[(blockIdx.y * count + part) * args.columns + column];
    }
    of_warps[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y == 0 && is_wanted) {
        for (int warp = 1; warp < ADDING_WARPS; warp++) {
            sum += of_warps[warp][threadIdx.x];
        }
        result[column] = args.accumulate ? result[column] + sum : sum;
    }
}

typedef struct Cut {
    int64_t team, teams, slabs, parts;
} Cut;

/* One block for each SM. There is at least one column. */
static Cut cut_for(const ww_layer_norm_args *args)
{
    int64_t bytes = args->columns * (int64_t)ww_type_bytes(args->type);
    int64_t threads = ww_ceil_div(bytes, (int64_t)TURNS * VECTOR_BYTES);
    int64_t slabs = ww_ceil_div(threads, THREADS);
    int64_t team = team_of_at_least(ww_ceil_div(threads, slabs));
    int64_t teams = THREADS / team;
    int64_t most_parts = ww_max(ww_current_device().multiprocessors / slabs, 1);
    return {team, teams, slabs, ww_min(ww_ceil_div(args->rows, teams), most_parts)};
}

size_t ww_layer_norm_workspace_bytes(const ww_layer_norm_args *args)
{
    if (check_layer_norm_shape(__func__, args) != WW_SUCCESS || args->columns == 0) {
        return 0;
    }
    Cut cut = cut_for(args);
    return (size_t)(cut.parts * args->columns + (cut.slabs > 1 ? args->rows : 0)) * 2 *
           sizeof(float);
}

template <typename T>
static ww_status backward(const char *operation, ww_layer_norm_args args, float *workspace,
                          ww_stream stream)
{
    Cut cut = cut_for(&args);
    float per_column = (float)(1 / (double)args.columns);
    Scratch scratch = {args.grad_weight || args.grad_bias ? workspace : NULL, NULL};
    args.input = args.sum ? args.sum : args.input;
    if (args.rows && cut.slabs > 1 && args.grad_input) {
        scratch.row_means = workspace + 2 * cut.parts * args.columns;
        Launch launch = {operation, (unsigned)args.rows, MOST_ROW_THREADS, 0, stream, true};
        WW_TRY(launch_kernel(launch, long_row_means<T>, args, per_column, scratch.row_means));
    }
    if (args.rows) {
        Launch launch = {operation,
                         dim3((unsigned)cut.slabs, (unsigned)cut.parts),
                         dim3((unsigned)cut.team, (unsigned)cut.teams),
                         (size_t)(cut.team * cut.teams * KEPT_MATRICES * TURNS * VECTOR_BYTES),
                         stream,
                         true};
        WW_TRY(launch_kernel(launch, layer_norm_gradients<T>, args, per_column, scratch));
    }
    if (!args.grad_weight && !args.grad_bias) {
        return WW_SUCCESS;
    }
    Launch launch = {operation,
                     dim3((unsigned)ww_ceil_div(args.columns, WARP_LANES), 2),
                     dim3(WARP_LANES, ADDING_WARPS),
                     0,
                     stream,
                     true};
    return launch_kernel(launch, add_layer_norm_parts, args, (const float *)workspace, cut.parts);
}

ww_status ww_layer_norm_backward(const ww_layer_norm_args *args, void *workspace,
                                 size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_layer_norm_shape(__func__, args));
    ww_type type = args->type;
    bool is_empty = args->rows * args->columns == 0;
    WW_TRY(ww_check_buffer(__func__, "sum", args->sum, type, is_empty || !args->residual));
    WW_TRY(ww_check_buffer(__func__, "input", args->input, type, is_empty || args->sum));
    WW_TRY(ww_check_buffer(__func__, "weight", args->weight, type, true));
    WW_TRY(ww_check_buffer(__func__, "statistics", args->statistics, WW_F32, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_output", args->grad_output, type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_sum", args->grad_sum, type, true));
    WW_TRY(ww_check_buffer(__func__, "grad_input", args->grad_input, type, true));
    WW_TRY(ww_check_buffer(__func__, "grad_weight", args->grad_weight, WW_F32, true));
    WW_TRY(ww_check_buffer(__func__, "grad_bias", args->grad_bias, WW_F32, true));
    if (args->rewrites_output) {
        WW_TRY(ww_check_buffer(__func__, "bias", args->bias, type, true));
        WW_TRY(ww_check_buffer(__func__, "output", args->output, type, is_empty));
    }
    size_t needed = ww_layer_norm_workspace_bytes(args);
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, needed));
    if (args->columns == 0) {
        return WW_SUCCESS;
    }
    return CALL_FOR_TYPE(type, backward, __func__, *args, (float *)workspace, stream);
}
