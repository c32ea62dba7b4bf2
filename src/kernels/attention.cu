/* Attention: checks the arguments, and hands them to the fastest engine that takes them. */
#include "kernels/attention_engine.h"
#include "kernels/units.cuh"

#include <initializer_list>
#include <math.h>

/* The fastest first. */
static const AttentionEngine *(*const engines[])(void) = {
    attention_wgmma_engine,
    attention_mma_engine,
    attention_plain_engine,
};
enum { ENGINE_COUNT = sizeof engines / sizeof engines[0], PLAIN = ENGINE_COUNT - 1 };

/* One of the eight arrays, as a pass uses it. */
typedef struct Operand {
    const char *name;
    const void *data;
    const char *strides_name;
    ww_attention_strides strides;
    int64_t tokens;
    enum { READ, WRITTEN, WRITTEN_IF_GIVEN } use;
} Operand;

static ww_status check_length(const char *operation, const char *name, int64_t length, int bits)
{
    if (length < 0 || length > (int64_t)1 << bits) {
        return ww_refuse(operation, "%s is %lld, and must be from 0 to 2^%d", name,
                         (long long)length, bits);
    }
    return WW_SUCCESS;
}

static ww_status check_shape(const char *operation, const ww_attention_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(check_length(operation, "batch", args->batch, 30));
    WW_TRY(check_length(operation, "heads", args->heads, 30));
    WW_TRY(check_length(operation, "queries", args->queries, 30));
    WW_TRY(check_length(operation, "keys", args->keys, 30));
    WW_TRY(check_length(operation, "head_size", args->head_size, 20));
    /* A block has at least 64 tokens of one head, and a grid has fewer than 2^31 blocks. */
    int64_t tokens = ww_max(ww_max(args->queries, args->keys), 1);
    double heads = (double)(args->batch * args->heads);
    if (heads * (double)(tokens * args->head_size) > 0x1p40 ||
        heads * (double)ww_ceil_div(tokens, 64) > 0x1p30) {
        return ww_refuse(operation, "batch x heads x tokens x head_size is too many elements");
    }
    if (!(args->scale >= 0) || isinf(args->scale)) {
        return ww_refuse(operation, "scale is %g, and must be finite and not negative",
                         args->scale);
    }
    return WW_SUCCESS;
}

static void fill_in_strides(ww_attention_strides *strides, const ww_attention_args *args,
                            int64_t tokens)
{
    if (!strides->batch && !strides->token && !strides->head) {
        *strides = dense_strides(args, tokens);
    }
}

static ww_attention_args with_defaults(const ww_attention_args *given)
{
    ww_attention_args args = *given;
    args.scale = args.scale == 0 ? 1 / sqrtf((float)args.head_size) : args.scale;
    fill_in_strides(&args.query_strides, given, args.queries);
    fill_in_strides(&args.key_strides, given, args.keys);
    fill_in_strides(&args.value_strides, given, args.keys);
    fill_in_strides(&args.output_strides, given, args.queries);
    return args;
}

static bool has_no_heads(const ww_attention_args *args)
{
    return !args->batch || !args->heads || !args->head_size;
}

static ww_status check_operand(const char *operation, const ww_attention_args *args,
                               Operand operand)
{
    if (operand.use == Operand::WRITTEN_IF_GIVEN && !operand.data) {
        return WW_SUCCESS;
    }
    bool is_empty = has_no_heads(args) || !operand.tokens;
    WW_TRY(ww_check_buffer(operation, operand.name, operand.data, args->type, is_empty));
    const int64_t strides[] = {operand.strides.batch, operand.strides.token, operand.strides.head};
    const int64_t counts[] = {args->batch, operand.tokens, args->heads};
    for (int i = 0; i < 3 && !is_empty; i++) {
        WW_TRY(ww_check_size(operation, operand.strides_name, strides[i]));
        if (operand.use != Operand::READ && counts[i] > 1 && strides[i] < args->head_size) {
            return ww_refuse(operation, "%s has a stride of %lld, so the rows of %s overlap",
                             operand.strides_name, (long long)strides[i], operand.name);
        }
    }
    return WW_SUCCESS;
}

static ww_status check_arrays(const char *operation, const ww_attention_args *args,
                              bool is_backward)
{
    const Operand operands[] = {
        {"query", args->query, "query_strides", args->query_strides, args->queries},
        {"key", args->key, "key_strides", args->key_strides, args->keys},
        {"value", args->value, "value_strides", args->value_strides, args->keys},
        {"output", args->output, "output_strides", args->output_strides, args->queries,
         Operand::WRITTEN},
        {"grad_output", args->grad_output, "output_strides", args->output_strides, args->queries},
        {"grad_query", args->grad_query, "query_strides", args->query_strides, args->queries,
         Operand::WRITTEN_IF_GIVEN},
        {"grad_key", args->grad_key, "key_strides", args->key_strides, args->keys,
         Operand::WRITTEN_IF_GIVEN},
        {"grad_value", args->grad_value, "value_strides", args->value_strides, args->keys,
         Operand::WRITTEN_IF_GIVEN},
    };
    for (int i = 0; i < (is_backward ? 8 : 4); i++) {
        WW_TRY(check_operand(operation, args, operands[i]));
    }
    bool needs_saved = is_backward && args->queries && !has_no_heads(args);
    WW_TRY(ww_check_buffer(operation, "log_sum_exp", args->log_sum_exp, WW_F32, !needs_saved));
    return ww_check_pointer(operation, "key_lengths", args->key_lengths, sizeof(int32_t), true);
}

