/* What attention.cu asks of each family of kernels. */
#pragma once

#include "kernels/host.h"

#include <warpwise/attention.h>

/* The parts into which each head's keys are cut, and where the result that has a row for each query
 * goes: the output, or dQ. Each part has a whole batch of those, after the last part's. */
typedef struct KeyParts {
    int count, keys; /* the last may have fewer keys */
    void *results;
    ww_attention_strides strides;
    float *log_sum_exp; /* going forward, also a batch for each part */
} KeyParts;

static inline KeyParts uncut_keys(const ww_attention_args *args, bool is_backward)
{
    KeyParts whole = {1, (int)args->keys, args->output, args->output_strides, args->log_sum_exp};
    if (is_backward) {
        whole.results = args->grad_query;
        whole.strides = args->query_strides;
    }
    return whole;
}

/* The arguments have been checked, and the scale and the strides filled in. The batch, the heads
 * and the head's size are at least 1. Except for the plain engine, so are the queries and the keys,
 * and a head's row and every pointer and stride of the activations are multiples of 16 bytes. */
typedef struct AttentionEngine {
    /* Whether it can run this type and shape on the current device. Neither this nor the next may
     * look at a pointer, so that the workspace can be sized before the buffers exist. */
    bool (*suits)(const ww_attention_args *args);
    size_t (*workspace_bytes)(const ww_attention_args *args);
    ww_status (*forward)(const char *operation, const ww_attention_args *args, KeyParts parts,
                         ww_stream stream);
    /* At least one gradient is wanted. The workspace is aligned to 128 bytes. */
    ww_status (*backward)(const char *operation, const ww_attention_args *args, KeyParts parts,
                          void *workspace, ww_stream stream);
} AttentionEngine;

const AttentionEngine *attention_plain_engine(void); /* suits everything */
const AttentionEngine *attention_mma_engine(void);
const AttentionEngine *attention_wgmma_engine(void);

/* attention_parts.cu. With no room, the keys stay uncut. */
size_t key_parts_bytes(const ww_attention_args *args);
KeyParts cut_keys(const ww_attention_args *args, bool is_backward, char *room);
ww_status join_key_parts(const char *operation, const ww_attention_args *args, bool is_backward,
                         KeyParts parts, ww_stream stream);

/* attention_padding.cu. It copies inward what a pass reads, and outward what it has written. */
ww_attention_args padded_shape(const ww_attention_args *args);
size_t padded_arrays_bytes(const ww_attention_args *padded);
void place_padded_arrays(ww_attention_args *padded, char *room);
ww_status copy_padded_arrays(const char *operation, const ww_attention_args *args,
                             const ww_attention_args *padded, bool is_backward, bool is_inward,
                             ww_stream stream);

static inline size_t whole_lines(size_t bytes)
{
    return (bytes + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES;
}

static inline ww_attention_strides dense_strides(const ww_attention_args *args, int64_t tokens)
{
    int64_t width = args->heads * args->head_size;
    return {tokens * width, width, args->head_size};
}

/* Times a product of a query and a key, this gives the exponent for exp2. */
static inline float exponent_scale(const ww_attention_args *args)
{
    return args->scale * 1.4426950409f;
}
