/* The warps of Hopper's product that multiply what the ring holds. */
#pragma once

#include "kernels/matmul_wgmma_outbox.cuh"
#include "kernels/matmul_wgmma_panel.cuh"

template <int COLUMNS> struct WgmmaLoop {
    const Job &job;
    Shared *shared;
    Sender &sender;
    Turn turn;
    int depth;
    float sums[COLUMNS / 2];

    template <Format FORMAT, bool A_ALONG_K, bool B_ALONG_K> __device__ void run()
    {
        const int slab_depth = SLAB_BYTES / (FORMAT == FORMAT_TF32 ? 4 : 2);
        unsigned previous_stage = 0;
#pragma unroll 1
        for (int k = 0; k < depth; k += slab_depth) {
            const Stage<COLUMNS> *stage = stage_at<COLUMNS>(shared, turn.stage);
            shared->ring.wait_until_filled(turn);
            wgmma_fence();
#pragma unroll
            for (int step = 0; step < SLAB_STEPS; step++) {
                wgmma<FORMAT, A_ALONG_K, B_ALONG_K>(
                    sums,
                    step_descriptor<A_ALONG_K>(&stage->slab.a[sender.warp / WARPGROUP_WARPS], step),
                    step_descriptor<B_ALONG_K>(stage->slab.b, step), k > 0 || step > 0);
            }
            wgmma_commit();
            wgmma_wait<1>(); /* for the slab before, so that the tensor cores never run dry */
            if (k > 0) {
                shared->ring.release_in_cluster(previous_stage, job.cluster_blocks);
            }
            if (COLUMNS > 2 * CHUNK_COLUMNS && k > 0 && sender.backlog.count > 0) {
                send_from_backlog(sender);
            }
            previous_stage = turn.stage;
            advance(&turn, Stage<COLUMNS>::COUNT);
        }
        wgmma_wait<0>();
        pin_registers(sums);
        shared->ring.release_in_cluster(previous_stage, job.cluster_blocks);
    }
};

/* A lane's two columns of the bias for each chunk, loaded before the tile so that none is waited
 * for. */
template <int CHUNKS>
__device__ void load_bias(const Epilogue &epilogue, int first_column, unsigned (&words)[CHUNKS])
{
#pragma unroll
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        int column = first_column + chunk * CHUNK_COLUMNS + (int)threadIdx.x % WARP_LANES * 2;
        bool exists = epilogue.bias && column < epilogue.columns;
        words[chunk] = exists ? ((const unsigned *)epilogue.bias)[column / 2] : 0;
    }
}

template <typename T, int COLUMNS>
__device__ void send_tile(Sender &sender, WgmmaLoop<COLUMNS> &loop, Place place, unsigned *bias)
{
    const int chunks = COLUMNS / CHUNK_COLUMNS;
    const int stage_chunks = Stage<COLUMNS>::OTHER_COLUMNS / CHUNK_COLUMNS;
    const Epilogue &epilogue = sender.job.epilogue;
    bool has_other = epilogue.other;
    if (!has_other && !epilogue.activation && !epilogue.before_activation) {
        if (epilogue.bias) {
            send_plain_tile<T, true>(sender, place, loop.sums, bias);
        } else {
            send_plain_tile<T, false>(sender, place, loop.sums, bias);
        }
        return;
    }
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; chunk++, place.column += CHUNK_COLUMNS) {
        if (has_other) {
            sender.shared->ring.wait_until_filled(loop.turn);
        }
        const Panel *panels =
            stage_at<COLUMNS>(sender.shared, loop.turn.stage)->other[chunk % stage_chunks];
        float values[CHUNK_SUMS];
        pick_chunk(values, loop.sums, chunk);
        finish_in_registers<T>(sender, place, values, bias[0],
                               (const uint16_t *)panels + sender.warp * CHUNK_CELLS);
        if (has_other && (chunk + 1) % stage_chunks == 0) {
            sender.shared->ring.release_in_cluster(loop.turn.stage, sender.job.cluster_blocks);
            advance(&loop.turn, Stage<COLUMNS>::COUNT);
        }
#pragma unroll
        for (int later = 1; later < chunks; later++) {
            bias[later - 1] = bias[later];
        }
    }
}

template <int COLUMNS> __device__ void consume(const Job &job, Shared *shared, unsigned warp)
{
    Sender sender = {job, shared, warp};
    WgmmaLoop<COLUMNS> loop = {job, shared, sender};
    for (unsigned index = blockIdx.y; index < job.work.units; index += gridDim.y) {
        shared->ring.wait_until_filled(loop.turn);
        Unit unit = shared->units[loop.turn.stage];
        Place place = {(int)unit.tile_column * COLUMNS,
                       (int)(unit.tile_row * ROWS + warp * CHUNK_ROWS), (int)unit.matrix};
        unsigned bias[COLUMNS / CHUNK_COLUMNS] = {};
        if (job.finishes_by_tma) {
            load_bias(job.epilogue, place.column, bias);
        }
        loop.depth = unit.depth;
        run_in_format(job.work, loop);
        clear_backlog(sender);
        if (!job.finishes_by_tma) {
            finish_sums(job.epilogue, loop.sums, shared->outboxes[warp].sums,
                        Origin{place.batch, place.row, place.column}, true);
        } else if (job.epilogue.type == WW_F16) {
            send_tile<__half>(sender, loop, place, bias);
        } else {
            send_tile<__nv_bfloat16>(sender, loop, place, bias);
        }
    }
    clear_backlog(sender);
    wait_for_tma_stores<0>();
}
