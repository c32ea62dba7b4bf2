/* Hopper's tensor-core instructions, which four warps (a warpgroup) start together and which then
 * run on their own. They exist only in code that is built for sm_90a. */
#pragma once

#include "kernels/ptx_mma.cuh"

enum { WARPGROUP_WARPS = 4, WARPGROUP_THREADS = WARPGROUP_WARPS * WARP_LANES };

/* Describes a matrix in shared memory whose rows of 128 bytes are swizzled as TMA does it. Groups
 * of 8 rows follow each other. If k runs down the rows, the next 64 columns are `panel_bytes` on.
 */
__device__ inline uint64_t matrix_descriptor(const void *start, unsigned panel_bytes)
{
    const uint64_t group_bytes = 8 * 128;
    const uint64_t swizzle_128_bytes = 1;
    return (shared_address(start) & 0x3ffff) >> 4 | (uint64_t)(panel_bytes >> 4) << 16 |
           (group_bytes >> 4) << 32 | swizzle_128_bytes << 62;
}

/* Comes before the first wgmma, and whenever other instructions have touched its registers. */
__device__ inline void wgmma_fence(void)
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void wgmma_commit(void)
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits until at most PENDING committed groups still run. */
template <int PENDING> __device__ void wgmma_wait(void)
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(PENDING) : "memory");
}

/* The compiler does not know that the sums change until the wait. This keeps their uses after it.
 */
template <int COUNT> __device__ void pin_registers(float (&sums)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        asm volatile("" : "+f"(sums[i]) : : "memory");
    }
}

/* A warpgroup gives registers up, or takes those that another has given up. */
template <int COUNT> __device__ void shrink_registers(void)
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(COUNT));
}

template <int COUNT> __device__ void grow_registers(void)
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(COUNT));
}

/* Inline PTX names each register, so the lists are spelt out. */
// clang-format off
#define WGMMA_NAMES_32 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA_NAMES_64 WGMMA_NAMES_32 ", " \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA_NAMES_96 WGMMA_NAMES_64 ", " \
    "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define WGMMA_NAMES_128 WGMMA_NAMES_96 ", " \
    "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, " \
    "%111, %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, " \
    "%125, %126, %127"
#define WGMMA_NAMES_36 WGMMA_NAMES_32 ", %32, %33, %34, %35"
#define WGMMA_NAMES_68 WGMMA_NAMES_64 ", %64, %65, %66, %67"
#define WGMMA_NAMES_100 WGMMA_NAMES_96 ", %96, %97, %98, %99"
#define WGMMA_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define WGMMA_SUMS_16(i) \
    WGMMA_SUMS_4(i), WGMMA_SUMS_4(i + 4), WGMMA_SUMS_4(i + 8), WGMMA_SUMS_4(i + 12)
#define WGMMA_SUMS_32(i) WGMMA_SUMS_16(i), WGMMA_SUMS_16(i + 16)
#define WGMMA_SUMS_64(i) WGMMA_SUMS_32(i), WGMMA_SUMS_32(i + 32)
#define WGMMA_SUMS_96(i) WGMMA_SUMS_64(i), WGMMA_SUMS_32(i + 64)
#define WGMMA_SUMS_128(i) WGMMA_SUMS_64(i), WGMMA_SUMS_64(i + 64)
#define WGMMA_SUMS_36(i) WGMMA_SUMS_32(i), WGMMA_SUMS_4(i + 32)
#define WGMMA_SUMS_68(i) WGMMA_SUMS_64(i), WGMMA_SUMS_4(i + 64)
#define WGMMA_SUMS_100(i) WGMMA_SUMS_96(i), WGMMA_SUMS_4(i + 96)

#define WGMMA(shape_and_types, count, inputs, flags) \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, " inputs ";\n" \
                 "wgmma.mma_async.sync.aligned." shape_and_types " {" WGMMA_NAMES_##count "}, " \
                 flags "; }" \
                 : WGMMA_SUMS_##count(0) \
                 : "r"((int)adds), "l"(a), "l"(b), "n"((int)!A_ALONG_K), "n"((int)!B_ALONG_K))

