/* Which of a table's columns holds the labels, and which ones a model learns from. */
#pragma once

#include "io/sheet.h"
#include "models/data/samples.h"

typedef struct Columns {
    int64_t label;   /* -1 if there is none */
    int64_t *inputs; /* for the caller to free, whatever happens */
    int64_t count;
} Columns;

/* Names that mark a row as the header. */
ww_status columns_usual_names(const Samples *samples, Strings *names);

/* The first table of a new model sets its layout, and every later one is held to that. */
ww_status columns_choose(Samples *samples, const Sheet *sheet, Columns *columns);
