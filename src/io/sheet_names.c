/* Finds columns by name. A table of genes has tens of thousands, so the names are sorted. */
#include "io/sheet.h"

#include <ctype.h>
#include <stdlib.h>

static const char *past_gaps(const char *name)
{
    while (*name == ' ' || *name == '_' || *name == '-' || *name == '\n') {
        name++;
    }
    return name;
}

static int compare_names(const char *a, const char *b)
{
    for (;; a++, b++) {
        a = past_gaps(a);
        b = past_gaps(b);
        int order = tolower((unsigned char)*a) - tolower((unsigned char)*b);
        if (order != 0 || !*a) {
            return order;
        }
    }
}

bool sheet_names_match(const char *a, const char *b)
{
    return compare_names(a, b) == 0;
}

/* Columns of one name stay in their order. */
static int compare_columns(const void *first, const void *second, void *context)
{
    const Sheet *sheet = context;
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    int order = compare_names(sheet->names[a], sheet->names[b]);
    return order ? order : (a > b) - (a < b);
}

ww_status sheet_sort_names(Sheet *sheet)
{
    sheet->by_name = calloc(sheet->width, sizeof *sheet->by_name);
    if (!sheet->by_name) {
        return no_memory();
    }
    for (int64_t column = 0; column < sheet->width; column++) {
        sheet->by_name[column] = column;
    }
    qsort_r(sheet->by_name, sheet->width, sizeof *sheet->by_name, compare_columns, sheet);
    return WW_SUCCESS;
}

int64_t sheet_find_column(const Sheet *sheet, const char *name, int64_t first)
{
    int64_t low = 0;
    for (int64_t high = sheet->width; low < high;) {
        int64_t middle = (low + high) / 2;
        int64_t column = sheet->by_name[middle];
        int order = compare_names(sheet->names[column], name);
        if (order < 0 || (order == 0 && column < first)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low < sheet->width && sheet_names_match(sheet->names[sheet->by_name[low]], name)) {
        return sheet->by_name[low];
    }
    return first > 0 ? sheet_find_column(sheet, name, 0) : -1;
}
