/* Sending registers to the shared memory of a cluster's blocks, from sm_90 on. */
#pragma once

#include "kernels/ptx_tma.cuh"

/* Stores 16 bytes at the place that `to` has in the block `rank`, and counts them at that block's
 * mbarrier. Unlike the cluster's barrier, it does not wait for the thread's stores to global
 * memory. The cluster must have at least two blocks. */
__device__ inline void send_to_block(unsigned rank, void *to, float4 vector, Mbarrier *barrier)
{
    asm volatile("{ .reg .b32 to, barrier;\n"
                 "mapa.shared::cluster.u32 to, %0, %2;\n"
                 "mapa.shared::cluster.u32 barrier, %1, %2;\n"
                 "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 "
                 "[to], {%3, %4, %5, %6}, [barrier]; }"
                 :
                 : "r"(shared_address(to)), "r"(shared_address(barrier)), "r"(rank), "f"(vector.x),
                   "f"(vector.y), "f"(vector.z), "f"(vector.w)
                 : "memory");
}
