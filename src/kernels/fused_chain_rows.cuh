/* What a warp of fused_chain.cu does to its 16 rows between the products. It has their sums
 * in registers, and a chunk of shared memory for each 64 columns, which TMA fills and empties. */
#pragma once

#include "kernels/strip.cuh"

/* A dense layer's bias and result, and the layer norm that follows. */
typedef struct ChainNorm {
    CUtensorMap sum, output;
    const uint32_t *dense_bias, *weight, *bias; /* in pairs */
    float2 *statistics;
    float epsilon;
    bool keeps_sum, keeps_output;
} ChainNorm;

template <int PANELS> struct NormParameters {
    static constexpr int PAIRS = PANELS * PANEL_ROWS / 2;
    float4 affine[PAIRS]; /* two columns' weights, and their biases */
    float2 dense_bias[PAIRS];

    __device__ void load(const ChainNorm &norm)
    {
        static_assert(PAIRS <= STRIP_THREADS, "a thread takes one pair");
        unsigned pair = threadIdx.x;
        if (pair < PAIRS) {
            float values[6];
            widen_word<__nv_bfloat16>(norm.weight[pair], &values[0]);
            widen_word<__nv_bfloat16>(norm.bias[pair], &values[2]);
            widen_word<__nv_bfloat16>(norm.dense_bias ? norm.dense_bias[pair] : 0, &values[4]);
            affine[pair] = make_float4(values[0], values[1], values[2], values[3]);
            dense_bias[pair] = make_float2(values[4], values[5]);
        }
    }
};

/* A patch in bf16, as stmatrix takes it, and as wgmma takes 16 of k from registers. */
typedef unsigned PatchWords[PATCH_SUMS / 2];

__device__ inline void narrow_patch(const float values[PATCH_SUMS], PatchWords words)
{
#pragma unroll
    for (int i = 0; i < PATCH_SUMS / 2; i++) {
        words[i] = narrow_to_word<__nv_bfloat16>(&values[2 * i]);
        asm volatile("" : "+r"(words[i]) : : "memory"); /* now, and not between two wgmmas */
    }
}

/* Of the lane's two rows, in one pass. Distances are taken from the mean of a row's first patch,
 * which is near enough to the whole row's for the variance to lose few digits. */
struct RowMoments {
    float guesses[2], sums[4], squares[4];

    __device__ void start(const float values[PATCH_SUMS])
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const float *own = &values[2 * half];
            guesses[half] = quad_sum(own[0] + own[1] + own[4] + own[5]) * (1.0f / PATCH_COLUMNS);
        }
    }

    __device__ void add(const float values[PATCH_SUMS])
    {
#pragma unroll
        for (int i = 0; i < PATCH_SUMS; i++) {
            float distance = values[i] - guesses[row_of_sum(i)];
            sums[i % 4] += distance;
            squares[i % 4] += distance * distance;
        }
    }

    __device__ float2 mean_and_variance(int half, int columns) const
    {
        float share = 1.0f / (float)columns;
        float shift = quad_sum(sums[2 * half] + sums[2 * half + 1]) * share;
        float square = quad_sum(squares[2 * half] + squares[2 * half + 1]) * share;
        return make_float2(guesses[half] + shift, square - shift * shift);
    }
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

template <int PANELS> struct ChainRows {
    static constexpr int COLUMNS = PANELS * PANEL_ROWS, PATCHES = COLUMNS / PATCH_COLUMNS;
    static constexpr int PART_PATCHES = 2 * CHUNK_PATCHES;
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

    /* Which pair of columns the lane's sum i of a patch is in. */
    __device__ static int pair_of(int patch, int i)
    {
        return patch * 8 + i / 4 * 4 + (int)(threadIdx.x % QUAD_LANES);
    }

    __device__ void fetch(const CUtensorMap *map, int c)
    {
        if (is_elected()) {
            mbarrier_arrive_expecting(&has_come[c], CHUNK_CELLS * sizeof(uint16_t));
            tma_load(chunk(c), map, Place{c * CHUNK_COLUMNS, first_row(), 0}, &has_come[c],
                     EVICT_FIRST);
        }
    }

    /* The chunks are sent round and round, so this is the wait before writing to any of them. */
    __device__ void wait_for_oldest_chunk() const
    {
        wait_for_sent_chunks<PANELS - 1>();
    }

    /* A chunk that stays still counts for that wait. */
    __device__ void send_if(bool is_kept, const CUtensorMap *map, int c) const
    {
        if (is_kept) {
            send_chunk_to(map, first_row(), c * CHUNK_COLUMNS, chunk(c), EVICT_FIRST);
        } else {
            asm volatile("cp.async.bulk.commit_group;" ::: "memory");
        }
    }

    __device__ void start_sums(const NormParameters<PANELS> &parameters, int patch,
                               const float from[PATCH_SUMS])
    {
#pragma unroll
        for (int i = 0; i < PATCH_SUMS; i++) {
            float2 bias = parameters.dense_bias[pair_of(patch, i)];
            patch_sums(patch)[i] = from[i] + (i % 2 ? bias.y : bias.x);
        }
    }

    __device__ void add_residual(int c)
    {
        mbarrier_wait(&has_come[c], 1);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float residual[PATCH_SUMS];
            read_patch(chunk(c), patch, residual);
            for (int i = 0; i < PATCH_SUMS; i++) {
                patch_sums(c * CHUNK_PATCHES + patch)[i] += residual[i];
            }
        }
    }

    /* Leaves a chunk of the sums in the strip, rounded, and sends it if it is kept. */
    __device__ void send_sums(const ChainNorm &norm, int c, RowMoments *moments)
    {
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float *values = patch_sums(c * CHUNK_PATCHES + patch);
            write_patch(chunk(c), patch, values);
            if (c == 0 && patch == 0) {
                moments->start(values);
            }
            moments->add(values);
        }
        pin_registers(moments->sums); /* or these would be left for later, and their terms kept */
        pin_registers(moments->squares);
        send_if(norm.keeps_sum, &norm.sum, c);
    }

    /* Gives each row's scale, and what to add after it. */
    __device__ void find_statistics(const ChainNorm &norm, const RowMoments &moments,
                                    float2 lines[2])
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float2 found = moments.mean_and_variance(half, COLUMNS);
            float scale = rsqrtf(found.y + norm.epsilon);
            int row = first_row() + half * 8 + (int)threadIdx.x % WARP_LANES / QUAD_LANES;
            if (norm.statistics && row < rows && threadIdx.x % QUAD_LANES == 0) {
                norm.statistics[row] = make_float2(found.x, scale);
            }
            lines[half] = make_float2(scale, -found.x * scale);
        }
    }

    __device__ static void normalise(const NormParameters<PANELS> &parameters,
                                     const float2 lines[2], int patch,
                                     const float inputs[PATCH_SUMS], PatchWords words)
    {
        float values[PATCH_SUMS];
#pragma unroll
        for (int i = 0; i < PATCH_SUMS; i++) {
            float4 affine = parameters.affine[pair_of(patch, i)];
            float plain = inputs[i] * lines[row_of_sum(i)].x + lines[row_of_sum(i)].y;
            values[i] = i % 2 ? plain * affine.y + affine.w : plain * affine.x + affine.z;
        }
        narrow_patch(values, words);
    }

    __device__ void write_chunk(int c, const PatchWords *patches)
    {
        wait_for_oldest_chunk();
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            store_matrices(place_in_patch(chunk(c), patch), patches[patch]);
        }
    }
};

#endif
