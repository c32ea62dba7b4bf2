/* What one warp's request costs the memory system, by the rules that Nsight Compute counts by. */
#pragma once

#include "exec/memory.h"

enum { SECTOR_BYTES = 32 };

typedef struct Cost {
    uint32_t actual;
    uint32_t least; /* had the same bytes been laid out in the best way */
} Cost;

/* The 32-byte sectors of global memory that the lanes in `mask` touch. */
Cost count_sectors(const uint64_t addresses[LANES], uint32_t mask, uint32_t size);

/* Constant memory serves one address a pass, to any number of lanes. */
uint32_t count_constant_passes(const uint64_t addresses[LANES], uint32_t mask);

/* Loads can carry twice the lanes in a pass if those pair up, but ldmatrix has a pass for each
 * tile. */
static inline bool request_can_pair(const Request *request)
{
    return request->kind == ACCESS_READ && !request->instruction->matrix;
}

/* How many neighbouring lanes of a shared request can be served together. */
uint32_t lanes_in_part(const uint64_t addresses[LANES], uint32_t mask, uint32_t size,
                       bool can_pair);

/* The passes through shared memory's 32 banks. */
Cost count_wavefronts(const uint64_t addresses[LANES], uint32_t mask, uint32_t size, bool can_pair);
