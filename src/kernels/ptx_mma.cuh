/* The tensor-core instructions of a single warp, from sm_75 on. */
#pragma once

#include "kernels/ptx.cuh"

/* What the tensor cores multiply. They always add in fp32. */
typedef enum Format { FORMAT_F16, FORMAT_BF16, FORMAT_TF32 } Format;

/* Loads four matrices of 8 x 8 16-bit elements. Lanes 8i to 8i + 7 give the rows of matrix i, and
 * lane l gets two neighbours in row l / 4 of each; or with TRANSPOSED, in column l / 4. */
template <bool TRANSPOSED> __device__ void load_matrices(unsigned words[4], const void *row)
{
    if (TRANSPOSED) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared_address(row))
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared_address(row))
                     : "memory");
    }
}

/* The reverse of load_matrices, from sm_90 on. */
__device__ inline void store_matrices(void *row, const unsigned words[4])
{
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(shared_address(row)), "r"(words[0]), "r"(words[1]), "r"(words[2]),
                   "r"(words[3])
                 : "memory");
}

/* Turns a matrix of 8 x 8, of which lane l has two neighbours in row l / 4. */
__device__ inline unsigned transpose_matrix(unsigned word)
{
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
    return word;
}

/* The tensor cores cut a float's last 13 bits off, which would make every product a little small.
 */
__device__ inline unsigned round_to_tf32(unsigned bits)
{
#if __CUDA_ARCH__ >= 800
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
    return bits;
}

#define MMA_SYNC(shape_and_types)                                                                  \
    asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "      \
        "{%0, %1, %2, %3};"                                                                        \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

/* Adds a product of 16 x 8 to `sums`, over 32 bytes of k. Lane l holds columns 2 (l % 4) and the
 * next, of rows l / 4 and l / 4 + 8. Before sm_80 there is only FORMAT_F16, in two halves. */
template <Format FORMAT>
__device__ void multiply_add(float sums[4], const unsigned a[4], const unsigned b[2])
{
#if __CUDA_ARCH__ >= 800
    if (FORMAT == FORMAT_F16) {
        MMA_SYNC("m16n8k16.row.col.f32.f16.f16.f32");
    } else if (FORMAT == FORMAT_BF16) {
        MMA_SYNC("m16n8k16.row.col.f32.bf16.bf16.f32");
    } else {
        MMA_SYNC("m16n8k8.row.col.f32.tf32.tf32.f32");
    }
#else
    for (int half = 0; half < 2; half++) {
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
            "{%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
    }
#endif
}
