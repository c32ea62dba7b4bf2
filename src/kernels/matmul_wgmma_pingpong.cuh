/* Consumers for a product whose epilogue takes nearly as long as its sums. Each warpgroup has a
 * whole tile to itself, and the two take turns at the tensor cores: one multiplies while the other
 * finishes its tile. A is along k, and C is of 16 bits and aligned. */
#pragma once

#include "kernels/matmul_wgmma_outbox.cuh"
#include "kernels/matmul_wgmma_panel.cuh"

/* A warp has 16 rows of each of the tile's two panels, and so two rows of chunks. */
enum { CHUNKS_ACROSS = PINGPONG_COLUMNS / CHUNK_COLUMNS, WARP_CHUNKS = CONSUMERS * CHUNKS_ACROSS };

typedef float PanelSums[PINGPONG_COLUMNS / 2];

__device__ inline Place chunk_place(Place first, int chunk)
{
    return {first.column + chunk % CHUNKS_ACROSS * CHUNK_COLUMNS,
            first.row + chunk / CHUNKS_ACROSS * PANEL_ROWS, first.batch};
}

/* The epilogue's other matrix comes two chunks at a time, to the part of the ring that the stages
 * leave free. */
__device__ inline uint16_t *inbox_of(const Sender &sender, int chunk)
{
    Outbox *inboxes =
        (Outbox *)stage_at<PINGPONG_COLUMNS>(sender.shared, Stage<PINGPONG_COLUMNS>::COUNT);
    return inboxes[sender.warp].rounded[chunk % 2];
}

/* With no other matrix, the inbox serves as more of the outbox. */
__device__ inline void send_by_both_boxes(Sender &sender, const CUtensorMap *map, Place place,
                                          const Rounded &rounded)
{
    unsigned sent = sender.chunks_sent++;
    uint16_t *in_outbox = sender.shared->outboxes[sender.warp].rounded[sent % 2];
    send_through<4>(sent & 2 ? inbox_of(sender, sent % 2) : in_outbox, map, place, rounded);
}

__device__ inline void ask_for_other(const Sender &sender, Place first, int chunk)
{
    if (threadIdx.x % WARP_LANES == 0) {
        Mbarrier *delivered = &sender.shared->delivered[sender.warp][chunk % 2];
        mbarrier_arrive_expecting(delivered, CHUNK_CELLS * sizeof(uint16_t));
        tma_load(inbox_of(sender, chunk), &sender.job.other, chunk_place(first, chunk), delivered);
    }
}

/* The later chunks are asked for too late to come from memory in time, so L2 is given notice. */
__device__ inline void prepare_other(const Sender &sender, Place first)
{
    const Epilogue &epilogue = sender.job.epilogue;
    int lane = (int)threadIdx.x % WARP_LANES;
    ask_for_other(sender, first, 0);
    ask_for_other(sender, first, 1);
    for (int chunk = 2 + lane / CHUNK_ROWS; chunk < WARP_CHUNKS; chunk += 2) {
        Place place = chunk_place(first, chunk);
        int64_t row = place.row + lane % CHUNK_ROWS;
        if (row < epilogue.rows && place.column < epilogue.columns) {
            prefetch_to_l2((const uint16_t *)epilogue.other + place.batch * epilogue.batch_stride +
                           row * epilogue.stride + place.column);
        }
    }
}

/* It passes the turn on as soon as its last slab has been started. */
template <Format FORMAT, bool B_ALONG_K>
__device__ void multiply_tile(const Sender &sender, Turn turn, int slabs, Mbarrier *next_turn,
                              PanelSums (&sums)[CONSUMERS])
{
    unsigned previous_stage = 0;
#pragma unroll 1
    for (int slab = 0; slab < slabs; slab++) {
        const auto *stage = stage_at<PINGPONG_COLUMNS>(sender.shared, turn.stage);
        sender.shared->ring.wait_until_filled(turn);
        wgmma_fence();
#pragma unroll
        for (int i = 0; i < SLAB_STEPS * CONSUMERS; i++) {
            int step = i / CONSUMERS;
            wgmma<FORMAT, true, B_ALONG_K>(
                sums[i % CONSUMERS], step_descriptor<true>(&stage->slab.a[i % CONSUMERS], step),
                step_descriptor<B_ALONG_K>(stage->slab.b, step), true);
        }
        wgmma_commit();
        if (slab == slabs - 1 && threadIdx.x % WARP_LANES == 0) {
            mbarrier_arrive(next_turn);
        }
        wgmma_wait<1>();
        if (slab > 0) {
            sender.shared->ring.release_in_cluster(previous_stage, sender.job.cluster_blocks);
        }
        previous_stage = turn.stage;
        advance(&turn, Stage<PINGPONG_COLUMNS>::COUNT);
    }
    wgmma_wait<0>();
    pin_registers(sums[0]);
    pin_registers(sums[1]);
    sender.shared->ring.release_in_cluster(previous_stage, sender.job.cluster_blocks);
}

