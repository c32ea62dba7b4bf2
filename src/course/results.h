/* A lesson's results are JSON (docs/experiments.md gives the fields). These turn them into tables,
 * the same way for the terminal and for the lesson's page. */
#pragma once

#include "support/table.h"

#include <jansson.h>

static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Zero if it is missing. */
static inline double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* A JSON string of any bytes. NULL gives NULL. */
json_t *json_of_text(const char *text);

/* `message` may be NULL. */
json_t *rung_record(const char *name, const char *status, const char *message);

/* The first point becomes the results' own settings and rungs, and the others their sweep. */
void results_add_point(json_t *results, json_t *point);

bool results_are_right(const json_t *results);

/* `recorded` is a GPU's results to show beside the simulator's counts, or NULL. */
Table results_ladder_table(const json_t *results, const json_t *recorded);
void results_print_ladder(const json_t *results, const json_t *recorded, TableStyle style,
                          FILE *output);
void results_print_sweep(const json_t *results, TableStyle style, FILE *output);

/* Adds the simulator's counters to the last row of a table. */
void table_set_counters(Table *table, const json_t *counters);
