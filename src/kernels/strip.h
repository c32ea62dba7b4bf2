/* When Hopper's kernels that work on strips of rows (strip.cuh) suit a dense layer. */
#pragma once

#include "kernels/host.h"

#include <warpwise/dense.h>

enum {
    STRIP_ROWS = 128,   /* that a block works on at once */
    TILE_COLUMNS = 192, /* of the kernels that cut a strip into tiles */
};

static inline int64_t strips_for(int64_t rows)
{
    return ww_ceil_div(rows, STRIP_ROWS);
}

static inline int64_t tiles_of(const ww_dense_args *dense)
{
    return strips_for(dense->rows) * ww_ceil_div(dense->outputs, TILE_COLUMNS);
}

#ifdef __cplusplus

#include "kernels/matmul_engine.h"
#include "kernels/units.cuh"

template <typename... Pointers> static bool are_vectors(Pointers... pointers)
{
    return ((pointers && ww_is_aligned(pointers, VECTOR_BYTES)) && ...);
}

static inline bool is_count(int64_t count, int64_t most)
{
    return count > 0 && count <= most;
}

static inline bool suits_strips(const ww_dense_args *dense, bool is_transposed = false)
{
    const int64_t most_columns = 1 << 20;
    return dense->type == WW_BF16 && is_count(dense->rows, 65535 * STRIP_ROWS) &&
           is_count(dense->inputs, most_columns) && is_count(dense->outputs, most_columns) &&
           dense->inputs % 8 == 0 && dense->outputs % 8 == 0 &&
           dense->weight_is_transposed == is_transposed;
}

/* The pieces of work are large, so a last wave with few of them costs more than they save. */
static inline bool fills_hopper(int64_t pieces)
{
    int64_t at_once = ww_current_device().multiprocessors;
    return is_count(pieces, INT32_MAX / 2) &&
           4 * pieces >= 3 * ww_ceil_div(pieces, at_once) * at_once && has_wgmma();
}

#endif
