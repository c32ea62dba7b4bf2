/* FlashAttention with mma.sync: the forward kernel, and one that serves for both gradients. */
#pragma once

#include "kernels/attention_mma_products.cuh"

/* The block's own rows: one array of them in the forward pass, and two in the backward. The stages
 * follow. */
template <typename S> __device__ SharedRow<S> *own_rows(int array)
{
    extern __shared__ uint4 attention_memory[];
    return (SharedRow<S> *)attention_memory + array * S::ROWS;
}

template <typename S> static size_t shared_bytes_for(int own_arrays, int stages)
{
    return own_arrays * S::ROWS * sizeof(SharedRow<S>) + stages * sizeof(Stage<S>);
}

/* Turns products into weights, and shrinks the sums of each row whose peak has risen. A lane has a
 * share in two rows of each strip. */
template <typename S>
__device__ void weigh_strips(Scores<S> *products, Results<S> *sums, RunningRow rows[][2],
                             float scale)
{
#pragma unroll
    for (int strip = 0; strip < S::STRIPS; strip++) {
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
            RunningRow *row = &rows[strip][i / 2];
            float largest = -INFINITY;
            for (int group = 0; group < S::STEP / 8; group++) {
                const float *pair = &products->at[strip][group][i];
                largest = fmaxf(largest, fmaxf(pair[0], pair[1]));
            }
            float shrink = raise_peak<QUAD>(row, largest, scale);
            for (int group = 0; group < S::STEP / 8; group++) {
                float *pair = &products->at[strip][group][i];
                pair[0] = weight_of(pair[0], scale, row->peak);
                pair[1] = weight_of(pair[1], scale, row->peak);
                row->total += pair[0] + pair[1];
            }
            for (int group = 0; group < S::SIZE / 8; group++) {
                sums->at[strip][group][i] *= shrink;
                sums->at[strip][group][i + 1] *= shrink;
            }
        }
    }
}

template <typename S>
__device__ void finish_strips(const TileJob *job, TilePlace place, int first, Results<S> *sums,
                              RunningRow rows[][2])
{
#pragma unroll
    for (int strip = 0; strip < S::STRIPS; strip++) {
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
            int query = first + fragment_row(strip, i);
            float factor = finish_row<QUAD>(job, place, query, rows[strip][i / 2]);
            for (int group = 0; group < S::SIZE / 8; group++) {
                sums->at[strip][group][i] *= factor;
                sums->at[strip][group][i + 1] *= factor;
            }
        }
    }
}

template <typename S> __device__ void attend_tile(const TileJob *job)
{
    const ww_attention_args *args = &job->args;
    int head_size = (int)args->head_size;
    TilePlace place = place_of_block(job, S::ROWS, false);
    Feed<S> feed = {(Stage<S> *)own_rows<S>(1), head_pair(args, place, true, HALF_BYTES), NULL,
                    head_size, partners_of(job, place, place.first, S::ROWS, false)};
    HeadRows queries = head_pair(args, place, false, HALF_BYTES).first;
    copy_rows<S, S::ROWS>(own_rows<S>(0), queries, place.first, head_size);
    start_feed(&feed, false);

    int warp_row = threadIdx.x / WARP_LANES * S::WARP_ROWS;
    int first = place.first + warp_row;
    SharedRow<S> *own = own_rows<S>(0) + warp_row;
    int warp_end = partners_of(job, place, first, S::WARP_ROWS, false).end;
    Results<S> sums = {};
    RunningRow rows[S::STRIPS][2];
    for (int strip = 0; strip < S::STRIPS; strip++) {
        rows[strip][0] = rows[strip][1] = {-FLT_MAX, 0};
    }
#pragma unroll 1
    for (int tile = feed.range.begin; tile < feed.range.end; tile += S::TILE) {
        const Stage<S> *stage = await_tile(&feed, tile, false);
#pragma unroll 1
        for (int step = 0; step < S::TILE && tile + step < warp_end; step += S::STEP) {
            Scores<S> weights = dot_strips(own, stage->first + step);
            mask_strips<S, false>(&weights, place, first, tile + step);
            weigh_strips<S>(&weights, &sums, rows, job->exponent_scale);
            add_weighted_strips<S>(&sums, &weights, stage->second + step);
        }
    }

    finish_strips<S>(job, place, first, &sums, rows);
    HeadRows output = query_results(job, place, HALF_BYTES);
    store_strips<S>(own, output, first, head_size, &sums, 1);
}

/* Turns products into weights, and the weights' gradients into the scores'. A lane keeps the notes
 * of queries that it owns; those of queries that pass by come with their tile. */
template <typename S, bool OWNS_KEYS>
__device__ void reweigh_strips(Scores<S> *products, Scores<S> *grads, const QueryNote own[][2],
                               const QueryNote *passing, float scale)
{
#pragma unroll
    for (int group = 0; group < S::STEP / 8; group++) {
        Vector<QueryNote> pair = {};
        if (OWNS_KEYS) {
            pair = *(const Vector<QueryNote> *)&passing[fragment_column(group, 0)];
        }
#pragma unroll
        for (int strip = 0; strip < S::STRIPS; strip++) {
            for (int i = 0; i < 4; i++) {
                QueryNote note = OWNS_KEYS ? pair.elements[i % 2] : own[strip][i / 2];
                float weight = weight_of(products->at[strip][group][i], scale, note.log_sum_exp);
                products->at[strip][group][i] = weight;
                grads->at[strip][group][i] = weight * (grads->at[strip][group][i] - note.mean_grad);
            }
        }
    }
}

