/* What the simulator tells the user: findings on stderr, and records in the report file. */
#pragma once

#include "base/source.h"

#include <jansson.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum FindingKind {
    FINDING_OUT_OF_BOUNDS,
    FINDING_INVALID_POINTER,
    FINDING_USE_AFTER_FREE,
    FINDING_MISALIGNED,
    FINDING_UNINITIALIZED,
    FINDING_RACE,
    FINDING_BARRIER,
    FINDING_WARP_SYNC,
    FINDING_DEADLOCK,
    FINDING_STREAM_ORDER,
    FINDING_LAUNCH,
    FINDING_API,
    FINDING_UNSUPPORTED,
    FINDING_LEAK, /* warnings from here on */
    FINDING_UNCOALESCED,
    FINDING_BANK_CONFLICT,
    FINDING_DIVERGENCE,
} FindingKind;

typedef json_t Finding;

/* Starts a finding. One of a kind and line that was already reported gives NULL, which the
 * functions below accept: one mistake is one finding, however many threads make it. */
PRINTF_LIKE(3) Finding *finding_begin(FindingKind kind, SourceId where, const char *format, ...);
PRINTF_LIKE(3) void finding_note(Finding *finding, SourceId where, const char *format, ...);
void finding_end(Finding *finding, const char *cure);

/* Ends a finding that may turn out to be the effect of another mistake on its line. It is shown
 * when it is released or another is shown, unless it has been withdrawn by then. */
void finding_hold(Finding *finding, SourceId where, const char *cure);
void finding_release_held(void);
void finding_withdraw_held(SourceId where);

/* While a kernel runs: where it was launched. A finding in a kernel that lies wholly in a library
 * stands at that line. */
void finding_set_launch(const HostTrace *trace);

/* Prints a line in the form of a finding's note, for something that is no mistake in itself. */
PRINTF_LIKE(2) void print_remark(SourceId where, const char *format, ...);

extern bool leaks_are_errors; /* and not warnings */

/* Repeats of a reported error count too. */
uint64_t finding_error_count(void);
const char *finding_latest_error_kind(void);

/* Appends {"type": type, ...record} as a line of the report file. Takes the record over. */
void report_record(const char *type, json_t *record);

/* Adds "file" and "line" to a record. */
void record_source(json_t *record, SourceId where);
