/* What a warp of fused_chain.cu does to its 16 rows between the products. It has their sums in
 * registers, and a chunk of shared memory for each 64 columns, which TMA fills and empties.
 *
 * Within a model's step, a kernel's instructions are no longer in any cache when it starts.
 * Unrolled in full, a norm took three times as long there as in a benchmark. So only what names the
 * sums' registers is unrolled. */
#pragma once

#include "kernels/strip_words.cuh"

/* A dense layer's bias and result, and the layer norm that follows. */
typedef struct ChainNorm {
    CUtensorMap sum, output;
    const uint32_t *dense_bias, *weight, *bias; /* in pairs */
    float2 *statistics;
    float epsilon;
    bool keeps_sum, keeps_output;
} ChainNorm;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* A chunk's worth of a bias or a norm's weight. Lane l gets columns 2 l and 2 l + 1. */
__device__ inline uint32_t load_pair(const uint32_t *vector, int chunk, int columns)
{
    int pair = chunk * WARP_LANES + (int)(threadIdx.x % WARP_LANES);
    return vector && 2 * pair < columns ? vector[pair] : 0;
}

/* From those, the value for each of the lane's sums in a patch. The shuffle's mask of 3 makes each
 * lane keep the two low bits of its own number, which saves a register for each source. */
__device__ inline void spread_pairs(uint32_t pair, int patch, float values[PATCH_SUMS])
{
#pragma unroll
    for (int i = 0; i < PATCH_SUMS; i += 4) {
        uint32_t word;
        asm volatile("shfl.sync.idx.b32 %0, %1, %2, 0x31f, 0xffffffff;"
                     : "=r"(word)
                     : "r"(pair), "r"(patch * PATCH_SUMS + i));
        widen_word<__nv_bfloat16>(word, &values[i]);
        widen_word<__nv_bfloat16>(word, &values[i + 2]);
    }
}

/* A whole row's worth, loaded well ahead of its use. */
template <int PANELS> struct RowVector {
    uint32_t pairs[PANELS];

    __device__ explicit RowVector(const uint32_t *vector)
    {
#pragma unroll
        for (int c = 0; c < PANELS; c++) {
            pairs[c] = load_pair(vector, c, PANELS * CHUNK_COLUMNS);
        }
    }

    /* A rolled loop cannot index registers, so they move up. */
    __device__ uint32_t take_first()
    {
        uint32_t first = pairs[0];
#pragma unroll
        for (int c = 1; c < PANELS; c++) {
            pairs[c - 1] = pairs[c];
        }
        return first;
    }
};

