/* A change of type. It runs when parameters are loaded and when scores leave the device, and so
 * one plain kernel serves every pair of types. */
#include "kernels/launch.cuh"
#include "kernels/vectors.cuh"

#include <warpwise/convert.h>

enum { THREADS = 256, TURNS = 8 };

template <typename T>
__device__ void read_as(const ww_convert_args &args, int64_t first, float *values)
{
    int64_t gap = args.input_stride - args.columns;
    T loaded[TURNS] = {};
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        int64_t i = first + turn * THREADS;
        if (i < args.rows * args.columns) {
            loaded[turn] = ((const T *)args.input)[gap ? i + i / args.columns * gap : i];
        }
    }
    for (int turn = 0; turn < TURNS; turn++) {
        values[turn] = (float)loaded[turn];
    }
}

template <typename T>
__device__ void write_as(const ww_convert_args &args, int64_t first, const float *values)
{
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        if (first + turn * THREADS < args.rows * args.columns) {
            ((T *)args.output)[first + turn * THREADS] = (T)values[turn];
        }
    }
}

__global__ void __launch_bounds__(THREADS) convert_elements(ww_convert_args args)
{
    int64_t first = (int64_t)blockIdx.x * THREADS * TURNS + threadIdx.x;
    /* All the loads come first, so that their waits overlap. */
    float values[TURNS] = {};
    CALL_FOR_TYPE(args.input_type, read_as, args, first, values);
    CALL_FOR_TYPE(args.output_type, write_as, args, first, values);
}

ww_status ww_convert(const ww_convert_args *args, ww_stream stream)
{
    WW_TRY(ww_check_pointer(__func__, "args", args, 1, false));
    WW_TRY(ww_check_type(__func__, args->input_type));
    WW_TRY(ww_check_type(__func__, args->output_type));
    WW_TRY(ww_check_size(__func__, "rows", args->rows));
    WW_TRY(ww_check_size(__func__, "columns", args->columns));
    WW_TRY(ww_check_size(__func__, "input_stride", args->input_stride));
    ww_convert_args copy = *args;
    copy.input_stride = args->input_stride ? args->input_stride : args->columns;
    if (copy.input_stride < args->columns) {
        return ww_refuse(__func__, "input_stride is less than columns");
    }
    if (args->rows && copy.input_stride > ((int64_t)1 << 40) / args->rows) {
        return ww_refuse(__func__, "the input has over 2^40 elements");
    }
    int64_t count = args->rows * args->columns;
    WW_TRY(ww_check_buffer(__func__, "input", args->input, args->input_type, !count));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->output_type, !count));
    if (!count) {
        return WW_SUCCESS;
    }
    Launch launch = {__func__, (unsigned)ww_ceil_div(count, THREADS * TURNS), THREADS, 0, stream};
    return launch_kernel(launch, convert_elements, copy);
}
