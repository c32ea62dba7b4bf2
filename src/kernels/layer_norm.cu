/* Residual + layer normalisation, forward. The row is kept, so the variance can be taken around the
 * mean in a pass of its own, at no cost in memory traffic. */
#include "kernels/layer_norm.cuh"

#include <math.h>

enum { VECTOR_TURNS = 4 };

/* `sums` are of x - centre and of its square. The first tells what rounding cost the centre, which
 * matters if the mean is large. It also stores the statistics. */
__device__ Norm norm_from(const ww_layer_norm_args *args, float centre, float2 sums,
                          float per_column)
{
    float correction = sums.x * per_column;
    float variance = fmaxf(sums.y * per_column - correction * correction, 0);
    float inverse_deviation = rsqrtf(variance + args->epsilon);
    if (threadIdx.x == 0 && row_of_team() < args->rows && args->statistics) {
        args->statistics[2 * row_of_team()] = centre + correction;
        args->statistics[2 * row_of_team() + 1] = inverse_deviation;
    }
    return {centre, correction, inverse_deviation};
}

/* Makes `row` the sum, rounded as it is stored: the backward pass must see the same values. */
template <typename T>
__device__ void add_residual(KeptRow<T> *row, KeptRow<T> residual, T *sum, int turns)
{
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        Floats<T> values = floats_at(*row, turn);
        Floats<T> added = floats_at(residual, turn);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            values.elements[i] += added.elements[i];
        }
        Packed<T> packed = pack(values);
        store_in_row(sum, column_at<T>(row->first_column, turn), row->columns, packed);
        if (turn < row->kept_turns) {
            *slot_at(*row, turn) = packed;
        }
    }
    row->data = sum;
}

/* The sums over the row of x - centre, and of its square. */
template <typename T> __device__ float2 sums_around(KeptRow<T> row, float centre, int turns)
{
    float2 sums = {0, 0};
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        Floats<T> x = floats_at(row, turn);
        int64_t column = column_at<T>(row.first_column, turn);
        int before = at_most_a_vector<T>(-column);
        int some = at_most_a_vector<T>(row.columns - column);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float distance = i >= before && i < some ? x.elements[i] - centre : 0.0f;
            sums.x += distance;
            sums.y += distance * distance;
        }
    }
    return team_sums(sums);
}

template <typename T>
__global__ void __launch_bounds__(MOST_ROW_THREADS)
    layer_norm_rows(ww_layer_norm_args args, Turns turns, float per_column)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t start = row_of_team() * args.columns;
    int64_t columns = row_of_team() < args.rows ? args.columns : 0;
    int64_t first = first_column_of((const T *)args.input + start, turns);
    KeptRow<T> row = keep_row(0, (const T *)args.input + start, columns, first, turns.kept, 0);
    if (args.residual) {
        KeptRow<T> residual =
            keep_row(1, (const T *)args.residual + start, columns, first, turns.kept, 0);
        wait_for_copies();
        add_residual(&row, residual, (T *)args.sum + start, turns.count);
    }
    wait_for_copies();

    float centre = sums_around(row, 0, turns.count).x * per_column;
    Norm norm = norm_from(&args, centre, sums_around(row, centre, turns.count), per_column);
#pragma unroll 1
    for (int turn = 0; turn < turns.count; turn++) {
        int64_t column = column_at<T>(first, turn);
        Floats<T> weight = unpack(load_parameter<T>(args.weight, column, columns, 1));
        Floats<T> bias = unpack(load_parameter<T>(args.bias, column, columns, 0));
        Floats<T> values = floats_at(row, turn);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float normal = normalise(values.elements[i], norm);
            values.elements[i] = normal * weight.elements[i] + bias.elements[i];
        }
        store_in_row((T *)args.output + start, column, columns, pack(values));
    }
}

/* The same sums, of a row in registers. */
template <typename T, int N, int TURNS>
__device__ float2 sums_around(const Share<T, N, TURNS> &row, float centre, TurnSet turns)
{
    float2 sums = {0, 0};
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        if (has_turn(turns, turn)) {
            Values<N> x = row.at(turn);
            for (int i = 0; i < N; i++) {
                float distance = x.elements[i] - centre;
                sums = add_pairs(sums, {distance, distance * distance});
            }
        }
    }
    return team_sums(sums);
}

