/* Cross-entropy and its gradient, from one read of the logits. The gradient is divided by the
 * number of labels that count, so those are counted first. ww_sum then adds up the rows' shares. */
#include "kernels/reduce.cuh"
#include "kernels/softmax_norm.cuh"

#include <warpwise/losses.h>
#include <warpwise/sum.h>

enum {
    COUNT_THREADS = 512,
    COUNT_BLOCKS = WARP_LANES, /* a warp reads their counts in one load */
    FEW_LABELS = 256,          /* each warp counts so few for itself, which saves a launch */
};

typedef struct Scratch {
    float *counts; /* COUNT_BLOCKS of them, or NULL for few labels */
    float *shares; /* each row's loss, over the count */
} Scratch;

__device__ float count_strided(const int32_t *labels, int64_t rows, int64_t first, int stride)
{
    int count = 0;
#pragma unroll 4
    for (int64_t row = first; row < rows; row += stride) {
        count += labels[row] >= 0;
    }
    return (float)count;
}

__global__ void count_labels(const int32_t *labels, int64_t rows, float *counts)
{
    allow_next_kernel();
    int64_t first = blockIdx.x * COUNT_THREADS + threadIdx.x;
    float count = block_sum(count_strided(labels, rows, first, COUNT_BLOCKS * COUNT_THREADS));
    if (threadIdx.x == 0) {
        counts[blockIdx.x] = count;
    }
}

/* One over the number of labels that count. */
__device__ float weight_of_a_row(const ww_cross_entropy_args *args, const float *counts)
{
    unsigned lane = thread_in_block() % WARP_LANES;
    wait_for_previous_kernel();
    float count = counts ? counts[lane] : count_strided(args->labels, args->rows, lane, WARP_LANES);
    return quick_reciprocal(fmaxf(warp_sum(count), 1));
}

/* Whether this is the thread that loads and stores that column. */
template <typename T> __device__ bool has_column(KeptRow<T> row, int32_t column)
{
    unsigned ahead = (unsigned)(column - row.first_column);
    return column >= row.first_column && column < row.columns &&
           ahead / VECTOR_ELEMENTS<T> % blockDim.x == 0;
}

template <typename T>
__global__ void __launch_bounds__(MOST_ROW_THREADS, 2)
    cross_entropy_rows(ww_cross_entropy_args args, Turns turns, Scratch scratch)
{
    int64_t row = row_of_team();
    int32_t label = row < args.rows ? args.labels[row] : -1;
    bool is_scored = label >= 0 && label < args.columns;
    const T *input = (const T *)args.logits + row * args.padded_columns;
    int64_t first = first_column_of(input, turns);
    /* The padding, and all of a row that is not scored, stand for -infinity: their gradient is 0.
     */
    KeptRow<T> logits =
        keep_row(0, input, is_scored ? args.columns : 0, first, turns.kept, -INFINITY);
    bool has_label = is_scored && has_column(logits, label);
    float at_label = has_label ? (float)input[label] : 0.0f;
    float weight = weight_of_a_row(&args, scratch.counts);
    float grad_row = args.grad_loss ? weight * *args.grad_loss : weight;
    wait_for_copies();

    SoftmaxNorm norm = softmax_norm(logits, turns.count);
    if (row >= args.rows) {
        return;
    }
    if (is_scored ? has_label : threadIdx.x == 0) {
        float unscored = label < 0 ? 0.0f : NAN;
        float loss = is_scored ? norm.peak - at_label + norm.log_total : unscored;
        scratch.shares[row] = loss * weight;
        if (args.row_losses) {
            args.row_losses[row] = loss;
        }
    }
    if (!args.grad_logits) {
        return;
    }
    T *grad = (T *)args.grad_logits + row * args.padded_columns;
    float factor = is_scored ? norm.scale * grad_row : 0.0f;
#pragma unroll 1
    for (int turn = 0; turn < turns.count; turn++) {
        Floats<T> values = floats_at(logits, turn);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            values.elements[i] = quick_exp(values.elements[i] - norm.peak) * factor;
        }
        store_in_row(grad, column_at<T>(first, turn), args.padded_columns, pack(values));
    }
    if (has_label) { /* mending one element spares the loop a comparison for each */
        grad[label] = (T)((quick_exp(at_label - norm.peak) * norm.scale - 1) * grad_row);
    }
}

