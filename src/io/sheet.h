/* A table of text cells, from a CSV file as programs, spreadsheets and people write them. */
#pragma once

#include "io/reading.h"

enum { SHEET_MAX_COLUMNS = 1000000 };

typedef struct SheetRow {
    size_t start;          /* of its first cell in `cells` */
    int64_t line;          /* where it starts in the file */
    int64_t count, filled; /* its cells, and those that are not empty */
} SheetRow;

typedef struct Sheet {
    const char *path;
    char separator;
    int64_t width;
    SheetRow *rows; /* of data alone: no empty row, title or header */
    int64_t row_count;
    bool has_header;
    int64_t title_rows;
    const char **names; /* of the columns. With no header they are "1", "2" and so on */

    Buffer cells; /* each ends with a NUL */
    Buffer all_rows;
    Strings numbered_names;
    int64_t *by_spelling, *by_likeness; /* the columns, sorted by their exact or loose names */
    const char **current;
} Sheet;

/* Finds the separator (a comma, a semicolon, a tab or a bar) and the header, if there is one. A
 * first row is a header if it has one of the `usual_names`, or is unlike the rows below it.
 * Free the sheet whatever happens. */
ww_status sheet_read(const char *path, const char *encoding, const Strings *usual_names,
                     Sheet *sheet);
void sheet_free(Sheet *sheet);

/* A row's `width` cells, without spaces around them. The list lasts until the next call. */
const char *const *sheet_cells(const Sheet *sheet, const SheetRow *row);

/* sheet_header.c, for sheet_read: sets `rows` and `names` from `all_rows`. */
ww_status sheet_find_header(Sheet *sheet, const Strings *usual_names);

/* sheet_names.c */

/* Whether two names are the same but for their case, and for spaces, '_' or '-' in them. */
bool sheet_names_match(const char *a, const char *b);

/* The first column of that name from `first` on, or else the first of all, or else -1. An exact
 * spelling comes before any that only matches. */
int64_t sheet_find_column(const Sheet *sheet, const char *name, int64_t first);

/* For sheet_read: sets `by_spelling` and `by_likeness`. */
ww_status sheet_sort_names(Sheet *sheet);

/* sheet_numbers.c */

/* `decimal` is '.' or ','. The other of the two, a space or an apostrophe may part thousands.
 * "true" and "false" are 1 and 0. False for anything else, and for what no float can hold. */
bool sheet_number(const char *cell, char decimal, float *value);

/* With either decimal sign. */
bool sheet_is_number(const char *cell);

/* Whether it is empty, or a mark for a missing value such as "NA". */
bool sheet_is_missing(const char *cell);

/* Works out the decimal sign from these columns. It fails if all that they show is like "1,234". */
ww_status sheet_find_decimal(const Sheet *sheet, const int64_t *columns, int64_t count,
                             char *decimal);