template <int PANELS> struct ChainRows {
    static constexpr int COLUMNS = PANELS * PANEL_ROWS, PATCHES = COLUMNS / PATCH_COLUMNS;
    static constexpr int PART_PATCHES = 2 * CHUNK_PATCHES;
    /* A norm lasts as long as its input takes to leave. So half of that is sent as it is written:
     * all of it would fill TMA's queue, and hold the warp up. */
    static constexpr int EARLY_CHUNKS = PANELS / 2;
    Panel (*strip)[GROUPS];
    Mbarrier *has_come; /* one for each chunk */
    int warp, rows;
    float sums[PATCHES / PART_PATCHES][PART_PATCHES * PATCH_SUMS]; /* a part for each wgmma */

    __device__ int first_row() const
    {
        return (int)blockIdx.x * STRIP_ROWS + warp * CHUNK_ROWS;
    }

    __device__ uint16_t *chunk(int c) const
    {
        return (uint16_t *)strip[c] + warp * CHUNK_CELLS;
    }

    __device__ float *patch_sums(int patch)
    {
        return &sums[patch / PART_PATCHES][patch % PART_PATCHES * PATCH_SUMS];
    }

    __device__ void pin_sums()
    {
#pragma unroll
        for (auto &part : sums) {
            pin_registers(part);
        }
    }

    __device__ void fetch(const CUtensorMap *map, int c) const
    {
        if (is_elected()) {
            mbarrier_arrive_expecting(&has_come[c], CHUNK_CELLS * sizeof(uint16_t));
            tma_load(chunk(c), map, Place{c * CHUNK_COLUMNS, first_row(), 0}, &has_come[c],
                     EVICT_FIRST);
        }
    }

    /* The chunks are sent round and round, so this is the wait before writing to the next. */
    __device__ void wait_for_oldest_chunk() const
    {
        wait_for_sent_chunks<PANELS - 1>();
    }

    /* A chunk that stays is an empty group of stores, and so counts in that wait. */
    __device__ void send_if(bool is_kept, const CUtensorMap *map, int c) const
    {
        if (is_kept) {
            send_chunk_to(map, first_row(), c * CHUNK_COLUMNS, chunk(c), EVICT_FIRST);
        } else {
            tma_store_nothing();
        }
    }

    /* Adds a multiple of a chunk to its sums. */
    __device__ void add_chunk(int c, unsigned factors)
    {
        ChunkWords patches;
        load_words(chunk(c), patches);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            add_scaled_patch(patch_sums(c * CHUNK_PATCHES + patch), patches[patch], factors,
                             factors);
        }
    }

    /* Moves scale x sums + bias to the chunks, and gives the means of the lane's two rows as they
     * were rounded. Those come from a product with a matrix of ones. */
    __device__ float2 empty_sums(const ChainNorm &norm, float scale, RowVector<PANELS> bias)
    {
        const unsigned ones[] = {BF16_ONES, BF16_ONES};
        float totals[4] = {};
        wait_for_sent_chunks<0>();
#pragma unroll
        for (int c = 0; c < PANELS; c++) {
#pragma unroll
            for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
                float *own = patch_sums(c * CHUNK_PATCHES + patch);
                float values[PATCH_SUMS];
                spread_pairs(bias.pairs[c], patch, values);
                for (int i = 0; i < PATCH_SUMS; i++) {
                    values[i] += scale * own[i];
                    own[i] = 0;
                }
                PatchWords words;
                narrow_patch(values, words);
                store_matrices(place_in_patch(chunk(c), patch), words);
                multiply_add<FORMAT_BF16>(totals, words, ones);
            }
            if (c < EARLY_CHUNKS) {
                send_if(norm.keeps_sum, &norm.sum, c);
            }
        }
        __syncwarp();
        return make_float2(totals[0] * (1.0f / COLUMNS), totals[2] * (1.0f / COLUMNS));
    }

    __device__ float2 find_variances(const ChainNorm &norm, float2 means) const
    {
        float squares[4] = {};
#pragma unroll 1
        for (int c = 0; c < PANELS; c++) {
            if (EARLY_CHUNKS + c < PANELS) {
                send_if(norm.keeps_sum, &norm.sum, EARLY_CHUNKS + c);
            }
#pragma unroll
            for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
                float values[PATCH_SUMS];
                read_patch(chunk(c), patch, values);
                for (int i = 0; i < PATCH_SUMS; i++) {
                    float distance = values[i] - (row_of_sum(i) ? means.y : means.x);
                    squares[i % 4] += distance * distance;
                }
            }
        }
        return make_float2(quad_sum(squares[0] + squares[1]) * (1.0f / COLUMNS),
                           quad_sum(squares[2] + squares[3]) * (1.0f / COLUMNS));
    }

    /* Stores the statistics of one of the lane's rows. Gives its scale, and what to add after it.
     */
    __device__ float2 line_of_row(const ChainNorm &norm, int half, float mean, float variance) const
    {
        float scale = rsqrtf(variance + norm.epsilon);
        int row = first_row() + half * 8 + (int)(threadIdx.x % WARP_LANES / QUAD_LANES);
        if (norm.statistics && row < rows && threadIdx.x % QUAD_LANES == 0) {
            norm.statistics[row] = make_float2(mean, scale);
        }
        return make_float2(scale, -mean * scale);
    }

    __device__ void normalise_chunk(int c, const float2 lines[2], uint32_t weight,
                                    uint32_t bias) const
    {
        ChunkWords patches;
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float inputs[PATCH_SUMS];
            float weights[PATCH_SUMS];
            float values[PATCH_SUMS];
            read_patch(chunk(c), patch, inputs);
            spread_pairs(weight, patch, weights);
            spread_pairs(bias, patch, values);
            for (int i = 0; i < PATCH_SUMS; i++) {
                float2 line = lines[row_of_sum(i)];
                values[i] += (inputs[i] * line.x + line.y) * weights[i];
            }
            narrow_patch(values, patches[patch]);
        }
        wait_for_oldest_chunk();
        store_words(chunk(c), patches);
    }

    /* Leaves the norm's output in the chunks, and twice its input in the sums. */
    __device__ void normalise(const ChainNorm &norm, float scale, RowVector<PANELS> dense_bias)
    {
        RowVector<PANELS> weight(norm.weight);
        RowVector<PANELS> bias(norm.bias);
        float2 means = empty_sums(norm, scale, dense_bias);
        float2 variances = find_variances(norm, means);
        float2 lines[] = {line_of_row(norm, 0, means.x, variances.x),
                          line_of_row(norm, 1, means.y, variances.y)};
#pragma unroll
        for (int c = 0; c < PANELS; c++) {
            add_chunk(c, BF16_TWOS);
        }
        pin_sums();
#pragma unroll 1
        for (int c = 0; c < PANELS; c++) {
            normalise_chunk(c, lines, weight.take_first(), bias.take_first());
            send_if(norm.keeps_output, &norm.output, c);
        }
        fence_for_async_readers();
        __syncwarp();
    }
};

#endif
