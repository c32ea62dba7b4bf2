/* The products whose depth is the width: a lap gives a tile of 128 columns. Its sums are narrowed
 * as soon as they are complete, which frees their registers for the next lap, and all other work is
 * done beside that lap. */
#pragma once

#include "kernels/activation.cuh"
#include "kernels/fused_back_norm.cuh"

typedef float LapSums[LAP_PATCHES * PATCH_SUMS];
typedef PatchWords LapWords[LAP_PATCHES];

/* `start_step(stage, step)` starts each wgmma, and `beside(stage)` is the other work. An mbarrier
 * takes 50 cycles to answer, so it is asked before that work whether the next stage `is_there`. */
template <int CHUNKS, typename StartStep, typename Beside>
__device__ void multiply_lap(BackWarp<CHUNKS> &own, LapSums &sums, StartStep start_step,
                             Beside beside, bool &is_there, LapWords &result)
{
#pragma unroll
    for (int stage = 0; stage < CHUNKS; stage++) {
        own.multiply(stage, [&](int step) { start_step(stage, step); }, is_there);
        is_there = own.has_come(stage + 1);
        if (stage > 0) {
            wgmma_wait<1>();
            own.release(stage - 1);
        }
        beside(stage);
    }
    wgmma_wait<0>();
    pin_registers(sums);
    own.release(CHUNKS - 1);
    own.laps++;
#pragma unroll
    for (int patch = 0; patch < LAP_PATCHES; patch++) {
        narrow_patch<true>(&sums[patch * PATCH_SUMS], result[patch]);
    }
}

/* G times 128 rows of a weight. */
template <int CHUNKS, typename Beside>
__device__ void multiply_gradient(BackWarp<CHUNKS> &own, LapSums &sums, Beside beside,
                                  bool &is_there, LapWords &result)
{
    auto start_step = [&](int stage, int step) {
        const Panel *a = &own.shared->gradient[0][own.group()];
        wgmma<FORMAT_BF16, true, true>(
            sums, own.template descriptor<true>(a, stage, step),
            own.template descriptor<true>(own.shared->stages[0], stage, step),
            stage > 0 || step > 0);
    };
    multiply_lap(own, sums, start_step, beside, is_there, result);
}

template <int CHUNKS> __device__ void box_tile(const BackWarp<CHUNKS> &own, const LapWords &words)
{
#pragma unroll
    for (int patch = 0; patch < LAP_PATCHES; patch++) {
        own.box_patch(patch, words[patch]);
    }
}

/* No product of a norm's output needs the cap, unless the weights have diverged. */
__device__ inline unsigned gelu_of_word(unsigned word, unsigned *slopes)
{
    float values[2];
    float rates[2];
    widen_word<__nv_bfloat16>(word, values);
    for (int i = 0; i < 2; i++) {
        values[i] = rough_gelu_with_slope<false>(values[i], &rates[i]);
    }
    *slopes = narrow_to_word<__nv_bfloat16>(rates);
    return narrow_to_word<__nv_bfloat16>(values);
}

/* A tile of the wide layer's columns takes two laps:
 *
 *     Z = X W1 + b      H = GELU(Z)      dZ = (G W2^T) GELU'(Z)
 *
 * The tensor cores have only one stage's work in hand, so what a warp does beside a stage must be
 * short. A tile's work is spread over its second lap and the next tile's first. At a width of 384:
 *
 *     G W2^T                            the next tile's X W1
 *     | GELU of patches 0 to 5        | 6 | 7 | send H |   | box dZ | send dZ |                */
template <int CHUNKS> struct PairTile {
    static constexpr int STAGE_PATCHES = CHUNKS == 6 ? 1 : 2;
    static constexpr int EARLY_PATCHES = CHUNKS * STAGE_PATCHES; /* beside the second lap */
    const BackWarp<CHUNKS> &own;
    int index;
    LapWords slopes; /* at first, Z */
    LapWords gradient;

    /* Asking also keeps the compiler from moving a piece of work in between two wgmmas. */
    __device__ bool exists() const
    {
        return (unsigned)(index * LAP_DEPTH) < (unsigned)own.job.hidden_columns;
    }

    __device__ void add_bias(const unsigned (&biases)[LAP_PATCHES][2])
    {
#pragma unroll
        for (int patch = 0; patch < LAP_PATCHES; patch++) {
            for (int i = 0; i < PATCH_WORDS; i++) {
                Pair sum = __hadd2(as_pair(slopes[patch][i]), as_pair(biases[patch][i / 2]));
                slopes[patch][i] = word_of(sum);
                pin_word(&slopes[patch][i]);
            }
        }
    }

    /* Boxes a patch of H, and leaves the slopes in place of their arguments. */
    __device__ void activate(int patch)
    {
        PatchWords hidden;
#pragma unroll
        for (int i = 0; i < PATCH_WORDS; i++) {
            hidden[i] = gelu_of_word(slopes[patch][i], &slopes[patch][i]);
        }
#pragma unroll
        for (int i = 0; i < PATCH_WORDS; i++) {
            pin_word(&slopes[patch][i]);
        }
        own.box_patch(patch, hidden);
    }

    __device__ void apply_slopes(int patch)
    {
#pragma unroll
        for (int i = 0; i < PATCH_WORDS; i++) {
            Pair product = __hmul2(as_pair(gradient[patch][i]), as_pair(slopes[patch][i]));
            gradient[patch][i] = word_of(product);
            pin_word(&gradient[patch][i]);
        }
    }

    __device__ void start(int stage)
    {
#pragma unroll
        for (int i = 0; i < STAGE_PATCHES; i++) {
            activate(stage * STAGE_PATCHES + i);
        }
    }

    __device__ void finish(int stage)
    {
        int patch = EARLY_PATCHES + stage;
        if (patch < LAP_PATCHES) {
            activate(patch);
            apply_slopes(patch);
        } else if (patch == LAP_PATCHES) {
            own.send_boxes(&own.job.hidden, index, EVICT_FIRST);
        } else if (stage == CHUNKS - 2) {
            box_tile(own, gradient);
        } else if (stage == CHUNKS - 1) {
            own.send_boxes(&own.job.norms[NORM_OF_WIDE].grad_output, index);
        }
    }
};

