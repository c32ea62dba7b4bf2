/* The persistent backward pass, for clusters of up to BLOCKS blocks. A block has the same rows of
 * the weight as in the forward pass, so it needs only its own gates' gradients. Their product is a
 * share of every unit's gradient, and it sends each share to that unit's block. */
#pragma once

#include "kernels/gru_cluster_block.cuh"

template <typename T, int BLOCKS> struct BackwardShared {
    alignas(VECTOR_BYTES) float shares[2][BLOCKS][SEQUENCES][PADDED_UNITS];
    /* Two, since a warp may start the next step while another still multiplies. */
    alignas(VECTOR_BYTES) T gradients[2][SEQUENCES][GATES * UNITS + PADDING];
    Exchange exchange;
};

/* The transposed weights from this block to one other. A lane's rows of the two tiles stand for
 * four neighbouring units of that one, so that it can send them as a vector. */
typedef struct BackwardWeights {
    unsigned words[GATES][2][2][4]; /* a gate has two tiles of k, and there are two of rows */
} BackwardWeights;

__device__ inline void load_weights(BackwardWeights *weights, const Recurrence &r, int rank,
                                    Seat seat)
{
#pragma unroll
    for (int tile = 0; tile < GATES * 2; tile++) {
#pragma unroll
        for (int i = 0; i < 2 * 4; i++) {
            int gate = tile / 2;
            int word = i % 4;
            int from = rank * UNITS + 4 * seat.group + i / 4 * 2 + word % 2;
            int unit = tile % 2 * TILE + word / 2 * (TILE / 2) + 2 * seat.member;
            weights->words[gate][tile % 2][i / 4][word] =
                weight_bits(r, gate, unit, from) | weight_bits(r, gate, unit + 1, from) << 16;
        }
    }
}

template <typename T, int BLOCKS>
__device__ void send_shares(BackwardShared<T, BLOCKS> *shared, unsigned round,
                            const BackwardWeights (&weights)[BLOCKS / WARPS], Seat seat)
{
    float sums[BLOCKS / WARPS][2][4] = {};
#pragma unroll
    for (int gate = 0; gate < GATES; gate++) {
        unsigned gradients[4];
        load_sequences(gradients, shared->gradients[round % 2], gate * UNITS, seat.lane);
#pragma unroll
        for (int turn = 0; turn < BLOCKS / WARPS; turn++) {
#pragma unroll
            for (int i = 0; i < 2 * 2; i++) {
                multiply_add<FORMAT_OF<T>>(sums[turn][i % 2],
                                           weights[turn].words[gate][i / 2][i % 2],
                                           &gradients[i / 2 * 2]);
            }
        }
    }
#pragma unroll
    for (int turn = 0; turn < BLOCKS / WARPS; turn++) {
        int rank = turn * WARPS + seat.warp;
        for (int column = 0; column < 2 && rank < (int)gridDim.x; column++) {
            float4 vector = {sums[turn][0][column], sums[turn][0][2 + column],
                             sums[turn][1][column], sums[turn][1][2 + column]};
            float *row = shared->shares[round % 2][blockIdx.x][2 * seat.member + column];
            send(&shared->exchange, round, rank, row + 4 * seat.group, vector);
        }
    }
}

template <typename T, int BLOCKS>
__device__ float receive_shares(BackwardShared<T, BLOCKS> *shared, unsigned round, Seat seat)
{
    receive<float>(&shared->exchange, round);
    float sums[2] = {};
#pragma unroll
    for (int rank = 0; rank < BLOCKS; rank++) {
        sums[rank % 2] += shared->shares[round % 2][rank][seat.warp][seat.lane];
    }
    return sums[0] + sums[1];
}

/* The shares of blocks that the cluster lacks stay zero. */
template <typename T, int BLOCKS>
__device__ void clear_shares(BackwardShared<T, BLOCKS> *shared, Seat seat)
{
    for (int rank = (int)gridDim.x; rank < BLOCKS; rank++) {
        shared->shares[0][rank][seat.warp][seat.lane] = 0;
        shared->shares[1][rank][seat.warp][seat.lane] = 0;
    }
}

__device__ inline void store_grad_biases(const Recurrence &r, Cell cell, Parts<float> totals)
{
    float *row = r.grad_biases + cell.sequence * 2 * GATES * r.args.hidden + cell.unit;
    for (int gate = 0; gate < GATES; gate++) {
        row[gate * r.args.hidden] = totals.of[gate];
        row[(GATES + gate) * r.args.hidden] = hidden_part(totals, gate);
    }
}

template <typename T, int BLOCKS> __device__ void run_backward(const Recurrence &r)
{
    __shared__ BackwardShared<T, BLOCKS> shared;
    Seat seat = take_seat(r);
    BackwardWeights weights[BLOCKS / WARPS];
#pragma unroll
    for (int turn = 0; turn < BLOCKS / WARPS; turn++) {
        load_weights(&weights[turn], r, turn * WARPS + seat.warp, seat);
    }
    clear_shares(&shared, seat);
    int64_t steps = r.args.steps;
    Record<T> record = {};
    Parts<float> totals = {};
    float grad_state = 0;
    if (seat.is_live) {
        record = load_record<T>(r, seat.cell, steps - 1);
        grad_state = (float)element_or_zero<T>(r.args.grad_final_state, state_index(r, seat.cell));
    }
    open_exchange(&shared.exchange);

    unsigned round = 0;
    for (int64_t step = steps - 1; step >= 0; step--, round++) {
        Slopes slopes = slopes_at(record);
        T previous_state = record.previous_state;
        grad_state += (float)record.grad_output;
        if (seat.is_live && step > 0) {
            record = load_record<T>(r, seat.cell, step - 1); /* a whole step before its use */
        }
        if (step < steps - 1) {
            grad_state += receive_shares(&shared, round - 1, seat);
        }
        Parts<float> gradients = gradients_for(slopes, seat.is_live ? grad_state : 0.0f);
        for (int gate = 0; gate < GATES; gate++) {
            shared.gradients[round % 2][seat.warp][gate * UNITS + seat.lane] =
                (T)hidden_part(gradients, gate);
        }
        __syncthreads();
        send_shares(&shared, round, weights, seat);
        if (seat.is_live) {
            store_gradients(r, seat.cell, step, gradients, previous_state);
        }
        for (int part = 0; part < WW_GRU_SAVED; part++) {
            totals.of[part] += gradients.of[part];
        }
        grad_state *= slopes.previous_state;
    }
    grad_state += receive_shares(&shared, round - 1, seat);
    if (seat.is_live) {
        store_state(r, seat.cell, r.args.grad_initial_state, (T)grad_state);
        store_grad_biases(r, seat.cell, totals);
    }
    sync_cluster(); /* no block leaves while what it sent is on its way */
}
