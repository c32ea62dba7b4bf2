/* Dropout. Both passes are one kernel: the gradient goes through the same mask as the input did. */
#include "kernels/launch.cuh"
#include "kernels/philox.cuh"
#include "kernels/ptx.cuh"
#include "kernels/vectors.cuh"

#include <math.h>
#include <warpwise/dropout.h>

enum {
    THREADS = 256,
    DRAW_ELEMENTS = 8, /* that one call of Philox decides, with 16 bits each */
    LEVELS = 1 << 16,
};

typedef struct Mask {
    uint64_t seed, offset;
    const int64_t *device_offset;
    uint32_t threshold; /* numbers below it drop their element */
    float scale;
} Mask;

/* The vector starts at element `first`. One of fp32 uses half of a draw, so the types make the same
 * number of draws for each byte. */
template <typename T>
__device__ Packed<T> drop(Mask mask, int64_t first, Packed<T> input, Packed<T> residual)
{
    uint4 draw = philox(mask.seed, (uint64_t)first / DRAW_ELEMENTS, mask.offset);
    bool is_upper = VECTOR_ELEMENTS<T> < DRAW_ELEMENTS && (uint64_t)first % DRAW_ELEMENTS;
    uint32_t words[] = {is_upper ? draw.z : draw.x, is_upper ? draw.w : draw.y, draw.z, draw.w};
    Floats<T> values = unpack(input);
    Floats<T> sums = unpack(residual);
    for (int e = 0; e < VECTOR_ELEMENTS<T>; e++) {
        uint32_t number = e % 2 ? words[e / 2] / LEVELS : words[e / 2] % LEVELS;
        float kept = number < mask.threshold ? 0 : values.elements[e];
        sums.elements[e] = fmaf(kept, mask.scale, sums.elements[e]);
    }
    return pack(sums);
}

template <typename T>
__global__ void __launch_bounds__(THREADS)
    drop_elements(const T *input, const T *residual, T *output, int64_t count, Mask mask,
                  bool is_aligned)
{
    int64_t i = ((int64_t)blockIdx.x * THREADS + threadIdx.x) * VECTOR_ELEMENTS<T>;
    wait_for_previous_kernel();
    allow_next_kernel();
    mask.offset += mask.device_offset ? (uint64_t)*mask.device_offset : 0;
    if (is_aligned && i + VECTOR_ELEMENTS<T> <= count) {
        Packed<T> values = load_vector(&input[i]);
        Packed<T> added = residual ? load_vector(&residual[i]) : Packed<T>{};
        store_vector(&output[i], drop(mask, i, values, added));
    } else if (i < count) {
        Packed<T> values = load_up_to(&input[i], count - i);
        Packed<T> added = residual ? load_up_to(&residual[i], count - i) : Packed<T>{};
        store_up_to(&output[i], count - i, drop(mask, i, values, added));
    }
}

template <typename T>
static ww_status launch_dropout(const char *operation, const ww_dropout_args *args,
                                const void *input, const void *residual, void *output,
                                ww_stream stream)
{
    uint32_t threshold = (uint32_t)lroundf(args->probability * LEVELS);
    float scale = threshold < LEVELS ? (float)LEVELS / (float)(LEVELS - threshold) : 0;
    Mask mask = {args->seed, args->offset, args->device_offset, threshold, scale};
    bool is_aligned = ww_is_aligned(input, VECTOR_BYTES) && ww_is_aligned(residual, VECTOR_BYTES) &&
                      ww_is_aligned(output, VECTOR_BYTES);
    int64_t tiles = ww_ceil_div(args->count, THREADS * VECTOR_ELEMENTS<T>);
    Launch launch = {operation, (unsigned)tiles, THREADS, 0, stream, true};
    return launch_kernel(launch, drop_elements<T>, (const T *)input, (const T *)residual,
                         (T *)output, args->count, mask, is_aligned);
}

static ww_status check_settings(const char *operation, const ww_dropout_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(ww_check_size(operation, "count", args->count));
    if (!(args->probability >= 0 && args->probability <= 1)) {
        return ww_refuse(operation, "probability is %g, and must be from 0 to 1",
                         args->probability);
    }
    return ww_check_pointer(operation, "device_offset", args->device_offset, sizeof(int64_t), true);
}

ww_status ww_dropout_forward(const ww_dropout_args *args, ww_stream stream)
{
    WW_TRY(check_settings(__func__, args));
    bool is_empty = args->count == 0;
    WW_TRY(ww_check_buffer(__func__, "input", args->input, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "residual", args->residual, args->type, true));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, is_empty));
    if (is_empty) {
        return WW_SUCCESS;
    }
    return CALL_FOR_TYPE(args->type, launch_dropout, __func__, args, args->input, args->residual,
                         args->output, stream);
}

ww_status ww_dropout_backward(const ww_dropout_args *args, ww_stream stream)
{
    WW_TRY(check_settings(__func__, args));
    bool is_empty = args->count == 0;
    WW_TRY(ww_check_buffer(__func__, "grad_output", args->grad_output, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_input", args->grad_input, args->type, is_empty));
    if (is_empty) {
        return WW_SUCCESS;
    }
    return CALL_FOR_TYPE(args->type, launch_dropout, __func__, args, args->grad_output, NULL,
                         args->grad_input, stream);
}