static bool has_aligned_rows(const ww_attention_args *args)
{
    int64_t bits = args->head_size;
    for (ww_attention_strides strides :
         {args->query_strides, args->key_strides, args->value_strides, args->output_strides}) {
        bits |= strides.batch | strides.token | strides.head;
    }
    return bits * ww_type_bytes(args->type) % VECTOR_BYTES == 0;
}

static bool has_aligned_pointers(const ww_attention_args *args, bool is_backward)
{
    const void *arrays[] = {args->query,       args->key,        args->value,    args->output,
                            args->grad_output, args->grad_query, args->grad_key, args->grad_value};
    bool is_aligned = true;
    for (int i = 0; i < (is_backward ? 8 : 4); i++) {
        is_aligned &= ww_is_aligned(arrays[i], VECTOR_BYTES);
    }
    return is_aligned;
}

/* If the pointers are aligned. */
static int best_engine(const ww_attention_args *args)
{
    int choice = args->queries && args->keys && has_aligned_rows(args) ? 0 : PLAIN;
    while (choice < PLAIN && !engines[choice]()->suits(args)) {
        choice++;
    }
    return choice;
}

static bool gains_by_padding(const ww_attention_args *args)
{
    ww_attention_args padded = padded_shape(args);
    return !has_aligned_rows(args) && best_engine(&padded) != PLAIN;
}

/* The workspace holds any padded arrays, then any parts, and then the engine's own. Which engine
 * runs depends on the pointers too, so that is enough for both that might. */
size_t ww_attention_workspace_bytes(const ww_attention_args *given)
{
    if (check_shape(__func__, given) != WW_SUCCESS || has_no_heads(given) || !given->queries) {
        return 0;
    }
    ww_attention_args args = with_defaults(given);
    size_t bytes = LINE_BYTES; /* to align it */
    if (gains_by_padding(&args)) {
        args = padded_shape(&args);
        bytes += padded_arrays_bytes(&args);
    }
    int64_t for_best = (int64_t)engines[best_engine(&args)]()->workspace_bytes(&args);
    int64_t for_plain = (int64_t)engines[PLAIN]()->workspace_bytes(&args);
    return bytes + key_parts_bytes(&args) + (size_t)ww_max(for_best, for_plain);
}

/* `room` is NULL in a forward pass that has no workspace, and may be if there are no queries. */
static ww_status run_engine(const char *operation, const ww_attention_args *args, bool is_backward,
                            char *room, ww_stream stream)
{
    int choice = has_aligned_pointers(args, is_backward) ? best_engine(args) : PLAIN;
    const AttentionEngine *engine = engines[choice]();
    KeyParts parts = cut_keys(args, is_backward, room);
    if (is_backward) {
        char *rest = room ? room + key_parts_bytes(args) : NULL;
        WW_TRY(engine->backward(operation, args, parts, rest, stream));
    } else {
        WW_TRY(engine->forward(operation, args, parts, stream));
    }
    return join_key_parts(operation, args, is_backward, parts, stream);
}

static ww_status run_padded(const char *operation, const ww_attention_args *args, bool is_backward,
                            char *room, ww_stream stream)
{
    ww_attention_args padded = padded_shape(args);
    place_padded_arrays(&padded, room);
    WW_TRY(copy_padded_arrays(operation, args, &padded, is_backward, true, stream));
    WW_TRY(
        run_engine(operation, &padded, is_backward, room + padded_arrays_bytes(&padded), stream));
    return copy_padded_arrays(operation, args, &padded, is_backward, false, stream);
}

static ww_status run_pass(const char *operation, const ww_attention_args *given, bool is_backward,
                          void *workspace, size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(operation, given));
    ww_attention_args args = with_defaults(given);
    WW_TRY(check_arrays(operation, &args, is_backward));
    char *room = NULL;
    if (is_backward || args.forward_has_workspace) {
        WW_TRY(ww_check_workspace(operation, workspace, workspace_bytes,
                                  ww_attention_workspace_bytes(given)));
        room = (char *)whole_lines((uintptr_t)workspace);
    }
    bool has_results = !is_backward || args.grad_query || args.grad_key || args.grad_value;
    if (has_no_heads(&args) || !has_results) {
        return WW_SUCCESS;
    }
    if (room && gains_by_padding(&args)) {
        return run_padded(operation, &args, is_backward, room, stream);
    }
    return run_engine(operation, &args, is_backward, room, stream);
}

ww_status ww_attention_forward(const ww_attention_args *args, void *workspace,
                               size_t workspace_bytes, ww_stream stream)
{
    return run_pass(__func__, args, false, workspace, workspace_bytes, stream);
}

ww_status ww_attention_backward(const ww_attention_args *args, void *workspace,
                                size_t workspace_bytes, ww_stream stream)
{
    return run_pass(__func__, args, true, workspace, workspace_bytes, stream);
}
