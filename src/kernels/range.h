/* The check of an argument that has limits of its own. */
#pragma once

#include "kernels/host.h"

static inline ww_status check_range(const char *operation, const char *name, int64_t value,
                                    int64_t least, int64_t most)
{
    if (value < least || value > most) {
        return ww_refuse(operation, "%s is %lld, and must be from %lld to %lld", name,
                         (long long)value, (long long)least, (long long)most);
    }
    return WW_SUCCESS;
}
