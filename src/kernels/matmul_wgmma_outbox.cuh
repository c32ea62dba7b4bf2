/* How Hopper's sums leave, when C is of 16 bits and aligned. The epilogue is done in registers, and
 * a warp only drops each chunk in its outbox: TMA takes it to C while the next tile is multiplied.
 */
#pragma once

#include "kernels/matmul_wgmma_job.cuh"
#include "kernels/vectors.cuh"

/* A lane's part of a chunk, in 16 bits. */
typedef struct Rounded {
    unsigned words[CHUNK_SUMS / 2];
} Rounded;

/* The outbox takes two chunks. All the blocks finish their tiles together, so it empties slowly,
 * and any further chunks wait in registers until the next tile is under way. */
typedef struct Backlog {
    Rounded chunks[2];
    int count;
    Place place; /* of the first */
} Backlog;

/* One consumer warp's state. */
typedef struct Sender {
    const Job &job;
    Shared *shared;
    unsigned warp;
    unsigned chunks_sent; /* they take turns in the outbox's two places */
    Backlog backlog;
} Sender;

/* Asked for afresh at each use. Otherwise the compiler works out every address that depends on it
 * once, and has no registers to keep them in. */
__device__ inline int own_lane(void)
{
    int lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

/* A lane's row of a chunk for ldmatrix and stmatrix, which move 16 of its columns. */
__device__ inline int lane_cell(unsigned lane, int column)
{
    return chunk_cell(lane % 16, lane / 16 * 8) ^ column;
}

template <typename T> __device__ Rounded round_chunk(const float *values)
{
    Rounded rounded;
#pragma unroll
    for (int i = 0; i < CHUNK_SUMS / 2; i++) {
        rounded.words[i] = narrow_to_word<T>(&values[2 * i]);
    }
    return rounded;
}

/* `chunk` is the one of the warp's PLACES that it has left alone for longest. */
template <int PLACES>
__device__ void send_through(uint16_t *chunk, const CUtensorMap *map, Place place,
                             const Rounded &rounded)
{
    int lane = own_lane();
    bool is_first_lane = lane == 0;
    if (is_first_lane) {
        wait_for_tma_stores<PLACES - 1>();
    }
    __syncwarp();
#pragma unroll
    for (int column = 0; column < CHUNK_COLUMNS; column += 16) {
        store_matrices(&chunk[lane_cell(lane, column)], &rounded.words[column / 4]);
    }
    fence_for_async_readers();
    __syncwarp();
    if (is_first_lane) {
        tma_store(map, place, chunk);
    }
}

__device__ inline void send_chunk(Sender &sender, const CUtensorMap *map, Place place,
                                  const Rounded &rounded)
{
    Outbox *outbox = &sender.shared->outboxes[sender.warp];
    send_through<2>(outbox->rounded[sender.chunks_sent++ % 2], map, place, rounded);
}

__device__ inline void send_from_backlog(Sender &sender)
{
    Backlog *backlog = &sender.backlog;
    send_chunk(sender, &sender.job.c, backlog->place, backlog->chunks[0]);
    backlog->chunks[0] = backlog->chunks[1];
    backlog->place.column += CHUNK_COLUMNS;
    backlog->count--;
}

__device__ inline void clear_backlog(Sender &sender)
{
#pragma unroll 1
    while (sender.backlog.count > 0) {
        send_from_backlog(sender);
    }
    sender.backlog = {}; /* which tells the compiler that its registers are free */
}

/* Lane l has the bias of the chunk's columns 2 l and 2 l + 1 in `word`. */
template <typename T> __device__ void add_bias(float *values, unsigned word)
{
    int pair_in_eight = own_lane() & 3;
#pragma unroll
    for (int eight = 0; eight < CHUNK_COLUMNS / 8; eight++) {
        float pair[2];
        widen_word<T>(__shfl_sync(0xffffffff, word, 4 * eight + pair_in_eight), pair);
        for (int i = 0; i < 4; i++) {
            values[4 * eight + i] += pair[i % 2];
        }
    }
}

/* With at most a bias there is little enough code to write the loop out. */
template <typename T, bool HAS_BIAS, int COUNT>
__device__ void send_plain_tile(Sender &sender, Place place, const float (&sums)[COUNT],
                                const unsigned *bias)
{
    if (place.row >= sender.job.epilogue.rows) {
        return;
    }
#pragma unroll
    for (int chunk = 0; chunk < COUNT / CHUNK_SUMS; chunk++, place.column += CHUNK_COLUMNS) {
        float values[CHUNK_SUMS];
        memcpy(values, &sums[chunk * CHUNK_SUMS], sizeof values);
        if (HAS_BIAS) {
            add_bias<T>(values, bias[chunk]);
        }
        if (chunk < 2) {
            send_chunk(sender, &sender.job.c, place, round_chunk<T>(values));
        } else {
            sender.backlog.chunks[chunk % 2] = round_chunk<T>(values);
            sender.backlog.place = chunk == 2 ? place : sender.backlog.place;
            sender.backlog.count++;
        }
    }
}

__device__ inline Rounded read_chunk(const uint16_t *chunk)
{
    int lane = own_lane();
    Rounded rounded;
#pragma unroll
    for (int column = 0; column < CHUNK_COLUMNS; column += 16) {
        load_matrices<false>(&rounded.words[column / 4], &chunk[lane_cell(lane, column)]);
    }
    return rounded;
}

/* Adds the other matrix, or with an ACTIVATION multiplies by the slope there. */
template <typename T, ww_activation ACTIVATION>
__device__ void combine_with_other(float *values, const Rounded &other)
{
#pragma unroll
    for (int i = 0; i < CHUNK_SUMS; i++) {
        float pair[2];
        widen_word<T>(other.words[i / 2], pair);
        values[i] = ACTIVATION ? values[i] * activation_slope<true>(ACTIVATION, pair[i % 2])
                               : values[i] + pair[i % 2];
    }
}

/* `other` is the same chunk of the epilogue's other matrix, which came through the ring. */
template <typename T>
__device__ void finish_in_registers(Sender &sender, Place place, float *values, unsigned bias,
                                    const uint16_t *other)
{
    const Epilogue &epilogue = sender.job.epilogue;
    if (epilogue.bias) {
        add_bias<T>(values, bias);
    }
    if (epilogue.before_activation) {
        send_chunk(sender, &sender.job.before_activation, place, round_chunk<T>(values));
    }
    apply_activation<CHUNK_SUMS, true>(epilogue, values);
    if (epilogue.is_gradient && epilogue.activation == WW_RELU) {
        combine_with_other<T, WW_RELU>(values, read_chunk(other));
    } else if (epilogue.is_gradient) {
        combine_with_other<T, WW_GELU>(values, read_chunk(other));
    } else if (epilogue.other) {
        combine_with_other<T, WW_IDENTITY>(values, read_chunk(other));
    }
    send_chunk(sender, &sender.job.c, place, round_chunk<T>(values));
}
