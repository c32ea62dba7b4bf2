/* Finds columns by name. A table of genes has tens of thousands, so the names are sorted. */
#include "io/sheet.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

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

/* One way to tell names apart, and the columns in its order. */
typedef struct Order {
    const Sheet *sheet;
    int (*compare)(const char *, const char *);
    int64_t *columns;
} Order;

static Order by_spelling(const Sheet *sheet)
{
    return (Order){sheet, strcmp, sheet->by_spelling};
}

static Order by_likeness(const Sheet *sheet)
{
    return (Order){sheet, compare_names, sheet->by_likeness};
}

/* Columns of one name stay in their order. */
static int compare_columns(const void *first, const void *second, void *context)
{
    const Order *order = context;
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    int sign = order->compare(order->sheet->names[a], order->sheet->names[b]);
    return sign ? sign : (a > b) - (a < b);
}

static void sort_columns(Order order)
{
    for (int64_t column = 0; column < order.sheet->width; column++) {
        order.columns[column] = column;
    }
    qsort_r(order.columns, order.sheet->width, sizeof *order.columns, compare_columns, &order);
}

ww_status sheet_sort_names(Sheet *sheet)
{
    sheet->by_spelling = calloc(sheet->width, sizeof *sheet->by_spelling);
    sheet->by_likeness = calloc(sheet->width, sizeof *sheet->by_likeness);
    if (!sheet->by_spelling || !sheet->by_likeness) {
        return no_memory();
    }
    sort_columns(by_spelling(sheet));
    sort_columns(by_likeness(sheet));
    return WW_SUCCESS;
}

static int64_t find_in(Order order, const char *name, int64_t first)
{
    const Sheet *sheet = order.sheet;
    int64_t low = 0;
    for (int64_t high = sheet->width; low < high;) {
        int64_t middle = (low + high) / 2;
        int64_t column = order.columns[middle];
        int sign = order.compare(sheet->names[column], name);
        if (sign < 0 || (sign == 0 && column < first)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low < sheet->width && order.compare(sheet->names[order.columns[low]], name) == 0) {
        return order.columns[low];
    }
    return first > 0 ? find_in(order, name, 0) : -1;
}

int64_t sheet_find_column(const Sheet *sheet, const char *name, int64_t first)
{
    int64_t column = find_in(by_spelling(sheet), name, first);
    return column >= 0 ? column : find_in(by_likeness(sheet), name, first);
}
