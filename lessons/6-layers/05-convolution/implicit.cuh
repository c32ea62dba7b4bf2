/* A tiled product on the tensor cores, whose operands are gathered as they are needed. */
#pragma once

#include "geometry.cuh"

#include <mma.h>
#include <type_traits>

namespace wmma = nvcuda::wmma;

/* A block has TILE x TILE sums, and each of its eight warps has DOWN x ACROSS fragments of them. */
enum { TILE = 128, DEPTH = 64, FRAGMENT = 16, DOWN = 2, ACROSS = 4, WARP = 32 };

typedef wmma::fragment<wmma::accumulator, FRAGMENT, FRAGMENT, FRAGMENT, float> Sums;

/* A piece of one operand, laid out as its matrix is. The index that is summed over, k, runs either
 * along the rows or down them. */
template <bool ALONG_K> struct alignas(32) Slab {
    static const int ROWS = ALONG_K ? TILE : DEPTH;
    static const int COLUMNS = ALONG_K ? DEPTH : TILE;
    static const int STRIDE = COLUMNS + VECTOR; /* which spreads a column over the banks */
    __half cells[ROWS][STRIDE];
};

/* All that makes this product a convolution is the call of load_run. */
template <Matrix MATRIX, int WIDTH, bool ALONG_K>
__device__ void gather(const Layer &layer, int outer, int k, Slab<ALONG_K> *slab)
{
    const int across = Slab<ALONG_K>::COLUMNS / WIDTH;
    int top = ALONG_K ? outer : k;
    int left = ALONG_K ? k : outer;
    int column = (int)threadIdx.x % across * WIDTH;
#pragma unroll 4
    for (int first = 0; first < Slab<ALONG_K>::ROWS; first += THREADS / across) {
        int row = first + (int)threadIdx.x / across;
        *(Run<WIDTH> *)&slab->cells[row][column] =
            load_run<MATRIX, WIDTH>(layer, top + row, left + column);
    }
}

__device__ inline int fragment_top(int i)
{
    return ((int)threadIdx.x / WARP / 2 * DOWN + i) * FRAGMENT;
}

__device__ inline int fragment_left(int j)
{
    return ((int)threadIdx.x / WARP % 2 * ACROSS + j) * FRAGMENT;
}

template <typename Fragment, bool ALONG_K>
__device__ void load_fragment(Fragment &fragment, const Slab<ALONG_K> *slab, int outer, int k)
{
    const __half *corner = ALONG_K ? &slab->cells[outer][k] : &slab->cells[k][outer];
    wmma::load_matrix_sync(fragment, corner, Slab<ALONG_K>::STRIDE);
}

template <bool A_ALONG_K, bool B_ALONG_K>
__device__ void multiply_slabs(const Slab<A_ALONG_K> *a, const Slab<B_ALONG_K> *b,
                               Sums sums[DOWN][ACROSS])
{
    typedef std::conditional_t<A_ALONG_K, wmma::row_major, wmma::col_major> OrderOfA;
    typedef std::conditional_t<B_ALONG_K, wmma::col_major, wmma::row_major> OrderOfB;
    wmma::fragment<wmma::matrix_a, FRAGMENT, FRAGMENT, FRAGMENT, __half, OrderOfA> of_a[DOWN];
    wmma::fragment<wmma::matrix_b, FRAGMENT, FRAGMENT, FRAGMENT, __half, OrderOfB> of_b;
#pragma unroll 1
    for (int k = 0; k < DEPTH; k += FRAGMENT) {
        for (int i = 0; i < DOWN; i++) {
            load_fragment(of_a[i], a, fragment_top(i), k);
        }
        for (int j = 0; j < ACROSS; j++) {
            load_fragment(of_b, b, fragment_left(j), k);
            for (int i = 0; i < DOWN; i++) {
                wmma::mma_sync(sums[i][j], of_a[i], of_b, sums[i][j]);
            }
        }
    }
}

/* Through shared memory, since the fragment may hang over an edge, and T may not be float. */
template <typename T>
__device__ void store_fragment(const Sums &sums, T *c, Size size, int top, int left)
{
    __shared__ __align__(32) float of_warps[THREADS / WARP][FRAGMENT * FRAGMENT];
    float *cells = of_warps[threadIdx.x / WARP];
    wmma::store_matrix_sync(cells, sums, FRAGMENT, wmma::mem_row_major);
    __syncwarp();
#pragma unroll 1
    for (int i = (int)threadIdx.x % WARP; i < FRAGMENT * FRAGMENT; i += WARP) {
        int row = top + i / FRAGMENT;
        int column = left + i % FRAGMENT;
        if (row < size.rows && column < size.columns) {
            c[(int64_t)row * size.columns + column] = cells[i];
        }
    }
    __syncwarp(); /* the cells are free for the next fragment */
}

/* C = A B, with either transposed as its ALONG_K says. Blocks with different blockIdx.z take
 * different slabs of k, and write a C each. */
template <int WIDTH, Matrix A, bool A_ALONG_K, Matrix B, bool B_ALONG_K, typename T>
__global__ void __launch_bounds__(THREADS, 2) multiply_gathered(Layer layer, T *c, Size size)
{
    __shared__ Slab<A_ALONG_K> a;
    __shared__ Slab<B_ALONG_K> b;
    int top = (int)blockIdx.x * TILE;
    int left = (int)blockIdx.y * TILE;
    int depth = A_ALONG_K ? size_of(layer, A).columns : size_of(layer, A).rows;
    Sums sums[DOWN][ACROSS];
    for (int i = 0; i < DOWN * ACROSS; i++) {
        wmma::fill_fragment(sums[i / ACROSS][i % ACROSS], 0.0f);
    }
    for (int k = (int)blockIdx.z * DEPTH; k < depth; k += (int)gridDim.z * DEPTH) {
        gather<A, WIDTH>(layer, top, k, &a);
        gather<B, WIDTH>(layer, left, k, &b);
        __syncthreads(); /* the slabs are complete */
        multiply_slabs(&a, &b, sums);
        __syncthreads(); /* and now free */
    }
    c += (int64_t)blockIdx.z * size.rows * size.columns;
#pragma unroll
    for (int i = 0; i < DOWN * ACROSS; i++) {
        store_fragment(sums[i / ACROSS][i % ACROSS], c, size, top + fragment_top(i / ACROSS),
                       left + fragment_left(i % ACROSS));
    }
}
