/* A kernel that needs nothing of the one ahead of it can run beside that. */
#pragma once

#include "kernels/ptx.cuh"

/* For a kernel that starts early and may never wait: whoever waits for it has then waited for the
 * earlier ones too. */
__device__ inline void end_after_previous_kernel(void)
{
    if (blockIdx.x == gridDim.x - 1) {
        wait_for_previous_kernel();
    }
}

/* What __stcs() does, which Clang lacks for this type: L2 evicts the line first. */
__device__ inline void store_streaming(float4 *to, float4 value)
{
    asm volatile("st.global.cs.v4.f32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(to), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)
                 : "memory");
}
