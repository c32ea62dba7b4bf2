/* Back through a layer norm, for a warp that has just summed the gradient d of its output. With w
 * the norm's weight, r a row's 1 / deviation, and n = (input - mean) r,
 *
 *     grad_input = (d w - mean(d w) - n mean(d n w)) r
 *
 * and the parameters' gradients are the sums of d n and of d down the columns. The terms of all
 * those sums are made two at a time in bf16, which is what d would have been stored in, and the
 * tensor cores add them up. The rest is in fp32.
 *
 * The callers go through the chunks in loops that are not unrolled. Written out, the code would run
 * once, straight from HBM, and wait three times as long for its instructions as they take. */
#pragma once

#include "kernels/strip_words.cuh"

/* A lane brings two quantities for its 4 columns, as two pairs of each. It gets their totals over
 * the warp, for the columns l / 4 and l / 4 + 8. Shuffles would take 28 instructions. The tensor
 * cores add along rows, so the values are turned, and multiplied by ones. */
__device__ inline float4 sum_down_columns(const Pair pairs[4])
{
    const unsigned two_ones = 0x3f803f80;
    bool is_odd = threadIdx.x / QUAD_LANES % 2;
    const unsigned ones[2] = {is_odd ? 0 : two_ones, is_odd ? two_ones : 0};
    unsigned turned[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        turned[i] = transpose_matrix(word_of(pairs[i]));
    }
    float totals[4] = {};
    multiply_add<FORMAT_BF16>(totals, turned, ones);
    return {totals[0], totals[1], totals[2], totals[3]};
}

/* Adds up the column sums of so many warps, `stride` floats apart, with all their threads. */
template <int COLUMNS, int WARPS>
__device__ void store_column_sums(const float *of_warps, int stride, float *of_weight,
                                  float *of_bias)
{
    const int threads = WARPS * WARP_LANES;
    for (int index = (int)threadIdx.x % threads; index < COLUMNS; index += threads) {
        float2 sum = {};
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            float2 both = *(const float2 *)&of_warps[warp * stride + 2 * index];
            sum = {sum.x + both.x, sum.y + both.y};
        }
        int column = index / PATCH_COLUMNS * PATCH_COLUMNS + index % 2 * 8 + index / 2 % 8;
        of_weight[column] = sum.x;
        of_bias[column] = sum.y;
    }
}

/* What a lane knows of a norm: the statistics of its two rows, and its share of the parameters. */
template <int CHUNKS> struct NormNotes {
    float mean[2], rate[2]; /* the second is r */
    SpreadRow<CHUNKS> weight, bias;

    __device__ void load_statistics(const float2 *statistics, int first_row, int rows)
    {
        for (int half = 0; half < 2; half++) {
            int row = first_row + half * 8 + (int)threadIdx.x % WARP_LANES / QUAD_LANES;
            float2 both = statistics[min(row, rows - 1)];
            mean[half] = both.x;
            rate[half] = both.y;
        }
    }

    /* From a pair of the input to n. */
    __device__ void standardise(int row, unsigned input, float n[2]) const
    {
        widen_word<__nv_bfloat16>(input, n);
        for (int i = 0; i < 2; i++) {
            n[i] = n[i] * rate[row] - mean[row] * rate[row];
        }
    }

    /* Turns a chunk of the input into the output, in fp32 as the forward pass did. */
    __device__ void normalise(int chunk, ChunkWords words) const
    {
        unsigned weights = weight.of_chunk(chunk);
        unsigned biases = bias.of_chunk(chunk);
#pragma unroll
        for (int pair = 0; pair < 2 * CHUNK_PATCHES; pair++) {
            float w[2];
            float b[2];
            widen_word<__nv_bfloat16>(pair_in_patch(weights, pair / 2, pair % 2), w);
            widen_word<__nv_bfloat16>(pair_in_patch(biases, pair / 2, pair % 2), b);
            for (int row = 0; row < 2; row++) {
                unsigned *word = &words[pair / 2][pair % 2 * 2 + row];
                float values[2];
                standardise(row, *word, values);
                for (int i = 0; i < 2; i++) {
                    values[i] = values[i] * w[i] + b[i];
                }
                *word = narrow_to_word<__nv_bfloat16>(values);
            }
        }
    }
};

