/* Pooling's arguments and launches. */
#include "kernels/check_range.h"
#include "kernels/launch.cuh"
#include "kernels/pooling_halving.cuh"

#include <warpwise/pooling.h>

/* With these, a position in a padded image and the number of a cell both fit in an int. */
static const int64_t MAX_SIDE = 1 << 28;
static const int64_t MAX_CELLS = 1 << 30;
/* In an input or an output, with the channels rounded up. One grid can cover that many. */
static const double MAX_VECTORS = 0x1p37;

/* The arguments along one axis. */
typedef struct Side {
    const char *name;
    int64_t size, window, stride, padding;
} Side;

static Side height_of(const ww_pooling_args *args)
{
    return {"height", args->height, args->window_height,
            args->stride_height ? args->stride_height : args->window_height, args->padding_height};
}

static Side width_of(const ww_pooling_args *args)
{
    return {"width", args->width, args->window_width,
            args->stride_width ? args->stride_width : args->window_width, args->padding_width};
}

static int64_t pooled_size(Side side)
{
    return side.size ? (side.size + 2 * side.padding - side.window) / side.stride + 1 : 0;
}

static int64_t vectors_in_a_pixel(const ww_pooling_args *args)
{
    return ww_ceil_div(args->channels * (int64_t)ww_type_bytes(args->type), VECTOR_BYTES);
}

static int64_t output_vectors(const ww_pooling_args *args)
{
    int64_t pixels = pooled_size(height_of(args)) * pooled_size(width_of(args));
    return args->batch && args->channels ? args->batch * pixels * vectors_in_a_pixel(args) : 0;
}

static int index_bits_of(const ww_pooling_args *args)
{
    return index_bits_for((int64_t)args->window_height * args->window_width);
}

static ww_status check_side(const char *operation, Side side)
{
    WW_TRY(check_range(operation, "", side.name, side.size, 0, MAX_SIDE));
    WW_TRY(check_range(operation, "window_", side.name, side.window, 1, MAX_SIDE));
    WW_TRY(check_range(operation, "stride_", side.name, side.stride, 0, MAX_SIDE));
    WW_TRY(check_range(operation, "padding_", side.name, side.padding, 0, side.window - 1));
    int64_t room = side.size ? side.size + 2 * side.padding : MAX_SIDE;
    return check_range(operation, "window_", side.name, side.window, 1, room);
}

static double larger_size(Side side)
{
    return fmax((double)side.size, (double)pooled_size(side));
}

static ww_status check_shape(const char *operation, const ww_pooling_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    if (args->kind != WW_MAX_POOLING && args->kind != WW_AVERAGE_POOLING) {
        return ww_refuse(operation, "kind is %d, which is no ww_pooling_kind", (int)args->kind);
    }
    WW_TRY(ww_check_size(operation, "batch", args->batch));
    WW_TRY(check_range(operation, "", "channels", args->channels, 0, MAX_SIDE));
    WW_TRY(check_side(operation, height_of(args)));
    WW_TRY(check_side(operation, width_of(args)));
    WW_TRY(check_range(operation, "", "window_height x window_width",
                       (int64_t)args->window_height * args->window_width, 1, MAX_CELLS));
    double pixels =
        (double)args->batch * larger_size(height_of(args)) * larger_size(width_of(args));
    if (pixels * (double)vectors_in_a_pixel(args) > MAX_VECTORS) {
        return ww_refuse(operation, "batch x height x width x channels is too large");
    }
    return WW_SUCCESS;
}

static ww_status check_indices(const char *operation, const ww_pooling_args *args, bool is_optional)
{
    if (args->kind != WW_MAX_POOLING) {
        return WW_SUCCESS;
    }
    return ww_check_pointer(operation, "indices", args->indices, sizeof(uint64_t), is_optional);
}

static Axis axis_of(Side side, bool is_backward)
{
    int64_t places = is_backward ? ww_ceil_div(side.size, PATCH) : pooled_size(side);
    return {(int)side.size,    (int)pooled_size(side),  (int)side.window,
            (int)side.padding, divisor_of(side.stride), divisor_of(places)};
}

