/* N neighbouring elements that move in one instruction. Unlike a vector, a piece has the same
 * length in every type, so a lane can read 16-bit values and write them as floats, both coalesced.
 * With N = 1 the same code serves any alignment. */
#pragma once

#include "kernels/vectors.cuh"

template <typename T, int N> struct alignas(N * sizeof(T)) Piece {
    uint32_t words[N / WORD_ELEMENTS<T>];
};

template <typename T> struct Piece<T, 1> {
    T element;
};

template <int N> struct Values {
    float elements[N];
};

template <int N, typename T> __device__ Piece<T, N> load_piece(const T *from)
{
    return *(const Piece<T, N> *)from;
}

template <typename T, int N> __device__ Values<N> widen(Piece<T, N> piece)
{
    Values<N> values;
    if constexpr (N == 1) {
        values.elements[0] = (float)piece.element;
    } else {
        for (int e = 0; e < N; e += WORD_ELEMENTS<T>) {
            widen_word<T>(piece.words[e / WORD_ELEMENTS<T>], &values.elements[e]);
        }
    }
    return values;
}

template <typename T, int N> __device__ Piece<T, N> narrow(Values<N> values)
{
    Piece<T, N> piece;
    if constexpr (N == 1) {
        piece.element = (T)values.elements[0];
    } else {
        for (int e = 0; e < N; e += WORD_ELEMENTS<T>) {
            piece.words[e / WORD_ELEMENTS<T>] = narrow_to_word<T>(&values.elements[e]);
        }
    }
    return piece;
}

template <typename T, int N> __device__ void store_piece(T *to, Values<N> values)
{
    *(Piece<T, N> *)to = narrow<T>(values);
}

template <int N> __device__ Values<N> add_scaled(Values<N> sums, Values<N> values, float scale = 1)
{
    for (int e = 0; e < N; e++) {
        sums.elements[e] = fmaf(values.elements[e], scale, sums.elements[e]);
    }
    return sums;
}
