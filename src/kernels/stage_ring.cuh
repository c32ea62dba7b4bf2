/* The mbarriers of a ring of stages in shared memory, which TMA fills and warps then read. What a
 * stage holds is the kernel's own affair. */
#pragma once

#include "kernels/ptx_tma.cuh"

/* A place in the ring. The parity tells one lap from the next. The producer and each consumer keep
 * their own, and all start from zeros. */
typedef struct Turn {
    unsigned stage, parity;
} Turn;

__device__ inline Turn turn_after(unsigned turns, unsigned stages)
{
    return Turn{turns % stages, turns / stages % 2};
}

__device__ inline void advance(Turn *turn, unsigned stages)
{
    if (++turn->stage == stages) {
        turn->stage = 0;
        turn->parity ^= 1;
    }
}

/* One arrival, once the whole warp has got here. */
__device__ inline void arrive_for_warp(Mbarrier *barrier)
{
    __syncwarp();
    if (threadIdx.x % WARP_LANES == 0) {
        mbarrier_arrive(barrier);
    }
}

template <int MOST_STAGES> struct StageRing {
    Mbarrier filled[MOST_STAGES], emptied[MOST_STAGES];

    /* For one thread. Each stage is filled by so many threads, and read by so many warps. */
    __device__ void set_up(unsigned producers, unsigned readers)
    {
        for (int stage = 0; stage < MOST_STAGES; stage++) {
            mbarrier_init(&filled[stage], producers);
            mbarrier_init(&emptied[stage], readers);
        }
    }

    /* It waits for the lap before, so the first lap finds every stage empty. */
    __device__ void wait_until_empty(Turn turn)
    {
        mbarrier_wait(&emptied[turn.stage], turn.parity ^ 1);
    }

    /* Says how many bytes will come to an empty stage. Their copies take the mbarrier returned. */
    __device__ Mbarrier *announce(Turn turn, unsigned bytes)
    {
        mbarrier_arrive_expecting(&filled[turn.stage], bytes);
        return &filled[turn.stage];
    }

    __device__ Mbarrier *claim(Turn turn, unsigned bytes)
    {
        wait_until_empty(turn);
        return announce(turn, bytes);
    }

    __device__ void wait_until_filled(Turn turn)
    {
        mbarrier_wait(&filled[turn.stage], turn.parity);
    }

    /* For a whole warp that has finished with the stage. */
    __device__ void release(unsigned stage)
    {
        arrive_for_warp(&emptied[stage]);
    }

    /* With multicast, every block's producer writes to the stage, and must hear that it is free. */
    __device__ void release_in_cluster(unsigned stage, unsigned blocks)
    {
        unsigned lane = threadIdx.x % WARP_LANES;
        __syncwarp();
        if (lane < blocks) {
            mbarrier_arrive_in_block(&emptied[stage], lane);
        }
    }

    /* A block must not end while another may still arrive at its mbarriers. So in a cluster, the
     * producer ends with this. */
    __device__ void wait_until_all_empty(Turn turn, unsigned stages)
    {
        for (unsigned i = 0; i < stages; i++) {
            wait_until_empty(turn);
            advance(&turn, stages);
        }
    }
};
