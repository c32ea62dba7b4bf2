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
