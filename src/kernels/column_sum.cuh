/* The column sum, for the library's other operations. */
#pragma once

#include "kernels/activation.cuh"

#include <warpwise/column_sum.h>

/* With an activation, each element is first multiplied by its slope at the same element of `at`.
 * That product is what is summed, and it is stored too. Both have the input's type and stride. */
typedef struct Slope {
    ww_activation activation;
    const void *at;
    void *products;
} Slope;

/* It checks nothing. With a slope, `args.output` may be NULL. */
ww_status launch_column_sum(const char *operation, ww_column_sum_args args, Slope slope,
                            float *workspace, ww_stream stream);

static inline ww_status check_matrix(const char *operation, const char *rows_name, int64_t rows,
                                     const char *columns_name, int64_t columns)
{
    WW_TRY(ww_check_size(operation, rows_name, rows));
    WW_TRY(ww_check_size(operation, columns_name, columns));
    if (rows && columns > ((int64_t)1 << 38) / rows) {
        return ww_refuse(operation, "%s is %lld and %s is %lld, which make over 2^38 elements",
                         rows_name, (long long)rows, columns_name, (long long)columns);
    }
    return WW_SUCCESS;
}
