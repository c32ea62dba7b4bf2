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

/* A lane brings two quantities for its 4 columns of a patch, as two pairs of each. Their totals
 * over the warp go to the lanes l with l % 4 == patch, for the columns l / 4 and l / 4 + 8.
 * Shuffles would take 28 instructions. The tensor cores add along rows, so the values are turned,
 * and multiplied by ones. */
__device__ inline void sum_down_columns(const Pair pairs[4], int patch, float totals[4])
{
    int column = (int)threadIdx.x % WARP_LANES / QUAD_LANES;
    const unsigned ones[2] = {column == 2 * patch ? BF16_ONES : 0,
                              column == 2 * patch + 1 ? BF16_ONES : 0};
    unsigned turned[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        turned[i] = transpose_matrix(word_of(pairs[i]));
    }
    multiply_add<FORMAT_BF16>(totals, turned, ones);
}

/* `of_warp` gets two floats for each column. */
__device__ inline void leave_column_sums(float *of_warp, int chunk, float4 totals)
{
    ((float4 *)of_warp)[chunk * WARP_LANES + threadIdx.x % WARP_LANES] = totals;
}

/* Adds up what so many warps have left, `stride` floats apart, with all their threads. */
template <int COLUMNS, int WARPS>
__device__ void store_column_sums(const float *of_warps, int stride, float *of_weight,
                                  float *of_bias)
{
    const unsigned threads = WARPS * WARP_LANES;
    for (unsigned column = threadIdx.x % threads; column < COLUMNS; column += threads) {
        unsigned lane = column % 8 * QUAD_LANES + column / PATCH_COLUMNS % CHUNK_PATCHES;
        unsigned first = 4 * (column / CHUNK_COLUMNS * WARP_LANES + lane) + column / 8 % 2 * 2;
        float2 sum = {};
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            float2 both = *(const float2 *)&of_warps[warp * stride + first];
            sum = {sum.x + both.x, sum.y + both.y};
        }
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
    float slope[2], offset[2];     /* what the means take from grad_input is a line in the input */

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

    __device__ void sum_patch(int patch, const PatchWords d, const PatchWords input,
                              unsigned weights, float of_columns[4])
    {
        const unsigned w[] = {pair_in_patch(weights, patch, 0), pair_in_patch(weights, patch, 1)};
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
        sum_down_columns(of_rows, patch, of_columns);
    }

    /* Adds to the rows' sums, and returns the lane's share of the columns'. */
    __device__ float4 sum_chunk(int chunk, const ChunkWords input)
    {
        unsigned weights = notes.weight.of_chunk(chunk);
        ChunkWords d;
        pick(chunk, d);
        float of_columns[4] = {};
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            sum_patch(patch, d[patch], input[patch], weights, of_columns);
        }
        return {of_columns[0], of_columns[1], of_columns[2], of_columns[3]};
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
            float rate = notes.rate[row];
            slope[row] = means[2 + row] * rate * rate;
            offset[row] = means[row] * rate - slope[row] * notes.mean[row];
        }
    }

    __device__ void add_patch(int patch, const PatchWords d, const PatchWords input,
                              unsigned weights, PatchWords total) const
    {
        float weighted[PATCH_SUMS] = {};
        add_scaled_patch(weighted, d, pair_in_patch(weights, patch, 0),
                         pair_in_patch(weights, patch, 1));
        float sums[PATCH_SUMS];
        for (int i = 0; i < PATCH_WORDS; i++) {
            widen_word<__nv_bfloat16>(input[i], &sums[2 * i]);
        }
        for (int i = 0; i < PATCH_SUMS; i++) {
            int row = row_of_sum(i);
            sums[i] = weighted[i] * notes.rate[row] + (sums[i] * slope[row] + offset[row]);
        }
        add_scaled_patch(sums, total, BF16_ONES, BF16_ONES);
        narrow_patch(sums, total);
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
            add_patch(patch, d[patch], input[patch], weights, total[patch]);
        }
        store_words(gradient, total);
    }
};
