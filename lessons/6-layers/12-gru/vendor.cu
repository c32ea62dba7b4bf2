/* The hoisted rung, with every product by cuBLAS. */
#include "layer.h"

#include <cublas_v2.h>

static cublasOperation_t operation_for(ww_matrix matrix)
{
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS stores by columns, so the operands change places. */
static void multiply_by_cublas(const Layer *, ww_matmul_args p)
{
    static cublasHandle_t handle;
    if (!handle) {
        check_vendor(cublasCreate(&handle));
    }
    const float one = 1;
    const float kept = p.accumulate ? 1 : 0;
    check_vendor(cublasGemmEx(handle, operation_for(p.b), operation_for(p.a), (int)p.n, (int)p.m,
                              (int)p.k, &one, p.b.data, CUDA_R_16F, (int)p.b.stride, p.a.data,
                              CUDA_R_16F, (int)p.a.stride, &kept, p.c,
                              p.c_is_f32 ? CUDA_R_32F : CUDA_R_16F, (int)p.c_stride,
                              CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

void launch_vendor(const Problem *problem)
{
    launch_hoisted_with(problem, multiply_by_cublas);
}
