/* The products whose depth is the width: a lap gives a tile of 128 columns. Its sums are narrowed
 * as soon as they are complete, which frees their registers for the next lap, and all other work is
 * done beside that lap. */
#pragma once

#include "kernels/activation.cuh"
#include "kernels/fused_back_norm.cuh"

typedef float LapSums[LAP_PATCHES * PATCH_SUMS];
typedef PatchWords LapWords[LAP_PATCHES];

/* `start_step(stage, step)` starts each wgmma, and `beside(stage)` is the other work. */
template <int CHUNKS, typename StartStep, typename Beside>
__device__ void multiply_lap(BackWarp<CHUNKS> &own, LapSums &sums, StartStep start_step,
                             Beside beside, LapWords &result)
{
#pragma unroll
    for (int stage = 0; stage < CHUNKS; stage++) {
        own.multiply(stage, [&](int step) { start_step(stage, step); });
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
                                  LapWords &result)
{
    auto start_step = [&](int stage, int step) {
        const Panel *a = &own.shared->gradient[0][own.group()];
        wgmma<FORMAT_BF16, true, true>(
            sums, own.template descriptor<true>(a, stage, step),
            own.template descriptor<true>(own.shared->stages[0], stage, step),
            stage > 0 || step > 0);
    };
    multiply_lap(own, sums, start_step, beside, result);
}

template <int CHUNKS>
__device__ void send_chunk(const BackWarp<CHUNKS> &own, const CUtensorMap *map, int tile, int chunk,
                           const LapWords &words)
{
#pragma unroll
    for (int i = 0; i < CHUNK_PATCHES; i++) {
        int patch = chunk * CHUNK_PATCHES + i;
        own.send_patch(map, tile, patch, words[patch]);
    }
}

/* rough_gelu_with_slope() with a shorter chain of instructions, and no cap on the square. So the
 * slope is NaN beyond 10^19, which no product of a norm's output reaches unless its weights have.
 */
__device__ inline float brisk_gelu_with_slope(float x, float *slope)
{
    const float linear = GELU_LINEAR / 2;
    const float cubic = GELU_CUBIC / 2;
    float factor = x * x + linear / cubic;
    float t = quick_tanh(x * cubic * factor);
    float gate = 0.5f + 0.5f * t;
    float value = x * gate;
    *slope = gate + (value - value * t) * (3 * cubic * factor - 2 * linear);
    return value;
}

__device__ inline unsigned gelu_of_word(unsigned word, unsigned *slopes)
{
    float values[2];
    float rates[2];
    widen_word<__nv_bfloat16>(word, values);
    for (int i = 0; i < 2; i++) {
        values[i] = brisk_gelu_with_slope(values[i], &rates[i]);
    }
    *slopes = narrow_to_word<__nv_bfloat16>(rates);
    return narrow_to_word<__nv_bfloat16>(values);
}

/* A tile of the wide layer's columns takes two laps:
 *
 *     Z = X W1 + b      H = GELU(Z)      dZ = (G W2^T) GELU'(Z)
 *
 * The tensor cores have only one stage's work in hand, and GELU has too many instructions to hide
 * behind fewer than all of them. So it is cut into even pieces: one beside each stage of the tile's
 * second lap, and the others beside the next tile's first, which ends with sending dZ. */
template <int CHUNKS> struct PairTile {
    static constexpr int WORDS = LAP_PATCHES * PATCH_WORDS, PIECES = 2 * CHUNKS - LAP_CHUNKS;
    static constexpr int MOST_WORDS = (WORDS + PIECES - 1) / PIECES; /* of a piece */
    const BackWarp<CHUNKS> &own;
    int index;
    SpreadRow<LAP_CHUNKS> bias;
    LapWords slopes; /* at first, X W1 */
    LapWords gradient;
    PatchWords hidden;

    /* Asking also keeps the compiler from moving a piece of work in between two wgmmas. */
    __device__ bool exists() const
    {
        return (unsigned)(index * LAP_DEPTH) < (unsigned)own.job.hidden_columns;
    }

    /* Calls `each(at, patch, i)` for the words of a piece, with their place in it and in the tile.
     */
    template <typename Each> __device__ static void for_words(int piece, Each each)
    {
#pragma unroll
        for (int at = 0; at < MOST_WORDS; at++) {
            int word = piece * WORDS / PIECES + at;
            if (word < (piece + 1) * WORDS / PIECES) {
                each(at, word / PATCH_WORDS, word % PATCH_WORDS);
            }
        }
    }

    /* Sends a piece of H, and leaves the slopes in place of their arguments. */
    __device__ void activate(int piece)
    {
        unsigned z[MOST_WORDS] = {};
        unsigned biases = 0;
        for_words(piece, [&](int at, int patch, int i) {
            if (at == 0 || i % 2 == 0) {
                biases = pair_in_patch(bias.words[patch / CHUNK_PATCHES], patch, i / 2);
            }
            z[at] = word_of(__hadd2(as_pair(slopes[patch][i]), as_pair(biases)));
        });
        unsigned h[MOST_WORDS];
        unsigned slope[MOST_WORDS];
        for_words(piece, [&](int at, int, int) { h[at] = gelu_of_word(z[at], &slope[at]); });
        for_words(piece, [&](int at, int patch, int i) {
            slopes[patch][i] = slope[at];
            hidden[i] = h[at];
            pin_word(&slopes[patch][i]);
            pin_word(&hidden[i]);
            if (i == PATCH_WORDS - 1) {
                own.send_patch(&own.job.hidden, index, patch, hidden, EVICT_FIRST);
            }
        });
    }

    __device__ void apply_slopes(int piece)
    {
        for_words(piece, [&](int, int patch, int i) {
            Pair product = __hmul2(as_pair(gradient[patch][i]), as_pair(slopes[patch][i]));
            gradient[patch][i] = word_of(product);
            pin_word(&gradient[patch][i]);
        });
    }

    /* What is left after the tile's own laps, in as many steps as a lap has stages. */
    __device__ void finish(int stage)
    {
        int piece = CHUNKS + stage;
        if (piece < PIECES) {
            activate(piece);
            apply_slopes(piece);
        } else {
            send_chunk(own, &own.job.norms[NORM_OF_WIDE].grad_output, index, piece - PIECES,
                       gradient);
        }
    }
};

/* X is the norm's output. wgmma takes it from registers, which leaves shared memory to G.
 * Each chunk passes through a box, since a rolled loop can choose the registers of a load. */
template <int CHUNKS> __device__ void rebuild_input(BackWarp<CHUNKS> &own, ChunkWords input[CHUNKS])
{
    const BackNorm &norm = own.job.norms[NORM_OF_WIDE];
    NormNotes<CHUNKS> notes = load_notes(own, norm);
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
    auto finish = [&](int stage) {
        if (tile.exists()) {
            tile.finish(stage);
        }
    };
    auto activate = [&](int stage) {
        if (tile.exists()) {
            tile.activate(stage);
        }
    };
#pragma unroll 1
    for (int index = 0; index < own.job.norms[NORM_OF_WIDE].laps; index++) {
        SpreadRow<LAP_CHUNKS> bias;
        bias.load(own.job.wide_bias, index * LAP_DEPTH, own.job.hidden_columns);
        multiply_lap(own, sums, start_step, finish, tile.slopes);
        tile.index = index;
        tile.bias = bias;
        mbarrier_wait(&own.shared->has_gradient, 0);
        multiply_gradient(own, sums, activate, tile.gradient);
#pragma unroll
        for (int piece = 0; piece < CHUNKS; piece++) {
            tile.apply_slopes(piece);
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
#pragma unroll 1
    for (int tile = 0; tile < tiles; tile++) {
        auto send_last = [&](int stage) {
            if (tile > 0 && stage < LAP_CHUNKS) {
                send_chunk(own, &own.job.grad_attention, tile - 1, stage, words);
            }
        };
        multiply_gradient(own, sums, send_last, words);
    }
#pragma unroll
    for (int chunk = 0; chunk < LAP_CHUNKS; chunk++) {
        send_chunk(own, &own.job.grad_attention, tiles - 1, chunk, words);
    }
}
