/* Tells titles and the header from the data. */
#include "io/sheet.h"

#include <stdio.h>
#include <string.h>

enum { ROWS_TO_COMPARE = 200, MAX_TITLE_ROWS = 20 };

static bool rows_match(const Sheet *sheet, const SheetRow *a, const SheetRow *b)
{
    const char *first = (const char *)sheet->cells.data + a->start;
    const char *second = (const char *)sheet->cells.data + b->start;
    for (int64_t column = 0; column < ww_min(a->count, b->count); column++) {
        if (strcmp(first, second) != 0) {
            return false;
        }
        second += strlen(first) + 1;
        first += strlen(first) + 1;
    }
    return a->filled == b->filled;
}

/* Whether a column's cell in one row comes again below, but for copies of the whole row. */
static bool comes_again(const Sheet *sheet, int64_t row, int64_t column)
{
    const char *cell = sheet_cells(sheet, &sheet->rows[row])[column];
    for (int64_t below = row + 1; below < ww_min(sheet->row_count, row + ROWS_TO_COMPARE);
         below++) {
        if (strcmp(cell, sheet_cells(sheet, &sheet->rows[below])[column]) == 0 &&
            !rows_match(sheet, &sheet->rows[row], &sheet->rows[below])) {
            return true;
        }
    }
    return false;
}

/* A name is a word that stands once, above numbers or above labels, which repeat. */
static bool is_name(const Sheet *sheet, int64_t row, int64_t column)
{
    const char *cell = sheet_cells(sheet, &sheet->rows[row])[column];
    if (row + 1 == sheet->row_count || sheet_is_missing(cell) || sheet_is_number(cell)) {
        return false;
    }
    const char *below = sheet_cells(sheet, &sheet->rows[row + 1])[column];
    return (sheet_is_number(below) || comes_again(sheet, row + 1, column)) &&
           !comes_again(sheet, row, column);
}

static bool is_header(const Sheet *sheet, int64_t row, const Strings *usual_names)
{
    const char *const *cells = sheet_cells(sheet, &sheet->rows[row]);
    int64_t numbers = 0;
    int64_t counted = 0; /* pandas calls columns without names 0, 1, 2 and so on */
    for (int64_t column = 0; column < sheet->width; column++) {
        float number;
        numbers += sheet_is_number(cells[column]);
        counted += sheet_number(cells[column], '.', &number) && number == (float)counted;
    }
    if (numbers > 0 && (numbers != counted || numbers == sheet->width)) {
        numbers = -1; /* Measurements, unless a usual name says otherwise. */
    }
    for (int64_t column = 0; column < sheet->width; column++) {
        bool is_near_edge = column < 8 || column >= sheet->width - 8;
        const char *cell = is_near_edge ? sheet_cells(sheet, &sheet->rows[row])[column] : "";
        for (int64_t i = 0; cell[0] && i < usual_names->count; i++) {
            if (sheet_names_match(cell, strings_at(usual_names, i)) && !sheet_is_number(cell) &&
                !comes_again(sheet, row, column)) {
                return true;
            }
        }
        if (cell[0] && numbers >= 0 && is_name(sheet, row, column)) {
            return true;
        }
    }
    return false;
}

static bool may_be_title(const Sheet *sheet, const SheetRow *row)
{
    bool is_comment = sheet_cells(sheet, row)[0][0] == '#' && row->count != sheet->width;
    return is_comment || row->filled > sheet->width ||
           (sheet->width > 1 && 2 * row->filled <= sheet->width) || row->count < sheet->width - 1;
}

/* A row with a cell too few or too many has its other cells in the wrong columns. */
static ww_status check_widths(const Sheet *sheet)
{
    for (const SheetRow *row = sheet->rows; row < sheet->rows + sheet->row_count; row++) {
        const char *const *cells = sheet_cells(sheet, row);
        int64_t filled = 0;
        for (int64_t column = 0; column < sheet->width; column++) {
            filled += cells[column][0] != '\0';
        }
        if (filled < row->filled) {
            return LINE_ERROR(sheet->path, row->line,
                              "this row has %lld cells, and the table has %lld columns. A cell "
                              "with the separator in it needs quotation marks around it",
                              (long long)row->count, (long long)sheet->width);
        }
    }
    return WW_SUCCESS;
}

/* Joining files leaves their headers among the rows. */
static void drop_repeats(Sheet *sheet, const SheetRow *header)
{
    int64_t kept = 0;
    for (int64_t row = 0; row < sheet->row_count; row++) {
        if (!rows_match(sheet, header, &sheet->rows[row])) {
            sheet->rows[kept++] = sheet->rows[row];
        }
    }
    sheet->row_count = kept;
}

static ww_status number_columns(Sheet *sheet)
{
    for (int64_t column = 0; column < sheet->width; column++) {
        char name[24];
        WW_TRY(strings_add(&sheet->numbered_names, name, sprintf(name, "%d", (int)column + 1)));
    }
    for (int64_t column = 0; column < sheet->width; column++) {
        sheet->names[column] = strings_at(&sheet->numbered_names, column);
    }
    return WW_SUCCESS;
}

ww_status sheet_find_header(Sheet *sheet, const Strings *usual_names)
{
    sheet->rows = sheet->all_rows.data;
    sheet->row_count = BUFFER_COUNT(sheet->all_rows, SheetRow);
    int64_t first = 0;
    while (first < ww_min(sheet->row_count - 1, MAX_TITLE_ROWS) &&
           may_be_title(sheet, &sheet->rows[first])) {
        first++;
    }
    /* With no header below them, odd rows at the top are data, and get their errors as data. */
    sheet->has_header = sheet->row_count > 0 && is_header(sheet, first, usual_names);
    if (sheet->has_header) {
        memcpy(sheet->names, sheet_cells(sheet, &sheet->rows[first]),
               sheet->width * sizeof *sheet->names);
        sheet->title_rows = first;
        sheet->rows += first + 1;
        sheet->row_count -= first + 1;
        drop_repeats(sheet, sheet->rows - 1);
    } else {
        WW_TRY(number_columns(sheet));
    }
    return sheet->row_count ? check_widths(sheet)
                            : FILE_ERROR(sheet->path, "it has no rows of data");
}
