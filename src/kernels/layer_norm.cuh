/* What the two passes of layer normalisation share. */
#pragma once

#include "kernels/rows.cuh"

#include <warpwise/layer_norm.h>

/* A vector of the weight or the bias, either of which may be absent. */
template <typename T>
__device__ Packed<T> load_parameter(const void *parameter, int64_t column, int64_t columns,
                                    float absent)
{
    if (!parameter || column >= columns) {
        return pack_copies<T>(absent);
    }
    return load_up_to((const T *)parameter + column, columns - column);
}

static inline ww_status check_layer_norm_shape(const char *operation,
                                               const ww_layer_norm_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    return check_rows(operation, args->type, args->rows, args->columns);
}
