/* A check of an argument whose name is `prefix` and then `name`, such as "stride_" and "width". */
#pragma once

#include "kernels/host.h"

static inline ww_status check_range(const char *operation, const char *prefix, const char *name,
                                    int64_t value, int64_t least, int64_t most)
{
    if (value < least || value > most) {
        return ww_fail(WW_INVALID_ARGUMENT, "%s: %s%s is %lld, and must be from %lld to %lld",
                       operation, prefix, name, (long long)value, (long long)least,
                       (long long)most);
    }
    return WW_SUCCESS;
}
