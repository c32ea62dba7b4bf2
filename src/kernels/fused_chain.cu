/* All that a transformer does between two attentions, in one kernel. No row needs another there, so
 * a block takes its strip through all four products, and only their weights stream past:
 *
 *     X1 = X0 + A Wp        Y1 = norm(X1)
 *     X2 = X1 + GELU(Y1 W1) W2        Y2 = norm(X2)        Q = Y2 Wq
 *
 * X1 is what the narrow layer's sums start from. The hidden layer exists 64 columns at a time: they
 * are summed in registers, and go from there into the next product. */
#include "kernels/activation.cuh"
#include "kernels/fused.h"
#include "kernels/fused_chain_rows.cuh"
#include "kernels/fused_chain_weights.cuh"

typedef struct ChainJob {
    ChainWeights weights;
    ChainNorm norms[2];
    CUtensorMap input, residual, output;
    const uint32_t *wide_bias, *next_bias; /* in pairs */
    int rows, hidden, outputs;
} ChainJob;

template <int PANELS> struct ChainShared {
    Panel strip[PANELS][GROUPS];
    WeightRing ring;
    Mbarrier has_come[STRIP_WARPS][PANELS];
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* Sums that start from the bias need no addition later. */
__device__ inline void start_from_bias(float (&sums)[CHUNK_SUMS], uint32_t bias)
{
#pragma unroll
    for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
        spread_pairs(bias, patch, &sums[patch * PATCH_SUMS]);
    }
    pin_registers(sums);
}

/* Twice GELU takes an instruction less. So the narrow layer's sums are twice what they should be,
 * and are halved at the end, which is exact. */
__device__ inline void double_gelu(const float *hidden, PatchWords words)
{
    float values[PATCH_SUMS];
#pragma unroll
    for (int i = 0; i < PATCH_SUMS; i++) {
        float x = hidden[i];
        values[i] = x + x * quick_tanh(x * (GELU_LINEAR / 2 + GELU_CUBIC / 2 * (x * x)));
    }
    narrow_patch(values, words);
}