/* Call take() for each patch, sum_chunk() for each chunk, find_lines(), and then add_chunk(). */
template <int CHUNKS> struct NormGradient {
    const NormNotes<CHUNKS> &notes;
    ChunkWords arrived[CHUNKS];    /* d */
    float plain[4], with_input[4]; /* the sums of d w and d n w: the rows' are at 0 and 2 */
    float slope[2], offset[2];     /* what the means take from a row is a line in its input */

    __device__ void take(int patch, const float sums[PATCH_SUMS])
    {
        narrow_patch<true>(sums, arrived[patch / CHUNK_PATCHES][patch % CHUNK_PATCHES]);
    }

    /* A branch for each chunk, since registers have no addresses. */
    template <int FIRST = 0> __device__ void pick(int chunk, ChunkWords d) const
    {
        if constexpr (FIRST + 1 < CHUNKS) {
            if (chunk > FIRST) {
                return pick<FIRST + 1>(chunk, d);
            }
        }
#pragma unroll
        for (int i = 0; i < CHUNK_PATCHES * PATCH_WORDS; i++) {
            float word = copy_of(__uint_as_float(arrived[FIRST][i / PATCH_WORDS][i % PATCH_WORDS]));
            d[i / PATCH_WORDS][i % PATCH_WORDS] = __float_as_uint(word);
        }
    }

    /* Adds to the rows' sums, and returns the columns'. */
    __device__ float4 sum_patch(const PatchWords d, const PatchWords input, const unsigned w[2])
    {
        PatchWords dn;
        for (int i = 0; i < PATCH_WORDS; i++) {
            float n[2];
            notes.standardise(i % 2, input[i], n);
            dn[i] = word_of(__hmul2(as_pair(d[i]), __floats2bfloat162_rn(n[0], n[1])));
        }
        multiply_add<FORMAT_BF16>(plain, d, w);
        multiply_add<FORMAT_BF16>(with_input, dn, w);
        Pair of_rows[4];
        for (int pair = 0; pair < 2; pair++) {
            of_rows[pair] = __hadd2(as_pair(dn[2 * pair]), as_pair(dn[2 * pair + 1]));
            of_rows[2 + pair] = __hadd2(as_pair(d[2 * pair]), as_pair(d[2 * pair + 1]));
        }
        return sum_down_columns(of_rows);
    }

    /* `column_sums` is the warp's own, and gets two floats for each column. */
    __device__ void sum_chunk(int chunk, uint16_t *input_chunk, float *column_sums)
    {
        unsigned weights = notes.weight.of_chunk(chunk);
        ChunkWords input;
        ChunkWords d;
        load_words(input_chunk, input);
        pick(chunk, d);
        float4 of_columns[CHUNK_PATCHES];
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            unsigned w[] = {pair_in_patch(weights, patch, 0), pair_in_patch(weights, patch, 1)};
            of_columns[patch] = sum_patch(d[patch], input[patch], w);
        }
        float4 *to = (float4 *)column_sums + threadIdx.x % WARP_LANES / QUAD_LANES;
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES && threadIdx.x % QUAD_LANES == 0; patch++) {
            to[(chunk * CHUNK_PATCHES + patch) * 8] = of_columns[patch];
        }
    }

    /* Of the columns that this warp has. */
    __device__ float4 row_sums() const
    {
        return {plain[0], plain[2], with_input[0], with_input[2]};
    }

    /* From the same for the whole width. */
    __device__ void find_lines(float4 sums, int width)
    {
        float share = -quick_reciprocal((float)width);
        const float means[] = {sums.x * share, sums.y * share, sums.z * share, sums.w * share};
        for (int row = 0; row < 2; row++) {
            slope[row] = means[2 + row] * notes.rate[row];
            offset[row] = means[row] - slope[row] * notes.mean[row];
        }
    }

    __device__ unsigned add_pair(int row, unsigned d, unsigned w, unsigned input,
                                 unsigned total) const
    {
        float ds[2];
        float ws[2];
        float inputs[2];
        float totals[2];
        widen_word<__nv_bfloat16>(d, ds);
        widen_word<__nv_bfloat16>(w, ws);
        widen_word<__nv_bfloat16>(input, inputs);
        widen_word<__nv_bfloat16>(total, totals);
        for (int i = 0; i < 2; i++) {
            totals[i] += (ds[i] * ws[i] + (inputs[i] * slope[row] + offset[row])) * notes.rate[row];
        }
        return narrow_to_word<__nv_bfloat16>(totals);
    }

    /* Adds grad_input to what `gradient` has, or just writes it there. */
    __device__ void add_chunk(int chunk, uint16_t *input_chunk, uint16_t *gradient, bool adds) const
    {
        unsigned weights = notes.weight.of_chunk(chunk);
        ChunkWords input;
        ChunkWords total = {};
        ChunkWords d;
        load_words(input_chunk, input);
        if (adds) {
            load_words(gradient, total);
        }
        pick(chunk, d);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            unsigned w[] = {pair_in_patch(weights, patch, 0), pair_in_patch(weights, patch, 1)};
            for (int i = 0; i < PATCH_WORDS; i++) {
                total[patch][i] =
                    add_pair(i % 2, d[patch][i], w[i / 2], input[patch][i], total[patch][i]);
            }
        }
        store_words(gradient, total);
    }
};
