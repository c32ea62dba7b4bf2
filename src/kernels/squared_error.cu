/* The mean squared error and its gradient, in one pass. ww_sum adds up the blocks' shares. */
#include "kernels/launch.cuh"
#include "kernels/reduce.cuh"
#include "kernels/vectors.cuh"

#include <warpwise/losses.h>
#include <warpwise/sum.h>

enum { THREADS = 256, TURNS = 2 };

template <typename T>
__global__ void __launch_bounds__(THREADS)
    squared_error_tiles(ww_squared_error_args args, float weight, float *shares)
{
    const int step = THREADS * VECTOR_ELEMENTS<T>;
    int64_t first = (int64_t)blockIdx.x * TURNS * step + threadIdx.x * VECTOR_ELEMENTS<T>;
    Packed<T> predictions[TURNS];
    Packed<T> targets[TURNS];
#pragma unroll
    for (int64_t turn = 0; turn < TURNS; turn++) {
        int64_t at = first + turn * step;
        predictions[turn] = load_up_to((const T *)args.prediction + at, args.count - at);
        targets[turn] = load_up_to((const T *)args.target + at, args.count - at);
    }
    float slope = 2 * weight * (args.grad_loss ? *args.grad_loss : 1.0f);
    float sum = 0;
#pragma unroll
    for (int64_t turn = 0; turn < TURNS; turn++) {
        Floats<T> values = unpack(predictions[turn]);
        Floats<T> target = unpack(targets[turn]);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float miss = values.elements[i] - target.elements[i];
            sum += miss * miss;
            values.elements[i] = slope * miss;
        }
        int64_t at = first + turn * step;
        if (args.grad_prediction) {
            store_up_to((T *)args.grad_prediction + at, args.count - at, pack(values));
        }
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0 && shares) {
        shares[blockIdx.x] = sum * weight;
    }
}

static int64_t tiles_for(const ww_squared_error_args *args)
{
    int64_t bytes = args->count * (int64_t)ww_type_bytes(args->type);
    return ww_max(ww_ceil_div(bytes, (int64_t)THREADS * TURNS * VECTOR_BYTES), 1);
}

template <typename T>
static ww_status launch_tiles(const char *operation, ww_squared_error_args args, float *shares,
                              ww_stream stream)
{
    Launch launch = {operation, (unsigned)tiles_for(&args), THREADS, 0, stream};
    float weight = args.count ? (float)(1 / (double)args.count) : 0.0f;
    return launch_kernel(launch, squared_error_tiles<T>, args, weight, shares);
}

static ww_status check_shape(const char *operation, const ww_squared_error_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    return ww_check_size(operation, "count", args->count);
}

size_t ww_squared_error_workspace_bytes(const ww_squared_error_args *args)
{
    int64_t tiles = check_shape(__func__, args) == WW_SUCCESS ? tiles_for(args) : 1;
    return tiles > 1 ? (size_t)tiles * sizeof(float) + ww_sum_workspace_bytes(tiles) : 0;
}

static ww_status run(const char *operation, ww_squared_error_args args, void *workspace,
                     size_t workspace_bytes, ww_stream stream)
{
    size_t needed = ww_squared_error_workspace_bytes(&args);
    WW_TRY(ww_check_buffer(operation, "prediction", args.prediction, args.type, !args.count));
    WW_TRY(ww_check_buffer(operation, "target", args.target, args.type, !args.count));
    WW_TRY(ww_check_workspace(operation, workspace, workspace_bytes, needed));
    int64_t tiles = tiles_for(&args);
    if (tiles == 1 || !args.loss) {
        return CALL_FOR_TYPE(args.type, launch_tiles, operation, args, args.loss, stream);
    }
    float *shares = (float *)workspace;
    WW_TRY(CALL_FOR_TYPE(args.type, launch_tiles, operation, args, shares, stream));
    return ww_sum(WW_F32, shares, tiles, args.loss, shares + tiles, ww_sum_workspace_bytes(tiles),
                  stream);
}

ww_status ww_squared_error_forward(const ww_squared_error_args *args, void *workspace,
                                   size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(ww_check_buffer(__func__, "loss", args->loss, WW_F32, false));
    ww_squared_error_args loss_alone = *args;
    loss_alone.grad_loss = NULL;
    loss_alone.grad_prediction = NULL;
    return run(__func__, loss_alone, workspace, workspace_bytes, stream);
}

ww_status ww_squared_error_backward(const ww_squared_error_args *args, void *workspace,
                                    size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(ww_check_buffer(__func__, "loss", args->loss, WW_F32, true));
    WW_TRY(ww_check_buffer(__func__, "grad_loss", args->grad_loss, WW_F32, true));
    WW_TRY(ww_check_buffer(__func__, "grad_prediction", args->grad_prediction, args->type,
                           !args->count));
    return run(__func__, *args, workspace, workspace_bytes, stream);
}
