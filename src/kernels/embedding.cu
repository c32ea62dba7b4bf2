/* Embeddings: the checks, and the launches of the kernels in embedding_*.cuh. */
#include "kernels/embedding_gather.cuh"
#include "kernels/embedding_scatter.cuh"
#include "kernels/embedding_tally.cuh"
#include "kernels/embedding_tuning.h"

#include <algorithm>
#include <math.h>

enum { MAX_SIZE = 1 << 30, SUM_PIECE = VECTOR_ELEMENTS<float>, JOIN_BLOCKS_PER_SM = 8 };

static ww_status check_extent(const char *operation, const char *name, int64_t size)
{
    if (size < 0 || size > MAX_SIZE) {
        return ww_refuse(operation, "%s is %lld, and must be from 0 to 2^30", name,
                         (long long)size);
    }
    return WW_SUCCESS;
}

/* The bound keeps a grid of one block for each slice of each row within CUDA's limit. */
static ww_status check_rows(const char *operation, const char *name, int64_t rows, int64_t width)
{
    WW_TRY(check_extent(operation, name, rows));
    if (rows * ww_ceil_div(width, WARP_LANES) > INT32_MAX) {
        return ww_refuse(operation, "%s x width is too large: the limit is about 2^36", name);
    }
    return WW_SUCCESS;
}

static ww_status check_shape(const char *operation, const ww_embedding_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(check_extent(operation, "width", args->width));
    WW_TRY(check_rows(operation, "tokens", args->tokens, args->width));
    WW_TRY(check_rows(operation, "vocabulary", args->vocabulary, args->width));
    WW_TRY(check_rows(operation, "position_rows", args->position_rows, args->width));
    WW_TRY(check_extent(operation, "sequence", args->sequence));
    return check_extent(operation, "first_position", args->first_position);
}

/* Also spells out what the members that were left zero stand for. */
static ww_status check_settings(const char *operation, const ww_embedding_args *args,
                                ww_embedding_args *filled)
{
    WW_TRY(check_shape(operation, args));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(ww_check_pointer(operation, "ids", args->ids, sizeof(int32_t), args->tokens == 0));
    WW_TRY(ww_check_pointer(operation, "device_position", args->device_position, sizeof(int32_t),
                            true));
    if ((unsigned)args->positions > WW_SINUSOIDAL_POSITIONS) {
        return ww_refuse(operation, "positions is %d, which is no ww_positions",
                         (int)args->positions);
    }
    *filled = *args;
    filled->scale = args->scale ? args->scale : 1;
    filled->accumulate_table |= args->accumulate;
    filled->sequence = args->sequence ? args->sequence : std::max(args->tokens, (int64_t)1);
    if (args->positions != WW_LEARNED_POSITIONS) {
        filled->position_rows = 0;
        return WW_SUCCESS;
    }
    int64_t needed = args->first_position + std::min(filled->sequence, args->tokens);
    if (args->position_rows < needed) {
        return ww_refuse(operation, "position_rows is %lld, and the sequence needs %lld",
                         (long long)args->position_rows, (long long)needed);
    }
    return WW_SUCCESS;
}

template <typename T>
static ww_status launch_gather(const char *operation, ww_embedding_args args, ww_stream stream)
{
    bool is_aligned = args.width % VECTOR_ELEMENTS<T> == 0 &&
                      ww_is_aligned(args.table, VECTOR_BYTES) &&
                      ww_is_aligned(args.position_table, VECTOR_BYTES) &&
                      ww_is_aligned(args.output, VECTOR_BYTES);
    int64_t pieces = is_aligned ? args.width / VECTOR_ELEMENTS<T> : args.width;
    unsigned lanes = 2; /* enough to cover a sector */
    while (lanes < GATHER_THREADS && lanes * PIECES_IN_FLIGHT < pieces) {
        lanes *= 2;
    }
    dim3 block(lanes, GATHER_THREADS / lanes);
    Launch launch = {operation, (unsigned)ww_ceil_div(args.tokens, block.y), block, 0, stream,
                     true};
    auto kernel = is_aligned ? gather_rows<T, VECTOR_ELEMENTS<T>> : gather_rows<T, 1>;
    return launch_kernel(launch, kernel, args, (float)(-log2(10000.0) / (double)args.width));
}

ww_status ww_embedding_forward(const ww_embedding_args *args, void *, size_t, ww_stream stream)
{
    ww_embedding_args filled = {};
    WW_TRY(check_settings(__func__, args, &filled));
    bool is_empty = args->tokens == 0 || args->width == 0;
    WW_TRY(ww_check_buffer(__func__, "table", args->table, args->type,
                           is_empty || args->vocabulary == 0));
    WW_TRY(ww_check_buffer(__func__, "position_table", args->position_table, args->type,
                           is_empty || filled.position_rows == 0));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, is_empty));
    if (is_empty) {
        return WW_SUCCESS;
    }
    return CALL_FOR_TYPE(args->type, launch_gather, __func__, filled, stream);
}