/* The five inputs are numbered on from the sums. TF32 has no flags for transposition. */
#define WGMMA_IN_FORMAT(n, count, i0, i1, i2, i3, i4) \
    if constexpr (FORMAT == FORMAT_F16) { \
        WGMMA("m64n" #n "k16.f32.f16.f16", count, i0 ", 0", \
              i1 ", " i2 ", adds, 1, 1, " i3 ", " i4); \
    } else if constexpr (FORMAT == FORMAT_BF16) { \
        WGMMA("m64n" #n "k16.f32.bf16.bf16", count, i0 ", 0", \
              i1 ", " i2 ", adds, 1, 1, " i3 ", " i4); \
    } else { \
        WGMMA("m64n" #n "k8.f32.tf32.tf32", count, i0 ", 0", i1 ", " i2 ", adds, 1, 1"); \
    }

#define WGMMA_FROM_REGISTERS(shape_and_types, count, a_names, b_name, adds_name, flag) \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, " adds_name ", 0;\n" \
                 "wgmma.mma_async.sync.aligned." shape_and_types " {" WGMMA_NAMES_##count "}, " \
                 "{" a_names "}, " b_name ", adds, 1, 1, " flag "; }" \
                 : WGMMA_SUMS_##count(0) \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"((int)adds), \
                   "n"((int)!B_ALONG_K))

#define WGMMA_FROM_REGISTERS_IN_FORMAT(n, ...) \
    if constexpr (FORMAT == FORMAT_F16) { \
        WGMMA_FROM_REGISTERS("m64n" #n "k16.f32.f16.f16", __VA_ARGS__); \
    } else { \
        WGMMA_FROM_REGISTERS("m64n" #n "k16.f32.bf16.bf16", __VA_ARGS__); \
    }
// clang-format on

/* Starts a product of 64 rows and 2 COUNT columns, over 32 bytes of k, which `adds` to the sums or
 * replaces them. Each warp has 16 of the rows, and holds each 8 columns as multiply_add does.
 * An operand that is not ALONG_K has k running down its rows, which TF32 does not allow. */
template <Format FORMAT, bool A_ALONG_K, bool B_ALONG_K, int COUNT>
__device__ void wgmma(float (&sums)[COUNT], uint64_t a, uint64_t b, bool adds)
{
    if constexpr (COUNT == 32) {
        WGMMA_IN_FORMAT(64, 32, "%32", "%33", "%34", "%35", "%36")
    } else if constexpr (COUNT == 64) {
        WGMMA_IN_FORMAT(128, 64, "%64", "%65", "%66", "%67", "%68")
    } else if constexpr (COUNT == 96) {
        WGMMA_IN_FORMAT(192, 96, "%96", "%97", "%98", "%99", "%100")
    } else if constexpr (COUNT == 36) {
        WGMMA_IN_FORMAT(72, 36, "%36", "%37", "%38", "%39", "%40")
    } else if constexpr (COUNT == 68) {
        WGMMA_IN_FORMAT(136, 68, "%68", "%69", "%70", "%71", "%72")
    } else if constexpr (COUNT == 100) {
        WGMMA_IN_FORMAT(200, 100, "%100", "%101", "%102", "%103", "%104")
    } else {
        static_assert(COUNT == 128, "no list of registers has this length");
        WGMMA_IN_FORMAT(256, 128, "%128", "%129", "%130", "%131", "%132")
    }
}

/* The same for 16-bit elements, with each warp's rows of A in registers, as multiply_add takes
 * them. They too must be left alone until the wait. */
template <Format FORMAT, bool B_ALONG_K, int COUNT>
__device__ void wgmma_from_registers(float (&sums)[COUNT], const unsigned a[4], uint64_t b,
                                     bool adds)
{
    static_assert(FORMAT != FORMAT_TF32, "the elements have 16 bits");
    if constexpr (COUNT == 32) {
        WGMMA_FROM_REGISTERS_IN_FORMAT(64, 32, "%32, %33, %34, %35", "%36", "%37", "%38")
    } else if constexpr (COUNT == 36) {
        WGMMA_FROM_REGISTERS_IN_FORMAT(72, 36, "%36, %37, %38, %39", "%40", "%41", "%42")
    } else {
        static_assert(COUNT == 64, "no list of registers has this length");
        WGMMA_FROM_REGISTERS_IN_FORMAT(128, 64, "%64, %65, %66, %67", "%68", "%69", "%70")
    }
}
