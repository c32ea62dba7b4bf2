/* Meet the budget.
 *
 * Set D = clamp(A B + C), where clamp limits a value to the range from -1 to 1. A is m x k, B is
 * k x n, and C and D are m x n. All hold floats and are stored by rows.
 *
 * The starter is right. But it clamps in a second kernel, and its tile is far too wide for this
 * program, in which n is usually 32. Change the types, and write no kernel.
 *
 * The budget, at m=256 n=32 k=128: one launch, and two fifths of the starter's instructions. */
#include <cutlass/epilogue/thread/linear_combination_generic.h>
#include <cutlass/gemm/device/gemm.h>

using cutlass::gemm::GemmShape;
using cutlass::layout::RowMajor;

/* A function as a type, which is how an epilogue takes what it applies to each element: its
 * activation. T is one value or an array of them, and CUTLASS's minimum and maximum take either. */
template <typename T> struct Clamp {
    __host__ __device__ T operator()(const T &value) const
    {
        return cutlass::minimum<T>()(cutlass::maximum<T>()(value, -1.0f), 1.0f);
    }
};

#ifdef STARTER
using BlockTile = GemmShape<128, 128, 8>;
using WarpTile = GemmShape<32, 64, 8>;
using Epilogue = cutlass::epilogue::thread::LinearCombination<float, 1>;

__global__ void clamp_all(float *d, size_t count)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        d[i] = Clamp<float>()(d[i]);
    }
}
#else
using BlockTile = GemmShape<128, 32, 8>;
using WarpTile = GemmShape<64, 32, 8>;
using Epilogue = cutlass::epilogue::thread::LinearCombinationGeneric<Clamp, float, 1>;
#endif

using Gemm = cutlass::gemm::device::Gemm<float, RowMajor, float, RowMajor, float, RowMajor, float,
                                         cutlass::arch::OpClassSimt, cutlass::arch::Sm50, BlockTile,
                                         WarpTile, GemmShape<1, 1, 1>, Epilogue>;

/* Returns CUTLASS's status, which is zero for success. */
extern "C" int clamped_product(const float *a, const float *b, const float *c, float *d, int m,
                               int n, int k)
{
    Gemm gemm;
    auto status = gemm({{m, n, k}, {a, k}, {b, n}, {c, n}, {d, n}, {1.0f, 1.0f}});
#ifdef STARTER
    size_t count = (size_t)m * n;
    clamp_all<<<(count + 255) / 256, 256>>>(d, count);
#endif
    return (int)status;
}
