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
    NormParameters<PANELS> parameters[2];
    Mbarrier has_come[STRIP_WARPS][PANELS];
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* Lane l gets columns 2 l and 2 l + 1 of a tall band. */
__device__ inline uint32_t load_band_bias(const uint32_t *bias, int band, int columns)
{
    int pair = band * WARP_LANES + (int)threadIdx.x % WARP_LANES;
    return bias && 2 * pair < columns ? bias[pair] : 0;
}

/* Sums that start from the bias need no addition later. */
__device__ inline void start_from_bias(float (&sums)[CHUNK_SUMS], uint32_t bias)
{
#pragma unroll
    for (int i = 0; i < CHUNK_SUMS; i += 4) {
        uint32_t word = __shfl_sync(0xffffffff, bias, i + (int)threadIdx.x % QUAD_LANES);
        widen_word<__nv_bfloat16>(word, &sums[i]);
        widen_word<__nv_bfloat16>(word, &sums[i + 2]);
    }
    pin_registers(sums);
}

template <int PANELS> struct ChainWarp {
    static constexpr int STAGE_STEPS = STAGE_PANELS * SLAB_STEPS;
    const ChainJob &job;
    ChainShared<PANELS> *shared;
    WeightStream<PANELS> stream;
    ChainRows<PANELS> rows;

    __device__ void pin_sums()
    {
#pragma unroll
        for (auto &part : rows.sums) {
            pin_registers(part);
        }
    }

    __device__ void add_flat_band(const PatchWords a[SLAB_STEPS])
    {
        stream.multiply_band([&](int part, const Panel *b) {
#pragma unroll
            for (int step = 0; step < SLAB_STEPS; step++) {
                wgmma_from_registers<FORMAT_BF16, false>(rows.sums[part], a[step],
                                                         step_descriptor<false>(b, step), true);
            }
        });
        pin_sums();
    }

    /* As each chunk of the input goes to registers, the residual's is fetched in its place. */
    __device__ void project()
    {
        const float zeros[PATCH_SUMS] = {};
#pragma unroll
        for (int patch = 0; patch < rows.PATCHES; patch++) {
            rows.start_sums(shared->parameters[0], patch, zeros);
        }
        pin_sums();
#pragma unroll 1
        for (int c = 0; c < PANELS; c++) {
            PatchWords a[CHUNK_PATCHES];
            mbarrier_wait(&rows.has_come[c], 0);
#pragma unroll
            for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
                load_matrices<false>(a[patch], place_in_patch(rows.chunk(c), patch));
            }
            fence_for_async_readers();
            __syncwarp();
            rows.fetch(&job.residual, c);
            add_flat_band(a);
        }
    }

    /* Leaves Y1 in the strip, and in the sums X1 with the narrow layer's bias. */
    __device__ void normalise_into_strip()
    {
        const ChainNorm &norm = job.norms[0];
        RowMoments moments = {};
#pragma unroll
        for (int c = 0; c < PANELS; c++) {
            rows.add_residual(c);
            rows.send_sums(norm, c, &moments);
        }
        float2 lines[2];
        rows.find_statistics(norm, moments, lines);
#pragma unroll
        for (int c = 0; c < PANELS; c++) {
            PatchWords patches[CHUNK_PATCHES];
#pragma unroll
            for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
                float values[PATCH_SUMS];
                read_patch(rows.chunk(c), patch, values);
                rows.normalise(shared->parameters[0], lines, c * CHUNK_PATCHES + patch, values,
                               patches[patch]);
                rows.start_sums(shared->parameters[1], c * CHUNK_PATCHES + patch, values);
            }
            rows.write_chunk(c, patches);
            rows.send_if(norm.keeps_output, &norm.output, c);
        }
        fence_for_async_readers();
        pin_sums();
    }

    __device__ void feed_forward()
    {
        uint32_t bias = load_band_bias(job.wide_bias, 0, job.hidden);
#pragma unroll 1
        for (int band = 0; band < job.weights.bands[WIDE]; band++) {
            float hidden[CHUNK_SUMS];
            start_from_bias(hidden, bias);
            bias = load_band_bias(job.wide_bias, band + 1, job.hidden);
            stream.multiply_band([&](int part, const Panel *b) {
#pragma unroll
                for (int i = 0; i < STAGE_STEPS; i++) {
                    int panel = i / SLAB_STEPS;
                    const Panel *a =
                        &rows.strip[part * STAGE_PANELS + panel][rows.warp / WARPGROUP_WARPS];
                    wgmma<FORMAT_BF16, true, false>(hidden,
                                                    step_descriptor<true>(a, i % SLAB_STEPS),
                                                    step_descriptor<false>(b, i), true);
                }
            });
            pin_registers(hidden);
            PatchWords a[CHUNK_PATCHES];
#pragma unroll
            for (int i = 0; i < CHUNK_SUMS; i++) {
                hidden[i] = activate<true>(WW_GELU, hidden[i]);
            }
#pragma unroll
            for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
                narrow_patch(&hidden[patch * PATCH_SUMS], a[patch]);
            }
            add_flat_band(a);
        }
    }

    /* Y2 stays in registers, which leaves the strip free for results on their way out. */
    __device__ void normalise_into_registers(PatchWords *patches)
    {
        const ChainNorm &norm = job.norms[1];
        RowMoments moments = {};
        wait_for_sent_chunks<0>();
#pragma unroll
        for (int c = 0; c < PANELS; c++) {
            rows.send_sums(norm, c, &moments);
        }
        float2 lines[2];
        rows.find_statistics(norm, moments, lines);
#pragma unroll
        for (int patch = 0; patch < rows.PATCHES; patch++) {
            float values[PATCH_SUMS];
            read_patch(rows.chunk(patch / CHUNK_PATCHES), patch % CHUNK_PATCHES, values);
            rows.normalise(shared->parameters[1], lines, patch, values, patches[patch]);
        }
        if (norm.keeps_output) {
#pragma unroll
            for (int c = 0; c < PANELS; c++) {
                rows.write_chunk(c, &patches[c * CHUNK_PATCHES]);
                send_chunk_to(&norm.output, rows.first_row(), c * CHUNK_COLUMNS, rows.chunk(c));
            }
        }
    }

    __device__ void multiply_next(const PatchWords *a)
    {
        uint32_t bias = load_band_bias(job.next_bias, 0, job.outputs);
#pragma unroll 1
        for (int band = 0; band < job.weights.bands[NEXT]; band++) {
            float sums[CHUNK_SUMS];
            start_from_bias(sums, bias);
            bias = load_band_bias(job.next_bias, band + 1, job.outputs);
            stream.multiply_band([&](int part, const Panel *b) {
#pragma unroll
                for (int i = 0; i < STAGE_STEPS; i++) {
                    wgmma_from_registers<FORMAT_BF16, false>(sums, a[part * STAGE_STEPS + i],
                                                             step_descriptor<false>(b, i), true);
                }
            });
            pin_registers(sums);
            PatchWords patches[CHUNK_PATCHES];
#pragma unroll
            for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
                narrow_patch(&sums[patch * PATCH_SUMS], patches[patch]);
            }
            rows.write_chunk(band % PANELS, patches);
            send_chunk_to(&job.output, rows.first_row(), band * CHUNK_COLUMNS,
                          rows.chunk(band % PANELS));
        }
    }

    __device__ void run()
    {
        rows.fetch(&job.input, 0);
        stream.start();
#pragma unroll 1
        for (int c = 1; c < PANELS; c++) {
            rows.fetch(&job.input, c);
        }
        stream.prefetch(PROJECTION);
        shared->parameters[0].load(job.norms[0]);
        shared->parameters[1].load(job.norms[1]);
        __syncthreads();
        project();
        stream.prefetch(WIDE);
        stream.prefetch(NARROW);
        normalise_into_strip();
        feed_forward();
        stream.prefetch(NEXT);
        PatchWords normalised[ChainRows<PANELS>::PATCHES];
        normalise_into_registers(normalised);
        multiply_next(normalised);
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
    set_up_chain(job, shared);
    ChainWarp<PANELS> own = {job,
                             shared,
                             {job.weights, &shared->ring, warp},
                             {shared->strip, shared->has_come[warp], warp, job.rows}};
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
        weights->lines[i] = (int)(layer->inputs * layer->outputs * sizeof(uint16_t) / LINE_BYTES);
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