static int64_t part_floats(const ww_embedding_args *args)
{
    return ww_ceil_div(args->tokens, CHUNK) * args->width;
}

/* It has no spans if sorting is quicker: each range of words goes through all the tokens again. The
 * card has no say in this, so that every card adds in the same order. */
static Tally plan_tally(const ww_embedding_args *args)
{
    const int64_t blocks_at_once = 256;
    const int64_t most_ranges = 3;
    Tally tally = {(int)ww_ceil_div(args->vocabulary, TALLY_WORDS),
                   (int)ww_ceil_div(args->width, TALLY_COLUMNS)};
    int64_t tiles = ww_ceil_div(args->tokens, TALLY_TILE);
    int64_t blocks = (int64_t)tally.ranges * tally.slices;
    if (tiles == 0 || blocks == 0 || tally.ranges > most_ranges) {
        return {};
    }
    int64_t span_tiles = ww_ceil_div(tiles, ww_max(blocks_at_once / blocks, 1));
    tally.spans = (int)ww_ceil_div(tiles, span_tiles);
    tally.span_tokens = (int)span_tiles * TALLY_TILE;
    return tally;
}

/* Room to align it. Then the spans' tables, or two lists of keys, the heads and the tails. */
size_t ww_embedding_workspace_bytes(const ww_embedding_args *args)
{
    if (check_shape(__func__, args) != WW_SUCCESS || args->tokens == 0) {
        return 0;
    }
    int spans = plan_tally(args).spans;
    size_t for_tally = spans > 1 ? spans * args->vocabulary * args->width * sizeof(float) : 0;
    size_t for_sort = 2 * args->tokens * sizeof(Key) + 2 * part_floats(args) * sizeof(float);
    return VECTOR_BYTES + std::max(for_tally, for_sort);
}

template <int N>
static ww_status launch_clear_rows(const char *operation, const ww_embedding_args *args,
                                   ww_stream stream)
{
    int64_t share = ww_ceil_div(args->vocabulary, ww_current_device().multiprocessors);
    int64_t least = CLEAR_THREADS / WARP_LANES;
    int64_t words = std::min(std::max(share, least), (int64_t)MAX_CLEAR_WORDS);
    unsigned blocks = (unsigned)ww_ceil_div(args->vocabulary, words);
    Launch launch = {operation, blocks, CLEAR_THREADS, 0, stream, args->tokens > 0};
    return launch_kernel(launch, clear_unused_rows<N>, *args, (unsigned)words);
}

template <typename T, int N>
static ww_status launch_table_sums(const char *operation, const ww_embedding_args *args,
                                   Scatter scatter, ww_stream stream)
{
    int64_t chunks = ww_ceil_div(args->tokens, CHUNK);
    unsigned blocks = (unsigned)ww_ceil_div(chunks * scatter.slices, CHUNK_WARPS);
    Launch sums = {operation, blocks, dim3(WARP_LANES, CHUNK_WARPS), 0, stream, true};
    WW_TRY(launch_kernel(sums, sum_chunks<T, N>, scatter, (const T *)args->grad_output));
    if (chunks <= 2) {
        return WW_SUCCESS;
    }
    int64_t at_once = JOIN_BLOCKS_PER_SM * ww_current_device().multiprocessors;
    int64_t for_each_slice = std::min(chunks, std::max(at_once / scatter.slices, (int64_t)1));
    blocks = (unsigned)(for_each_slice * scatter.slices);
    Launch join = {operation, blocks, dim3(WARP_LANES, SUM_WARPS), 0, stream, true};
    return launch_kernel(join, join_chunks<N>, scatter);
}

/* Warps to share `rows` among, for sum_rows. */
static dim3 block_to_sum(int64_t rows)
{
    return dim3(WARP_LANES, (unsigned)ww_min(rows / (2 * ROWS_IN_FLIGHT) + 1, SUM_WARPS));
}

/* It may start early only behind one of this operation's own kernels, since it never waits. */
template <typename T, int N>
static ww_status launch_position_sums(const char *operation, const ww_embedding_args *args,
                                      bool starts_early, ww_stream stream)
{
    if (!args->grad_position_table || !args->position_rows) {
        return WW_SUCCESS;
    }
    int slices = (int)ww_ceil_div(args->width, WARP_LANES * N);
    dim3 block = block_to_sum(ww_ceil_div(args->tokens, args->sequence));
    unsigned blocks = (unsigned)(args->position_rows * slices);
    Launch launch = {operation, blocks, block, 0, stream, starts_early};
    return launch_kernel(launch, sum_positions<T, N>, *args, slices);
}

