/* What kernels on the tensor cores need to know of their operands and their sums. */
#pragma once

#include "kernels/ptx_mma.cuh"

#include <cuda_fp16.h>
#include <type_traits>

/* For a type of 16 bits. */
template <typename T>
constexpr Format FORMAT_OF = std::is_same_v<T, __half> ? FORMAT_F16 : FORMAT_BF16;

/* Four neighbouring lanes hold one row of a product's sums. Each gets their total. */
__device__ inline float quad_sum(float value)
{
    value += __shfl_xor_sync(0xffffffff, value, 1);
    return value + __shfl_xor_sync(0xffffffff, value, 2);
}
