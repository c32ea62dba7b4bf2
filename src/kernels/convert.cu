/* A change of type. It runs when parameters are loaded and when scores leave the device, and so
 * one plain kernel serves every pair of types. */
#include "kernels/launch.cuh"
#include "kernels/vectors.cuh"

#include <warpwise/convert.h>

enum { THREADS = 256, TURNS = 4 };

template <typename T> __device__ float read_as(const void *array, int64_t i)
{
    return (float)((const T *)array)[i];
}

template <typename T> __device__ void write_as(void *array, int64_t i, float value)
{
    ((T *)array)[i] = (T)value;
}

__global__ void __launch_bounds__(THREADS) convert_elements(ww_convert_args args)
{
    int64_t count = args.rows * args.columns;
    int64_t gap = args.input_stride - args.columns;
    int64_t first = (int64_t)blockIdx.x * THREADS * TURNS + threadIdx.x;
    for (int64_t i = first; i < min(count, first + THREADS * TURNS); i += THREADS) {
        int64_t from = gap ? i + i / args.columns * gap : i;
        float value = CALL_FOR_TYPE(args.input_type, read_as, args.input, from);
        CALL_FOR_TYPE(args.output_type, write_as, args.output, i, value);
    }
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
