#include "checks/worst_request.h"

#include "exec/lanes.h"

static int64_t excess(Cost cost)
{
    return (int64_t)cost.actual - cost.least;
}

void keep_if_worse(WorstRequest *worst, const Request *request, const uint64_t addresses[LANES],
                   uint32_t mask, Cost cost)
{
    if (worst->mask && excess(cost) <= excess(worst->cost)) {
        return;
    }
    *worst = (WorstRequest){.mask = mask,
                            .size = request->size,
                            .is_load = request->kind == ACCESS_READ,
                            .can_pair = request_can_pair(request),
                            .cost = cost};
    FOR_LANES_IN (lane, mask) {
        worst->addresses[lane] = addresses[lane];
    }
}

static json_t *request_record(const WorstRequest *worst, uint64_t origin)
{
    json_t *addresses = json_array();
    for (int lane = 0; lane < LANES; lane++) {
        json_int_t offset = (json_int_t)(worst->addresses[lane] - origin);
        json_array_append_new(addresses,
                              worst->mask & lane_bits[lane] ? json_integer(offset) : json_null());
    }
    return json_pack("{s:s, s:i, s:i, s:i, s:o}", "access", worst->is_load ? "load" : "store",
                     "bytes", (int)worst->size, "cost", (int)worst->cost.actual, "least",
                     (int)worst->cost.least, "addresses", addresses);
}

/* Where an allocation lies says nothing about the pattern, so these count from the first sector. */
json_t *global_request_record(const WorstRequest *worst)
{
    uint64_t lowest = UINT64_MAX;
    FOR_LANES_IN (lane, worst->mask) {
        lowest = smaller(lowest, worst->addresses[lane]);
    }
    return request_record(worst, lowest - lowest % SECTOR_BYTES);
}

json_t *shared_request_record(const WorstRequest *worst)
{
    json_t *record = request_record(worst, 0);
    uint32_t lanes = lanes_in_part(worst->addresses, worst->mask, worst->size, worst->can_pair);
    json_object_set_new(record, "lanes_in_part", json_integer(lanes));
    return record;
}
