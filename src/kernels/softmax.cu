/* Softmax and log-softmax along rows. Each pass keeps its row, and so moves each byte once. */
#include "kernels/row_segments.cuh"
#include "kernels/softmax_norm.cuh"

#include <warpwise/softmax.h>

template <typename T, bool HAS_SEGMENTS>
__global__ void __launch_bounds__(MOST_ROW_THREADS)
    softmax_rows(ww_softmax_args args, Segments segments, Turns turns)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    segments = HAS_SEGMENTS ? segments : Segments{0, args.columns};
    auto [start, columns] = segment_of_team(args.rows, args.columns, segments);
    const T *input = (const T *)args.input + start;
    int64_t first = first_column_of(input, turns);
    KeptRow<T> logits = keep_row(0, input, columns, first, turns.kept, -INFINITY);
    wait_for_copies();

    Peak peak = find_peak(logits, turns.count);
    SoftmaxNorm norm = norm_of(combine_segments<merge_peaks>(peak.of_row, segments), peak.turn);
#pragma unroll 1
    for (int turn = 0; turn < turns.count; turn++) {
        Floats<T> values = floats_at(logits, turn);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float below = values.elements[i] - norm.peak;
            values.elements[i] =
                args.is_log ? below - norm.log_total : quick_exp(below) * norm.scale;
        }
        store_in_row((T *)args.output + start, column_at<T>(first, turn), columns, pack(values));
    }
}

/* grad_x = y (grad_y - sum(grad_y y)), or for log-softmax grad_y - exp(y) sum(grad_y). */
template <typename T, bool HAS_SEGMENTS>
__global__ void __launch_bounds__(MOST_ROW_THREADS)
    softmax_gradient_rows(ww_softmax_args args, Segments segments, Turns turns)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    segments = HAS_SEGMENTS ? segments : Segments{0, args.columns};
    auto [start, columns] = segment_of_team(args.rows, args.columns, segments);
    const T *output = (const T *)args.output + start;
    int64_t first = first_column_of(output, turns);
    KeptRow<T> outputs = keep_row(0, output, columns, first, turns.kept, 0);
    KeptRow<T> grads =
        keep_row(1, (const T *)args.grad_output + start, columns, first, turns.kept, 0);
    wait_for_copies();

    float sum = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns.count; turn++) {
        Floats<T> y = floats_at(outputs, turn);
        Floats<T> grad = floats_at(grads, turn);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            sum += grad.elements[i] * (args.is_log ? 1.0f : y.elements[i]);
        }
    }
    sum = combine_segments<add_pairs>(team_sums({sum, 0}), segments).x;
#pragma unroll 1
    for (int turn = 0; turn < turns.count; turn++) {
        Floats<T> y = floats_at(outputs, turn);
        Floats<T> grad = floats_at(grads, turn);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            grad.elements[i] = args.is_log ? grad.elements[i] - quick_exp(y.elements[i]) * sum
                                           : y.elements[i] * (grad.elements[i] - sum);
        }
        store_in_row((T *)args.grad_input + start, column_at<T>(first, turn), columns, pack(grad));
    }
}

template <auto WHOLE, auto IN_SEGMENTS, typename T>
static ww_status launch_pass(const char *operation, const ww_softmax_args *args, int matrices,
                             const T *leader, ww_stream stream)
{
    Segments segments = segments_for<IN_SEGMENTS, T>(args->columns, matrices);
    RowPlan plan = plan_rows(operation, args->rows << segments.bits, segments.columns, matrices,
                             leader, stream);
    plan.launch.starts_early = true;
    plan.launch.cluster_blocks = 1u << segments.bits;
    return launch_kernel(plan.launch, segments.bits ? IN_SEGMENTS : WHOLE, *args, segments,
                         plan.turns);
}

template <typename T>
static ww_status forward(const char *operation, const ww_softmax_args *args, ww_stream stream)
{
    return launch_pass<softmax_rows<T, false>, softmax_rows<T, true>>(
        operation, args, 1, (const T *)args->input, stream);
}

template <typename T>
static ww_status backward(const char *operation, const ww_softmax_args *args, ww_stream stream)
{
    return launch_pass<softmax_gradient_rows<T, false>, softmax_gradient_rows<T, true>>(
        operation, args, 2, (const T *)args->output, stream);
}

static ww_status check_shape(const char *operation, const ww_softmax_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    return check_rows(operation, args->type, args->rows, args->columns);
}

ww_status ww_softmax_forward(const ww_softmax_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool is_empty = args->rows * args->columns == 0;
    WW_TRY(ww_check_buffer(__func__, "input", args->input, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, is_empty));
    return is_empty ? WW_SUCCESS : CALL_FOR_TYPE(args->type, forward, __func__, args, stream);
}

ww_status ww_softmax_backward(const ww_softmax_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool is_empty = args->rows * args->columns == 0;
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_output", args->grad_output, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_input", args->grad_input, args->type, is_empty));
    return is_empty ? WW_SUCCESS : CALL_FOR_TYPE(args->type, backward, __func__, args, stream);
}
