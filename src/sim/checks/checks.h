/* The observers, and what the runtime tells them about work that is not a kernel. */
#pragma once

#include "control.h"
#include "exec/observer.h"

extern const Observer bounds_observer, deadlock_observer, sync_observer, race_observer,
    undefined_observer, product_observer, counting_observer, progress_observer;

/* race_ranges.c: a copy or a fill, between work_begin and work_end, touches these bytes. One that
 * the host waits for needs no record, since everything later comes after it. */
void race_check_range(Region *region, uint64_t offset, uint64_t bytes, AccessKind kind,
                      bool is_awaited);
void race_check_host_access(Region *region, uint64_t offset, AccessKind kind,
                            const HostTrace *trace);
void race_release(Region *region);

/* undefined_memory.c. Either region may be NULL, for the host's own memory. */
void undefined_copy(Region *to, uint64_t to_offset, Region *from, uint64_t from_offset,
                    uint64_t bytes, const HostTrace *trace);
void undefined_forget(Region *region, uint64_t offset, uint64_t bytes);
void undefined_release(Region *region);

/* bounds.c: explains why `bytes` at an address are not inside one live global region. */
void report_bad_range(const char *doing, uint64_t address, uint64_t bytes, SourceId where);

/* matrix_faults.c */
void report_matrix_fault(const MatrixFault *fault);

/* host_buffers.c: false, with a finding, if a copy surely runs past the host's own buffer. */
bool check_host_buffer(const char *doing, uint64_t address, uint64_t bytes);

/* host_faults.c */
void host_faults_install(void);
extern _Thread_local volatile bool is_touching_host_memory; /* on the program's behalf */

/* Locks the pages that the work in progress uses, until the host has waited for it. */
void host_guard_add(Region *region, uint64_t start, uint64_t end, AccessKind kind);
void host_guards_set_launch(const Launch *launch); /* while a grid runs, and NULL after it */
void host_guards_update(void);
void host_guards_remove(const Region *region);

/* counters.c */
SimCounters counters_total(void);
void counters_keep_profile(void); /* from now on, record each launch */
void counters_report_lines(bool warns);