template <int PANELS> struct ChainWarp {
    static constexpr int STAGE_STEPS = STAGE_PANELS * SLAB_STEPS;
    const ChainJob &job;
    WeightStream<PANELS> stream;
    ChainRows<PANELS> rows;

    /* The first STEPS of a flat band's four steps of k. */
    template <int STEPS> __device__ void start_flat_band(const PatchWords a[STEPS])
    {
        stream.start_band([&](int part, const Panel *b) {
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                wgmma_from_registers<FORMAT_BF16, false>(rows.sums[part], a[step],
                                                         step_descriptor<false>(b, step), true);
            }
        });
    }

    /* As each chunk of the input goes to registers, the residual's is fetched in its place. */
    __device__ void project()
    {
#pragma unroll 1
        for (int c = 0; c < PANELS; c++) {
            ChunkWords a;
            mbarrier_wait(&rows.has_come[c], 0);
            load_words(rows.chunk(c), a);
            fence_for_async_readers();
            __syncwarp();
            rows.fetch(&job.residual, c);
            start_flat_band<SLAB_STEPS>(a);
            stream.end_band();
            rows.pin_sums();
        }
#pragma unroll
        for (int c = 0; c < PANELS; c++) {
            mbarrier_wait(&rows.has_come[c], 1);
            rows.add_chunk(c, BF16_ONES);
        }
    }

    __device__ void multiply_wide(float (&hidden)[CHUNK_SUMS])
    {
        int group = rows.warp / WARPGROUP_WARPS;
        stream.start_band([&](int part, const Panel *b) {
#pragma unroll
            for (int i = 0; i < STAGE_STEPS; i++) {
                const Panel *a = &rows.strip[part * STAGE_PANELS + i / SLAB_STEPS][group];
                wgmma<FORMAT_BF16, true, false>(hidden, step_descriptor<true>(a, i % SLAB_STEPS),
                                                step_descriptor<false>(b, i), true);
            }
        });
        stream.end_band();
        pin_registers(hidden);
    }

    /* A band's GELU takes a little longer than the other warpgroup's product. So its last patch
     * waits until this one's own product has started. */
    __device__ void multiply_narrow(float (&hidden)[CHUNK_SUMS])
    {
        const int last = CHUNK_PATCHES - 1;
        ChunkWords a;
#pragma unroll
        for (int patch = 0; patch < last; patch++) {
            double_gelu(&hidden[patch * PATCH_SUMS], a[patch]);
        }
        start_flat_band<last>(a);
        float (&rest)[PATCH_SUMS] = *(float (*)[PATCH_SUMS])(hidden + last * PATCH_SUMS);
        pin_registers(rest);
        double_gelu(rest, a[last]);
        wgmma_fence();
#pragma unroll
        for (int part = 0; part < stream.BAND_STAGES; part++) {
            uint64_t b = step_descriptor<false>(stream.stage(part), last);
            wgmma_from_registers<FORMAT_BF16, false>(rows.sums[part], a[last], b, true);
        }
        wgmma_commit();
        stream.end_band();
        rows.pin_sums();
    }

    __device__ void feed_forward()
    {
        uint32_t bias = load_pair(job.wide_bias, 0, job.hidden);
#pragma unroll 1
        for (int band = 0; band < job.weights.bands[WIDE]; band++) {
            float hidden[CHUNK_SUMS];
            start_from_bias(hidden, bias);
            bias = load_pair(job.wide_bias, band + 1, job.hidden);
            multiply_wide(hidden);
            multiply_narrow(hidden);
        }
    }

    __device__ void send_band(int band, const float (&sums)[CHUNK_SUMS]) const
    {
        ChunkWords patches;
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            narrow_patch(&sums[patch * PATCH_SUMS], patches[patch]);
        }
        rows.wait_for_oldest_chunk();
        store_words(rows.chunk(band % PANELS), patches);
        send_chunk_to(&job.output, rows.first_row(), band * CHUNK_COLUMNS,
                      rows.chunk(band % PANELS));
    }

    /* Y2 goes to registers, which leaves the strip free for results on their way out. */
    __device__ void multiply_next()
    {
        PatchWords a[ChainRows<PANELS>::PATCHES];
        uint32_t bias = load_pair(job.next_bias, 0, job.outputs);
#pragma unroll
        for (int c = 0; c < PANELS; c++) {
            load_words(rows.chunk(c), &a[c * CHUNK_PATCHES]);
        }
#pragma unroll 1
        for (int band = 0; band < job.weights.bands[NEXT]; band++) {
            float sums[CHUNK_SUMS];
            start_from_bias(sums, bias);
            bias = load_pair(job.next_bias, band + 1, job.outputs);
            stream.start_band([&](int part, const Panel *b) {
#pragma unroll
                for (int i = 0; i < STAGE_STEPS; i++) {
                    wgmma_from_registers<FORMAT_BF16, false>(sums, a[part * STAGE_STEPS + i],
                                                             step_descriptor<false>(b, i), true);
                }
            });
            stream.end_band();
            pin_registers(sums);
            send_band(band, sums);
        }
    }

    __device__ void start()
    {
        rows.fetch(&job.input, 0);
        stream.start();
#pragma unroll 1
        for (int c = 1; c < PANELS; c++) {
            rows.fetch(&job.input, c);
        }
        rows.pin_sums();
    }

    /* A loop of two turns, so that both norms are the same instructions. */
    __device__ void run()
    {
        start();
#pragma unroll 1
        for (int half = 0; half < 2; half++) {
            RowVector<PANELS> dense_bias(job.norms[half].dense_bias);
            if (half == 0) {
                project();
                stream.prefetch(WIDE);
                stream.prefetch(NARROW);
            } else {
                feed_forward();
                stream.prefetch(NEXT);
            }
            rows.normalise(job.norms[half], half == 0 ? 1.0f : 0.5f, dense_bias);
        }
        multiply_next();
        stream.finish();
        wait_for_sent_chunks<0>();
    }
};

template <int PANELS> __device__ void set_up_chain(const ChainJob &job, ChainShared<PANELS> *shared)
{
    if (threadIdx.x == 0) {
        prefetch_tensor_map(&job.input);
        prefetch_tensor_map(&job.weights.maps[PROJECTION]);
        shared->ring.barriers.set_up(1, CHAIN_BLOCKS * STRIP_WARPS);
        for (int i = 0; i < STRIP_WARPS * PANELS; i++) {
            mbarrier_init(&shared->has_come[i / PANELS][i % PANELS], 1);
        }
    }
    publish_mbarriers();
    sync_cluster();
    wait_for_previous_kernel();
    allow_next_kernel();
}

#endif

