/* What the two passes of layer normalisation share. */
#pragma once

#include "kernels/pieces.cuh"
#include "kernels/rows.cuh"

#include <warpwise/layer_norm.h>

/* A vector of the weight or the bias, either of which may be absent. */
template <typename T>
__device__ Packed<T> load_parameter(const void *parameter, int64_t column, int64_t columns,
                                    float absent)
{
    if (!parameter || column >= columns) {
        return pack_copies<T>(absent);
    }
    return load_up_to((const T *)parameter + column, columns - column);
}

/* A thread's share of a row, in registers. In each turn a team takes neighbouring pieces. */
template <typename T, int N, int TURNS> struct Share {
    Piece<T, N> pieces[TURNS];
};

template <int N> __device__ unsigned turn_offset(int turn)
{
    return turn * blockDim.x * N;
}

/* How many pieces a thread has, if the row has so many columns from its first piece on. */
template <int N, int TURNS> __device__ int turns_within(int64_t columns)
{
    int turns = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        turns += turn_offset<N>(turn) < columns;
    }
    return turns;
}

/* The pieces beyond `turns` are made of `fill`, and so are all of them if there is no matrix. */
template <typename T, int N, int TURNS>
__device__ Share<T, N, TURNS> load_share(const void *matrix, int64_t first, int turns,
                                         float fill = 0)
{
    Values<N> fills;
    for (int i = 0; i < N; i++) {
        fills.elements[i] = fill;
    }
    Share<T, N, TURNS> share;
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        const T *from = (const T *)matrix + first + turn_offset<N>(turn);
        share.pieces[turn] = matrix && turn < turns ? load_piece<N>(from) : narrow<T>(fills);
    }
    return share;
}

/* One turn's piece of a share. */
template <typename T, int N>
__device__ void store_turn(void *matrix, int64_t first, int turn, Values<N> values)
{
    T *to = (T *)matrix + first + turn_offset<N>(turn);
    if constexpr (N == 1) {
        store_piece(to, values);
    } else {
        Piece<T, N> piece = narrow<T>(values);
        float4 words;
        memcpy(&words, &piece, sizeof words);
        store_global_vector((float *)to, words);
    }
}

/* What a row's elements go through, in this order. */
typedef struct Norm {
    float centre, correction, inverse_deviation;
} Norm;

__device__ inline float normalise(float x, Norm norm)
{
    return (x - norm.centre - norm.correction) * norm.inverse_deviation;
}

/* The share starts at `column` of the row, which is element `first` of the matrix. */
template <typename T, int N, int TURNS>
__device__ void store_output(const ww_layer_norm_args *args, const Share<T, N, TURNS> &row,
                             const Share<T, N, TURNS> &weights, Norm norm, int64_t column,
                             int64_t first, int turns)
{
    Share<T, N, TURNS> biases = load_share<T, N, TURNS>(args->bias, column, turns);
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        if (turn < turns) {
            Values<N> x = widen(row.pieces[turn]);
            Values<N> weight = widen(weights.pieces[turn]);
            Values<N> output = widen(biases.pieces[turn]);
            for (int i = 0; i < N; i++) {
                output.elements[i] += normalise(x.elements[i], norm) * weight.elements[i];
            }
            store_turn<T>(args->output, first, turn, output);
        }
    }
}

/* Whether every row of every buffer is made of whole, aligned vectors. */
static inline bool has_whole_vectors(const ww_layer_norm_args *args)
{
    const void *buffers[] = {args->input,       args->residual, args->sum,
                             args->weight,      args->bias,     args->output,
                             args->grad_output, args->grad_sum, args->grad_input};
    bool are_whole = args->columns * ww_type_bytes(args->type) % VECTOR_BYTES == 0;
    for (size_t i = 0; i < sizeof buffers / sizeof buffers[0]; i++) {
        are_whole = are_whole && ww_is_aligned(buffers[i], VECTOR_BYTES);
    }
    return are_whole;
}

static inline ww_status check_layer_norm_shape(const char *operation,
                                               const ww_layer_norm_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    return check_rows(operation, args->type, args->rows, args->columns);
}
