/* A dense layer for a few rows. With so little arithmetic, its time is that of its waits, so it has
 * few: the weights are in registers before the previous kernel ends, and after that come one load
 * of the input, one barrier and one store.
 *
 * A layer norm in front costs no wait of its own. With its weight and bias packed into W and b,
 *
 *     norm(x) W + b = (x W - mean(x) column_sums(W)) / deviation(x) + b,
 *
 * so the statistics are gathered beside the product, and applied after it. */
#pragma once

#include "kernels/activation.cuh"
#include "kernels/fragments.cuh"
#include "kernels/ptx_mma.cuh"
#include "kernels/vectors.cuh"

#include <type_traits>

/* A warp multiplies a tile of 8 outputs by a group of 8 rows, a step at a time. A step is four
 * vectors of inputs. Lane l has vector l % 4 of them, both for output l / 4 and for row l / 4. The
 * tensor cores would number those inputs differently, but alike in both factors, which is enough.
 */
enum { TILE_OUTPUTS = 8, GROUP_ROWS = 8, QUAD_LANES = 4, MOST_LINEAR_WARPS = 16 };
template <typename T> constexpr int STEP_INPUTS = QUAD_LANES * VECTOR_ELEMENTS<T>;

/* Inputs and outputs are padded with zeros to a multiple of this, so that no tile needs a check. */
enum { PADDING = 32 };

typedef struct OutputConstants {
    float bias, column_sum;
} OutputConstants;

typedef struct Linear {
    const void *weights; /* a vector for each [tile][step][lane] */
    const OutputConstants *constants;
    int rows, steps;
    int outputs; /* those that are stored, and the distance between their rows */
    const void *input;
    float inverse_width, epsilon; /* of the layer norm, if there is one */
    bool has_gelu;
    float *floats;     /* gets the result, if given; a layer with no norm adds to it */
    void *rounded;     /* optional: gets the same, in the layers' type */
    int32_t *counters; /* optional: each row's goes up by one */
} Linear;

/* A step reads each weight and key once. Kept in the caches, they would push out the kernels'
 * code and inputs. */
template <typename T> __device__ Packed<T> load_once(const Packed<T> *from)
{
    uint4 words = __ldcs((const uint4 *)from);
    return {{words.x, words.y, words.z, words.w}};
}

template <typename T> __device__ float dot(Floats<T> a, Floats<T> b)
{
    float sum = a.elements[0] * b.elements[0];
    for (int i = 1; i < VECTOR_ELEMENTS<T>; i++) {
        sum += a.elements[i] * b.elements[i];
    }
    return sum;
}

/* What a lane holds at one time: STEPS consecutive steps of TILES tiles. */
template <typename T, int TILES, int STEPS> struct Round {
    Packed<T> weights[STEPS][TILES];
    Packed<T> inputs[STEPS];
};

/* Where a lane reads its next round. */
template <typename T> struct Cursor {
    const Packed<T> *weights;
    const T *inputs;
    int steps_left;
    bool has_row;
};

template <typename T, int TILES, int STEPS> __device__ Cursor<T> first_cursor(const Linear *job)
{
    int lane = threadIdx.x % WARP_LANES;
    int step = threadIdx.x / WARP_LANES * STEPS;
    int64_t tile = blockIdx.x * TILES;
    int64_t row = blockIdx.y * GROUP_ROWS + lane / QUAD_LANES;
    int64_t input_vector = (row * job->steps + step) * QUAD_LANES + lane % QUAD_LANES;
    return {(const Packed<T> *)job->weights + (tile * job->steps + step) * WARP_LANES + lane,
            (const T *)job->input + input_vector * VECTOR_ELEMENTS<T>, job->steps - step,
            row < job->rows};
}

template <typename T> __device__ void advance(Cursor<T> *cursor, int steps)
{
    cursor->weights += steps * WARP_LANES;
    cursor->inputs += steps * STEP_INPUTS<T>;
    cursor->steps_left -= steps;
}

