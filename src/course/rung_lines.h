/* The lines in which a lesson with its own main reports. docs/writing-a-lesson.md explains them.
 * A time on the simulator is the simulator's own, so figures are kept only if `is_timed`. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define RUNG_LINE_FORM                                                                             \
    "rung NAME ok|wrong|skipped [ms=T] [spread=S] [gb_per_s=R] [tflop_per_s=R] [bytes=B] "         \
    "[flops=F] [kernel=NAME][: MESSAGE], or: rung NAME broken finding=KIND"
#define CEILINGS_LINE_FORM "ceilings gb_per_s=R tflop_per_s=R"

typedef struct RungLine {
    const char *name;
    const char *finding; /* of a rung that is broken on purpose, which has no record yet */
    const char *kernel;  /* whose counters are the rung's, or NULL */
    json_t *record;
} RungLine;

/* These give false and NULL for a line that is not of its form. */
bool rung_line_read(const char *line, bool is_timed, RungLine *rung);
json_t *ceilings_line_read(const char *line, bool is_timed);