/* The sums start from the bias, while the warpgroup would otherwise only wait for its turn. */
template <typename T>
__device__ void start_from_bias(const Epilogue &epilogue, int first_column,
                                PanelSums (&sums)[CONSUMERS])
{
    int column = first_column + (own_lane() & 3) * 2;
    const unsigned *words = (const unsigned *)epilogue.bias + column / 2;
    int columns_left = epilogue.bias ? (int)epilogue.columns - column : 0;
#pragma unroll
    for (int eight = 0; eight < PINGPONG_COLUMNS / 8; eight++) {
        float pair[2];
        widen_word<T>(8 * eight < columns_left ? words[4 * eight] : 0, pair);
#pragma unroll
        for (int i = 0; i < 4 * CONSUMERS; i++) {
            sums[i / 4][4 * eight + i % 4] = pair[i % 2];
        }
    }
}

/* The loop is written out, with a copy for each kind of epilogue: a rolled one would need a second
 * set of registers for its chunk, and leave too few to work on several sums at once.
 * `tiles_done` by this warp tells which phase of its inboxes comes next. */
template <typename T, ww_activation ACTIVATION, bool HAS_OTHER>
__device__ void finish_tile(Sender &sender, Place first, const PanelSums (&sums)[CONSUMERS],
                            unsigned tiles_done)
{
#pragma unroll
    for (int chunk = 0; chunk < WARP_CHUNKS; chunk++) {
        Place place = chunk_place(first, chunk);
        float values[CHUNK_SUMS];
        memcpy(values, &sums[chunk / CHUNKS_ACROSS][chunk % CHUNKS_ACROSS * CHUNK_SUMS],
               sizeof values);
        if (HAS_OTHER) {
            unsigned phase = (tiles_done * WARP_CHUNKS + chunk) / 2;
            mbarrier_wait(&sender.shared->delivered[sender.warp][chunk % 2], phase % 2);
            Rounded other = read_chunk(inbox_of(sender, chunk));
            if (chunk + 2 < WARP_CHUNKS) {
                fence_for_async_readers(); /* the reads must end before TMA writes there */
                __syncwarp();
                ask_for_other(sender, first, chunk + 2);
            }
            combine_with_other<T, ACTIVATION>(values, other);
            send_chunk(sender, &sender.job.c, place, round_chunk<T>(values));
            continue;
        }
        if (ACTIVATION) {
            if (sender.job.epilogue.before_activation) {
                send_by_both_boxes(sender, &sender.job.before_activation, place,
                                   round_chunk<T>(values));
            }
#pragma unroll
            for (int i = 0; i < CHUNK_SUMS; i++) {
                values[i] = activate<true>(ACTIVATION, values[i]);
            }
        }
        send_by_both_boxes(sender, &sender.job.c, place, round_chunk<T>(values));
    }
}

template <typename T>
__device__ void finish_any_tile(Sender &sender, Place first, const PanelSums (&sums)[CONSUMERS],
                                unsigned tiles_done)
{
    const Epilogue &epilogue = sender.job.epilogue;
    if (epilogue.is_gradient) {
        finish_tile<T, WW_GELU, true>(sender, first, sums, tiles_done);
    } else if (epilogue.activation) {
        finish_tile<T, WW_GELU, false>(sender, first, sums, tiles_done);
    } else if (epilogue.other) {
        finish_tile<T, WW_IDENTITY, true>(sender, first, sums, tiles_done);
    } else {
        finish_tile<T, WW_IDENTITY, false>(sender, first, sums, tiles_done);
    }
}

template <typename T, Format FORMAT>
__device__ void consume_in_turns(const Job &job, Shared *shared, unsigned warp)
{
    const unsigned stages = Stage<PINGPONG_COLUMNS>::COUNT;
    Sender sender = {job, shared, warp};
    unsigned consumer = warp / WARPGROUP_WARPS;
    int slabs = (job.work.k + job.work.slab_depth - 1) / job.work.slab_depth;
    for (unsigned tile = consumer; blockIdx.y + tile * gridDim.y < job.work.units;
         tile += CONSUMERS) {
        Unit unit = block_unit(job, blockIdx.y + tile * gridDim.y);
        Place first = {(int)unit.tile_column * PINGPONG_COLUMNS,
                       (int)(unit.tile_row * ROWS + warp % WARPGROUP_WARPS * CHUNK_ROWS),
                       (int)unit.matrix};
        if (job.epilogue.other) {
            prepare_other(sender, first);
        }
        PanelSums sums[CONSUMERS];
        start_from_bias<T>(job.epilogue, first.column, sums);
        if (tile > 0) {
            mbarrier_wait(&shared->turns[consumer], (tile - 1) / CONSUMERS % 2);
        }
        Turn turn = turn_after(tile * slabs, stages);
        if (job.work.b_along_k) {
            multiply_tile<FORMAT, true>(sender, turn, slabs, &shared->turns[1 - consumer], sums);
        } else {
            multiply_tile<FORMAT, false>(sender, turn, slabs, &shared->turns[1 - consumer], sums);
        }
        finish_any_tile<T>(sender, first, sums, tile / CONSUMERS);
    }
    wait_for_tma_stores<0>();
}
