/* FlashAttention in fp32 arithmetic, for any type, head size and alignment. */
#include "kernels/attention_plain_products.cuh"

__device__ inline int element_bytes(const ww_attention_args *args)
{
    return args->type == WW_F32 ? 4 : 2;
}

/* Turns one row of products into weights, and shrinks its sums if the peak has risen. */
__device__ inline void weigh_row(float products[THREAD_COLUMNS], float sums[THREAD_COLUMNS],
                                 RunningRow *row, float scale)
{
    float largest = products[0];
    for (int j = 1; j < THREAD_COLUMNS; j++) {
        largest = fmaxf(largest, products[j]);
    }
    float shrink = raise_peak<ROW_LANES>(row, largest, scale);
    for (int j = 0; j < THREAD_COLUMNS; j++) {
        products[j] = weight_of(products[j], scale, row->peak);
        row->total += products[j];
        sums[j] *= shrink;
    }
}

template <bool OWNS_KEYS> __device__ void mask(Patch *products, TilePlace place, int other_first)
{
    for (int i = 0; i < THREAD_ROWS; i++) {
        for (int j = 0; j < THREAD_COLUMNS; j++) {
            int own = place.first + row_of(i);
            int other = other_first + token_of(j);
            if (!(OWNS_KEYS ? sees(place, other, own) : sees(place, own, other))) {
                products->at[i][j] = -INFINITY;
            }
        }
    }
}

static __global__ void __launch_bounds__(THREADS, 3) attend_plain(TileJob job)
{
    __shared__ PlainTiles tiles;
    wait_for_previous_kernel();
    allow_next_kernel();
    const ww_attention_args *args = &job.args;
    TilePlace place = place_of_block(&job, TILE, false);
    HeadRows queries = head_pair(args, place, false, element_bytes(args)).first;
    HeadPair keys = head_pair(args, place, true, element_bytes(args));

    Patch sums = {};
    RunningRow rows[THREAD_ROWS];
    for (int i = 0; i < THREAD_ROWS; i++) {
        rows[i] = {-FLT_MAX, 0};
    }
    TokenRange range = partners_of(&job, place, place.first, TILE, false);
    for (int key = range.begin; key < range.end; key += TILE) {
        Patch weights = dot_rows(&tiles, args, queries, place.first, keys.first, key);
        mask<false>(&weights, place, key);
        for (int i = 0; i < THREAD_ROWS; i++) {
            weigh_row(weights.at[i], sums.at[i], &rows[i], job.exponent_scale);
        }
        add_weighted_rows(&sums, &weights, &tiles, args, keys.second, key);
    }

    for (int i = 0; i < THREAD_ROWS; i++) {
        /* Of the blocks that share a wide head, only the first saves the row's log_sum_exp. */
        int query = blockIdx.y == 0 ? place.first + row_of(i) : INT32_MAX;
        float factor = finish_row<ROW_LANES>(&job, place, query, rows[i]);
        for (int j = 0; j < THREAD_COLUMNS; j++) {
            sums.at[i][j] *= factor;
        }
    }
    HeadRows output = query_results(&job, place, element_bytes(args));
    store_patch(&tiles, args, output, place.first, &sums, 1);
}

/* The gradient of a tile of queries, or with OWNS_KEYS those of a tile of keys and values. The two
 * differ in little but which way round the tile of weights lies. */
template <bool OWNS_KEYS>
__global__ void __launch_bounds__(THREADS, OWNS_KEYS ? 2 : 3) gradient_plain(TileJob job)
{
    __shared__ PlainTiles tiles;
    wait_for_previous_kernel();
    allow_next_kernel();
    const ww_attention_args *args = &job.args;
    TilePlace place = place_of_block(&job, TILE, OWNS_KEYS);
    HeadPair own = head_pair(args, place, OWNS_KEYS, element_bytes(args));
    HeadPair other = head_pair(args, place, !OWNS_KEYS, element_bytes(args));
    const QueryNote *notes = notes_of_head(&job, place);

    Patch grad_first = {};
    Patch grad_values = {};
    TokenRange range = partners_of(&job, place, place.first, TILE, OWNS_KEYS);
    for (int at = range.begin / TILE * TILE; at < range.end; at += TILE) {
        Patch grads = dot_rows(&tiles, args, own.second, place.first, other.second, at);
        Patch weights = dot_rows(&tiles, args, own.first, place.first, other.first, at);
        mask<OWNS_KEYS>(&weights, place, at);
        for (int i = 0; i < THREAD_ROWS; i++) {
            for (int j = 0; j < THREAD_COLUMNS; j++) {
                QueryNote note = notes[OWNS_KEYS ? at + token_of(j) : place.first + row_of(i)];
                float weight = weight_of(weights.at[i][j], job.exponent_scale, note.log_sum_exp);
                weights.at[i][j] = weight;
                grads.at[i][j] = weight * (grads.at[i][j] - note.mean_grad);
            }
        }
        add_weighted_rows(&grad_first, &grads, &tiles, args, other.first, at);
        if (OWNS_KEYS) {
            add_weighted_rows(&grad_values, &weights, &tiles, args, other.second, at);
        }
    }

    HeadPair results = gradient_pair(&job, place, OWNS_KEYS, element_bytes(args));
    store_patch(&tiles, args, results.first, place.first, &grad_first, args->scale);
    if (OWNS_KEYS) {
        store_patch(&tiles, args, results.second, place.first, &grad_values, 1);
    }
}

static ww_status launch_tiles(const char *operation, void (*kernel)(TileJob), TileJob job,
                              ww_stream stream)
{
    dim3 grid = grid_for(&job);
    grid.y = (unsigned)ww_ceil_div(job.args.head_size, TILE);
    Launch launch = {operation, grid, THREADS, 0, stream, true};
    return job.tiles ? launch_kernel(launch, kernel, job) : WW_SUCCESS;
}

static bool suits(const ww_attention_args *)
{
    return true;
}

static ww_status forward(const char *operation, const ww_attention_args *args, KeyParts parts,
                         ww_stream stream)
{
    TileJob job = tile_job(args, args->queries, TILE, parts, NULL);
    return launch_tiles(operation, attend_plain, job, stream);
}

static ww_status backward(const char *operation, const ww_attention_args *args, KeyParts parts,
                          void *notes, ww_stream stream)
{
    static_assert(NOTE_TILE % TILE == 0, "a tile must not reach past the notes");
    WW_TRY(launch_query_notes(operation, args, (QueryNote *)notes, stream));
    if (args->grad_key || args->grad_value) {
        TileJob job = tile_job(args, args->keys, TILE, uncut_keys(args, true), notes);
        WW_TRY(launch_tiles(operation, gradient_plain<true>, job, stream));
    }
    if (args->grad_query) {
        TileJob job = tile_job(args, args->queries, TILE, parts, notes);
        WW_TRY(launch_tiles(operation, gradient_plain<false>, job, stream));
    }
    return WW_SUCCESS;
}

const AttentionEngine *attention_plain_engine(void)
{
    static const AttentionEngine engine = {suits, query_notes_bytes, forward, backward};
    return &engine;
}
