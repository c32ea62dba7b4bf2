/* Attention: checks the arguments, and hands them to the fastest engine that takes them. */
#include "kernels/attention_engine.h"

#include <math.h>

/* The fastest first. */
static const AttentionEngine *(*const engines[])(void) = {
    attention_wgmma_engine,
    attention_mma_engine,
    attention_plain_engine,
};
enum { ENGINE_COUNT = sizeof engines / sizeof engines[0], WORKSPACE_ALIGNMENT = 128 };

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
        int64_t width = args->heads * args->head_size;
        *strides = {tokens * width, width, args->head_size};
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

static bool is_aligned(Operand operand, ww_type type)
{
    int64_t strides = operand.strides.batch | operand.strides.token | operand.strides.head;
    return ww_is_aligned(operand.data, 16) && strides * ww_type_bytes(type) % 16 == 0;
}

/* Checks the arrays that a pass uses, and chooses its engine. */
static ww_status prepare(const char *operation, const ww_attention_args *args, bool is_backward,
                         const AttentionEngine **engine)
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
    bool is_regular = args->queries && args->keys && !has_no_heads(args);
    for (int i = 0; i < (is_backward ? 8 : 4); i++) {
        WW_TRY(check_operand(operation, args, operands[i]));
        is_regular &= is_aligned(operands[i], args->type);
    }
    bool needs_saved = is_backward && args->queries && !has_no_heads(args);
    WW_TRY(ww_check_buffer(operation, "log_sum_exp", args->log_sum_exp, WW_F32, !needs_saved));
    WW_TRY(ww_check_pointer(operation, "key_lengths", args->key_lengths, sizeof(int32_t), true));

    int choice = is_regular ? 0 : ENGINE_COUNT - 1;
    while (!engines[choice]()->suits(args)) {
        choice++;
    }
    *engine = engines[choice]();
    return WW_SUCCESS;
}

/* Which engine runs depends on the pointers too, so this is enough for any that might. */
size_t ww_attention_workspace_bytes(const ww_attention_args *given)
{
    if (check_shape(__func__, given) != WW_SUCCESS || has_no_heads(given) || !given->queries) {
        return 0;
    }
    ww_attention_args args = with_defaults(given);
    int64_t most = 0;
    for (int i = args.keys ? 0 : ENGINE_COUNT - 1; i < ENGINE_COUNT; i++) {
        if (engines[i]()->suits(&args)) {
            most = ww_max(most, (int64_t)engines[i]()->workspace_bytes(&args));
        }
    }
    return (size_t)most + WORKSPACE_ALIGNMENT;
}

ww_status ww_attention_forward(const ww_attention_args *given, void *, size_t, ww_stream stream)
{
    WW_TRY(check_shape(__func__, given));
    ww_attention_args args = with_defaults(given);
    const AttentionEngine *engine = NULL;
    WW_TRY(prepare(__func__, &args, false, &engine));
    return has_no_heads(&args) ? WW_SUCCESS : engine->forward(__func__, &args, stream);
}

ww_status ww_attention_backward(const ww_attention_args *given, void *workspace,
                                size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(__func__, given));
    ww_attention_args args = with_defaults(given);
    const AttentionEngine *engine = NULL;
    WW_TRY(prepare(__func__, &args, true, &engine));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_attention_workspace_bytes(given)));
    if (has_no_heads(&args) || !(args.grad_query || args.grad_key || args.grad_value)) {
        return WW_SUCCESS;
    }
    char *aligned = (char *)workspace + -(uintptr_t)workspace % WORKSPACE_ALIGNMENT;
    return engine->backward(__func__, &args, aligned, stream);
}
