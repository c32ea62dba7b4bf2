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
    return load_from_row((const T *)parameter, column, columns, 0);
}

/* A thread's share of a row, in registers. In each turn a team takes neighbouring pieces. */
template <typename T, int N, int TURNS> struct Share {
    /* A single 16-bit element gets a word to itself. The compiler would otherwise pair them up as
     * they are loaded, and so wait for one load before it started the next. */
    static constexpr int HELD = N < WORD_ELEMENTS<T> ? WORD_ELEMENTS<T> : N;
    Piece<T, HELD> pieces[TURNS];

    __device__ static Piece<T, HELD> loaded(const T *from)
    {
        if constexpr (N < HELD) {
            return {{*(const uint16_t *)from}};
        } else {
            return load_piece<N>(from);
        }
    }

    __device__ static Piece<T, HELD> rounded(Values<N> values)
    {
        Values<HELD> held = {};
        memcpy(&held, &values, sizeof values);
        return narrow<T>(held);
    }

    __device__ Values<N> at(int turn) const
    {
        Values<N> values;
        memcpy(&values, widen(pieces[turn]).elements, sizeof values);
        return values;
    }
};

/* Long rows that are not of whole vectors move an element at a time, and working out addresses
 * would take most of the instructions. So there each warp has a span of the row to itself, which
 * puts a thread's elements at distances that the compiler knows. */
enum { SPAN_TURNS = 16, SPAN = SPAN_TURNS * WARP_LANES };

template <int N, int TURNS> __device__ unsigned turn_offset(int turn)
{
    return turn * N * (TURNS == SPAN_TURNS ? (unsigned)WARP_LANES : blockDim.x);
}

/* From the team's first column to the thread's. */
template <int N, int TURNS> __device__ int thread_offset(void)
{
    unsigned lane = threadIdx.x % WARP_LANES;
    return (int)(TURNS == SPAN_TURNS ? (threadIdx.x - lane) * TURNS + lane : threadIdx.x * N);
}

/* The turns in which a thread has a piece of the row. */
typedef struct TurnSet {
    int count;
    bool skips_first; /* which lies before the row's start */
} TurnSet;

__device__ inline bool has_turn(TurnSet turns, int turn)
{
    return turn < turns.count && !(turn == 0 && turns.skips_first);
}

/* For a thread whose first piece is at this column. */
template <int N, int TURNS> __device__ TurnSet turns_within(int64_t first, int64_t columns)
{
    int left = (int)max((int64_t)0, min(columns - first, (int64_t)INT32_MAX));
    TurnSet turns = {0, TURNS == SPAN_TURNS && first < 0};
    for (int turn = 0; turn < TURNS; turn++) {
        turns.count += turn_offset<N, TURNS>(turn) < left;
    }
    return turns;
}

/* A store that covers only part of a sector is slow. So spans start this many
 * columns before their row, at the start of a sector. */
template <typename T> constexpr int SECTOR_ELEMENTS = SECTOR_BYTES / sizeof(T);

template <typename T, int TURNS> __device__ int lead_of(const void *matrix, int64_t row_start)
{
    uint64_t element = (uintptr_t)matrix / sizeof(T) + row_start;
    return TURNS == SPAN_TURNS ? (int)(element % SECTOR_ELEMENTS<T>) : 0;
}

/* How many cover a row, whatever its lead. None for a row that would leave most of one empty. */
static inline int64_t spans_for(const ww_layer_norm_args *args)
{
    int64_t longest_lead = SECTOR_BYTES / (int64_t)ww_type_bytes(args->type) - 1;
    return args->columns > SPAN / 2 ? ww_ceil_div(args->columns + longest_lead, SPAN) : 0;
}

/* The pieces of other turns are made of `fill`, and so are all of them if there is no matrix. */
template <typename T, int N, int TURNS>
__device__ Share<T, N, TURNS> load_share(const void *matrix, int64_t first, TurnSet turns,
                                         float fill = 0)
{
    Values<N> fills;
    for (int i = 0; i < N; i++) {
        fills.elements[i] = fill;
    }
    Share<T, N, TURNS> share;
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        /* Working this out only where it is used makes the backward pass's code longer. */
        /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm) */
        const T *from = (const T *)matrix + first + turn_offset<N, TURNS>(turn);
        bool exists = matrix && has_turn(turns, turn);
        share.pieces[turn] = exists ? share.loaded(from) : share.rounded(fills);
    }
    return share;
}

/* One turn's piece of a share. */
template <typename T, int TURNS, int N>
__device__ void store_turn(void *matrix, int64_t first, int turn, Values<N> values)
{
    T *to = (T *)matrix + first + turn_offset<N, TURNS>(turn);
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
                             int64_t first, TurnSet turns)
{
    Share<T, N, TURNS> biases = load_share<T, N, TURNS>(args->bias, column, turns);
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        if (has_turn(turns, turn)) {
            Values<N> x = row.at(turn);
            Values<N> weight = weights.at(turn);
            Values<N> output = biases.at(turn);
            for (int i = 0; i < N; i++) {
                output.elements[i] += normalise(x.elements[i], norm) * weight.elements[i];
            }
            store_turn<T, TURNS>(args->output, first, turn, output);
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
