/* A warp's 16 rows of a strip in bf16, two columns to a register. */
#pragma once

#include "kernels/strip.cuh"

enum { PATCH_WORDS = PATCH_SUMS / 2 };

static const unsigned BF16_ONES = 0x3f803f80, BF16_TWOS = 0x40004000; /* pairs */

/* A patch as stmatrix takes it, and as wgmma takes 16 of k from registers. Word i is in the lane's
 * row i % 2, and in its pair of columns i / 2. */
typedef unsigned PatchWords[PATCH_WORDS];
typedef PatchWords ChunkWords[CHUNK_PATCHES];

typedef __nv_bfloat162 Pair;

__device__ inline Pair as_pair(unsigned word)
{
    __nv_bfloat162_raw pair;
    memcpy(&pair, &word, sizeof word);
    return pair;
}

/* Has the word worked out by now. The compiler would leave it for later, and keep its terms. */
__device__ inline void pin_word(unsigned *word)
{
    asm volatile("" : "+r"(*word) : : "memory");
}

template <bool IS_PINNED = false>
__device__ void narrow_patch(const float values[PATCH_SUMS], PatchWords words)
{
#pragma unroll
    for (int i = 0; i < PATCH_WORDS; i++) {
        words[i] = narrow_to_word<__nv_bfloat16>(&values[2 * i]);
        if (IS_PINNED) {
            pin_word(&words[i]);
        }
    }
}

/* Adds a patch to its sums, with each column times a factor: `left` and `right` have those of the
 * lane's two pairs of columns. Multiplying by a diagonal matrix takes two instructions, where
 * widening and adding take sixteen. */
__device__ inline void add_scaled_patch(float sums[PATCH_SUMS], const PatchWords words,
                                        unsigned left, unsigned right)
{
    unsigned lane = threadIdx.x % WARP_LANES;
    unsigned column = lane / QUAD_LANES;
    unsigned diagonal = lane % QUAD_LANES == column / 2 ? 0xffffu << column % 2 * 16 : 0;
    const unsigned upper[] = {left & diagonal, 0};
    const unsigned lower[] = {0, right & diagonal};
    multiply_add<FORMAT_BF16>(&sums[0], words, upper);
    multiply_add<FORMAT_BF16>(&sums[4], words, lower);
}

__device__ inline void load_words(uint16_t *chunk, ChunkWords words)
{
#pragma unroll
    for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
        load_matrices<false>(words[patch], place_in_patch(chunk, patch));
    }
}

__device__ inline void store_words(uint16_t *chunk, const PatchWords *words)
{
#pragma unroll
    for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
        store_matrices(place_in_patch(chunk, patch), words[patch]);
    }
}

/* Some chunks of a row of parameters: lane l has columns 2 l and 2 l + 1 of each. */
template <int CHUNKS> struct SpreadRow {
    uint32_t words[CHUNKS];

    /* What lies past `columns` is zero. */
    __device__ void load(const uint32_t *pairs, int first_column, int columns)
    {
#pragma unroll
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            int pair = (first_column + chunk * CHUNK_COLUMNS) / 2 + (int)threadIdx.x % WARP_LANES;
            words[chunk] = 2 * pair < columns ? pairs[pair] : 0;
        }
    }

    /* Registers have no addresses, so a loop that is not unrolled chooses among them. */
    __device__ uint32_t of_chunk(int chunk) const
    {
        uint32_t word = words[0];
#pragma unroll
        for (int other = 1; other < CHUNKS; other++) {
            word = chunk == other ? words[other] : word;
        }
        return word;
    }
};

/* From a chunk's word of such a row, one of the lane's two pairs of columns in a patch. */
__device__ inline unsigned pair_in_patch(unsigned word, int patch, int pair)
{
    int lane = patch % CHUNK_PATCHES * 8 + pair * 4 + (int)threadIdx.x % QUAD_LANES;
    return __shfl_sync(0xffffffff, word, lane);
}