/* For rows that fit in a team's registers. With whole vectors it takes far fewer instructions,
 * which counts where the matrix comes from L2. Other rows move an element at a time, and stay
 * coalesced. */
template <typename T, int N, int TURNS>
__global__ void __launch_bounds__(MOST_ROW_THREADS, 2)
    layer_norm_held_rows(ww_layer_norm_args args, Turns, float per_column)
{
    int64_t start = row_of_team() * args.columns;
    int first = thread_offset<N, TURNS>() - lead_of<T, TURNS>(args.output, start);
    int64_t at = start + first;
    TurnSet turns = turns_within<N, TURNS>(first, row_of_team() < args.rows ? args.columns : first);
    wait_for_previous_kernel();
    allow_next_kernel();
    Share<T, N, TURNS> row = load_share<T, N, TURNS>(args.input, at, turns);
    if (args.residual) {
        Share<T, N, TURNS> added = load_share<T, N, TURNS>(args.residual, at, turns);
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            Values<N> sum = add_scaled(row.at(turn), added.at(turn));
            row.pieces[turn] = row.rounded(sum);
            if (has_turn(turns, turn)) {
                store_turn<T, TURNS>(args.sum, at, turn, sum);
            }
        }
    }
    Share<T, N, TURNS> weights = load_share<T, N, TURNS>(args.weight, first, turns, 1);
    float centre = sums_around(row, 0, turns).x * per_column;
    Norm norm = norm_from(&args, centre, sums_around(row, centre, turns), per_column);
    store_output(&args, row, weights, norm, first, at, turns);
}

template <typename T>
static ww_status forward(const char *operation, ww_layer_norm_args args, ww_stream stream)
{
    int matrices = args.residual ? 2 : 1;
    /* To shift a short row costs more than it saves. */
    const T *leader = spans_for(&args) > 0 ? (const T *)args.input : NULL;
    RowPlan plan = plan_rows(operation, args.rows, args.columns, matrices, leader, stream);
    args.epsilon = args.epsilon == 0 ? WW_LAYER_NORM_EPSILON : args.epsilon;
    float per_column = (float)(1 / (double)args.columns);
    int64_t span_threads = has_whole_vectors(&args) ? 0 : spans_for(&args) * WARP_LANES;
    auto kernel = layer_norm_rows<T>;
    if (has_whole_vectors(&args) && plan.turns.count <= VECTOR_TURNS) {
        kernel = layer_norm_held_rows<T, VECTOR_ELEMENTS<T>, VECTOR_TURNS>;
        plan.launch.shared_bytes = 0;
    } else if (span_threads > 0 && span_threads <= MOST_ROW_THREADS) {
        kernel = layer_norm_held_rows<T, 1, SPAN_TURNS>;
        plan.launch = launch_of_teams(operation, args.rows, span_threads, stream);
    }
    plan.launch.starts_early = true;
    return launch_kernel(plan.launch, kernel, args, plan.turns, per_column);
}

ww_status ww_layer_norm_forward(const ww_layer_norm_args *args, void *, size_t, ww_stream stream)
{
    WW_TRY(check_layer_norm_shape(__func__, args));
    if (!(args->epsilon >= 0) || isinf(args->epsilon)) {
        return ww_refuse(__func__, "epsilon is %g, and must be finite and not negative",
                         args->epsilon);
    }
    ww_type type = args->type;
    bool is_empty = args->rows * args->columns == 0;
    WW_TRY(ww_check_buffer(__func__, "input", args->input, type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "residual", args->residual, type, is_empty || !args->sum));
    WW_TRY(ww_check_buffer(__func__, "sum", args->sum, type, is_empty || !args->residual));
    WW_TRY(ww_check_buffer(__func__, "weight", args->weight, type, true));
    WW_TRY(ww_check_buffer(__func__, "bias", args->bias, type, true));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "statistics", args->statistics, WW_F32, true));
    return is_empty ? WW_SUCCESS : CALL_FOR_TYPE(type, forward, __func__, *args, stream);
}