template <typename S>
__device__ void read_own_notes(QueryNote own[][2], const QueryNote *notes, int first, int queries)
{
    for (int strip = 0; strip < S::STRIPS; strip++) {
        for (int half = 0; half < 2; half++) {
            own[strip][half] = notes[min(first + fragment_row(strip, 2 * half), queries - 1)];
        }
    }
}

/* The gradient of a tile of queries, or with OWNS_KEYS those of a tile of keys and values. Then the
 * scores are made transposed, so that they are again the first operand of what follows. */
template <typename S, bool OWNS_KEYS> __device__ void gradient_tile(const TileJob *job)
{
    const ww_attention_args *args = &job->args;
    int head_size = (int)args->head_size;
    TilePlace place = place_of_block(job, S::ROWS, OWNS_KEYS);
    Feed<S> feed = {(Stage<S> *)own_rows<S>(2), head_pair(args, place, !OWNS_KEYS, HALF_BYTES),
                    notes_of_head(job, place), head_size,
                    partners_of(job, place, place.first, S::ROWS, OWNS_KEYS)};
    feed.range.begin -= feed.range.begin % S::TILE;
    HeadPair own = head_pair(args, place, OWNS_KEYS, HALF_BYTES);
    copy_rows<S, S::ROWS>(own_rows<S>(0), own.first, place.first, head_size);
    copy_rows<S, S::ROWS>(own_rows<S>(1), own.second, place.first, head_size);
    int warp_row = threadIdx.x / WARP_LANES * S::WARP_ROWS;
    int first = place.first + warp_row;
    QueryNote own_notes[S::STRIPS][2] = {};
    if (!OWNS_KEYS) {
        read_own_notes<S>(own_notes, feed.notes, first, (int)args->queries);
    }
    start_feed(&feed, OWNS_KEYS);

    SharedRow<S> *own_first = own_rows<S>(0) + warp_row;
    SharedRow<S> *own_second = own_rows<S>(1) + warp_row;
    TokenRange wanted = partners_of(job, place, first, S::WARP_ROWS, OWNS_KEYS);
    Results<S> grad_first = {};
    Results<S> grad_values = {};
#pragma unroll 1
    for (int tile = feed.range.begin; tile < feed.range.end; tile += S::TILE) {
        const Stage<S> *stage = await_tile(&feed, tile, OWNS_KEYS);
        int skipped = max(0, wanted.begin - tile) / S::STEP * S::STEP;
#pragma unroll 1
        for (int step = skipped; step < S::TILE && tile + step < wanted.end; step += S::STEP) {
            Scores<S> weights = dot_strips(own_first, stage->first + step);
            mask_strips<S, OWNS_KEYS>(&weights, place, first, tile + step);
            Scores<S> grads = dot_strips(own_second, stage->second + step);
            reweigh_strips<S, OWNS_KEYS>(&weights, &grads, own_notes, stage->notes + step,
                                         job->exponent_scale);
            if (OWNS_KEYS) {
                add_weighted_strips<S>(&grad_values, &weights, stage->second + step);
            }
            add_weighted_strips<S>(&grad_first, &grads, stage->first + step);
        }
    }

    HeadPair results = gradient_pair(job, place, OWNS_KEYS, HALF_BYTES);
    store_strips<S>(own_first, results.first, first, head_size, &grad_first, args->scale);
    if (OWNS_KEYS) {
        store_strips<S>(own_second, results.second, first, head_size, &grad_values, 1);
    }
}

typedef enum MmaPass { MMA_FORWARD, MMA_QUERIES, MMA_KEYS } MmaPass;

template <typename S, MmaPass PASS>
__global__ void __launch_bounds__(MMA_THREADS, STAGES > 1 ? S::BLOCKS : 1)
    attention_mma(const __grid_constant__ TileJob job)
{
    static_assert(NOTE_TILE % S::TILE == 0 || PASS != MMA_KEYS, "a tile reaches past the notes");
    wait_for_previous_kernel();
    allow_next_kernel();
    if constexpr (S::IS_BUILT && PASS == MMA_FORWARD) {
        attend_tile<S>(&job);
    } else if constexpr (S::IS_BUILT) {
        gradient_tile<S, PASS == MMA_KEYS>(&job);
    }
}

template <typename S, MmaPass PASS>
static ww_status launch_pass(const char *operation, const ww_attention_args *args, KeyParts parts,
                             void *notes, int stages, ww_stream stream)
{
    TileJob job =
        tile_job(args, PASS == MMA_KEYS ? args->keys : args->queries, S::ROWS, parts, notes);
    size_t shared_bytes = shared_bytes_for<S>(PASS == MMA_FORWARD ? 1 : 2, stages);
    Launch launch = {operation, grid_for(&job), MMA_THREADS, shared_bytes, stream, true};
    return launch_kernel(launch, attention_mma<S, PASS>, job);
}
