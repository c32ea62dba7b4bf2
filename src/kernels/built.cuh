/* What a kernel was built as, for the current device. Planning one call may ask dozens of times,
 * and the runtime takes a microsecond to answer, so each thread keeps the answer. */
#pragma once

#include <cuda_runtime_api.h>

template <auto KERNEL> static cudaFuncAttributes built_attributes(void)
{
    static thread_local int known_device = -1;
    static thread_local cudaFuncAttributes built;
    int device = 0;
    if (cudaGetDevice(&device) != cudaSuccess || device != known_device) {
        built = {};
        bool is_known = cudaFuncGetAttributes(&built, (const void *)KERNEL) == cudaSuccess;
        known_device = is_known ? device : -1;
    }
    return built;
}
