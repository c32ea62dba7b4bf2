/* Hopper's copy engine (TMA), the barriers that count its bytes, and clusters of blocks. */
#pragma once

#include "kernels/ptx.cuh"

#include <cuda.h>

/* An mbarrier lives in shared memory. A phase ends when all its arrivals and all the bytes that
 * they announced have come, and the next phase then starts. */
typedef uint64_t Mbarrier;

__device__ inline void mbarrier_init(Mbarrier *barrier, unsigned arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
                 :
                 : "r"(shared_address(barrier)), "r"(arrivals)
                 : "memory");
}

/* Comes after mbarrier_init, and before the barrier that lets other threads and blocks use them. */
__device__ inline void publish_mbarriers(void)
{
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ inline void mbarrier_arrive(Mbarrier *barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];"
                 :
                 : "r"(shared_address(barrier))
                 : "memory");
}

__device__ inline void mbarrier_arrive_expecting(Mbarrier *barrier, unsigned bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(shared_address(barrier)), "r"(bytes)
                 : "memory");
}

/* Arrives at the mbarrier that lies at the same place in another block of the cluster. */
__device__ inline void mbarrier_arrive_in_block(Mbarrier *barrier, unsigned rank)
{
    asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;\n"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote]; }"
                 :
                 : "r"(shared_address(barrier)), "r"(rank)
                 : "memory");
}

/* Whether the phase of this parity has ended, after waiting a little for it. */
__device__ inline bool mbarrier_try_wait(Mbarrier *barrier, unsigned parity)
{
    unsigned has_ended;
    asm volatile("{ .reg .pred ended; mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
                 "selp.b32 %0, 1, 0, ended; }"
                 : "=r"(has_ended)
                 : "r"(shared_address(barrier)), "r"(parity)
                 : "memory");
    return has_ended;
}

/* The same, without waiting at all. */
__device__ inline bool mbarrier_test(Mbarrier *barrier, unsigned parity)
{
    unsigned has_ended;
    asm volatile("{ .reg .pred ended; mbarrier.test_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
                 "selp.b32 %0, 1, 0, ended; }"
                 : "=r"(has_ended)
                 : "r"(shared_address(barrier)), "r"(parity)
                 : "memory");
    return has_ended;
}

/* Waits until the phase of this parity has ended. On a new mbarrier, parity 1 counts as ended. */
__device__ inline void mbarrier_wait(Mbarrier *barrier, unsigned parity)
{
    while (!mbarrier_try_wait(barrier, parity)) {
    }
}

/* Where a box starts in a batch of matrices. */
typedef struct Place {
    int column, row, batch;
} Place;

__device__ inline void prefetch_tensor_map(const CUtensorMap *map)
{
    asm volatile("prefetch.tensormap [%0];" : : "l"(map) : "memory");
}

/* Starts to copy a box to shared memory. What lies outside the matrix arrives as zeros, and the
 * mbarrier counts the whole box's bytes. */
__device__ inline void tma_load(void *to, const CUtensorMap *map, Place place, Mbarrier *barrier)
{
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3, %4}], [%5];"
                 :
                 : "r"(shared_address(to)), "l"(map), "r"(place.column), "r"(place.row),
                   "r"(place.batch), "r"(shared_address(barrier))
                 : "memory");
}

/* The same for each block of the cluster whose bit is set in `ranks`, with one read of L2. */
__device__ inline void tma_multicast(void *to, const CUtensorMap *map, Place place,
                                     Mbarrier *barrier, uint16_t ranks)
{
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;"
                 :
                 : "r"(shared_address(to)), "l"(map), "r"(place.column), "r"(place.row),
                   "r"(place.batch), "r"(shared_address(barrier)), "h"(ranks)
                 : "memory");
}

/* Starts to copy plain bytes to shared memory. Their number and both addresses are multiples of 16.
 */
__device__ inline void bulk_load(void *to, const void *from, unsigned bytes, Mbarrier *barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1], %2, [%3];"
                 :
                 : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes),
                   "r"(shared_address(barrier))
                 : "memory");
}

/* True in one lane of a whole warp, and always the same. The compiler then knows that only one
 * starts a copy, and spares it the loop over the lanes. */
__device__ inline bool is_elected(void)
{
    unsigned elected;
    asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }"
                 : "=r"(elected));
    return elected;
}

/* Each thread that wrote to shared memory calls this before TMA or wgmma may read there. */
__device__ inline void fence_for_async_readers(void)
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Starts to copy a box from shared memory, less what lies outside the matrix. */
__device__ inline void tma_store(const CUtensorMap *map, Place place, const void *from)
{
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
                 "cp.async.bulk.commit_group;"
                 :
                 : "l"(map), "r"(place.column), "r"(place.row), "r"(place.batch),
                   "r"(shared_address(from))
                 : "memory");
}

/* Where a box starts in a grid of four axes. For a load, that may be before the grid's start. */
typedef struct Place4d {
    int at[4];
} Place4d;

__device__ inline void tma_load_4d(void *to, const CUtensorMap *map, Place4d place,
                                   Mbarrier *barrier)
{
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3, %4, %5}], [%6];"
                 :
                 : "r"(shared_address(to)), "l"(map), "r"(place.at[0]), "r"(place.at[1]),
                   "r"(place.at[2]), "r"(place.at[3]), "r"(shared_address(barrier))
                 : "memory");
}

__device__ inline void tma_store_4d(const CUtensorMap *map, Place4d place, const void *from)
{
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group "
                 "[%0, {%1, %2, %3, %4}], [%5];\n"
                 "cp.async.bulk.commit_group;"
                 :
                 : "l"(map), "r"(place.at[0]), "r"(place.at[1]), "r"(place.at[2]), "r"(place.at[3]),
                   "r"(shared_address(from))
                 : "memory");
}

/* Fills a box from the tensor cores' sums, where the box's rows are their columns. It is
 * store_matrices with each matrix transposed. */
__device__ inline void store_transposed_matrices(void *row, const unsigned words[4])
{
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(shared_address(row)), "r"(words[0]), "r"(words[1]), "r"(words[2]),
                   "r"(words[3])
                 : "memory");
}

/* Waits until all of this thread's stores but the latest PENDING have read their shared memory. */
template <int PENDING> __device__ void wait_for_tma_stores(void)
{
    asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(PENDING) : "memory");
}

/* The same, until what they stored can be read back. */
template <int PENDING> __device__ void wait_for_written(void)
{
    asm volatile("cp.async.bulk.wait_group %0;" : : "n"(PENDING) : "memory");
}

/* Counts as a store in those waits. */
__device__ inline void tma_store_nothing(void)
{
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/* A barrier for so many threads, in whole warps. It is numbered from 1 to 15, since __syncthreads
 * has 0. */
__device__ inline void sync_some(unsigned number, unsigned threads)
{
    asm volatile("bar.sync %0, %1;" : : "r"(number), "r"(threads) : "memory");
}

/* A barrier for every thread of the cluster. */
__device__ inline void sync_cluster(void)
{
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}
