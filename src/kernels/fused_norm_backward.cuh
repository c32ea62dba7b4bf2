/* The epilogue that takes a gradient back through a layer norm, and adds the residual's to it. */
#pragma once

#include "kernels/fused_norm.cuh"

/* Each lane brings 8 values, and the 8 lanes that have the same columns end up with one total
 * each. In each round a lane hands half of its values over, and adds its partner's other half. */
__device__ inline float sum_down_columns(float values[8])
{
#pragma unroll
    for (int count = 4; count > 0; count /= 2) {
        bool keeps_upper = threadIdx.x & count * QUAD_LANES;
#pragma unroll
        for (int i = 0; i < count; i++) {
            float kept = keeps_upper ? values[i + count] : values[i];
            float given = keeps_upper ? values[i] : values[i + count];
            values[i] = kept + __shfl_xor_sync(0xffffffff, given, count * QUAD_LANES);
        }
    }
    return values[0];
}

/* `rows` has each row's scale, and what to add after it. */
__device__ inline void read_normalised(uint16_t *chunk, int patch, const float2 rows[2],
                                       float values[PATCH_SUMS])
{
    read_patch(chunk, patch, values);
#pragma unroll
    for (int i = 0; i < PATCH_SUMS; i++) {
        values[i] = values[i] * rows[row_of_sum(i)].x + rows[row_of_sum(i)].y;
    }
}

/* The sums are the gradient of the norm's output. This leaves them multiplied by its weight, notes
 * the warp's part of the parameters' gradients, and gives the two rows' sums of the new values, and
 * then of those times the normalised input. */
template <int PANELS> __device__ float4 weigh_gradient(NormWarp<PANELS> &own, const float2 rows[2])
{
    int lane = (int)threadIdx.x % WARP_LANES;
    float *column_sums =
        &own.shared
             ->column_sums[own.warp][lane / 16][lane / 8 % 2 * 8 + lane % 4 * 2 + lane / 4 % 2];
    float plain[2] = {};
    float weighted[2] = {};
#pragma unroll
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
#pragma unroll
        for (int patch = c * CHUNK_PATCHES; patch < (c + 1) * CHUNK_PATCHES; patch++) {
            float *sums = own.patch_sums(patch);
            float normalised[PATCH_SUMS];
            float weights[4];
            float biases[4];
            read_normalised(chunk, patch % CHUNK_PATCHES, rows, normalised);
            own.read_parameters(patch, weights, biases);
            float of_columns[8];
            for (int column = 0; column < 4; column++) {
                int i = column / 2 * 4 + column % 2;
                of_columns[column] = sums[i] * normalised[i] + sums[i + 2] * normalised[i + 2];
                of_columns[4 + column] = sums[i] + sums[i + 2];
            }
            column_sums[patch * PATCH_COLUMNS] = sum_down_columns(of_columns);
            for (int i = 0; i < PATCH_SUMS; i++) {
                sums[i] *= weights[column_of_sum(i)];
                plain[row_of_sum(i)] += sums[i];
                weighted[row_of_sum(i)] += sums[i] * normalised[i];
            }
            pin_registers(plain); /* or these would be left for later, and their terms kept */
            pin_registers(weighted);
        }
    }
    float4 totals = {quad_sum(plain[0]), quad_sum(plain[1]), quad_sum(weighted[0]),
                     quad_sum(weighted[1])};
    if (gridDim.x == 1) {
        return totals;
    }
    const float4 *all = own.exchange(totals);
    totals = {};
    for (unsigned block = 0; block < gridDim.x; block++) {
        float4 part = all[block * 8];
        totals = {totals.x + part.x, totals.y + part.y, totals.z + part.z, totals.w + part.w};
    }
    return totals;
}

template <int PANELS>
__device__ void send_input_gradient(NormWarp<PANELS> &own, const float2 rows[2], float4 totals)
{
    float share = -quick_reciprocal((float)own.job.width);
    float plain[2] = {totals.x * share, totals.y * share};
    float weighted[2] = {totals.z * share, totals.w * share};
#pragma unroll
    for (int c = 0; c < PANELS; c++) {
        uint16_t *input = own.tail_chunk(0, c);
        uint16_t *gradient = own.tail_chunk(1, c);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float *sums = own.patch_sums(c * CHUNK_PATCHES + patch);
            float normalised[PATCH_SUMS];
            float added[PATCH_SUMS];
            read_normalised(input, patch, rows, normalised);
            read_patch(gradient, patch, added);
            for (int i = 0; i < PATCH_SUMS; i++) {
                int row = row_of_sum(i);
                sums[i] =
                    (sums[i] + plain[row] + normalised[i] * weighted[row]) * rows[row].x + added[i];
            }
            write_patch(gradient, patch, sums);
        }
        send_chunk_to(&own.job.results[1], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      gradient);
    }
}

template <int PANELS> __device__ void rewrite_output(NormWarp<PANELS> &own, const float2 rows[2])
{
#pragma unroll 1
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float values[PATCH_SUMS];
            float weights[4];
            float biases[4];
            read_normalised(chunk, patch, rows, values);
            own.read_parameters(c * CHUNK_PATCHES + patch, weights, biases);
            for (int i = 0; i < PATCH_SUMS; i++) {
                values[i] = values[i] * weights[column_of_sum(i)] + biases[column_of_sum(i)];
            }
            write_patch(chunk, patch, values);
        }
        send_chunk_to(&own.job.results[0], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      chunk);
    }
}

template <int PANELS> __device__ void store_column_sums(NormWarp<PANELS> &own)
{
    sync_some(1, STRIP_THREADS);
    for (int i = (int)threadIdx.x; i < 2 * own.COLUMNS; i += STRIP_THREADS) {
        int which = i / own.COLUMNS;
        int column = i % own.COLUMNS;
        float sum = 0;
        for (int warp = 0; warp < STRIP_WARPS; warp++) {
            sum += own.shared->column_sums[warp][which][column];
        }
        int64_t part = which * gridDim.y + blockIdx.y;
        own.job.parts[part * own.job.width + own.first_column() + column] = sum;
    }
}

template <int PANELS> __device__ void run_backward(NormWarp<PANELS> &own)
{
    float2 rows[2];
    for (int half = 0; half < 2; half++) {
        int row = own.first_row() + half * 8 + (int)threadIdx.x % WARP_LANES / QUAD_LANES;
        rows[half] = own.job.statistics[min(row, own.job.rows - 1)];
    }
    own.template multiply<true>();
    own.wait_for_parameters();
    for (int half = 0; half < 2; half++) {
        rows[half] = {rows[half].y, -rows[half].x * rows[half].y};
    }
    send_input_gradient(own, rows, weigh_gradient(own, rows));
    if (own.job.rewrites_output) {
        rewrite_output(own, rows);
    }
    store_column_sums(own);
}
