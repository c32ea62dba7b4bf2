/* The forward pass: some lanes copy each token's row, and add its position on the way. */
#pragma once

#include "kernels/host.h"
#include "kernels/pieces.cuh"
#include "kernels/ptx.cuh"

#include <warpwise/embedding.h>

enum { GATHER_THREADS = 128, PIECES_IN_FLIGHT = 4 };

/* `slope` is the base 2 logarithm of the ratio between the frequencies of two neighbouring columns.
 * The fast sine is accurate only near zero, so whole turns are taken off first. */
template <int N> __device__ Values<N> sinusoids(float position, int column, float slope)
{
    const float turn = 6.2831853f;
    Values<N> values;
    for (int e = 0; e < N; e += 2) {
        float turns = position / turn * quick_exp2((float)((column + e) & ~1) * slope);
        float angle = (turns - rintf(turns)) * turn;
        if constexpr (N == 1) {
            values.elements[0] = column % 2 ? __cosf(angle) : __sinf(angle);
        } else {
            __sincosf(angle, &values.elements[e], &values.elements[e + 1]);
        }
    }
    return values;
}

template <typename T>
__device__ const T *row_or_null(const void *table, int64_t row, int64_t rows, int width)
{
    return row >= 0 && row < rows ? (const T *)table + row * width : NULL;
}

/* threadIdx.y is the token within the block. Without learned positions, position_rows is zero. */
template <typename T, int N>
__global__ void __launch_bounds__(GATHER_THREADS) gather_rows(ww_embedding_args args, float slope)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    unsigned token = blockIdx.x * blockDim.y + threadIdx.y;
    if (token >= args.tokens) {
        return;
    }
    int width = (int)args.width;
    int64_t position = args.first_position + token % (unsigned)args.sequence +
                       (args.device_position ? *args.device_position : 0);
    const T *word = row_or_null<T>(args.table, args.ids[token], args.vocabulary, width);
    const T *learned = row_or_null<T>(args.position_table, position, args.position_rows, width);
    T *output = (T *)args.output + (int64_t)token * width;

    int stride = (int)blockDim.x * N;
#pragma unroll 1
    for (int first = (int)threadIdx.x * N; first < width; first += PIECES_IN_FLIGHT * stride) {
        Piece<T, N> words[PIECES_IN_FLIGHT];
        Piece<T, N> places[PIECES_IN_FLIGHT];
        for (int p = 0; p < PIECES_IN_FLIGHT; p++) {
            int column = first + p * stride;
            words[p] = word && column < width ? load_piece<N>(&word[column]) : Piece<T, N>{};
            places[p] = learned && column < width ? load_piece<N>(&learned[column]) : Piece<T, N>{};
        }
#pragma unroll
        for (int p = 0; p < PIECES_IN_FLIGHT; p++) {
            int column = first + p * stride;
            if (column < width) {
                Values<N> place = args.positions == WW_SINUSOIDAL_POSITIONS
                                      ? sinusoids<N>((float)position, column, slope)
                                      : widen(places[p]);
                store_piece(&output[column], add_scaled(place, widen(words[p]), args.scale));
            }
        }
    }
}