/* X is the norm's output. wgmma takes it from registers, which leaves shared memory to G.
 * Each chunk passes through a box, since a rolled loop can choose the registers of a load. */
template <int CHUNKS> __device__ void rebuild_input(BackWarp<CHUNKS> &own, ChunkWords input[CHUNKS])
{
    const BackNorm &norm = own.job.norms[NORM_OF_WIDE];
    NormNotes<CHUNKS> notes;
    notes.load_statistics(norm.statistics, own.first_row(), own.job.rows);
    notes.weight.load(norm.norm_weight, 0, own.WIDTH);
    notes.bias.load(norm.norm_bias, 0, own.WIDTH);
#pragma unroll 1
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        ChunkWords words;
        load_words(own.own_chunk(own.wait_for(chunk)), words);
        fence_for_async_readers();
        own.release(chunk);
        notes.normalise(chunk, words);
        store_words(own.box(chunk), words);
        __syncwarp();
#pragma unroll
        for (int to = 0; to < CHUNKS; to++) {
            if (to == chunk) {
                load_words(own.box(to), input[to]);
            }
        }
    }
    own.laps++;
}

template <int CHUNKS> __device__ void run_pair(BackWarp<CHUNKS> &own)
{
    ChunkWords input[CHUNKS] = {};
    rebuild_input(own, input);
    LapSums sums = {};
    PairTile<CHUNKS> tile = {own, -1};
    auto start_step = [&](int stage, int step) {
        uint64_t b = own.template descriptor<false>(own.shared->stages[0], stage, step);
        wgmma_from_registers<FORMAT_BF16, false>(sums, input[stage][step], b, stage || step);
    };
    SpreadRow<LAP_CHUNKS> bias;
    unsigned biases[LAP_PATCHES][2];
    auto finish = [&](int stage) {
        if (tile.exists()) {
            tile.finish(stage);
        }
#pragma unroll
        for (int i = 0; stage == CHUNKS - 1 && i < 2 * LAP_PATCHES; i++) { /* in dZ's registers */
            biases[i / 2][i % 2] = pair_in_patch(bias.words[i / 2 / CHUNK_PATCHES], i / 2, i % 2);
        }
    };
    auto start = [&](int stage) {
        if (tile.exists()) {
            tile.start(stage);
        }
    };
    bool is_there = false;
    mbarrier_wait(&own.shared->has_gradient, 0);
#pragma unroll 1
    for (int index = 0; index < own.job.norms[NORM_OF_WIDE].laps; index++) {
        bias.load(own.job.wide_bias, index * LAP_DEPTH, own.job.hidden_columns);
        multiply_lap(own, sums, start_step, finish, is_there, tile.slopes);
        tile.index = index;
        tile.add_bias(biases);
        multiply_gradient(own, sums, start, is_there, tile.gradient);
#pragma unroll
        for (int patch = 0; patch < tile.EARLY_PATCHES; patch++) {
            tile.apply_slopes(patch);
        }
    }
#pragma unroll
    for (int stage = 0; stage < CHUNKS; stage++) {
        tile.finish(stage);
    }
}

template <int CHUNKS> __device__ void run_projection(BackWarp<CHUNKS> &own)
{
    LapSums sums = {};
    LapWords words = {};
    int tiles = own.job.projection_laps;
    bool is_there = false;
#pragma unroll 1
    for (int tile = 0; tile < tiles; tile++) {
        auto send_last = [&](int stage) {
            if (tile > 0 && stage == 0) {
                box_tile(own, words);
            } else if (tile > 0 && stage == 1) {
                own.send_boxes(&own.job.grad_attention, tile - 1);
            }
        };
        multiply_gradient(own, sums, send_last, is_there, words);
    }
    box_tile(own, words);
    own.send_boxes(&own.job.grad_attention, tiles - 1);
}
