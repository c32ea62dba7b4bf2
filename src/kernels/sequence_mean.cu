/* The mean along a sequence. A block takes 32 columns of one sequence: a lane has a column, and
 * the warps share out the tokens. */
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"
#include "kernels/vectors.cuh"

#include <warpwise/sequence_mean.h>

enum { WARPS = 16 };

typedef struct Strip {
    int64_t sequence, column, length;
} Strip;

__device__ Strip strip_of_block(const ww_sequence_mean_args *args)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    unsigned strips = (unsigned)((args->width + WARP_LANES - 1) / WARP_LANES);
    int64_t sequence = blockIdx.x / strips;
    int64_t length = args->lengths ? args->lengths[sequence] : args->tokens;
    return {sequence, (int64_t)(blockIdx.x % strips) * WARP_LANES + threadIdx.x,
            max((int64_t)0, min(length, args->tokens))};
}

template <typename T> __global__ void average_tokens(ww_sequence_mean_args args)
{
    __shared__ float sums[WARPS][WARP_LANES];
    Strip strip = strip_of_block(&args);
    bool has_column = strip.column < args.width;
    int64_t first = strip.sequence * args.tokens * args.width + strip.column;
    float sum = 0;
    for (int64_t token = threadIdx.y; has_column && token < strip.length; token += WARPS) {
        sum += (float)((const T *)args.input)[first + token * args.width];
    }
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y == 0 && has_column) {
        for (int warp = 1; warp < WARPS; warp++) {
            sum += sums[warp][threadIdx.x];
        }
        float mean = sum / (float)max(strip.length, (int64_t)1);
        ((T *)args.output)[strip.sequence * args.width + strip.column] = (T)mean;
    }
}

template <typename T> __global__ void spread_gradient(ww_sequence_mean_args args)
{
    Strip strip = strip_of_block(&args);
    if (strip.column >= args.width) {
        return;
    }
    float whole = (float)((const T *)args.grad_output)[strip.sequence * args.width + strip.column];
    float share = whole / (float)max(strip.length, (int64_t)1);
    int64_t first = strip.sequence * args.tokens * args.width + strip.column;
    for (int64_t token = threadIdx.y; token < args.tokens; token += WARPS) {
        ((T *)args.grad_input)[first + token * args.width] = (T)(token < strip.length ? share : 0);
    }
}

template <typename T>
static ww_status launch_strips(const char *operation, const ww_sequence_mean_args *args,
                               bool is_forward, ww_stream stream)
{
    int64_t blocks = args->batch * ww_ceil_div(args->width, WARP_LANES);
    if (!blocks) {
        return WW_SUCCESS;
    }
    Launch launch = {operation, (unsigned)blocks, dim3(WARP_LANES, WARPS), 0, stream, true};
    return launch_kernel(launch, is_forward ? average_tokens<T> : spread_gradient<T>, *args);
}

static ww_status check_shape(const char *operation, const ww_sequence_mean_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(ww_check_size(operation, "batch", args->batch));
    WW_TRY(ww_check_size(operation, "tokens", args->tokens));
    WW_TRY(ww_check_size(operation, "width", args->width));
    if ((double)args->batch * (double)ww_ceil_div(args->width, WARP_LANES) > INT32_MAX) {
        return ww_refuse(operation, "batch x width is too large for one launch");
    }
    return ww_check_pointer(operation, "lengths", args->lengths, sizeof(int32_t), true);
}

ww_status ww_sequence_mean_forward(const ww_sequence_mean_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool is_empty = !args->batch || !args->width;
    WW_TRY(ww_check_buffer(__func__, "input", args->input, args->type, is_empty || !args->tokens));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, is_empty));
    return CALL_FOR_TYPE(args->type, launch_strips, __func__, args, true, stream);
}

ww_status ww_sequence_mean_backward(const ww_sequence_mean_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool is_empty = !args->batch || !args->width;
    WW_TRY(ww_check_buffer(__func__, "grad_output", args->grad_output, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_input", args->grad_input, args->type,
                           is_empty || !args->tokens));
    return CALL_FOR_TYPE(args->type, launch_strips, __func__, args, false, stream);
}