template <typename T>
static ww_status launch_rows(const char *operation, ww_cross_entropy_args args, Scratch scratch,
                             ww_stream stream)
{
    RowPlan plan =
        plan_rows(operation, args.rows, args.padded_columns, 1, (const T *)args.logits, stream);
    if (scratch.counts) {
        Launch launch = {operation, COUNT_BLOCKS, COUNT_THREADS, 0, stream};
        WW_TRY(launch_kernel(launch, count_labels, args.labels, args.rows, scratch.counts));
        plan.launch.starts_early = true;
    }
    return launch_kernel(plan.launch, cross_entropy_rows<T>, args, plan.turns, scratch);
}

static ww_status check_shape(const char *operation, const ww_cross_entropy_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(check_rows(operation, args->type, args->rows, args->columns));
    WW_TRY(ww_check_size(operation, "padded_columns", args->padded_columns));
    if (args->columns == 0 && args->rows > 0) {
        return ww_refuse(operation, "columns is 0, so there is no class for a label to name");
    }
    if (args->padded_columns && args->padded_columns < args->columns) {
        return ww_refuse(operation, "padded_columns is %lld, which is less than columns",
                         (long long)args->padded_columns);
    }
    return check_rows(operation, args->type, args->rows, args->padded_columns);
}

size_t ww_cross_entropy_workspace_bytes(const ww_cross_entropy_args *args)
{
    if (check_shape(__func__, args) != WW_SUCCESS) {
        return 0;
    }
    return (size_t)(COUNT_BLOCKS + args->rows) * sizeof(float) + ww_sum_workspace_bytes(args->rows);
}

static ww_status run(const char *operation, ww_cross_entropy_args args, void *workspace,
                     size_t workspace_bytes, ww_stream stream)
{
    bool is_empty = args.rows == 0;
    size_t needed = ww_cross_entropy_workspace_bytes(&args);
    WW_TRY(ww_check_buffer(operation, "logits", args.logits, args.type, is_empty));
    WW_TRY(ww_check_pointer(operation, "labels", args.labels, sizeof(int32_t), is_empty));
    WW_TRY(ww_check_buffer(operation, "row_losses", args.row_losses, WW_F32, true));
    WW_TRY(ww_check_workspace(operation, workspace, workspace_bytes, needed));

    float *counts = (float *)workspace;
    Scratch scratch = {args.rows > FEW_LABELS ? counts : NULL, counts + COUNT_BLOCKS};
    args.padded_columns = ww_max(args.padded_columns, args.columns);
    if (!is_empty) {
        WW_TRY(CALL_FOR_TYPE(args.type, launch_rows, operation, args, scratch, stream));
    }
    if (!args.loss) {
        return WW_SUCCESS;
    }
    return ww_sum(WW_F32, scratch.shares, args.rows, args.loss, scratch.shares + args.rows,
                  ww_sum_workspace_bytes(args.rows), stream);
}

ww_status ww_cross_entropy_forward(const ww_cross_entropy_args *args, void *workspace,
                                   size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(ww_check_buffer(__func__, "loss", args->loss, WW_F32, args->row_losses != NULL));
    ww_cross_entropy_args loss_alone = *args;
    loss_alone.grad_loss = NULL;
    loss_alone.grad_logits = NULL;
    return run(__func__, loss_alone, workspace, workspace_bytes, stream);
}

ww_status ww_cross_entropy_backward(const ww_cross_entropy_args *args, void *workspace,
                                    size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(ww_check_buffer(__func__, "loss", args->loss, WW_F32, true));
    WW_TRY(ww_check_buffer(__func__, "grad_loss", args->grad_loss, WW_F32, true));
    WW_TRY(ww_check_buffer(__func__, "grad_logits", args->grad_logits, args->type, !args->rows));
    return run(__func__, *args, workspace, workspace_bytes, stream);
}
