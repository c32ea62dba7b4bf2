/* How the general kernel moves tiles of a view to and from shared memory. The spots of a tile's
 * lines and columns are worked out once, into tables, so that an element costs only their sum. */
#pragma once

#include "kernels/convolution_views.cuh"
#include "kernels/pieces.cuh"
#include "kernels/ptx.cuh"

enum {
    THREADS = 128,
    TILE_ROWS = 128,
    TILE_COLUMNS = 64,
    SLAB_BYTES = 128, /* of k, the index that is summed over */
    STEP_DEPTH = 16,  /* a slab is multiplied in whole steps, which are filled up with zeros */
};

template <typename T> constexpr int SLAB_DEPTH = SLAB_BYTES / sizeof(T);

/* One slab of an operand, for OUTER rows or columns of the product. It lies as its view does, with
 * k either along its lines or down them. The spare vector puts 8 lines in different banks. */
template <typename T, int OUTER, bool ALONG_K> struct alignas(VECTOR_BYTES) Slab {
    static constexpr int LINES = ALONG_K ? OUTER : SLAB_DEPTH<T>;
    static constexpr int COLUMNS = ALONG_K ? SLAB_DEPTH<T> : OUTER;
    T cells[LINES][COLUMNS + VECTOR_ELEMENTS<T>];

    __device__ const T *at(int outer, int k) const
    {
        return ALONG_K ? &cells[outer][k] : &cells[k][outer];
    }
};

/* The spots of some lines or columns. Those from `count` on are outside. */
typedef struct Table {
    const Spot *spots;
    int count;
} Table;

template <typename T, int LINES, int COLUMNS>
__device__ void copy_vectors(const View &view, const Spot *lines, const Spot *columns,
                             T (*cells)[COLUMNS + VECTOR_ELEMENTS<T>])
{
    const int across = COLUMNS / VECTOR_ELEMENTS<T>;
    unsigned column = threadIdx.x % across * VECTOR_ELEMENTS<T>;
    Spot column_spot = columns[column];
    const T *start = (const T *)view.data + column_spot.offset;
#pragma unroll
    for (unsigned top = 0; top < LINES; top += THREADS / across) {
        unsigned line = top + threadIdx.x / across;
        Spot line_spot = lines[line];
        bool exists = is_inside(view, line_spot, column_spot);
#if __CUDA_ARCH__ >= 800
        copy_some_to_shared(&cells[line][column], start + line_spot.offset,
                            exists ? VECTOR_BYTES : 0);
#else
        store_vector(&cells[line][column],
                     exists ? load_vector(start + line_spot.offset) : Packed<T>{});
#endif
    }
}

/* Threads go along the columns, and only as far as there are any: a 3 x 3 filter on one channel has
 * nine. */
__device__ inline int column_bits(int count)
{
    return 32 - __clz(max(count, (int)STEP_DEPTH) - 1);
}

template <typename T, int LINES, int COLUMNS>
__device__ void copy_elements(const View &view, Table lines, Table columns,
                              T (*cells)[COLUMNS + VECTOR_ELEMENTS<T>])
{
    const int in_flight = 16;
    int bits = column_bits(columns.count);
    unsigned column = threadIdx.x & ((1 << bits) - 1);
    unsigned step = THREADS >> bits;
    Spot column_spot = columns.spots[column];
    const T *start = (const T *)view.data + column_spot.offset;
#pragma unroll 1
    for (unsigned top = threadIdx.x >> bits; top < lines.count; top += in_flight * step) {
        T values[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            /* A thread that runs off the end copies some of its lines twice. */
            Spot line_spot = lines.spots[(top + i * step) % LINES];
            values[i] = is_inside(view, line_spot, column_spot) ? start[line_spot.offset] : T{};
        }
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            cells[(top + i * step) % LINES][column] = values[i];
        }
    }
}

/* Call wait_for_copies before the barrier that hands the slab over. */
template <typename T, int OUTER, bool ALONG_K>
__device__ void copy_slab(const View &view, Table outer, Table k, Slab<T, OUTER, ALONG_K> *slab)
{
    const int lines = Slab<T, OUTER, ALONG_K>::LINES;
    const int columns = Slab<T, OUTER, ALONG_K>::COLUMNS;
    k.count = (k.count + STEP_DEPTH - 1) / STEP_DEPTH * STEP_DEPTH;
    Table down = ALONG_K ? outer : k;
    Table across = ALONG_K ? k : outer;
    if (view.has_vectors) {
        copy_vectors<T, lines, columns>(view, down.spots, across.spots, slab->cells);
    } else {
        copy_elements<T, lines, columns>(view, down, across, slab->cells);
    }
}

typedef struct alignas(VECTOR_BYTES) SumTile {
    float cells[TILE_ROWS][TILE_COLUMNS + VECTOR_ELEMENTS<float>];
} SumTile;

/* A thread stores WIDTH neighbouring columns of every few rows. `bias` is that of the tile. */
template <typename T, int WIDTH>
__device__ void store_tile(const View &view, Table rows, Table columns, const SumTile *tile,
                           const T *bias)
{
    int bits = column_bits(columns.count) - (31 - __clz(WIDTH));
    int column = (int)(threadIdx.x & ((1 << bits) - 1)) * WIDTH;
    if (column >= columns.count) {
        return;
    }
    Values<WIDTH> biases;
    for (int i = 0; i < WIDTH; i++) {
        biases.elements[i] = bias ? (float)bias[column + i] : 0;
    }
    Spot column_spot = columns.spots[column];
    for (int row = (int)threadIdx.x >> bits; row < rows.count; row += THREADS >> bits) {
        Spot row_spot = rows.spots[row];
        Values<WIDTH> sums;
        memcpy(&sums, &tile->cells[row][column], sizeof sums);
        if (is_inside(view, row_spot, column_spot)) {
            store_piece((T *)view.data + row_spot.offset + column_spot.offset,
                        add_scaled(sums, biases));
        }
    }
}

/* A thread for each row, since it is the rows that are neighbours in a weight. */
__device__ inline void store_transposed_tile(float *to, Table rows, Table columns,
                                             const SumTile *tile)
{
    if (threadIdx.x >= rows.count) {
        return;
    }
    to += rows.spots[threadIdx.x].offset;
    for (int column = 0; column < columns.count; column++) {
        to[columns.spots[column].offset] = tile->cells[threadIdx.x][column];
    }
}
