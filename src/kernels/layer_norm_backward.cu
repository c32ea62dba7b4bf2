/* The arguments and launches of layer normalisation's backward pass. */
#include "kernels/layer_norm_gradients.cuh"
#include "kernels/layer_norm_parts.h"

enum { FEWER_TURNS = 3, MORE_TURNS = 4, SINGLE_TURNS = 12 /* of one element each */ };

typedef struct Cut {
    int64_t turns, team, teams, slabs, parts;
} Cut;

/* As many blocks as the card runs at once. Teams of several warps get a block each, so that none
 * waits at another's barriers. There is at least one piece in a row. */
static Cut cut_into(int64_t rows, int64_t pieces, int64_t turns)
{
    int64_t threads = ww_ceil_div(pieces, turns);
    int64_t slabs = ww_ceil_div(threads, THREADS);
    int64_t team = team_of_at_least(ww_ceil_div(threads, slabs));
    int64_t teams = team <= WARP_LANES ? THREADS / team : 1;
    int64_t at_once = ww_current_device().multiprocessors * (THREADS / (team * teams));
    int64_t parts = ww_min(ww_ceil_div(rows, teams), ww_max(at_once / slabs, 1));
    return {turns, team, teams, slabs, parts};
}

/* By spans if the rows are long enough, with a count of parts that gives each block one lead. */
static Cut cut_into_singles(const ww_layer_norm_args *args)
{
    if (spans_for(args) == 0) {
        return cut_into(args->rows, args->columns, SINGLE_TURNS);
    }
    int64_t sector = SECTOR_BYTES / (int64_t)ww_type_bytes(args->type);
    Cut cut = cut_into(args->rows, spans_for(args) * SPAN, SPAN_TURNS);
    cut.parts -= cut.parts > sector ? cut.parts % sector : 0;
    return cut;
}

/* Whichever count of turns leaves fewer idle. */
static Cut cut_for(const ww_layer_norm_args *args, bool has_vectors)
{
    if (!has_vectors) {
        return cut_into_singles(args);
    }
    int64_t vectors = ww_ceil_div(args->columns * (int64_t)ww_type_bytes(args->type), VECTOR_BYTES);
    Cut fewer = cut_into(args->rows, vectors, FEWER_TURNS);
    Cut more = cut_into(args->rows, vectors, MORE_TURNS);
    return fewer.slabs == more.slabs && fewer.team * fewer.turns < more.team * more.turns ? fewer
                                                                                          : more;
}

static int64_t scratch_floats(const ww_layer_norm_args *args, Cut cut)
{
    return 2 * (cut.parts * args->columns + (cut.slabs > 1 ? args->rows : 0));
}

size_t ww_layer_norm_workspace_bytes(const ww_layer_norm_args *args)
{
    if (check_layer_norm_shape(__func__, args) != WW_SUCCESS || args->columns == 0) {
        return 0;
    }
    int64_t floats = ww_max(scratch_floats(args, cut_for(args, true)),
                            scratch_floats(args, cut_for(args, false)));
    return (size_t)floats * sizeof(float);
}

template <typename T, int N, int TURNS>
static ww_status launch_gradients(const char *operation, ww_layer_norm_args args, Cut cut,
                                  float *workspace, ww_stream stream)
{
    float per_column = (float)(1 / (double)args.columns);
    Scratch scratch = {args.grad_weight || args.grad_bias ? workspace : NULL, NULL};
    if (cut.slabs > 1 && args.grad_input) {
        scratch.row_means = workspace + 2 * cut.parts * args.columns;
        Launch launch = {operation, (unsigned)args.rows, MOST_ROW_THREADS, 0, stream, true};
        WW_TRY(launch_kernel(launch, long_row_means<T, N>, args, per_column, scratch.row_means));
    }
    Launch launch = {operation,
                     dim3((unsigned)cut.slabs, (unsigned)cut.parts),
                     dim3((unsigned)cut.team, (unsigned)cut.teams),
                     (size_t)(cut.team * cut.teams * TURNS) * sizeof(Values<N>),
                     stream,
                     true};
    return launch_kernel(launch, layer_norm_gradients<T, N, TURNS>, args, per_column, scratch);
}

template <typename T>
static ww_status backward(const char *operation, ww_layer_norm_args args, float *workspace,
                          ww_stream stream)
{
    const int n = VECTOR_ELEMENTS<T>;
    Cut cut = cut_for(&args, has_whole_vectors(&args));
    args.input = args.sum ? args.sum : args.input;
    if (args.rows) {
        auto launch = cut.turns == SPAN_TURNS     ? launch_gradients<T, 1, SPAN_TURNS>
                      : cut.turns == SINGLE_TURNS ? launch_gradients<T, 1, SINGLE_TURNS>
                      : cut.turns == FEWER_TURNS  ? launch_gradients<T, n, FEWER_TURNS>
                                                  : launch_gradients<T, n, MORE_TURNS>;
        WW_TRY(launch(operation, args, cut, workspace, stream));
    }
    if (!args.grad_weight && !args.grad_bias) {
        return WW_SUCCESS;
    }
    return add_norm_parts(operation, &args, 1, workspace, cut.parts, stream);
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
