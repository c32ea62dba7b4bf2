/* The epilogue that adds the bias and the residual, and then normalises each row. */
#pragma once

#include "kernels/fused_norm.cuh"

/* Sends the sum on its way, and gives the mean of each of the lane's rows within this block. */
template <int PANELS> __device__ void add_residual(NormWarp<PANELS> &own, float means[2])
{
    const float2 *biases = &own.shared->dense_bias[threadIdx.x % QUAD_LANES];
    float totals[2] = {};
#pragma unroll
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float *sums = own.patch_sums(c * CHUNK_PATCHES + patch);
            float residual[PATCH_SUMS];
            read_patch(chunk, patch, residual);
            for (int i = 0; i < PATCH_SUMS; i++) {
                float2 bias = biases[(c * CHUNK_PATCHES + patch) * 8 + i / 4 * 4];
                sums[i] += residual[i] + (i % 2 ? bias.y : bias.x);
            }
            write_patch(chunk, patch, sums);
            for (int i = 0; i < PATCH_SUMS; i++) {
                totals[row_of_sum(i)] += sums[i];
            }
        }
        send_chunk_to(&own.job.results[0], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      chunk);
    }
    means[0] = quad_sum(totals[0]) / own.COLUMNS;
    means[1] = quad_sum(totals[1]) / own.COLUMNS;
}

/* The means of the lane's two rows, and then their variances. */
template <int PANELS> __device__ float4 find_moments(NormWarp<PANELS> &own, const float means[2])
{
    float squares[4] = {};
#pragma unroll
    for (int i = 0; i < own.PATCHES * PATCH_SUMS; i++) {
        float distance = own.patch_sums(i / PATCH_SUMS)[i % PATCH_SUMS] - means[row_of_sum(i)];
        squares[i % 4] += distance * distance;
    }
    float4 moments = {means[0], means[1], quad_sum(squares[0] + squares[1]) / own.COLUMNS,
                      quad_sum(squares[2] + squares[3]) / own.COLUMNS};
    if (gridDim.x == 1) {
        return moments;
    }
    /* The whole row's variance is the blocks' mean variance plus the variance of their means. */
    const float4 *all = own.exchange(moments);
    float share = quick_reciprocal((float)gridDim.x);
    moments = {};
    for (unsigned block = 0; block < gridDim.x; block++) {
        moments.x += share * all[block * 8].x;
        moments.y += share * all[block * 8].y;
    }
    for (unsigned block = 0; block < gridDim.x; block++) {
        float4 part = all[block * 8];
        moments.z += share * (part.z + (part.x - moments.x) * (part.x - moments.x));
        moments.w += share * (part.w + (part.y - moments.y) * (part.y - moments.y));
    }
    return moments;
}

template <int PANELS> __device__ void normalise_rows(NormWarp<PANELS> &own, float4 moments)
{
    const NormJob &job = own.job;
    float2 rows[2] = {{moments.x, rsqrtf(moments.z + job.epsilon)},
                      {moments.y, rsqrtf(moments.w + job.epsilon)}};
    for (int half = 0; half < 2; half++) {
        int row = own.first_row() + half * 8 + (int)threadIdx.x % WARP_LANES / QUAD_LANES;
        if (job.statistics && row < job.rows && blockIdx.x == 0 && threadIdx.x % QUAD_LANES == 0) {
            job.statistics[row] = rows[half];
        }
    }
#pragma unroll
    for (int c = 0; c < PANELS; c++) {
        uint16_t *chunk = own.tail_chunk(0, c);
        wait_for_sent_chunks<PANELS - 1>();
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float *sums = own.patch_sums(c * CHUNK_PATCHES + patch);
            float weights[4];
            float biases[4];
            own.read_parameters(c * CHUNK_PATCHES + patch, weights, biases);
            for (int i = 0; i < PATCH_SUMS; i++) {
                float2 row = rows[row_of_sum(i)];
                sums[i] = (sums[i] - row.x) * row.y * weights[column_of_sum(i)] +
                          biases[column_of_sum(i)];
            }
            write_patch(chunk, patch, sums);
        }
        send_chunk_to(&job.results[1], own.first_row(), own.first_column() + c * CHUNK_COLUMNS,
                      chunk);
    }
}

template <int PANELS> __device__ void run_forward(NormWarp<PANELS> &own)
{
    own.template multiply<false>();
    own.wait_for_parameters();
    float means[2];
    add_residual(own, means);
    normalise_rows(own, find_moments(own, means));
}
