/* Cross-entropy's arguments and launches. */
#include "kernels/cross_entropy_rows.cuh"

/* With few labels, one block takes them all. */
static RowPlan plan_short_rows(const char *operation, const ww_cross_entropy_args *args,
                               ww_stream stream)
{
    const int64_t usual_threads = 256;
    int64_t warps = ww_ceil_div(args->rows <= FEW_LABELS ? args->rows : usual_threads, WARP_LANES);
    int64_t threads = warps * WARP_LANES;
    size_t tile_bytes = (size_t)(threads * args->padded_columns) * ww_type_bytes(args->type);
    return {{operation, (unsigned)ww_ceil_div(args->rows, threads), (unsigned)threads, tile_bytes,
             stream}};
}

/* Tells how many blocks there were. */
template <typename T>
static ww_status launch_rows(const char *operation, ww_cross_entropy_args args, Scratch scratch,
                             int64_t *blocks, ww_stream stream)
{
    bool is_short = args.padded_columns <= FEW_COLUMNS;
    RowPlan plan = is_short ? plan_short_rows(operation, &args, stream)
                            : plan_rows(operation, args.rows, args.padded_columns, 1,
                                        (const T *)args.logits, stream);
    plan.launch.starts_early = true;
    *blocks = plan.launch.grid.x;
    auto kernel = is_short ? cross_entropy_short_rows<T> : cross_entropy_rows<T>;
    return launch_kernel(plan.launch, kernel, args, plan.turns, scratch);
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
    return COUNT_BLOCKS * sizeof(unsigned) + (size_t)args->rows * sizeof(Score);
}

static ww_status run(const char *operation, ww_cross_entropy_args args, void *workspace,
                     size_t workspace_bytes, ww_stream stream)
{
    bool is_empty = args.rows == 0;
    size_t needed = ww_cross_entropy_workspace_bytes(&args);
    WW_TRY(ww_check_buffer(operation, "logits", args.logits, args.type, is_empty));
    WW_TRY(ww_check_pointer(operation, "labels", args.labels, sizeof(int32_t), is_empty));
    WW_TRY(ww_check_buffer(operation, "row_losses", args.row_losses, WW_F32, true));
    WW_TRY(ww_check_pointer(operation, "totals", args.totals, sizeof(int64_t), true));
    WW_TRY(ww_check_workspace(operation, workspace, workspace_bytes, needed));

    unsigned *counts = (unsigned *)workspace;
    Scratch scratch = {args.rows > FEW_LABELS ? counts : NULL, (Score *)(counts + COUNT_BLOCKS)};
    args.padded_columns = ww_max(args.padded_columns, args.columns);
    if (scratch.counts) {
        Launch launch = {operation, COUNT_BLOCKS, COUNT_THREADS, 0, stream, true};
        WW_TRY(launch_kernel(launch, count_labels, args.labels, args.rows, scratch.counts));
    }
    int64_t blocks = 0;
    if (!is_empty) {
        WW_TRY(CALL_FOR_TYPE(args.type, launch_rows, operation, args, scratch, &blocks, stream));
    }
    if (blocks == 1 || (!args.loss && !args.totals)) {
        return WW_SUCCESS;
    }
    Launch launch = {operation, 1, ADDING_THREADS, 0, stream, true};
    return launch_kernel(launch, add_shares, args, scratch, blocks);
}

ww_status ww_cross_entropy_forward(const ww_cross_entropy_args *args, void *workspace,
                                   size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(ww_check_buffer(__func__, "loss", args->loss, WW_F32, args->row_losses || args->totals));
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