template <typename T, int TILES, int STEPS>
__device__ void load_weights(Round<T, TILES, STEPS> *round, Cursor<T> cursor, int tile_steps)
{
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            const Packed<T> *from = cursor.weights + tile * tile_steps * WARP_LANES;
            bool exists = step < cursor.steps_left;
            round->weights[step][tile] = exists ? load_once(from + step * WARP_LANES) : Packed<T>{};
        }
    }
}

template <typename T, int TILES, int STEPS>
__device__ void load_inputs(Round<T, TILES, STEPS> *round, Cursor<T> cursor)
{
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        bool exists = cursor.has_row && step < cursor.steps_left;
        const T *from = cursor.inputs + step * STEP_INPUTS<T>;
        round->inputs[step] = exists ? load_vector(from) : Packed<T>{};
    }
    /* Without this, the compiler saves registers by waiting for one load before the next. */
    __syncwarp();
}

/* Both ways to multiply leave sums[2 tile] and the next with output l / 4 of that tile, for row
 * 2 (l % 4) and the next. The tensor cores take two tiles at a time. */
template <Format FORMAT, typename T, int TILES, int STEPS>
__device__ void multiply_on_tensor_cores(float *sums, const Round<T, TILES, STEPS> *round)
{
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
#pragma unroll
        for (int tile = 0; tile < TILES; tile += 2) {
            Packed<T> upper = round->weights[step][tile];
            Packed<T> lower = round->weights[step][tile + 1];
            for (int word = 0; word < VECTOR_WORDS; word += 2) {
                unsigned a[] = {upper.words[word], lower.words[word], upper.words[word + 1],
                                lower.words[word + 1]};
                multiply_add<FORMAT>(&sums[2 * tile], a, &round->inputs[step].words[word]);
            }
        }
    }
}

template <typename T, int TILES, int STEPS>
__device__ void multiply_by_rows(float *sums, const Round<T, TILES, STEPS> *round, int rows)
{
    int in_quad = threadIdx.x % QUAD_LANES;
#pragma unroll 1
    for (int row = 0; row < rows; row++) {
        float dots[TILES] = {};
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            Packed<T> input = round->inputs[step];
            for (int word = 0; word < VECTOR_WORDS; word++) {
                int owner = row * QUAD_LANES + in_quad;
                input.words[word] = __shfl_sync(0xffffffff, input.words[word], owner);
            }
            for (int tile = 0; tile < TILES; tile++) {
                dots[tile] += dot(unpack(round->weights[step][tile]), unpack(input));
            }
        }
        for (int tile = 0; tile < TILES; tile++) {
            float sum = quad_sum(dots[tile]);
            sums[2 * tile] += row == 2 * in_quad ? sum : 0;
            sums[2 * tile + 1] += row == 2 * in_quad + 1 ? sum : 0;
        }
    }
}

template <typename T, int TILES, int STEPS>
__device__ void multiply(float *sums, const Round<T, TILES, STEPS> *round, int rows)
{
#if __CUDA_ARCH__ >= 800
    constexpr bool has_bf16_cores = true;
#else
    constexpr bool has_bf16_cores = false;
#endif
    if constexpr (std::is_same_v<T, __half>) {
        multiply_on_tensor_cores<FORMAT_F16>(sums, round);
    } else if constexpr (std::is_same_v<T, __nv_bfloat16> && has_bf16_cores) {
        multiply_on_tensor_cores<FORMAT_BF16>(sums, round);
    } else {
        multiply_by_rows(sums, round, rows);
    }
}

/* x gathers the sum of the inputs, and y the sum of their squares. */
template <typename T> __device__ void add_moments(float2 *moments, Packed<T> inputs)
{
    Floats<T> values = unpack(inputs);
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        moments->x += values.elements[i];
    }
    moments->y += dot(values, values);
}

/* What each warp found for its own steps. The spare columns keep a quad's rows in different banks.
 */
template <int TILES> struct Shares {
    float sums[MOST_LINEAR_WARPS][GROUP_ROWS][TILES * TILE_OUTPUTS + QUAD_LANES];
    float2 moments[MOST_LINEAR_WARPS][GROUP_ROWS];
};

