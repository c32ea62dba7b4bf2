/* Back through a dense layer and the norm before it. A warp holds the sums of 16 whole rows. */
#pragma once

#include "kernels/fused_back_producer.cuh"
#include "kernels/fused_norm_gradient.cuh"

/* A lane's sums of a product that is as wide as the stream, in one piece for each wgmma. */
template <int CHUNKS> struct WideSums {
    float pieces[CHUNKS / LAP_CHUNKS][LAP_PATCHES * PATCH_SUMS];

    __device__ float *of_patch(int patch)
    {
        return &pieces[patch / LAP_PATCHES][patch % LAP_PATCHES * PATCH_SUMS];
    }

    __device__ void pin()
    {
#pragma unroll
        for (int piece = 0; piece < CHUNKS / LAP_CHUNKS; piece++) {
            pin_registers(pieces[piece]);
        }
    }
};

/* A warp fetches its own rows of the dense layer's gradient, which it may have stored itself. */
template <int CHUNKS>
__device__ void fetch_chunk(const BackWarp<CHUNKS> &own, const BackNorm &norm, int lap, int chunk)
{
    fence_for_async_readers();
    wait_for_sent_chunks<0>();
    if (lap < norm.laps && is_elected()) {
        Mbarrier *fetched = &own.shared->fetched[own.warp][chunk];
        Place place = {first_column_of_lap(norm, lap) + chunk * CHUNK_COLUMNS, own.first_row(), 0};
        mbarrier_arrive_expecting(fetched, sizeof own.shared->boxes[0][0]);
        tma_load(own.box(chunk), &norm.grad_output, place, fetched, EVICT_FIRST);
    }
}

/* 64 of the depth. A goes to registers, so that its box can be filled again at once. */
template <int CHUNKS>
__device__ void multiply_slab(const BackWarp<CHUNKS> &own, const BackNorm &norm, int lap, int chunk,
                              WideSums<CHUNKS> &sums)
{
    const int pieces = CHUNKS / LAP_CHUNKS;
    ChunkWords a;
    mbarrier_wait(&own.shared->fetched[own.warp][chunk], own.fetches % 2);
    load_words(own.box(chunk), a);
#pragma unroll
    for (int piece = 0; piece < pieces; piece++) {
        own.multiply(chunk * pieces + piece, [&](int step) {
            wgmma_from_registers<FORMAT_BF16, true>(
                sums.pieces[piece], a[step],
                own.template descriptor<true>(own.shared->stages[0], chunk * pieces + piece, step),
                true);
        });
        if (piece == 0) {
            fetch_chunk(own, norm, lap + 1, chunk);
        } else {
            wgmma_wait<1>();
            own.release(chunk * pieces + piece - 1);
        }
    }
    wgmma_wait<0>();
    own.release(chunk * pieces + pieces - 1);
}

/* With `is_in_boxes`, the warp has just sent the first lap's chunks, and so need not fetch them. */
template <int CHUNKS>
__device__ void multiply_wide(BackWarp<CHUNKS> &own, const BackNorm &norm, bool is_in_boxes,
                              WideSums<CHUNKS> &sums)
{
    for (int chunk = 0; chunk < LAP_CHUNKS; chunk++) {
        if (is_in_boxes) {
            wait_for_written<LAP_CHUNKS * 2>();
            arrive_for_warp(&own.shared->fetched[own.warp][chunk]);
        } else {
            fetch_chunk(own, norm, 0, chunk);
        }
    }
    sums.pin();
#pragma unroll 1
    for (int lap = 0; lap < norm.laps; lap++) {
#pragma unroll
        for (int chunk = 0; chunk < LAP_CHUNKS; chunk++) {
            multiply_slab(own, norm, lap, chunk, sums);
        }
        own.laps++;
        own.fetches++;
    }
    sums.pin();
}

/* Before the two passes below, which then have the boxes to themselves. */
template <int CHUNKS>
__device__ void rewrite_output(const BackWarp<CHUNKS> &own, const BackNorm &norm,
                               NormNotes<CHUNKS> notes)
{
    notes.bias.load(norm.norm_bias, 0, own.WIDTH);
#pragma unroll 1
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        ChunkWords words;
        load_words(own.own_chunk(own.wait_for(chunk)), words);
        notes.normalise(chunk, words);
        wait_for_sent_chunks<LAP_CHUNKS - 1>();
        store_words(own.box(chunk), words);
        send_chunk_to(&norm.output, own.first_row(), chunk * CHUNK_COLUMNS, own.box(chunk));
    }
    wait_for_sent_chunks<0>();
}

/* The first pass over the norm's input, which is the ring's current lap. The columns' sums go to
 * the warp's boxes. */
template <int CHUNKS>
__device__ void sum_gradient(const BackWarp<CHUNKS> &own, NormGradient<CHUNKS> &gradient)
{
#pragma unroll 1
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        ChunkWords words;
        load_words(own.own_chunk(own.wait_for(chunk)), words);
        leave_column_sums((float *)own.box(0), chunk, gradient.sum_chunk(chunk, words));
    }
}

/* The second pass, which adds the norm's grad_input to G, and sends that. */
template <int CHUNKS>
__device__ void add_input_gradient(const BackWarp<CHUNKS> &own, const BackNorm &norm,
                                   NormGradient<CHUNKS> &gradient, bool adds)
{
    gradient.find_lines(gradient.row_sums(), own.WIDTH);
    mbarrier_wait(&own.shared->has_gradient, 0);
#pragma unroll 1
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        uint16_t *total = own.own_chunk(own.shared->gradient[chunk]);
        gradient.add_chunk(chunk, own.own_chunk(own.shared->stages[chunk]), total, adds);
        send_chunk_to(&norm.grad_input, own.first_row(), chunk * CHUNK_COLUMNS, total);
        own.release(chunk);
    }
}

/* The four warps of a warpgroup add up their columns' sums. */
template <int CHUNKS> __device__ void store_part(const BackWarp<CHUNKS> &own, const BackNorm &norm)
{
    const int width = BackWarp<CHUNKS>::WIDTH;
    float *of_weight = norm.parts + ((int64_t)blockIdx.x * GROUPS + own.group()) * width;
    own.sync_group(); /* after which wgmma may read G, too */
    store_column_sums<width, WARPGROUP_WARPS>(
        (float *)own.shared->boxes[own.group() * WARPGROUP_WARPS],
        sizeof own.shared->boxes[0] / sizeof(float), of_weight,
        of_weight + (int64_t)gridDim.x * GROUPS * width);
    own.sync_group();
}

template <bool MAY_REWRITE, int CHUNKS> __device__ void run_norm(BackWarp<CHUNKS> &own, int which)
{
    const BackNorm &norm = own.job.norms[which];
    bool is_wide = which == NORM_OF_WIDE;
    NormNotes<CHUNKS> notes;
    notes.load_statistics(norm.statistics, own.first_row(), own.job.rows);
    WideSums<CHUNKS> sums = {};
    multiply_wide(own, norm, is_wide, sums);
    notes.weight.load(norm.norm_weight, 0, own.WIDTH); /* the product has no registers for it */
    NormGradient<CHUNKS> gradient = {notes};
#pragma unroll
    for (int patch = 0; patch < CHUNKS * CHUNK_PATCHES; patch++) {
        gradient.take(patch, sums.of_patch(patch));
    }
    if (MAY_REWRITE && norm.rewrites_output) {
        rewrite_output(own, norm, notes);
    }
    sum_gradient(own, gradient);
    add_input_gradient(own, norm, gradient, is_wide || !own.job.starts_from_zero);
    store_part(own, norm);
    own.laps++;
}
