/* Counts what the host's calls cost, for each line that makes them. docs/simulator.md says what
 * each counter means. */
#pragma once

#include "exec/observer.h"

typedef enum HostCounter {
    HOST_COPIES,
    HOST_PAGEABLE_BYTES,
    HOST_PINNING_CALLS,
    HOST_SERIAL_BYTES,
    HOST_PREFETCHED_BYTES,
    HOST_DEMAND_PAGES,
    HOST_LAUNCH_CALLS,
    HOST_INSTANTIATED_NODES,
    HOST_WAITS,
    HOST_COUNTER_COUNT
} HostCounter;

extern bool host_counters_are_on; /* the functions below count nothing otherwise */

void host_counters_report(void);

/* Charges the line that made the call in progress. */
void host_count_call(HostCounter counter, uint64_t amount);

/* The work in progress is a copy between the host and a card. */
void host_count_copy(uint64_t bytes, bool is_pageable);

void host_count_prefetch(const Region *region, uint64_t offset, uint64_t bytes, bool to_card);
void host_counters_release(const Region *region);

extern const Observer host_counting_observer;
