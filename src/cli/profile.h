/* Sums and ranks the simulator's counts, for --profile and --report. */
#pragma once

#include "support/table.h"

#include <jansson.h>

/* Adds each whole number in `launch` to the one of that name in `total`. */
void add_counters(json_t *total, json_t *launch);

/* A row for each kernel, with the sums of its launches. */
Table kernels_table(const json_t *launches);

double global_sectors(const json_t *line);

/* The sectors, and the wavefronts, that a better layout would save. */
double wasted_sectors(const json_t *line);
double bank_conflicts(const json_t *line);

/* Those two, and the branches that split a warp. */
double waste_of(const json_t *line);

/* A new array of the same lines. */
json_t *lines_worst_first(const json_t *lines);

void print_profile(const json_t *results);
