/* What choosing a new model's columns shares with finding those of an existing one. */
#pragma once

#include "models/data/columns.h"

enum { NONE = -1 };

/* What the first rows show of a column, and what the options say. */
typedef struct Survey {
    int64_t filled, numbers, bytes;
    bool is_named;
    bool is_input; /* of a model that has its columns already */
} Survey;

/* Sets `is_named` for the columns that --columns or --ignore lists. */
ww_status mark_named_columns(const Sheet *sheet, const ww_data_options *options, Survey *surveys);

/* A damaged checkpoint may have no name where it should. */
int64_t find_named_column(const Sheet *sheet, const char *name, int64_t first);

/* By its name, or by its number from 1. */
ww_status find_given_column(const Sheet *sheet, const char *given, int64_t *column);

/* Ends the latest message with the columns that there are. */
ww_status with_columns(const Sheet *sheet, ww_status status);

/* columns_match.c: finds the columns that the layout names. */
ww_status columns_match(const Samples *samples, const Sheet *sheet, Survey *surveys,
                        Columns *columns);
