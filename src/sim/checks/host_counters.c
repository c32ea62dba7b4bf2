#include "checks/host_counters.h"

#include "base/finding.h"
#include "base/table.h"
#include "checks/order.h"

#include <stdlib.h>
#include <string.h>

enum { MANAGED_PAGE_BYTES = 4096 };

static const char *const counter_names[HOST_COUNTER_COUNT] = {
    [HOST_COPIES] = "copies",
    [HOST_PAGEABLE_BYTES] = "pageable_bytes",
    [HOST_PINNING_CALLS] = "pinning_calls",
    [HOST_SERIAL_BYTES] = "serial_bytes",
    [HOST_PREFETCHED_BYTES] = "prefetched_bytes",
    [HOST_DEMAND_PAGES] = "demand_pages",
    [HOST_LAUNCH_CALLS] = "launch_calls",
    [HOST_INSTANTIATED_NODES] = "instantiated_nodes",
    [HOST_WAITS] = "waits",
};

/* A trace is slow to turn into a line, so that is done once for each, at the end. */
typedef struct Caller {
    HostTrace trace;
    uint64_t counts[HOST_COUNTER_COUNT];
} Caller;

/* A copy that no kernel so far may run beside. */
typedef struct SerialCopy {
    Time start;
    uint64_t bytes;
    Caller *caller;
} SerialCopy;

typedef struct ManagedPages {
    const Region *region;
    bool *is_on_card;
} ManagedPages;

bool host_counters_are_on;

static Arena arena;
static Table callers_by_trace;
static LIST(Caller *) callers;
static LIST(SerialCopy) serial_copies; /* oldest first */
static LIST(Time) kernel_starts;       /* likewise */
static LIST(ManagedPages) managed;

static Caller *caller_of(const HostTrace *trace)
{
    size_t bytes = (size_t)trace->count * sizeof trace->frames[0];
    void **slot = table_slot(&callers_by_trace, &arena, (const void *)trace->frames, bytes);
    if (!*slot) {
        *slot = arena_copy(&arena, &(Caller){.trace = *trace}, sizeof(Caller));
        LIST_PUSH(callers, *slot);
    }
    return *slot;
}

void host_count_call(HostCounter counter, uint64_t amount)
{
    if (host_counters_are_on) {
        HostTrace trace;
        host_trace_take(&trace);
        caller_of(&trace)->counts[counter] += amount;
    }
}

static bool may_run_beside_earlier_kernel(void)
{
    Time floor = order_floor();
    for (size_t i = kernel_starts.count; i > 0 && kernel_starts.items[i - 1] >= floor; i--) {
        if (order_find_unordered(kernel_starts.items[i - 1])) {
            return true;
        }
    }
    return false;
}

void host_count_copy(uint64_t bytes, bool is_pageable)
{
    if (!host_counters_are_on) {
        return;
    }
    Caller *caller = caller_of(&work_current()->trace);
    caller->counts[HOST_COPIES]++;
    caller->counts[HOST_PAGEABLE_BYTES] += is_pageable ? bytes : 0;
    if (!may_run_beside_earlier_kernel()) {
        caller->counts[HOST_SERIAL_BYTES] += bytes;
        LIST_PUSH(serial_copies, (SerialCopy){work_current()->start, bytes, caller});
    }
}

/* Earlier copies that this kernel need not wait for are serial no longer. */
static void on_launch_begin(Launch *launch)
{
    (void)launch;
    Time floor = order_floor();
    size_t kept = serial_copies.count;
    while (kept > 0 && serial_copies.items[kept - 1].start >= floor) {
        kept--;
    }
    for (size_t i = kept; i < serial_copies.count; i++) {
        SerialCopy copy = serial_copies.items[i];
        if (order_find_unordered(copy.start)) {
            copy.caller->counts[HOST_SERIAL_BYTES] -= copy.bytes;
        } else {
            serial_copies.items[kept++] = copy;
        }
    }
    serial_copies.count = kept;
    LIST_PUSH(kernel_starts, work_current()->start);
}

static bool *pages_of(const Region *region)
{
    for (size_t i = 0; i < managed.count; i++) {
        if (managed.items[i].region == region) {
            return managed.items[i].is_on_card;
        }
    }
    bool *is_on_card = allocate(region->size / MANAGED_PAGE_BYTES + 1);
    LIST_PUSH(managed, (ManagedPages){region, is_on_card});
    return is_on_card;
}

void host_counters_release(const Region *region)
{
    for (size_t i = 0; i < managed.count; i++) {
        if (managed.items[i].region == region) {
            free(managed.items[i].is_on_card);
            managed.items[i] = managed.items[--managed.count];
            return;
        }
    }
}

void host_count_prefetch(const Region *region, uint64_t offset, uint64_t bytes, bool to_card)
{
    if (host_counters_are_on && bytes) {
        uint64_t first = offset / MANAGED_PAGE_BYTES;
        uint64_t last = (offset + bytes - 1) / MANAGED_PAGE_BYTES;
        memset(pages_of(region) + first, to_card, last - first + 1);
        host_count_call(HOST_PREFETCHED_BYTES, bytes);
    }
}

static void on_access(const Access *access)
{
    if (access->region->kind != REGION_MANAGED) {
        return;
    }
    bool *is_on_card = pages_of(access->region);
    FOR_LANES_IN (lane, access->mask) {
        uint64_t page = (access->start + access->offsets[lane]) / MANAGED_PAGE_BYTES;
        if (!is_on_card[page]) {
            is_on_card[page] = true;
            caller_of(&work_current()->trace)->counts[HOST_DEMAND_PAGES]++;
        }
    }
}

const Observer host_counting_observer = {.launch_begin = on_launch_begin, .access = on_access};

void host_counters_report(void)
{
    LIST(json_t *) records = {0}; /* by SourceId: several traces may end at one line */
    for (size_t i = 0; i < callers.count; i++) {
        const Caller *caller = callers.items[i];
        SourceId source = host_trace_source(&caller->trace);
        json_t **record = LIST_AT(records, source);
        *record = *record ? *record : json_object();
        for (int counter = 0; counter < HOST_COUNTER_COUNT; counter++) {
            const char *name = counter_names[counter];
            json_int_t so_far = json_integer_value(json_object_get(*record, name));
            json_object_set_new(*record, name,
                                json_integer(so_far + (json_int_t)caller->counts[counter]));
        }
    }
    for (SourceId source = 0; source < records.count; source++) {
        if (records.items[source]) {
            record_source(records.items[source], source);
            report_record("call", records.items[source]);
        }
    }
    free((void *)records.items);
}
