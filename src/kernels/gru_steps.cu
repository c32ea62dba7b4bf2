/* The recurrence for any layer on any card: each step is a product with the hidden weight, and a
 * kernel with a thread for each unit of each sequence. */
#include "kernels/gru_cell.cuh"
#include "kernels/launch.cuh"
#include "kernels/matmul_engine.h"

enum { THREADS = 128 };

/* False for the threads beyond the last cell. */
__device__ inline bool start_cell(const Recurrence &r, Cell *cell)
{
    int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    *cell = {i / r.args.hidden, i % r.args.hidden};
    wait_for_previous_kernel();
    allow_next_kernel();
    return cell->sequence < r.args.batch;
}

template <typename T> __global__ void gru_step_forward(const Recurrence r, int64_t step)
{
    Cell cell;
    if (!start_cell(r, &cell)) {
        return;
    }
    PerGate<float> hidden = {};
    for (int gate = 0; gate < GATES && (step > 0 || r.args.initial_state); gate++) {
        hidden.of[gate] = r.step_sums[(cell.sequence * GATES + gate) * r.args.hidden + cell.unit];
    }
    Parts<float> arguments =
        start_arguments(load_biases<T>(r, cell), load_input_sums<T>(r, cell, step));
    T state = advance(&arguments, hidden, load_previous_state<T>(r, cell, step));
    store_step(r, cell, step, arguments, state);
    if (step == r.args.steps - 1) {
        store_state(r, cell, r.args.final_state, state);
    }
}

/* A state's gradient comes back from the next step by two ways, and `step_sums` has an array for
 * each: through the hidden weight, and directly. Step -1 is the initial state. */
template <typename T> __global__ void gru_step_backward(const Recurrence r, int64_t step)
{
    Cell cell;
    if (!start_cell(r, &cell)) {
        return;
    }
    float *through_weight = r.step_sums + state_index(r, cell);
    float *direct = through_weight + r.args.batch * r.args.hidden;
    float grad_state = step == r.args.steps - 1 ? (float)element_or_zero<T>(r.args.grad_final_state,
                                                                            state_index(r, cell))
                                                : *through_weight + *direct;
    if (step < 0) {
        store_state(r, cell, r.args.grad_initial_state, (T)grad_state);
        return;
    }
    Record<T> record = load_record<T>(r, cell, step);
    Slopes slopes = slopes_at(record);
    grad_state += (float)record.grad_output;
    *direct = grad_state * slopes.previous_state;
    store_gradients(r, cell, step, gradients_for(slopes, grad_state), record.previous_state);
}

template <typename T>
static ww_status launch_step(const Recurrence *r, bool is_backward, int64_t step, ww_stream stream)
{
    unsigned blocks = (unsigned)ww_ceil_div(r->args.batch * r->args.hidden, THREADS);
    Launch launch = {r->operation, blocks, THREADS, 0, stream, true};
    return launch_kernel(launch, is_backward ? gru_step_backward<T> : gru_step_forward<T>, *r,
                         step);
}

/* ww_matmul would copy a weight that does not suit the tensor cores at every step, so it is copied
 * once: to pad its rows, or because TF32 needs k to run along them. With no batches, it need not.
 */
static Repack weight_repack(const Recurrence *r, bool is_backward)
{
    const ww_gru_args *args = &r->args;
    int64_t k = is_backward ? GATES * args->hidden : args->hidden;
    int64_t n = is_backward ? args->hidden : GATES * args->hidden;
    ww_matrix given = {args->hidden_weight, args->hidden, !is_backward};
    bool turns = is_backward && args->type == WW_F32 && args->tf32;
    if (args->steps < 2 || (!turns && strides_are_aligned(given, args->type))) {
        return {given, given, k, n, 0};
    }
    ww_matrix copy = {r->weight_copy, turns ? r->sums_stride : r->state_stride,
                      turns || given.transposed};
    return {given, copy, k, n, 1};
}

static ww_status prepare_weight(const Recurrence *r, bool is_backward, ww_stream stream)
{
    Repack repack = weight_repack(r, is_backward);
    return repack.batches ? launch_repack(r->args.type, r->args.type, repack, {}, stream)
                          : WW_SUCCESS;
}

static ww_matmul_args step_product(const Recurrence *r, bool is_backward, ww_matrix a)
{
    Repack weight = weight_repack(r, is_backward);
    return {.type = r->args.type,
            .m = r->args.batch,
            .n = weight.columns,
            .k = weight.rows,
            .a = a,
            .b = weight.to,
            .c = r->step_sums,
            .c_stride = weight.columns,
            .c_is_f32 = true,
            .tf32 = r->args.tf32};
}

static ww_matrix rows_of_step(const Recurrence *r, const void *rows, int64_t stride, int64_t step)
{
    size_t offset = (size_t)(step * r->step_rows * stride) * ww_type_bytes(r->args.type);
    return {rows ? (const char *)rows + offset : NULL, r->sequence_rows * stride};
}

static ww_matmul_args forward_product(const Recurrence *r, int64_t step)
{
    ww_matrix initial = {r->args.initial_state, r->args.hidden};
    return step_product(r, false,
                        step ? rows_of_step(r, r->args.output, r->args.hidden, step - 1) : initial);
}

static ww_matmul_args backward_product(const Recurrence *r, int64_t step)
{
    return step_product(r, true, rows_of_step(r, r->grad_hidden_sums, r->sums_stride, step));
}

size_t gru_steps_weight_bytes(const Recurrence *r)
{
    int64_t elements = GATES * r->state_stride * r->state_stride; /* either way round */
    return weight_repack(r, true).batches ? (size_t)elements * ww_type_bytes(r->args.type) : 0;
}

size_t gru_steps_product_bytes(const Recurrence *r)
{
    const ww_matmul_args products[] = {forward_product(r, 0), forward_product(r, 1),
                                       backward_product(r, 0)};
    int64_t most = 0;
    for (const ww_matmul_args &product : products) {
        most = ww_max(most, (int64_t)ww_matmul_workspace_bytes(&product));
    }
    return (size_t)most;
}

ww_status gru_steps_forward(const Recurrence *r, ww_stream stream)
{
    WW_TRY(prepare_weight(r, false, stream));
    for (int64_t step = 0; step < r->args.steps; step++) {
        if (step > 0 || r->args.initial_state) {
            ww_matmul_args product = forward_product(r, step);
            WW_TRY(ww_matmul(&product, r->product_room, r->product_bytes, stream));
        }
        WW_TRY(CALL_FOR_TYPE(r->args.type, launch_step, r, false, step, stream));
    }
    return WW_SUCCESS;
}

ww_status gru_steps_backward(const Recurrence *r, ww_stream stream)
{
    WW_TRY(prepare_weight(r, true, stream));
    int64_t earliest = r->args.grad_initial_state ? -1 : 0;
    for (int64_t step = r->args.steps - 1; step >= earliest; step--) {
        WW_TRY(CALL_FOR_TYPE(r->args.type, launch_step, r, true, step, stream));
        if (step > earliest) {
            ww_matmul_args product = backward_product(r, step);
            WW_TRY(ww_matmul(&product, r->product_room, r->product_bytes, stream));
        }
    }
    return WW_SUCCESS;
}
