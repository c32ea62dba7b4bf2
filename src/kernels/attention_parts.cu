/* A few queries against many keys would keep only a few blocks busy. So each head's keys are cut
 * into parts, which an engine takes as if they were all there is, and a last kernel joins the
 * results in the order of the parts. */
#include "kernels/attention_tiles.cuh"
#include "kernels/vectors.cuh"

enum {
    BLOCK_QUERIES = 128, /* in the engines, more or less */
    PART_UNIT = 64,      /* keys: whole tiles in every engine */
    LEAST_PART_KEYS = 256,
    LEAST_PARTS = 4,
    MOST_PARTS = 64,
    JOIN_THREADS = 128,
};

static int64_t row_count(const ww_attention_args *args)
{
    return args->batch * args->heads * args->queries;
}

/* Enough for two blocks on each multiprocessor. */
static int64_t part_keys(const ww_attention_args *args)
{
    int64_t blocks = args->batch * args->heads * ww_ceil_div(args->queries, BLOCK_QUERIES);
    int64_t wanted = 2 * ww_current_device().multiprocessors / ww_max(blocks, 1);
    int64_t parts = ww_min(ww_min(wanted, MOST_PARTS), args->keys / LEAST_PART_KEYS);
    if (parts < LEAST_PARTS || args->queries > args->keys / LEAST_PARTS) {
        return args->keys;
    }
    return ww_ceil_div(args->keys, parts * PART_UNIT) * PART_UNIT;
}

static int64_t part_count(const ww_attention_args *args)
{
    return args->keys && args->queries ? ww_ceil_div(args->keys, part_keys(args)) : 1;
}

static size_t results_bytes(const ww_attention_args *args, int64_t parts)
{
    return whole_lines(parts * row_count(args) * args->head_size * ww_type_bytes(args->type));
}

size_t key_parts_bytes(const ww_attention_args *args)
{
    int64_t parts = part_count(args);
    size_t saved_bytes = whole_lines(parts * row_count(args) * sizeof(float));
    return parts == 1 ? 0 : results_bytes(args, parts) + saved_bytes;
}

KeyParts cut_keys(const ww_attention_args *args, bool is_backward, char *room)
{
    int64_t parts = part_count(args);
    if (parts == 1 || !room || (is_backward && !args->grad_query)) {
        return uncut_keys(args, is_backward);
    }
    float *saved = is_backward ? args->log_sum_exp : (float *)(room + results_bytes(args, parts));
    return {(int)parts, (int)part_keys(args), room, dense_strides(args, args->queries), saved};
}

/* A thread makes one element. Parts of dQ are simply added. A part of the output counts as much as
 * its weights added up to, so joining those is one more softmax, of their log_sum_exp. */
template <typename T, bool IS_BACKWARD>
static __global__ void __launch_bounds__(JOIN_THREADS)
    join_parts(ww_attention_args args, KeyParts parts, KeyParts whole, int64_t rows)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t element = (int64_t)blockIdx.x * JOIN_THREADS + threadIdx.x;
    int64_t row = element / args.head_size;
    if (row >= rows) {
        return;
    }
    RowPlace at = place_of_row(row, args.queries, args.heads);
    int64_t softmax = (at.sequence * args.heads + at.head) * args.queries + at.token;

    float sum = 0;
    RunningRow running = {-FLT_MAX, 0};
#pragma unroll 8
    for (int part = 0; part < parts.count; part++) {
        float value = ((const T *)parts.results)[part * rows * args.head_size + element];
        float saved = IS_BACKWARD ? 0 : parts.log_sum_exp[part * rows + softmax];
        float shrink = raise_peak<1>(&running, saved, 1);
        float weight = quick_exp2(saved - running.peak);
        running.total += weight;
        sum = IS_BACKWARD ? sum + value : sum * shrink + weight * value;
    }

    int64_t column = element % args.head_size;
    if (!IS_BACKWARD && column == 0 && whole.log_sum_exp) {
        whole.log_sum_exp[softmax] = running.peak + __log2f(running.total);
    }
    float result = IS_BACKWARD || running.total == 0 ? sum : sum / running.total;
    ((T *)whole.results)[start_of_row(at, whole.strides) + column] = (T)result;
}

template <typename T> static auto join_kernel(bool is_backward)
{
    return is_backward ? join_parts<T, true> : join_parts<T, false>;
}

ww_status join_key_parts(const char *operation, const ww_attention_args *args, bool is_backward,
                         KeyParts parts, ww_stream stream)
{
    if (parts.count == 1) {
        return WW_SUCCESS;
    }
    unsigned blocks = (unsigned)ww_ceil_div(row_count(args) * args->head_size, JOIN_THREADS);
    Launch launch = {operation, blocks, JOIN_THREADS, 0, stream, true};
    return launch_kernel(launch, CALL_FOR_TYPE(args->type, join_kernel, is_backward), *args, parts,
                         uncut_keys(args, is_backward), row_count(args));
}
