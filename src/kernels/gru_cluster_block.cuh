/* What the two persistent kernels share: how the work is divided, and how the blocks keep in step.
 *
 * A cluster takes SEQUENCES sequences through all the steps. Each of its blocks has UNITS units,
 * and keeps their rows of the hidden weight in registers, as the A operands of mma.sync; the
 * sequences are B's columns. Between products, a warp has a sequence and a lane has a unit.
 *
 * Clusters never wait for each other, and the card starts all of a cluster's blocks together. So
 * the kernels cannot deadlock, whatever else is running. */
#pragma once

#include "kernels/fragments.cuh"
#include "kernels/gru_cell.cuh"
#include "kernels/ptx_cluster.cuh"
#include "kernels/ptx_mma.cuh"

enum {
    SEQUENCES = 8,
    UNITS = WARP_LANES,
    WARPS = SEQUENCES,
    THREADS = WARPS * WARP_LANES,
    TILE = 16, /* an A operand's rows, and its columns */
    /* Rows in shared memory are padded by a vector, which spreads them over the banks. */
    PADDING = VECTOR_BYTES / 2,
    PADDED_UNITS = UNITS + VECTOR_WORDS,
};

typedef struct Seat {
    int warp, lane;
    int group, member; /* a lane's row in an operand of mma.sync, and its pair of columns */
    Cell cell;
    bool is_live; /* otherwise the cell is padding, and all that it passes on is zero */
} Seat;

/* blockIdx.x is the block's rank in its cluster, and blockIdx.y is the cluster. */
__device__ inline Seat take_seat(const Recurrence &r)
{
    int warp = (int)threadIdx.x / WARP_LANES;
    int lane = (int)threadIdx.x % WARP_LANES;
    Cell cell = {blockIdx.y * SEQUENCES + warp, blockIdx.x * UNITS + lane};
    bool is_live = cell.sequence < r.args.batch && cell.unit < r.args.hidden;
    return {warp, lane, lane / 4, lane % 4, cell, is_live};
}

/* The bits of the weight from a unit of the previous state to a gate of one of this block's. */
__device__ inline unsigned weight_bits(const Recurrence &r, int gate, int own_unit, int from)
{
    int hidden = (int)r.args.hidden;
    int unit = (int)blockIdx.x * UNITS + own_unit;
    const uint16_t *weight = (const uint16_t *)r.args.hidden_weight;
    return unit < hidden && from < hidden ? weight[(gate * hidden + unit) * hidden + from] : 0;
}

/* The B operands for two tiles of k: `rows` has a row for each sequence. */
template <typename T, int STRIDE>
__device__ void load_sequences(unsigned words[4], T (&rows)[SEQUENCES][STRIDE], int k, int lane)
{
    load_matrices<false>(words, &rows[lane % SEQUENCES][k + lane / SEQUENCES * (TILE / 2)]);
}

/* In each round, every block sends to every block, itself included. Rounds take turns at two
 * buffers and two mbarriers. No block can send round n + 2 until it has all of round n + 1, which
 * the others send only when they are done with round n: so nothing is overwritten too soon. */
typedef struct Exchange {
    Mbarrier arrived[2];
} Exchange;

/* It is also the barrier after which the blocks may write to each other. */
__device__ inline void open_exchange(Exchange *exchange)
{
    /* An instruction for each: with a lane for each, synccheck runs out of room to track them. */
    if (threadIdx.x == 0) {
        mbarrier_init(&exchange->arrived[0], 1);
        mbarrier_init(&exchange->arrived[1], 1);
    }
    publish_mbarriers();
    sync_cluster();
}

__device__ inline void send(Exchange *exchange, unsigned round, int rank, void *to, float4 vector)
{
    send_to_block((unsigned)rank, to, vector, &exchange->arrived[round % 2]);
}

/* Waits for a round in which each block sends one element for each thread. */
template <typename Element> __device__ void receive(Exchange *exchange, unsigned round)
{
    Mbarrier *arrived = &exchange->arrived[round % 2];
    if (threadIdx.x == 0) {
        mbarrier_arrive_expecting(arrived, gridDim.x * THREADS * sizeof(Element));
    }
    mbarrier_wait(arrived, round / 2 % 2);
}
