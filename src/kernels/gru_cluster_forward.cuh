/* The persistent forward pass, for clusters of up to BLOCKS blocks. Every block has the whole
 * state. It works out its own units' next one, and sends that to all. */
#pragma once

#include "kernels/gru_cluster_block.cuh"

/* A warp multiplies half of the block's units, for all three gates, over a quarter of k. */
enum { HALVES = UNITS / TILE, QUARTERS = WARPS / HALVES };

template <typename T, int BLOCKS> struct ForwardShared {
    alignas(VECTOR_BYTES) T states[2][SEQUENCES][BLOCKS * UNITS + PADDING];
    alignas(VECTOR_BYTES) T outbox[SEQUENCES][UNITS];
    alignas(VECTOR_BYTES) float sums[2][QUARTERS][GATES][SEQUENCES][PADDED_UNITS];
    Exchange exchange;
};

/* A lane's two rows of a tile stand for neighbouring units, so that it can store them together. */
template <int BLOCKS> struct ForwardWeights {
    enum { DEPTH = BLOCKS * UNITS / QUARTERS, TILES = DEPTH / TILE };
    unsigned words[TILES][GATES][4];
};

template <int BLOCKS>
__device__ void load_weights(ForwardWeights<BLOCKS> *weights, const Recurrence &r, Seat seat)
{
    int first_unit = seat.warp % HALVES * TILE + 2 * seat.group;
    int first_from = seat.warp / HALVES * weights->DEPTH + 2 * seat.member;
#pragma unroll
    for (int tile = 0; tile < weights->TILES; tile++) {
#pragma unroll
        for (int i = 0; i < GATES * 4; i++) {
            int gate = i / 4;
            int word = i % 4;
            int unit = first_unit + word % 2;
            int from = first_from + tile * TILE + word / 2 * (TILE / 2);
            weights->words[tile][gate][word] =
                weight_bits(r, gate, unit, from) | weight_bits(r, gate, unit, from + 1) << 16;
        }
    }
}

/* The initial state goes where round -1 would have put it. Columns that no block sends stay zero.
 */
template <typename T, int BLOCKS>
__device__ void load_initial_states(ForwardShared<T, BLOCKS> *shared, const Recurrence &r,
                                    Seat seat)
{
    for (int unit = seat.lane; unit < BLOCKS * UNITS; unit += WARP_LANES) {
        Cell cell = {seat.cell.sequence, unit};
        bool exists = cell.sequence < r.args.batch && unit < r.args.hidden;
        shared->states[0][seat.warp][unit] = T{};
        shared->states[1][seat.warp][unit] = exists ? load_previous_state<T>(r, cell, 0) : T{};
    }
}

template <typename T, int BLOCKS>
__device__ void multiply_states(ForwardShared<T, BLOCKS> *shared, unsigned round,
                                const ForwardWeights<BLOCKS> &weights, Seat seat)
{
    int quarter = seat.warp / HALVES;
    float sums[GATES][4] = {};
#pragma unroll
    for (int tile = 0; tile < weights.TILES; tile += 2) {
        unsigned states[4];
        load_sequences(states, shared->states[round % 2], quarter * weights.DEPTH + tile * TILE,
                       seat.lane);
#pragma unroll
        for (int i = 0; i < 2 * GATES; i++) {
            multiply_add<FORMAT_OF<T>>(sums[i % GATES], weights.words[tile + i / GATES][i % GATES],
                                       &states[i / GATES * 2]);
        }
    }
    int unit = seat.warp % HALVES * TILE + 2 * seat.group;
    for (int gate = 0; gate < GATES; gate++) {
        for (int column = 0; column < 2; column++) {
            float *to = &shared->sums[round % 2][quarter][gate][2 * seat.member + column][unit];
            *(float2 *)to = make_float2(sums[gate][column], sums[gate][2 + column]);
        }
    }
}

template <typename T, int BLOCKS>
__device__ PerGate<float> add_quarters(const ForwardShared<T, BLOCKS> *shared, unsigned round,
                                       Seat seat)
{
    PerGate<float> hidden;
    for (int gate = 0; gate < GATES; gate++) {
        hidden.of[gate] = shared->sums[round % 2][0][gate][seat.warp][seat.lane];
        for (int quarter = 1; quarter < QUARTERS; quarter++) {
            hidden.of[gate] += shared->sums[round % 2][quarter][gate][seat.warp][seat.lane];
        }
    }
    return hidden;
}

/* A warp's states make four vectors, so each four lanes serve one block. */
template <typename T, int BLOCKS>
__device__ void send_state(ForwardShared<T, BLOCKS> *shared, unsigned round, T state, Seat seat)
{
    shared->outbox[seat.warp][seat.lane] = state;
    __syncwarp();
    int unit = seat.member * VECTOR_ELEMENTS<T>;
    float4 vector = *(const float4 *)&shared->outbox[seat.warp][unit];
    T *to = &shared->states[round % 2][seat.warp][blockIdx.x * UNITS + unit];
    for (int first = 0; first < BLOCKS; first += WARP_LANES / 4) {
        if (first + seat.group < (int)gridDim.x) {
            send(&shared->exchange, round, first + seat.group, to, vector);
        }
    }
}

template <typename T, int BLOCKS> __device__ void run_forward(const Recurrence &r)
{
    __shared__ ForwardShared<T, BLOCKS> shared;
    Seat seat = take_seat(r);
    ForwardWeights<BLOCKS> weights;
    load_weights(&weights, r, seat);
    load_initial_states(&shared, r, seat);
    Parts<float> biases = {};
    PerGate<T> input = {};
    T state = {};
    if (seat.is_live) {
        biases = load_biases<T>(r, seat.cell);
        input = load_input_sums<T>(r, seat.cell, 0);
        state = load_previous_state<T>(r, seat.cell, 0);
    }
    open_exchange(&shared.exchange);

    int64_t steps = r.args.steps;
    for (int64_t step = 0; step < steps; step++) {
        unsigned round = (unsigned)step;
        Parts<float> arguments = start_arguments(biases, input);
        if (seat.is_live && step + 1 < steps) {
            input = load_input_sums<T>(r, seat.cell, step + 1); /* a whole step before its use */
        }
        if (step > 0) {
            receive<T>(&shared.exchange, round - 1);
        }
        multiply_states(&shared, round - 1, weights, seat);
        __syncthreads(); /* the sums are complete, and the next step's go to the other buffer */
        T next = advance(&arguments, add_quarters(&shared, round - 1, seat), state);
        state = seat.is_live ? next : T{};
        if (step + 1 < steps) {
            send_state(&shared, round, state, seat);
        }
        if (seat.is_live) {
            store_step(r, seat.cell, step, arguments, state);
        }
    }
    if (seat.is_live) {
        store_state(r, seat.cell, r.args.final_state, state);
    }
    sync_cluster(); /* no block leaves while what it sent is on its way */
}