template <typename T, int N>
static ww_status launch_tally(const char *operation, const ww_embedding_args *args, Tally tally,
                              ww_stream stream)
{
    dim3 grid(tally.slices, tally.ranges, tally.spans);
    Launch spans = {operation, grid, TALLY_THREADS, 0, stream, true};
    WW_TRY(launch_kernel(spans, tally_spans<T, N>, *args, tally));
    WW_TRY((launch_position_sums<T, N>(operation, args, true, stream)));
    if (tally.spans == 1) {
        return WW_SUCCESS;
    }
    unsigned blocks = (unsigned)ww_ceil_div(args->vocabulary * args->width, WARP_LANES * N);
    Launch adding = {operation, blocks, block_to_sum(tally.spans), 0, stream, true};
    return launch_kernel(adding, add_spans<N>, *args, tally);
}

template <typename T, int N>
static ww_status launch_sums(const char *operation, const ww_embedding_args *args, bool may_tally,
                             Key *room, ww_stream stream)
{
    bool has_table = args->grad_table && args->vocabulary;
    Tally tally = plan_tally(args);
    if (has_table && may_tally && tally.spans) {
        tally.span_tables = (float *)room;
        return launch_tally<T, N>(operation, args, tally, stream);
    }
    Scatter scatter = {.tokens = (int)args->tokens,
                       .width = (int)args->width,
                       .slices = (int)ww_ceil_div(args->width, WARP_LANES * N),
                       .grad_table = args->grad_table,
                       .scale = args->scale,
                       .accumulate = args->accumulate_table};
    bool sorts = has_table && args->tokens;
    if (sorts) {
        scatter.heads = (float *)(room + 2 * args->tokens);
        scatter.tails = scatter.heads + part_floats(args);
        WW_TRY(launch_sort(operation, args, room, &scatter.keys, stream));
    }
    if (has_table && !args->accumulate_table) {
        WW_TRY(launch_clear_rows<N>(operation, args, stream));
    }
    WW_TRY((launch_position_sums<T, N>(operation, args, sorts, stream)));
    return sorts ? launch_table_sums<T, N>(operation, args, scatter, stream) : WW_SUCCESS;
}

template <typename T>
static ww_status launch_backward(const char *operation, const ww_embedding_args *args,
                                 bool may_tally, Key *room, ww_stream stream)
{
    bool is_aligned = args->width % SUM_PIECE == 0 &&
                      ww_is_aligned(args->grad_output, SUM_PIECE * sizeof(T)) &&
                      ww_is_aligned(args->grad_table, VECTOR_BYTES) &&
                      ww_is_aligned(args->grad_position_table, VECTOR_BYTES);
    auto launch = is_aligned ? launch_sums<T, SUM_PIECE> : launch_sums<T, 1>;
    return launch(operation, args, may_tally, room, stream);
}

ww_status embedding_backward(const ww_embedding_args *args, bool may_tally, void *workspace,
                             size_t workspace_bytes, ww_stream stream)
{
    const char *operation = "ww_embedding_backward";
    ww_embedding_args filled = {};
    WW_TRY(check_settings(operation, args, &filled));
    WW_TRY(ww_check_buffer(operation, "grad_output", args->grad_output, args->type,
                           args->tokens == 0 || args->width == 0));
    WW_TRY(ww_check_buffer(operation, "grad_table", args->grad_table, WW_F32, true));
    WW_TRY(
        ww_check_buffer(operation, "grad_position_table", args->grad_position_table, WW_F32, true));
    if (args->grad_position_table && args->positions != WW_LEARNED_POSITIONS) {
        return ww_refuse(operation, "grad_position_table needs WW_LEARNED_POSITIONS");
    }
    WW_TRY(ww_check_workspace(operation, workspace, workspace_bytes,
                              ww_embedding_workspace_bytes(args)));
    if (args->width == 0) {
        return WW_SUCCESS;
    }
    Key *room = (Key *)((uintptr_t)workspace + -(uintptr_t)workspace % VECTOR_BYTES);
    return CALL_FOR_TYPE(args->type, launch_backward, operation, &filled, may_tally, room, stream);
}

ww_status ww_embedding_backward(const ww_embedding_args *args, void *workspace,
                                size_t workspace_bytes, ww_stream stream)
{
    return embedding_backward(args, true, workspace, workspace_bytes, stream);
}
