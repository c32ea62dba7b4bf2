/* What matmul.cu asks of the families of kernels, and of the steps before and after them. */
#pragma once

#include "kernels/host.h"
#include "kernels/matmul_abilities.h"

#include <warpwise/matmul.h>

/* Where the sums go, and what is done to them on the way. All the matrices have C's layout. */
typedef struct Epilogue {
    void *c;
    int64_t rows, columns, stride, batch_stride;
    ww_type type;
    bool is_aligned; /* any four columns that start at a multiple of four make one access */

    const void *bias;
    void *before_activation;
    ww_activation activation;
    const void *other; /* added at the end; or, if `is_gradient`, where to take the slope */
    bool is_gradient;
} Epilogue;

/* k is split into parts of part_depth. Part p of batch b writes matrix b * parts + p. */
typedef struct Plan {
    int tiling;
    int parts, part_depth;
    double microseconds; /* an estimate, good only for ranking plans */
} Plan;

/* The arguments have been checked, `batches` is at least 1, and C is not empty. A tiling or a
 * count of parts that is ANY is the engine's to choose. */
enum { ANY = -1 };
typedef struct Engine {
    int tiling_count;
    Plan (*plan)(const ww_matmul_args *args, int tiling, int parts);
    ww_status (*launch)(const ww_matmul_args *args, Plan plan, Epilogue epilogue, ww_stream stream);
} Engine;

/* The first can only store its sums as they are, and the last needs operands that are aligned. */
const Engine *fp32_engine(void);
const Engine *tiny_engine(void);
const Engine *direct_engine(void);
const Engine *mma_engine(void);
const Engine *wgmma_engine(void);

/* matmul_parts.cu: adds up the parts in `sums`, and passes the totals through the epilogue. */
ww_status launch_add_parts(Epilogue sums, int parts, int64_t batches, Epilogue epilogue,
                           ww_stream stream);

/* matmul_repack.cu: copies an operand of `rows` x `columns`, as the product uses it, to one that
 * differs in its strides, and perhaps in being transposed or of floats. */
typedef struct Repack {
    ww_matrix from, to;
    int64_t rows, columns, batches; /* no batches: nothing to do */
} Repack;
ww_status launch_repack(ww_type from_type, ww_type to_type, Repack a, Repack b, ww_stream stream);

static inline int64_t round_up(int64_t count, int64_t multiple)
{
    return ww_ceil_div(count, multiple) * multiple;
}

/* Of one part of all the batches in the workspace, whose rows are padded to whole vectors. */
static inline int64_t part_elements(const ww_matmul_args *args)
{
    return args->batches * args->m * round_up(args->n, 4);
}

/* Splits k into at most about `wanted` parts, each a multiple of `unit` long. */
static inline Plan split(const ww_matmul_args *args, int tiling, int64_t wanted, int unit)
{
    const int64_t max_depth = 1 << 30;    /* so that a kernel counts k in an int */
    const int64_t max_parts = 1024;       /* enough to fill a card with the smallest blocks */
    const int64_t max_elements = 1 << 24; /* which keeps the parts to 64 MiB */
    int64_t k = ww_max(args->k, 1);
    int64_t room = max_elements / part_elements(args);
    int64_t parts = ww_max(ww_min(ww_min(wanted, room), max_parts), 1);
    int depth = (int)ww_min(round_up(ww_ceil_div(k, parts), unit), max_depth);
    return Plan{tiling, (int)ww_ceil_div(k, depth), depth};
}

/* What the second kernel of a split product adds to its time. */
static inline double adding_microseconds(const ww_matmul_args *args, Plan plan)
{
    const double second_launch = 2.5;
    const double per_element = 0.75e-6;
    return plan.parts > 1 ? second_launch + per_element * plan.parts * (double)part_elements(args)
                          : 0;
}

static inline bool strides_are_aligned(ww_matrix matrix, ww_type type)
{
    return (matrix.stride | matrix.batch_stride) * ww_type_bytes(type) % 16 == 0;
}

static inline bool rows_are_aligned(ww_matrix matrix, ww_type type)
{
    return ww_is_aligned(matrix.data, 16) && strides_are_aligned(matrix, type);
}
