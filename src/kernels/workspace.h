/* Cuts a workspace into pieces that each start a cache line. The same code, given no workspace,
 * counts the bytes that it needs. */
#pragma once

#include "kernels/host.h"

typedef struct Carver {
    void *workspace;
    size_t used; /* from its first whole line on */
} Carver;

/* The next piece, or NULL if there is no workspace. */
static inline void *carve(Carver *carver, size_t bytes)
{
    size_t start = -(uintptr_t)carver->workspace % LINE_BYTES + carver->used;
    carver->used += (size_t)ww_ceil_div((int64_t)bytes, LINE_BYTES) * LINE_BYTES;
    return carver->workspace ? (char *)carver->workspace + start : NULL;
}

/* What the pieces so far take of a workspace, wherever that starts. */
static inline size_t carved_bytes(const Carver *carver)
{
    return carver->used ? carver->used + LINE_BYTES : 0;
}
