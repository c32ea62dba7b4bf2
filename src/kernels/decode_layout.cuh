/* Where everything lies in the packed weights and in the cache, and the checks of the sizes. */
#pragma once

#include "kernels/check_range.h"
#include "kernels/decode_linear.cuh"

#include <warpwise/decode.h>

/* Hands out consecutive pieces of a buffer. With no buffer it only counts their bytes. */
typedef struct Pieces {
    uintptr_t start, next;
} Pieces;

enum { PIECE_ALIGNMENT = 128 };

static inline Pieces pieces_of(const void *buffer)
{
    return {(uintptr_t)buffer, (uintptr_t)buffer};
}

static inline void *next_piece(Pieces *pieces, int64_t bytes)
{
    uintptr_t piece = (pieces->next + PIECE_ALIGNMENT - 1) / PIECE_ALIGNMENT * PIECE_ALIGNMENT;
    pieces->next = piece + bytes;
    return (void *)piece; // NOLINT(performance-no-int-to-ptr): there may be no buffer
}

/* Enough for those pieces, wherever the buffer starts. */
static inline size_t bytes_for(Pieces pieces)
{
    return pieces.next - pieces.start + PIECE_ALIGNMENT;
}

static inline int padded(int64_t count)
{
    return (int)ww_ceil_div(count, PADDING) * PADDING;
}

typedef struct PackedLayer {
    OutputConstants *constants;
    void *weights;
    int inputs, outputs; /* before padding */
} PackedLayer;

typedef struct PackedBlock {
    PackedLayer qkv, out, up, down;
} PackedBlock;

static inline PackedLayer next_layer(Pieces *pieces, ww_type type, int64_t inputs, int64_t outputs)
{
    int64_t column_bytes = padded(inputs) * (int64_t)ww_type_bytes(type);
    void *constants = next_piece(pieces, padded(outputs) * (int64_t)sizeof(OutputConstants));
    void *weights = next_piece(pieces, padded(outputs) * column_bytes);
    return {(OutputConstants *)constants, weights, (int)inputs, (int)outputs};
}

/* The packed weights are the blocks in their order, and then the head. */
static inline PackedBlock next_block(Pieces *pieces, const ww_decode_args *args)
{
    return {next_layer(pieces, args->type, args->width, 3 * args->width),
            next_layer(pieces, args->type, args->width, args->width),
            next_layer(pieces, args->type, args->width, args->hidden),
            next_layer(pieces, args->type, args->hidden, args->width)};
}

static inline PackedLayer next_head(Pieces *pieces, const ww_decode_args *args)
{
    return next_layer(pieces, args->type, args->width, args->vocabulary);
}

static inline int head_vectors_of(const ww_decode_args *args)
{
    int64_t head_bytes = args->width / args->heads * (int64_t)ww_type_bytes(args->type);
    return (int)ww_ceil_div(head_bytes, VECTOR_BYTES);
}

/* The cache has each block's keys and then its values, and each of those takes this much. */
static inline int64_t keys_bytes(const ww_decode_args *args)
{
    return args->batch * args->heads * args->context * head_vectors_of(args) * VECTOR_BYTES;
}

static inline char *keys_of_block(const ww_decode_args *args, int64_t block)
{
    Pieces pieces = pieces_of(args->cache);
    return (char *)next_piece(&pieces, 0) + 2 * block * keys_bytes(args);
}

static inline ww_status check_decode_sizes(const char *operation, const ww_decode_args *args)
{
    const int64_t most = 1 << 24;
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(check_range(operation, "", "batch", args->batch, 0, UINT16_MAX));
    WW_TRY(check_range(operation, "", "vocabulary", args->vocabulary, 1, most));
    WW_TRY(check_range(operation, "", "context", args->context, 1, most));
    WW_TRY(check_range(operation, "", "width", args->width, 1, most));
    WW_TRY(check_range(operation, "", "heads", args->heads, 1, most));
    WW_TRY(check_range(operation, "", "hidden", args->hidden, 1, most));
    WW_TRY(check_range(operation, "", "depth", args->depth, 0, most));
    if (args->width % args->heads != 0) {
        return ww_refuse(operation, "heads is %lld, and must divide the width of %lld",
                         (long long)args->heads, (long long)args->width);
    }
    double rows = (double)(args->batch * args->context + args->width + args->hidden);
    if ((double)(args->depth * args->width) * rows > 0x1p48) {
        return ww_refuse(operation, "the weights and the cache would fit no card");
    }
    if (!(args->epsilon >= 0)) {
        return ww_refuse(operation, "epsilon is %g, and must not be negative", args->epsilon);
    }
    return WW_SUCCESS;
}