static Pooling pooling_of(const ww_pooling_args *args, bool is_backward)
{
    Axis down = axis_of(height_of(args), is_backward);
    Axis across = axis_of(width_of(args), is_backward);
    int64_t vectors = vectors_in_a_pixel(args);
    return {
        .down = down,
        .across = across,
        .channels = (int)args->channels,
        .vectors = divisor_of(vectors),
        .threads = args->batch * down.places.value * across.places.value * vectors,
        .indices = {args->indices, index_bits_of(args)},
        .excludes_padding = args->excludes_padding,
    };
}

static bool is_halved(Side side)
{
    return side.window == PATCH && side.stride == PATCH && side.padding == 0;
}

/* As when whole images are pooled, in a small batch. */
static bool has_few_large_windows(const ww_pooling_args *args)
{
    const int least_height = 16;
    return args->window_height >= least_height &&
           output_vectors(args) < (int64_t)ww_current_device().multiprocessors * THREADS;
}

template <typename T> using Kernel = void(Pooling pooling, const T *from, T *to);

template <typename T, bool IS_MAX> static Kernel<T> *kernel_for(bool is_backward, bool is_halving)
{
    if (is_backward) {
        return is_halving ? double_gradients<T, IS_MAX> : gather_gradients<T, IS_MAX>;
    }
    return is_halving ? halve<T, IS_MAX> : pool<T, IS_MAX>;
}

template <typename T>
static ww_status launch_pass(const char *operation, const ww_pooling_args *args, bool is_backward,
                             ww_stream stream)
{
    const T *from = (const T *)(is_backward ? args->grad_output : args->input);
    T *to = (T *)(is_backward ? args->grad_input : args->output);
    bool is_halving = is_halved(height_of(args)) && is_halved(width_of(args)) &&
                      args->channels % VECTOR_ELEMENTS<T> == 0 &&
                      ww_is_aligned(from, VECTOR_BYTES) && ww_is_aligned(to, VECTOR_BYTES);
    Kernel<T> *kernel = args->kind == WW_MAX_POOLING
                            ? kernel_for<T, true>(is_backward, is_halving)
                            : kernel_for<T, false>(is_backward, is_halving);
    Pooling pooling = pooling_of(args, is_backward);
    unsigned blocks = (unsigned)ww_ceil_div(pooling.threads, THREADS);
    if (!is_backward && has_few_large_windows(args)) {
        kernel = args->kind == WW_MAX_POOLING ? pool_in_bands<T, true> : pool_in_bands<T, false>;
        blocks = (unsigned)pooling.threads;
    }
    return launch_kernel({operation, blocks, THREADS, 0, stream}, kernel, pooling, from, to);
}

int64_t ww_pooling_output_height(const ww_pooling_args *args)
{
    return check_shape(__func__, args) == WW_SUCCESS ? pooled_size(height_of(args)) : 0;
}

int64_t ww_pooling_output_width(const ww_pooling_args *args)
{
    return check_shape(__func__, args) == WW_SUCCESS ? pooled_size(width_of(args)) : 0;
}

size_t ww_pooling_indices_bytes(const ww_pooling_args *args)
{
    if (check_shape(__func__, args) != WW_SUCCESS || args->kind != WW_MAX_POOLING) {
        return 0;
    }
    size_t slot_bits = VECTOR_BYTES / ww_type_bytes(args->type) * (size_t)index_bits_of(args);
    return (size_t)output_vectors(args) * slot_bits / 8;
}

ww_status ww_pooling_forward(const ww_pooling_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool is_empty = output_vectors(args) == 0;
    WW_TRY(ww_check_buffer(__func__, "input", args->input, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, is_empty));
    WW_TRY(check_indices(__func__, args, true));
    if (is_empty) {
        return WW_SUCCESS;
    }
    return CALL_FOR_TYPE(args->type, launch_pass, __func__, args, false, stream);
}

ww_status ww_pooling_backward(const ww_pooling_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool is_empty = output_vectors(args) == 0;
    WW_TRY(ww_check_buffer(__func__, "grad_output", args->grad_output, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_input", args->grad_input, args->type, is_empty));
    WW_TRY(check_indices(__func__, args, is_empty));
    if (is_empty) {
        return WW_SUCCESS;
    }
    return CALL_FOR_TYPE(args->type, launch_pass, __func__, args, true, stream);
}
