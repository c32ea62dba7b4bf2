/* Instructions that CUDA C has no name for. */
#pragma once

#include "kernels/units.cuh"

#include <stdint.h>
#include <string.h>

/* PTX takes an address in shared memory as 32 bits. */
__device__ inline unsigned shared_address(const void *pointer)
{
    return (unsigned)__cvta_generic_to_shared(pointer);
}

/* From sm_90 on, a kernel can be started while the one before it drains (see Launch.starts_early).
 * The earlier one allows that, and the later one waits before it touches the earlier one's data. */
__device__ inline void allow_next_kernel(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void wait_for_previous_kernel(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* One instruction each, good to a few ulps. __expf and __fdividef take more, to keep subnormals. */
__device__ inline float quick_exp2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ inline float quick_reciprocal(float x)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* This one keeps subnormals. */
__device__ inline float quick_root(float x)
{
    asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

/* Promised to 11 bits. */
__device__ inline float quick_tanh(float x)
{
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

/* A move that stays in its branch. The compiler would otherwise choose among all the branches'
 * values, with an instruction for each. */
__device__ inline float copy_of(float x)
{
    asm volatile("mov.f32 %0, %0;" : "+f"(x));
    return x;
}

/* The ordinary load, for a pointer that the compiler does not know to be global. */
__device__ inline float load_global(const float *from)
{
    float value;
    asm volatile("ld.global.ca.f32 %0, [%1];" : "=f"(value) : "l"(from) : "memory");
    return value;
}

/* Loads 16 bytes of global memory, and has L2 fetch the 128 around them. */
__device__ inline float4 load_with_neighbours(const float *from)
{
    float4 vector;
    asm volatile("ld.global.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(vector.x), "=f"(vector.y), "=f"(vector.z), "=f"(vector.w)
                 : "l"(__cvta_generic_to_global(from))
                 : "memory");
    return vector;
}

__device__ inline void prefetch_to_l2(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
}

/* Each of these is one instruction. The compiler may split a plain assignment into single floats,
 * if the other side of a branch stores the same values one by one. */
__device__ inline void store_global_pair(float *to, float x, float y)
{
    asm volatile("st.global.v2.f32 [%0], {%1, %2};" : : "l"(to), "f"(x), "f"(y) : "memory");
}

__device__ inline void store_global_vector(float *to, float4 vector)
{
    asm volatile("st.global.v4.f32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(to), "f"(vector.x), "f"(vector.y), "f"(vector.z), "f"(vector.w)
                 : "memory");
}

template <typename T> __device__ void store_global_bytes(T *to, Vector<T> vector)
{
    float4 words;
    memcpy(&words, &vector, sizeof words);
    store_global_vector((float *)to, words);
}

__device__ inline void store_shared_vector(float *to, float4 vector)
{
    asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(shared_address(to)), "f"(vector.x), "f"(vector.y), "f"(vector.z),
                   "f"(vector.w)
                 : "memory");
}

/* Moves a pointer on, in a way that the compiler cannot see through. Where it can, it gives each
 * branch of a loop a copy of the pointer, and moves them all on every turn. */
__device__ inline const float *advance_bytes(const float *pointer, int64_t bytes)
{
    asm("add.s64 %0, %0, %1;" : "+l"(pointer) : "l"(bytes));
    return pointer;
}

/* Starts to copy 16 bytes from global to shared memory. From sm_80 on they pass through no
 * register, so any number can be in flight. Call wait_for_copies before using them. */
template <typename T> __device__ void copy_to_shared(Vector<T> *to, const Vector<T> *from)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from))
                 : "memory");
#else
    *to = *from;
#endif
}

/* Waits for this thread's copies alone. */
__device__ inline void wait_for_copies(void)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/* Like copy_to_shared, from sm_80 on, but it reads only the first `bytes`, and fills up with zeros.
 */
__device__ inline void copy_some_to_shared(void *to, const void *from, int bytes)
{
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                 :
                 : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes)
                 : "memory");
}

/* Makes a group of the copies that this thread has started since the last group. */
__device__ inline void commit_copies(void)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for all of this thread's groups but the latest PENDING. */
template <int PENDING> __device__ void wait_for_groups(void)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
#endif
}

/* The same for one pending group or none, without the branch that would split a loop's body. */
__device__ inline void wait_for_groups_but(bool leaves_one)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("{ .reg .pred all; setp.eq.b32 all, %0, 0; @all cp.async.wait_group 0;\n"
                 "cp.async.wait_group 1; }"
                 :
                 : "r"((int)leaves_one)
                 : "memory");
#endif
}
