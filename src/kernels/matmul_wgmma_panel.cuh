/* How wgmma is told where a panel lies. */
#pragma once

#include "kernels/matmul_tensor.cuh"
#include "kernels/ptx_wgmma.cuh"

template <bool ALONG_K> __device__ uint64_t step_descriptor(const Panel *panel, int step)
{
    const int step_bytes = ALONG_K ? STEP_BYTES : PANEL_BYTES / SLAB_STEPS;
    return matrix_descriptor(panel, PANEL_BYTES) + step * step_bytes / 16;
}
