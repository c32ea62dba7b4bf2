/* The start of any product that a layer makes. */
#pragma once

#include <warpwise/matmul.h>

/* In the layer's type, with no epilogue, and no gaps between C's rows. */
template <typename Layer>
static ww_matmul_args product(const Layer *layer, int64_t m, int64_t n, int64_t k, ww_matrix a,
                              ww_matrix b, void *c)
{
    return {.type = layer->type,
            .m = m,
            .n = n,
            .k = k,
            .a = a,
            .b = b,
            .c = c,
            .c_stride = n,
            .tf32 = layer->tf32};
}
