#include "checks/traffic.h"

#include "exec/lanes.h"

enum { BANKS = 32, BANK_BYTES = 4, WAVEFRONT_BYTES = BANKS * BANK_BYTES };

/* Of the lanes whose addresses lie in one unit of 2^shift bytes, keeps the first. */
static uint32_t distinct_lanes(const uint64_t *addresses, uint32_t mask, int shift)
{
    uint32_t kept = 0;
    uint64_t highest = 0;
    FOR_LANES_IN (lane, mask) {
        uint64_t unit = addresses[lane] >> shift;
        bool is_new = true;
        FOR_LANES_IN (other, unit > highest ? 0 : kept) {
            is_new &= addresses[other] >> shift != unit;
        }
        kept |= is_new ? lane_bits[lane] : 0;
        highest = larger(highest, unit);
    }
    return kept;
}

Cost count_sectors(const uint64_t addresses[LANES], uint32_t mask, uint32_t size)
{
    uint32_t distinct = distinct_lanes(addresses, mask, 0);
    uint32_t bytes = (uint32_t)__builtin_popcount(distinct) * size;
    uint32_t sectors = distinct_lanes(addresses, distinct, __builtin_ctz(SECTOR_BYTES));
    return (Cost){(uint32_t)__builtin_popcount(sectors), (bytes + SECTOR_BYTES - 1) / SECTOR_BYTES};
}

uint32_t count_constant_passes(const uint64_t addresses[LANES], uint32_t mask)
{
    return (uint32_t)__builtin_popcount(distinct_lanes(addresses, mask, 0));
}

/* A bank serves one word a pass, to any number of lanes. A wide access starts in an aligned group
 * of banks, so the first of them stands for all. */
static uint32_t passes_for(const uint64_t *addresses, uint32_t mask)
{
    uint8_t words_in_bank[BANKS] = {0};
    uint32_t passes = 0;
    FOR_LANES_IN (lane, distinct_lanes(addresses, mask, __builtin_ctz(BANK_BYTES))) {
        uint8_t words = ++words_in_bank[addresses[lane] / BANK_BYTES % BANKS];
        passes = (uint32_t)larger(passes, words);
    }
    return passes;
}

static bool neighbours_agree(const uint64_t *addresses, uint32_t mask, uint32_t distance)
{
    FOR_LANES_IN (lane, mask) {
        if (mask & lane_bits[lane ^ distance] && addresses[lane] != addresses[lane ^ distance]) {
            return false;
        }
    }
    return true;
}

/* Wide accesses go in parts of 128 bytes: half a warp for 8 bytes, a quarter for 16. A load in
 * which all lanes pair up on their addresses carries twice the lanes in each part. */
uint32_t lanes_in_part(const uint64_t addresses[LANES], uint32_t mask, uint32_t size, bool can_pair)
{
    uint32_t part_lanes = WAVEFRONT_BYTES / (uint32_t)larger(size, BANK_BYTES);
    if (can_pair && part_lanes < LANES &&
        (neighbours_agree(addresses, mask, 1) || neighbours_agree(addresses, mask, 2))) {
        part_lanes *= 2;
    }
    return part_lanes;
}

Cost count_wavefronts(const uint64_t addresses[LANES], uint32_t mask, uint32_t size, bool can_pair)
{
    uint32_t part_lanes = lanes_in_part(addresses, mask, size, can_pair);
    Cost cost = {0, 0};
    for (uint32_t first = 0; first < LANES; first += part_lanes) {
        uint32_t part = mask & (uint32_t)low_bits(ALL_LANES, part_lanes) << first;
        cost.actual += passes_for(addresses, part);
        cost.least += part != 0;
    }
    return cost;
}
