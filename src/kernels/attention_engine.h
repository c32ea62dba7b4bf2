/* What attention.cu asks of each family of kernels. */
#pragma once

#include "kernels/host.h"

#include <warpwise/attention.h>

/* The arguments have been checked, and the scale and the strides filled in. The batch, the heads
 * and the head's size are at least 1. So are the queries and the keys, and every pointer and stride
 * of the activations is a multiple of 16 bytes, except for the plain engine. */
typedef struct AttentionEngine {
    /* Whether it can run this type and shape on the current device. Neither this nor the next may
     * look at a pointer, so that the workspace can be sized before the buffers exist. */
    bool (*suits)(const ww_attention_args *args);
    size_t (*workspace_bytes)(const ww_attention_args *args);
    ww_status (*forward)(const char *operation, const ww_attention_args *args, ww_stream stream);
    /* At least one gradient is wanted. The workspace is aligned to 128 bytes. */
    ww_status (*backward)(const char *operation, const ww_attention_args *args, void *workspace,
                          ww_stream stream);
} AttentionEngine;

const AttentionEngine *attention_plain_engine(void); /* suits everything */
const AttentionEngine *attention_mma_engine(void);
const AttentionEngine *attention_wgmma_engine(void);

/* Times a product of a query and a key, this gives the exponent for exp2. */
static inline float exponent_scale(const ww_attention_args *args)
{
    return args->scale * 1.4426950409f;
}