template <int PANELS>
__global__ void __launch_bounds__(STRIP_THREADS, 1)
    chain_forward(const __grid_constant__ ChainJob job)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    ChainShared<PANELS> *shared = (ChainShared<PANELS> *)memory;
    int warp = warp_of_block();
    ChainWarp<PANELS> own = {job,
                             {job.weights, &shared->ring, warp},
                             {shared->strip, shared->has_come[warp], warp, job.rows}};
    own.stream.prefetch(PROJECTION);
    set_up_chain(job, shared);
    own.run();
#endif
}

static ww_status describe_norm(const ww_dense_args *dense, const ww_layer_norm_args *norm,
                               ChainNorm *described)
{
    *described = {.dense_bias = (const uint32_t *)dense->bias,
                  .weight = (const uint32_t *)norm->weight,
                  .bias = (const uint32_t *)norm->bias,
                  .statistics = (float2 *)norm->statistics,
                  .epsilon = norm->epsilon ? norm->epsilon : WW_LAYER_NORM_EPSILON,
                  .keeps_sum = true,
                  .keeps_output = norm->output != NULL};
    WW_TRY(map_matrix(dense->output, norm->rows, norm->columns, CHUNK_ROWS, &described->sum));
    return map_matrix(norm->output, norm->rows, norm->columns, CHUNK_ROWS, &described->output);
}

static ww_status describe_weights(const ww_between_attentions_args *args, ChainWeights *weights)
{
    const ww_dense_args *layers[] = {&args->projection, &args->wide, &args->narrow, &args->next};
    for (int i = 0; i < CHAIN_LAYERS && layers[i]->outputs > 0; i++) {
        const ww_dense_args *layer = layers[i];
        weights->data[i] = (const char *)layer->weight;
        weights->bands[i] = (int)ww_ceil_div(i % 2 ? layer->outputs : layer->inputs, PANEL_ROWS);
        weights->cache_lines[i] =
            (int)(layer->inputs * layer->outputs * sizeof(uint16_t) / LINE_BYTES);
        weights->stages +=
            weights->bands[i] * (unsigned)args->wide.inputs / (STAGE_PANELS * PANEL_ROWS);
        WW_TRY(map_matrix(layer->weight, layer->inputs, layer->outputs, PANEL_ROWS,
                          &weights->maps[i]));
    }
    return WW_SUCCESS;
}

template <int PANELS> static ww_status launch_at_width(const ChainJob &job, ww_stream stream)
{
    int64_t clusters = ww_ceil_div(strips_for(job.rows), CHAIN_BLOCKS);
    Launch launch = {.operation = "ww_between_attentions_forward",
                     .grid = (unsigned)clusters * CHAIN_BLOCKS,
                     .block = STRIP_THREADS,
                     .shared_bytes = sizeof(ChainShared<PANELS>),
                     .stream = stream,
                     .starts_early = true,
                     .cluster_blocks = CHAIN_BLOCKS};
    return launch_kernel(launch, chain_forward<PANELS>, job);
}

bool is_chain_width(int64_t width)
{
    return width == 2 * PANEL_ROWS || width == 4 * PANEL_ROWS || width == 6 * PANEL_ROWS;
}

ww_status launch_chain_forward(const ww_between_attentions_args *args, ww_stream stream)
{
    const ww_dense_args *projection = &args->projection;
    int64_t width = projection->outputs;
    ChainJob job = {.wide_bias = (const uint32_t *)args->wide.bias,
                    .next_bias = (const uint32_t *)args->next.bias,
                    .rows = (int)projection->rows,
                    .hidden = (int)args->wide.outputs,
                    .outputs = (int)args->next.outputs};
    WW_TRY(describe_weights(args, &job.weights));
    WW_TRY(describe_norm(projection, &args->middle_norm, &job.norms[0]));
    WW_TRY(describe_norm(&args->narrow, &args->last_norm, &job.norms[1]));
    job.norms[0].keeps_sum = projection->output != args->narrow.output;
    WW_TRY(map_matrix(projection->input, job.rows, width, CHUNK_ROWS, &job.input));
    WW_TRY(map_matrix(projection->residual, job.rows, width, CHUNK_ROWS, &job.residual));
    WW_TRY(map_matrix(args->next.output, job.rows, job.outputs, CHUNK_ROWS, &job.output));
    if (width == 2 * PANEL_ROWS) {
        return launch_at_width<2>(job, stream);
    }
    return width == 4 * PANEL_ROWS ? launch_at_width<4>(job, stream)
                                   : launch_at_width<6>(job, stream);
}
