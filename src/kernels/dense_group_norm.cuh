/* A weight's gradient from the input x of the layer norm before it, so that the norm's output
 * never has to be written. With m a row's mean, r its 1 / deviation, and w and b the parameters,
 *
 *     Y = (x - m) r w + b      dW = Y^T dZ = w (x^T D - m^T D) + b db      db = (1 / r)^T D
 *
 * where D = r dZ. So dZ is scaled on its way through the registers, and m and 1 / r take the place
 * of the ones. r is rounded to bf16, which costs what rounding Y would have. The other two go in
 * two pieces each, and so x^T D - m^T D cancels to 16 bits of the mean, where x itself has 8. */
#pragma once

#include "kernels/dense_group_ring.cuh"
#include "kernels/strip_words.cuh"

enum {
    NOTING_WARPS = PANEL_ROWS / WARP_LANES, /* a thread for each example of a slab */
    HALF_STEPS = SLAB_STEPS / 2,
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* A lane needs the rates of two examples in every eight. Those of half a slab lie side by side. */
__device__ inline int place_of_rate(int example)
{
    return example / 32 * 32 + example % 8 / 2 * 8 + example % 32 / 8 * 2 + example % 2;
}

template <int PANELS>
__device__ void note_example(Ring<PANELS> *ring, int stage, int example, float2 statistics)
{
    __nv_bfloat16 rate = __float2bfloat16(statistics.y);
    ((__nv_bfloat16 *)ring->rates[stage])[place_of_rate(example)] = rate;
    float values[] = {quick_reciprocal(__bfloat162float(rate)), statistics.x};
    unsigned rounded = narrow_to_word<__nv_bfloat16>(values);
    float rest[2];
    widen_word<__nv_bfloat16>(rounded, rest);
    for (int i = 0; i < 2; i++) {
        rest[i] = values[i] - rest[i];
    }
    unsigned remainders = narrow_to_word<__nv_bfloat16>(rest);
    *piece_of_ones(&ring->stages[stage].ones, example) =
        make_uint4(rounded, remainders, rounded, remainders);
}

template <int PANELS> __device__ void note_parameters(Ring<PANELS> *ring, Tile tile, int thread)
{
    const Layer *layer = tile.layer;
    for (int pair = thread; pair < input_panels(PANELS) * PANEL_ROWS / 2; pair += PANEL_ROWS) {
        int at = min(tile.input / 2 + pair, layer->inputs / 2 - 1);
        float weight[2];
        float bias[2];
        widen_word<__nv_bfloat16>(layer->norm.weight[at], weight);
        widen_word<__nv_bfloat16>(layer->norm.bias[at], bias);
        ring->parameters[pair] = make_float4(weight[0], weight[1], bias[0], bias[1]);
    }
}

/* A trip to HBM takes longer than a slab, so L2 is asked well ahead. Past the last row dZ is zero,
 * and any finite note will do. */
template <int PANELS>
__device__ void note_slabs(Ring<PANELS> *ring, Tile tile, Stint stint, int example)
{
    const int slabs_ahead = 2 * STAGES;
    auto statistics_of = [&](int slab) {
        int row = (stint.first_slab + slab) * PANEL_ROWS + example;
        return &tile.layer->norm.statistics[min(row, tile.layer->rows - 1)];
    };
    float2 statistics = *statistics_of(0);
    for (int slab = 1; slab < slabs_ahead; slab++) {
        prefetch_to_l2(statistics_of(slab));
    }
    note_parameters(ring, tile, example);
#pragma unroll 1
    for (int slab = 0; slab < stint.slabs; slab++) {
        Turn turn = turn_after(slab, STAGES);
        ring->barriers.wait_until_empty(turn);
        note_example(ring, (int)turn.stage, example, statistics);
        fence_for_async_readers();
        arrive_for_warp(&ring->barriers.filled[turn.stage]);
        statistics = *statistics_of(slab + 1);
        prefetch_to_l2(statistics_of(slab + slabs_ahead));
    }
}

/* The warp's 16 outputs of D, for half a slab, as wgmma takes them. */
__device__ inline void load_scaled(const Panel *grad_output, const uint4 *rates, int half,
                                   PatchWords words[HALF_STEPS])
{
    unsigned lane = threadIdx.x % WARP_LANES;
    unsigned piece = threadIdx.x % WARPGROUP_THREADS / WARP_LANES * 2 + lane / 8 % 2;
    uint4 own = rates[half * QUAD_LANES + lane % QUAD_LANES];
    const unsigned pairs[] = {own.x, own.y, own.z, own.w};
#pragma unroll
    for (int step = 0; step < HALF_STEPS; step++) {
        unsigned example = (half * HALF_STEPS + step) * 16 + lane / 16 * 8 + lane % 8;
        load_matrices<true>(words[step], &grad_output->pieces[example][piece ^ lane % 8]);
        for (int i = 0; i < PATCH_WORDS; i++) {
            Pair rate = as_pair(pairs[2 * step + i / 2]);
            words[step][i] = word_of(__hmul2(as_pair(words[step][i]), rate));
        }
    }
}

/* The last panel and the notes have a wgmma of their own: ptxas refuses one that names more
 * registers than a thread starts with. */
template <int COUNT>
__device__ void start_step(float (&sums)[COUNT], const PatchWords words, const Panel *input,
                           int step, bool adds)
{
    const int panel_sums = PANEL_ROWS / 2;
    const int last = COUNT / panel_sums - 1;
    if constexpr (last > 0) {
        wgmma_from_registers<FORMAT_BF16, false>(*(float (*)[last * panel_sums]) sums, words,
                                                 step_descriptor<false>(input, step), adds);
    }
    wgmma_from_registers<FORMAT_BF16, false>(*(float (*)[panel_sums + 4]) & sums[last * panel_sums],
                                             words, step_descriptor<false>(&input[last], step),
                                             adds);
}

/* One half of a slab is scaled while the other is multiplied. */
template <int PANELS, int COUNT>
__device__ void multiply_scaled_slabs(Ring<PANELS> *ring, int warpgroup, unsigned slabs,
                                      float (&sums)[COUNT])
{
    PatchWords words[2][HALF_STEPS];
#pragma unroll 1
    for (unsigned slab = 0; slab < slabs; slab++) {
        const auto *stage = &ring->stages[slab % STAGES];
        ring->barriers.wait_until_filled(turn_after(slab, STAGES));
#pragma unroll
        for (int half = 0; half < 2; half++) {
            load_scaled(&stage->grad_output[warpgroup], ring->rates[slab % STAGES], half,
                        words[half]);
            wgmma_fence();
#pragma unroll
            for (int i = 0; i < HALF_STEPS; i++) {
                int step = half * HALF_STEPS + i;
                start_step(sums, words[half][i], stage->input, step, slab > 0 || step > 0);
            }
            wgmma_commit();
            wgmma_wait<1>();
            if (half == 0 && slab > 0) {
                ring->barriers.release((slab - 1) % STAGES);
            }
        }
    }
    wgmma_wait<0>();
    pin_registers(sums);
}

/* Turns x^T D into dW, and leaves db where the ones would have. Both are linear in the examples, so
 * this serves a part of a tile as well. */
template <int PANELS, int COUNT>
__device__ void apply_norm(const Ring<PANELS> *ring, float (&sums)[COUNT])
{
    float *of_notes = &sums[COUNT - 4]; /* db and m^T D, for each of the lane's two outputs */
#pragma unroll
    for (int i = 0; i < 4; i++) {
        of_notes[i] += __shfl_xor_sync(0xffffffff, of_notes[i], 1);
    }
#pragma unroll
    for (int quad = 0; quad < quads_for(PANELS) - 1; quad++) {
        float4 both = ring->parameters[quad * QUAD_LANES + threadIdx.x % QUAD_LANES];
        for (int i = 0; i < 4; i += 2) {
            float *own = &sums[4 * quad + i];
            own[0] = both.x * (own[0] - of_notes[i + 1]) + both.z * of_notes[i];
            own[1] = both.y * (own[1] - of_notes[i + 1]) + both.w * of_notes[i];
        }
    }
}

#endif
