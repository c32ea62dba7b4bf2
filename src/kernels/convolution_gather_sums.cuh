/* The two ways in which the general kernel multiplies its slabs. Each keeps 64 sums in a thread. */
#pragma once

#include "kernels/convolution_gather_feed.cuh"
#include "kernels/fragments.cuh"
#include "kernels/ptx_mma.cuh"

#include <type_traits>

/* How much of a tile and a slab exists. */
typedef struct Extent {
    int rows, columns, depth;
} Extent;

/* On the tensor cores, a warp has 32 whole rows. */
template <typename T, bool A_ALONG_K, bool B_ALONG_K> struct TensorSums {
    static constexpr Format FORMAT = FORMAT_OF<T>;
    static constexpr int WARP_ROWS = 32;
    float sums[WARP_ROWS / 16][TILE_COLUMNS / 8][4];

    /* 16 x 16 elements. mma.sync wants A's four matrices in another order than B's. */
    template <bool IS_A, int OUTER, bool ALONG_K>
    __device__ static void load(unsigned words[4], const Slab<T, OUTER, ALONG_K> &slab, int outer,
                                int k)
    {
        int line = (int)threadIdx.x % 8;
        int matrix = (int)threadIdx.x / 8 % 4;
        outer += 8 * (IS_A ? matrix % 2 : matrix / 2) + (ALONG_K ? line : 0);
        k += 8 * (IS_A ? matrix / 2 : matrix % 2) + (ALONG_K ? 0 : line);
        load_matrices<!ALONG_K>(words, slab.at(outer, k));
    }

    __device__ void add(const Slab<T, TILE_ROWS, A_ALONG_K> &a,
                        const Slab<T, TILE_COLUMNS, B_ALONG_K> &b, Extent extent)
    {
        int top = (int)threadIdx.x / WARP_LANES * WARP_ROWS;
        if (top >= extent.rows) {
            return;
        }
        for (int k = 0; k < extent.depth; k += STEP_DEPTH) {
            unsigned a_words[WARP_ROWS / 16][4], b_words[TILE_COLUMNS / 16][4];
#pragma unroll
            for (int i = 0; i < WARP_ROWS / 16; i++) {
                load<true>(a_words[i], a, top + 16 * i, k);
            }
#pragma unroll
            for (int j = 0; j < TILE_COLUMNS / 16; j++) {
                load<false>(b_words[j], b, 16 * j, k);
            }
#pragma unroll
            for (int j = 0; j < TILE_COLUMNS / 8; j++) {
                for (int i = 0; i < WARP_ROWS / 16; i++) {
                    multiply_add<FORMAT>(sums[i][j], a_words[i], &b_words[j / 2][j % 2 * 2]);
                }
            }
        }
    }

    __device__ void write(SumTile *tile) const
    {
        unsigned lane = threadIdx.x % WARP_LANES;
        unsigned top = threadIdx.x / WARP_LANES * WARP_ROWS + lane / 4;
#pragma unroll
        for (int i = 0; i < WARP_ROWS / 8; i++) {
#pragma unroll
            for (int j = 0; j < TILE_COLUMNS / 8; j++) {
                const float *pair = &sums[i / 2][j][i % 2 * 2];
                *(float2 *)&tile->cells[top + 8 * i][8 * j + lane % 4 * 2] = {pair[0], pair[1]};
            }
        }
    }
};

/* On the fp32 cores, a thread has 8 rows and 8 columns, and takes 4 values of k at a time. */
template <typename T, bool A_ALONG_K, bool B_ALONG_K> struct PlainSums {
    static constexpr int OWN = 8;
    static constexpr int THREADS_ACROSS = TILE_COLUMNS / OWN;
    float sums[OWN][OWN];

    /* A thread's i-th row or column. Neighbouring threads read neighbouring lines of a slab, or
     * neighbouring fours in one line, and so meet in no bank. */
    template <int OUTER, bool ALONG_K> __device__ static int own(int thread, int i)
    {
        return ALONG_K ? thread + i * (OUTER / OWN) : 4 * thread + i % 4 + i / 4 * (OUTER / 2);
    }

    template <int OUTER, bool ALONG_K>
    __device__ static void load(float (&values)[OWN][4], const Slab<T, OUTER, ALONG_K> &slab,
                                int thread, int k)
    {
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            int outer = own<OUTER, ALONG_K>(thread, ALONG_K ? i : i / 4 * 4);
            Values<4> four = widen(load_piece<4>(slab.at(outer, ALONG_K ? k : k + i % 4)));
            for (int e = 0; e < 4; e++) {
                (ALONG_K ? values[i][e] : values[i / 4 * 4 + e][i % 4]) = four.elements[e];
            }
        }
    }

    __device__ void add(const Slab<T, TILE_ROWS, A_ALONG_K> &a,
                        const Slab<T, TILE_COLUMNS, B_ALONG_K> &b, Extent extent)
    {
#pragma unroll 1
        for (int k = 0; k < extent.depth; k += 4) {
            float a_values[OWN][4], b_values[OWN][4];
            load(a_values, a, (int)threadIdx.x / THREADS_ACROSS, k);
            load(b_values, b, (int)threadIdx.x % THREADS_ACROSS, k);
#pragma unroll
            for (int e = 0; e < 4; e++) {
#pragma unroll
                for (int cell = 0; cell < OWN * OWN; cell++) {
                    int i = cell / OWN;
                    int j = cell % OWN;
                    sums[i][j] = fmaf(a_values[i][e], b_values[j][e], sums[i][j]);
                }
            }
        }
    }

    __device__ void write(SumTile *tile) const
    {
#pragma unroll
        for (int cell = 0; cell < OWN * OWN; cell++) {
            int row = own<TILE_ROWS, A_ALONG_K>((int)threadIdx.x / THREADS_ACROSS, cell / OWN);
            int column =
                own<TILE_COLUMNS, B_ALONG_K>((int)threadIdx.x % THREADS_ACROSS, cell % OWN);
            tile->cells[row][column] = sums[cell / OWN][cell % OWN];
        }
    }
};

#if __CUDA_ARCH__ >= 800
template <typename T> constexpr bool HAS_TENSOR_CORES = sizeof(T) == 2;
#else
template <typename T> constexpr bool HAS_TENSOR_CORES = std::is_same_v<T, __half>;
#endif

template <typename T, bool A_ALONG_K, bool B_ALONG_K>
using Sums = std::conditional_t<HAS_TENSOR_CORES<T>, TensorSums<T, A_ALONG_K, B_ALONG_K>,
                                PlainSums<T, A_ALONG_K, B_ALONG_K>>;
