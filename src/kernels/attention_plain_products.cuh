/* Attention's two kinds of product on the fp32 cores, a tile of 64 x 64 at a time. Each fetches its
 * operands anew, as floats, which costs little beside the arithmetic and suits any head size. */
#pragma once

#include "kernels/attention_tiles.cuh"
#include "kernels/vectors.cuh"

enum {
    TILE = 64,
    PITCH = TILE + 4, /* so that the vectors of 8 rows lie in different banks */
    ROW_LANES = 8,
    THREADS = 128,
    THREAD_COLUMNS = TILE / ROW_LANES,
    ROW_GAP = THREADS / ROW_LANES,
    THREAD_ROWS = TILE / ROW_GAP,
};

typedef struct alignas(VECTOR_BYTES) PlainTiles {
    float left[TILE][PITCH], right[TILE][PITCH];
} PlainTiles;

/* A thread's share of a tile. Its rows are `row_of`. Its columns are `token_of` in a tile of
 * scores, and `feature_of` in a tile of results: either way the lanes read different banks. */
typedef struct Patch {
    float at[THREAD_ROWS][THREAD_COLUMNS];
} Patch;

__device__ inline int row_of(int i)
{
    return threadIdx.x / ROW_LANES + i * ROW_GAP;
}

__device__ inline int token_of(int j)
{
    return threadIdx.x % ROW_LANES + j * ROW_LANES;
}

__device__ inline int feature_of(int j)
{
    return (threadIdx.x % ROW_LANES + j / 4 * ROW_LANES) * 4 + j % 4;
}

/* The type is looked at here and not made a template's parameter, so that there is one kernel. */
__device__ inline float read_element(const char *row, int column, ww_type type)
{
    if (type == WW_F32) {
        return ((const float *)row)[column];
    }
    unsigned short bits = ((const unsigned short *)row)[column];
    return type == WW_F16 ? __half2float(__ushort_as_half(bits))
                          : __uint_as_float((unsigned)bits << 16);
}

__device__ inline void write_element(char *row, int column, ww_type type, float value)
{
    if (type == WW_F32) {
        ((float *)row)[column] = value;
    } else if (type == WW_F16) {
        ((__half *)row)[column] = value;
    } else {
        ((__nv_bfloat16 *)row)[column] = value;
    }
}

/* Call wait_for_copies before the barrier that follows. */
__device__ inline void load_tile(float tile[TILE][PITCH], const ww_attention_args *args,
                                 HeadRows rows, int first_row, int first_column)
{
    const char *corner = rows.data + first_row * rows.step;
    int row_count = rows.count - first_row;
    int column_count = (int)args->head_size - first_column;
    bool is_aligned = ((uintptr_t)rows.data | rows.step | args->head_size * 4) % VECTOR_BYTES == 0;
    if (args->type == WW_F32 && is_aligned) {
        int column = threadIdx.x % (TILE / 4) * 4;
#pragma unroll 4
        for (int row = threadIdx.x / (TILE / 4); row < TILE; row += THREADS / (TILE / 4)) {
            const float *from = (const float *)(corner + row * rows.step) + first_column + column;
            copy_or_clear(&tile[row][column], from, row < row_count && column < column_count);
        }
        return;
    }
    int column = threadIdx.x % TILE;
#pragma unroll 4
    for (int row = threadIdx.x / TILE; row < TILE; row += THREADS / TILE) {
        bool exists = row < row_count && column < column_count;
        const char *from = corner + row * rows.step;
        tile[row][column] = exists ? read_element(from, first_column + column, args->type) : 0;
    }
}

__device__ inline Floats<float> four_at(const float *from)
{
    return unpack(load_vector(from));
}

/* The dot product of each of a tile of `own` rows with each of a tile of `other` rows. */
__device__ inline Patch dot_rows(PlainTiles *tiles, const ww_attention_args *args, HeadRows own,
                                 int own_first, HeadRows other, int other_first)
{
    Patch dots = {};
    for (int start = 0; start < (int)args->head_size; start += TILE) {
        __syncthreads(); /* the last product is done with the tiles */
        load_tile(tiles->left, args, own, own_first, start);
        load_tile(tiles->right, args, other, other_first, start);
        wait_for_copies();
        __syncthreads();
        int depth = min((int)args->head_size - start, (int)TILE);
#pragma unroll 1
        for (int k = 0; k < depth; k += 4) {
            for (int j = 0; j < THREAD_COLUMNS; j++) {
                Floats<float> right = four_at(&tiles->right[token_of(j)][k]);
                for (int i = 0; i < THREAD_ROWS; i++) {
                    Floats<float> left = four_at(&tiles->left[row_of(i)][k]);
                    for (int e = 0; e < 4; e++) {
                        dots.at[i][j] += left.elements[e] * right.elements[e];
                    }
                }
            }
        }
    }
    return dots;
}

/* Adds to each row of `sums` a tile of `other` rows, each times its weight. Of a head that is wider
 * than a tile, the block has the features that blockIdx.y says. */
__device__ inline void add_weighted_rows(Patch *sums, const Patch *weights, PlainTiles *tiles,
                                         const ww_attention_args *args, HeadRows other,
                                         int other_first)
{
    __syncthreads(); /* the last product is done with the tiles */
    load_tile(tiles->right, args, other, other_first, blockIdx.y * TILE);
    for (int i = 0; i < THREAD_ROWS; i++) {
        for (int j = 0; j < THREAD_COLUMNS; j++) {
            tiles->left[row_of(i)][token_of(j)] = weights->at[i][j];
        }
    }
    wait_for_copies();
    __syncthreads();
    int depth = min(other.count - other_first, (int)TILE);
#pragma unroll 1
    for (int k = 0; k < depth; k += 4) {
        for (int e = 0; e < 4; e++) {
            for (int j = 0; j < THREAD_COLUMNS; j++) {
                float right = four_at(&tiles->right[k + e][feature_of(j - j % 4)]).elements[j % 4];
                for (int i = 0; i < THREAD_ROWS; i++) {
                    sums->at[i][j] += four_at(&tiles->left[row_of(i)][k]).elements[e] * right;
                }
            }
        }
    }
}

/* By way of shared memory, so that a warp writes along a row. */
__device__ inline void store_patch(PlainTiles *tiles, const ww_attention_args *args, HeadRows rows,
                                   int first_row, const Patch *patch, float factor)
{
    __syncthreads(); /* the last product or store is done with the tiles */
    for (int i = 0; i < THREAD_ROWS; i++) {
        for (int j = 0; j < THREAD_COLUMNS; j++) {
            tiles->left[row_of(i)][feature_of(j)] = patch->at[i][j] * factor;
        }
    }
    __syncthreads();
    int column = blockIdx.y * TILE + threadIdx.x % TILE;
    int row_count = column < args->head_size ? min(rows.count - first_row, (int)TILE) : 0;
#pragma unroll 1
    for (int row = threadIdx.x / TILE; row < row_count; row += THREADS / TILE) {
        write_element(rows.data + (first_row + row) * rows.step, column, args->type,
                      tiles->left[row][threadIdx.x % TILE]);
    }
}
