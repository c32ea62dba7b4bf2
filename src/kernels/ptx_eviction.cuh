/* Telling L2 what to keep. It holds a fraction of what a layer moves, so what will not be read
 * again soon should make way. */
#pragma once

#include "kernels/ptx_tma.cuh"

typedef enum Eviction { EVICT_AS_USUAL, EVICT_FIRST } Eviction;

__device__ inline uint64_t policy_of_evicting_first(void)
{
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    return policy;
}

__device__ inline void tma_load(void *to, const CUtensorMap *map, Place place, Mbarrier *barrier,
                                Eviction eviction)
{
    if (eviction == EVICT_AS_USUAL) {
        return tma_load(to, map, place, barrier);
    }
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6;"
                 :
                 : "r"(shared_address(to)), "l"(map), "r"(place.column), "r"(place.row),
                   "r"(place.batch), "r"(shared_address(barrier)), "l"(policy_of_evicting_first())
                 : "memory");
}

__device__ inline void tma_store(const CUtensorMap *map, Place place, const void *from,
                                 Eviction eviction)
{
    if (eviction == EVICT_AS_USUAL) {
        return tma_store(map, place, from);
    }
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint "
                 "[%0, {%1, %2, %3}], [%4], %5;\n"
                 "cp.async.bulk.commit_group;"
                 :
                 : "l"(map), "r"(place.column), "r"(place.row), "r"(place.batch),
                   "r"(shared_address(from)), "l"(policy_of_evicting_first())
                 : "memory");
}

__device__ inline void tma_load_4d(void *to, const CUtensorMap *map, Place4d place,
                                   Mbarrier *barrier, Eviction eviction)
{
    if (eviction == EVICT_AS_USUAL) {
        return tma_load_4d(to, map, place, barrier);
    }
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".L2::cache_hint [%0], [%1, {%2, %3, %4, %5}], [%6], %7;"
                 :
                 : "r"(shared_address(to)), "l"(map), "r"(place.at[0]), "r"(place.at[1]),
                   "r"(place.at[2]), "r"(place.at[3]), "r"(shared_address(barrier)),
                   "l"(policy_of_evicting_first())
                 : "memory");
}

/* L2 need not write this line of 128 bytes back. It has no value until it is written again. */
__device__ inline void discard_line(const void *line)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("discard.global.L2 [%0], 128;" : : "l"(__cvta_generic_to_global(line)) : "memory");
#endif
}
