/* The epilogue that takes a gradient back through a layer norm, and adds the residual's to it. The
 * first tail is the norm's input, and the second that gradient. */
#pragma once

#include "kernels/fused_norm.cuh"
#include "kernels/fused_norm_gradient.cuh"

template <int PANELS> __device__ float4 sum_over_cluster(NormWarp<PANELS> &own, float4 sums)
{
    if (gridDim.x == 1) {
        return sums;
    }
    const float4 *all = own.exchange(sums);
    sums = {};
    for (unsigned block = 0; block < gridDim.x; block++) {
        float4 part = all[block * 8];
        sums = {sums.x + part.x, sums.y + part.y, sums.z + part.z, sums.w + part.w};
    }
    return sums;
}

template <int PANELS>
__device__ void send_input_gradient(NormWarp<PANELS> &own, NormGradient<PANELS> &gradient)
{
#pragma unroll 1
    for (int c = 0; c < PANELS; c++) {
        ChunkWords input;
        load_words(own.tail_chunk(0, c), input);
        leave_column_sums(own.shared->column_sums[own.warp], c, gradient.sum_chunk(c, input));
    }
    gradient.find_lines(sum_over_cluster(own, gradient.row_sums()), own.job.width);
#pragma unroll 1
    for (int c = 0; c < PANELS; c++) {
        uint16_t *total = own.tail_chunk(1, c);
        gradient.add_chunk(c, own.tail_chunk(0, c), total, true);
        send_chunk_to(&own.job.results[1], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      total);
    }
}

template <int PANELS>
__device__ void rewrite_output(NormWarp<PANELS> &own, const NormNotes<PANELS> &notes)
{
#pragma unroll 1
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
        ChunkWords words;
        load_words(chunk, words);
        notes.normalise(c, words);
        store_words(chunk, words);
        send_chunk_to(&own.job.results[0], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      chunk);
    }
}

template <int PANELS> __device__ void run_backward(NormWarp<PANELS> &own)
{
    const NormJob &job = own.job;
    NormNotes<PANELS> notes;
    notes.load_statistics(job.statistics, own.first_row(), job.rows);
    notes.weight.load(job.weight, own.first_column(), job.width);
    own.template multiply<true>();
    NormGradient<PANELS> gradient = {notes};
#pragma unroll
    for (int patch = 0; patch < own.PATCHES; patch++) {
        gradient.take(patch, own.patch_sums(patch));
    }
    notes.bias.load(job.bias, own.first_column(), job.width);
    send_input_gradient(own, gradient);
    if (job.rewrites_output) {
        rewrite_output(own, notes);
    }
    float *of_weight = job.parts + (int64_t)blockIdx.y * job.width + own.first_column();
    sync_some(1, STRIP_THREADS);
    store_column_sums<PANELS * CHUNK_COLUMNS, STRIP_WARPS>(
        own.shared->column_sums[0], 2 * own.COLUMNS, of_weight,
        of_weight + (int64_t)gridDim.y * job.width);
}
