/* Activation functions on their own. Both passes are one kernel, which only memory holds back. */
#include "kernels/activation_vector.cuh"
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"

enum { THREADS = 256, LOADS_IN_FLIGHT = 2 };

/* The elements of one vector. The first and the last of an array may be short. */
typedef struct Span {
    int64_t first, count;
} Span;

/* How far into a vector an array starts. */
template <typename T> __host__ __device__ int64_t skew_of(const T *array)
{
    return (int64_t)((uintptr_t)array % VECTOR_BYTES / sizeof(T));
}

/* The vectors are laid where `to` is aligned, which suits every array that has the same skew. */
template <typename T> __device__ Span span_of(int load, const T *to, int64_t count)
{
    int64_t vector = ((int64_t)blockIdx.x * LOADS_IN_FLIGHT + load) * THREADS + threadIdx.x;
    int64_t start = vector * VECTOR_ELEMENTS<T> - skew_of(to);
    int64_t first = max(start, (int64_t)0);
    return {first, min(start + VECTOR_ELEMENTS<T>, count) - first};
}

/* A thread loads all its elements before it stores any, so `to` may be either of the others. */
template <typename T, Quantity QUANTITY>
__global__ void __launch_bounds__(THREADS)
    apply(ww_activation function, const T *from, const T *factors, T *to, int64_t count)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    Packed<T> loaded[LOADS_IN_FLIGHT];
    Packed<T> loaded_factors[LOADS_IN_FLIGHT];
#pragma unroll
    for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
        Span span = span_of(load, to, count);
        loaded[load] = load_up_to(from + span.first, span.count);
        if (QUANTITY != VALUE) {
            loaded_factors[load] = load_up_to(factors + span.first, span.count);
        }
    }
#pragma unroll
    for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
        Span span = span_of(load, to, count);
        Floats<T> results = evaluate<QUANTITY>(function, loaded[load]);
        if (QUANTITY != VALUE) {
            results = times(results, loaded_factors[load]);
        }
        store_up_to(to + span.first, span.count, pack(results));
    }
}

template <typename T>
static ww_status launch_apply(const char *operation, const ww_activation_args *args,
                              Quantity quantity, ww_stream stream)
{
    if (args->count == 0) {
        return WW_SUCCESS;
    }
    void (*const kernels[])(ww_activation, const T *, const T *, T *, int64_t) = {
        apply<T, VALUE>, apply<T, SLOPE>, apply<T, SLOPE_FROM_OUTPUT>};
    const void *from = quantity == SLOPE_FROM_OUTPUT ? args->output : args->input;
    T *to = (T *)(quantity == VALUE ? args->output : args->grad_input);
    int64_t blocks =
        ww_ceil_div(skew_of(to) + args->count, LOADS_IN_FLIGHT * THREADS * VECTOR_ELEMENTS<T>);
    return launch_kernel({operation, (unsigned)blocks, THREADS, 0, stream, true}, kernels[quantity],
                         args->activation, (const T *)from, (const T *)args->grad_output, to,
                         args->count);
}

static ww_status check_shape(const char *operation, const ww_activation_args *args)
{
    if (!args) {
        return ww_refuse(operation, "args is NULL");
    }
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(check_activation(operation, "activation", args->activation));
    return ww_check_size(operation, "count", args->count);
}

ww_status ww_activation_forward(const ww_activation_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(ww_check_buffer(__func__, "input", args->input, args->type, !args->count));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, !args->count));
    return CALL_FOR_TYPE(args->type, launch_apply, __func__, args, VALUE, stream);
}

ww_status ww_activation_backward(const ww_activation_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool has_input = args->input && args->input != args->output;
    if (!has_input && args->activation == WW_GELU && args->count) {
        return ww_refuse(__func__, "GELU's slope needs input, which is %s",
                         args->input ? "overwritten by output" : "NULL");
    }
    WW_TRY(ww_check_buffer(__func__, "input", args->input, args->type, true));
    WW_TRY(
        ww_check_buffer(__func__, "output", args->output, args->type, has_input || !args->count));
    WW_TRY(ww_check_buffer(__func__, "grad_output", args->grad_output, args->type, !args->count));
    WW_TRY(ww_check_buffer(__func__, "grad_input", args->grad_input, args->type, !args->count));
    Quantity quantity = has_input ? SLOPE : SLOPE_FROM_OUTPUT;
    return CALL_FOR_TYPE(args->type, launch_apply, __func__, args, quantity, stream);
}