template <int TILES, bool HAS_NORM>
__device__ void share(Shares<TILES> *shares, const float *sums, float2 moments)
{
    int warp = threadIdx.x / WARP_LANES;
    int quad = threadIdx.x % WARP_LANES / QUAD_LANES;
    int in_quad = threadIdx.x % QUAD_LANES;
    for (int i = 0; i < 2 * TILES; i++) {
        shares->sums[warp][2 * in_quad + i % 2][i / 2 * TILE_OUTPUTS + quad] = sums[i];
    }
    if (HAS_NORM) {
        moments = {quad_sum(moments.x), quad_sum(moments.y)};
        if (in_quad == 0) {
            shares->moments[warp][quad] = moments;
        }
    }
}

template <int TILES, bool HAS_NORM>
__device__ float gather(const Shares<TILES> *shares, const Linear *job, int row, int column,
                        OutputConstants constants)
{
    float sum = 0;
    float2 moments = {};
#pragma unroll
    for (int warp = 0; warp < MOST_LINEAR_WARPS; warp++) {
        bool exists = warp < blockDim.x / WARP_LANES;
        sum += exists ? shares->sums[warp][row][column] : 0;
        float2 more = HAS_NORM && exists ? shares->moments[warp][row] : float2{};
        moments = {moments.x + more.x, moments.y + more.y};
    }
    if (HAS_NORM) {
        float mean = moments.x * job->inverse_width;
        float variance = fmaxf(moments.y * job->inverse_width - mean * mean, 0);
        sum = (sum - mean * constants.column_sum) * rsqrtf(variance + job->epsilon);
    }
    return activate<false>(job->has_gelu ? WW_GELU : WW_IDENTITY, sum + constants.bias);
}

/* A block has TILES tiles and one group of rows, and at least a thread for each of those results.
 * Its warps share out the steps. */
template <typename T, int TILES, int STEPS, bool HAS_NORM>
__global__ void __launch_bounds__(MOST_LINEAR_WARPS *WARP_LANES)
    decode_linear(const __grid_constant__ Linear job)
{
    __shared__ Shares<TILES> shares;
    allow_next_kernel();
    int rows = min(job.rows - (int)blockIdx.y * GROUP_ROWS, (int)GROUP_ROWS);
    int row = threadIdx.x / (TILES * TILE_OUTPUTS);
    int column = threadIdx.x % (TILES * TILE_OUTPUTS);
    int output = blockIdx.x * TILES * TILE_OUTPUTS + column;
    int64_t at = (int64_t)(blockIdx.y * GROUP_ROWS + row) * job.outputs + output;
    bool has_result = row < rows && output < job.outputs;
    OutputConstants constants = job.constants[output];

    Cursor<T> cursor = first_cursor<T, TILES, STEPS>(&job);
    float sums[2 * TILES] = {};
    float2 moments = {};
    float earlier = 0;
    do {
        Round<T, TILES, STEPS> round;
        load_weights(&round, cursor, job.steps);
        wait_for_previous_kernel();
        earlier = has_result && !HAS_NORM ? job.floats[at] : 0;
        load_inputs(&round, cursor);
        multiply(sums, &round, rows);
        for (int step = 0; step < STEPS && HAS_NORM; step++) {
            add_moments(&moments, round.inputs[step]);
        }
        advance(&cursor, blockDim.x / WARP_LANES * STEPS);
    } while (cursor.steps_left > 0);
    share<TILES, HAS_NORM>(&shares, sums, moments);
    __syncthreads();
    if (!has_result) {
        return;
    }
    float result = earlier + gather<TILES, HAS_NORM>(&shares, &job, row, column, constants);
    if (job.floats) {
        job.floats[at] = result;
    }
    if (job.rounded) {
        ((T *)job.rounded)[at] = (T)result;
    }
    if (job.counters && output == 0) {
        job.counters[blockIdx.y * GROUP_ROWS + row]++;
    }
}
