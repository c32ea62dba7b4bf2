/* What happens to a sum between its register and C: bias, activation, residual and rounding. Only
 * the loads and the stores have a copy for each type, which keeps the kernels short. */
#pragma once

#include "kernels/activation.cuh"
#include "kernels/matmul_engine.h"
#include "kernels/pieces.cuh"
#include "kernels/ptx.cuh"

/* Where COUNT pieces, each of WIDTH neighbours in a row, lie in a matrix. Only the first `count`
 * exist. */
typedef struct Walk {
    int64_t first, step;
    int count;
} Walk;

template <typename T, int WIDTH, int COUNT>
__device__ void load_as(const void *matrix, Walk walk, float (&values)[COUNT][WIDTH])
{
    Piece<T, WIDTH> pieces[COUNT] = {};
#pragma unroll
    for (int p = 0; p < COUNT; p++) {
        if (p < walk.count) {
            pieces[p] = load_piece<WIDTH>((const T *)matrix + walk.first + p * walk.step);
        }
    }
#pragma unroll
    for (int p = 0; p < COUNT; p++) {
        memcpy(values[p], widen(pieces[p]).elements, sizeof values[p]);
    }
}

template <int WIDTH, int COUNT>
__device__ void load_values(ww_type type, const void *matrix, Walk walk,
                            float (&values)[COUNT][WIDTH])
{
    if (type == WW_F16) {
        load_as<__half>(matrix, walk, values);
    } else if (type == WW_BF16) {
        load_as<__nv_bfloat16>(matrix, walk, values);
    } else {
        load_as<float>(matrix, walk, values);
    }
}

template <typename T, int WIDTH, int COUNT>
__device__ void store_as(void *matrix, Walk walk, const float (&values)[COUNT][WIDTH])
{
    T *to = (T *)matrix + walk.first;
#pragma unroll
    for (int p = 0; p < COUNT && p < walk.count; p++, to += walk.step) {
        const float *piece = values[p];
        if constexpr (WIDTH == 1) {
            *to = (T)piece[0];
        } else if constexpr (sizeof(T) == sizeof(float)) {
            store_global_vector(to, make_float4(piece[0], piece[1], piece[2], piece[3]));
        } else {
            store_global_pair((float *)to, __uint_as_float(narrow_to_word<T>(piece)),
                              __uint_as_float(narrow_to_word<T>(piece + 2)));
        }
    }
}

template <int WIDTH, int COUNT>
__device__ void store_values(ww_type type, void *matrix, Walk walk,
                             const float (&values)[COUNT][WIDTH])
{
    if (type == WW_F16) {
        store_as<__half>(matrix, walk, values);
    } else if (type == WW_BF16) {
        store_as<__nv_bfloat16>(matrix, walk, values);
    } else {
        store_as<float>(matrix, walk, values);
    }
}

/* The activation is a constant in each loop, so that it is tested once for all the values. */
template <int COUNT, bool IS_ROUGH>
__device__ void apply_activation(const Epilogue &epilogue, float *values)
{
    if (epilogue.activation == WW_RELU && !epilogue.is_gradient) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            values[i] = activate<IS_ROUGH>(WW_RELU, values[i]);
        }
    } else if (epilogue.activation == WW_GELU && !epilogue.is_gradient) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            values[i] = activate<IS_ROUGH>(WW_GELU, values[i]);
        }
    }
}

template <int COUNT, bool IS_ROUGH>
__device__ void apply_other(const Epilogue &epilogue, float *values, const float *others)
{
    if (!epilogue.is_gradient) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            values[i] += others[i];
        }
    } else if (epilogue.activation == WW_RELU) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            values[i] *= activation_slope<IS_ROUGH>(WW_RELU, others[i]);
        }
    } else {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            values[i] *= activation_slope<IS_ROUGH>(WW_GELU, others[i]);
        }
    }
}

/* Sigmoid and tanh would lengthen every engine for a rare use, so only add_parts has them. */
template <int COUNT>
__device__ void apply_bounded(const Epilogue &epilogue, float *values, const float *others)
{
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        values[i] = epilogue.is_gradient
                        ? values[i] * activation_slope<false>(epilogue.activation, others[i])
                        : activate<false>(epilogue.activation, values[i]) + others[i];
    }
}

/* Where a tile, a chunk or a piece starts. */
typedef struct Origin {
    int64_t batch, row, column;
} Origin;

/* Takes pieces of the same columns, ROW_STEP rows apart, and leaves out those that start outside
 * C. Each option is tested once for all of them, and their loads are in flight together. */
template <int ROW_STEP, bool TAKES_BOUNDED = false, int WIDTH, int COUNT>
__device__ void finish(const Epilogue &epilogue, Origin origin, float (&values)[COUNT][WIDTH])
{
    int rows_left = (int)min(epilogue.rows - origin.row, (int64_t)COUNT * ROW_STEP);
    if (rows_left <= 0 || origin.column >= epilogue.columns) {
        return;
    }
    Walk walk = {origin.batch * epilogue.batch_stride + origin.row * epilogue.stride +
                     origin.column,
                 ROW_STEP * epilogue.stride, (rows_left + ROW_STEP - 1) / ROW_STEP};
    if (epilogue.bias) {
        float bias[1][WIDTH];
        load_values(epilogue.type, epilogue.bias, Walk{origin.column, 0, 1}, bias);
#pragma unroll
        for (int i = 0; i < COUNT * WIDTH; i++) {
            values[i / WIDTH][i % WIDTH] += bias[0][i % WIDTH];
        }
    }
    if (epilogue.before_activation) {
        store_values(epilogue.type, epilogue.before_activation, walk, values);
    }
    apply_activation<COUNT * WIDTH, false>(epilogue, values[0]);
    if (TAKES_BOUNDED && is_bounded(epilogue.activation)) {
        float others[COUNT][WIDTH] = {};
        if (epilogue.other) {
            load_values(epilogue.type, epilogue.other, walk, others);
        }
        apply_bounded<COUNT * WIDTH>(epilogue, values[0], others[0]);
    } else if (epilogue.other) {
        float others[COUNT][WIDTH];
        load_values(epilogue.type, epilogue.other, walk, others);
        apply_other<COUNT * WIDTH, false>(epilogue, values[0], others[0]);
    }
    store_values(epilogue.type, epilogue.c, walk, values);
}
