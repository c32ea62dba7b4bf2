/* The lesson's products, A^T B in fp32, by cuBLAS. */
#include "../common.h"

#include <cublas_v2.h>

static void check_cublas(cublasStatus_t status)
{
    if (status != CUBLAS_STATUS_SUCCESS) {
        fprintf(stderr, "cuBLAS: %s\n", cublasGetStatusString(status));
        exit(EXIT_WRONG);
    }
}

/* cuBLAS stores by columns, so it is asked for the transpose of the product, and B goes first. */
void multiply_by_cublas(const ww_matmul_args *p, cudaStream_t stream)
{
    static cublasHandle_t handle;
    if (!handle) {
        check_cublas(cublasCreate(&handle));
    }
    const float one = 1;
    const float zero = 0;
    check_cublas(cublasSetStream(handle, stream));
    check_cublas(cublasSgemmStridedBatched(
        handle, CUBLAS_OP_N, CUBLAS_OP_T, (int)p->n, (int)p->m, (int)p->k, &one,
        (const float *)p->b.data, (int)p->b.stride, p->b.batch_stride, (const float *)p->a.data,
        (int)p->a.stride, p->a.batch_stride, &zero, (float *)p->c, (int)p->c_stride,
        p->c_batch_stride, (int)p->batches));
}
