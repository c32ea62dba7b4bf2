/* Cuts the text into cells, through libcsv. */
#include "io/sheet.h"

#ifndef WITHOUT_LIBCSV
#include <csv.h>
#endif
#include <stdlib.h>
#include <string.h>

enum { SAMPLE_ROWS = 64 };

#ifndef WITHOUT_LIBCSV
typedef struct Parser {
    Sheet *sheet;
    SheetRow row; /* the one that is being read */
    int64_t line;
    ww_status status;
} Parser;

/* A web page or a word processor leaves no-break spaces too. */
static size_t space_bytes(const char *text)
{
    return *text == ' ' || *text == '\t' ? 1 : strncmp(text, "\u00a0", 2) == 0 ? 2 : 0;
}

static void on_cell(void *data, size_t bytes, void *context)
{
    Parser *parser = context;
    const char *cell = data;
    size_t start = 0;
    size_t end = 0;
    for (size_t at = 0; at < bytes;) {
        size_t space = space_bytes(cell + at);
        at += space ? space : 1;
        start = space && end == 0 ? at : start;
        end = space ? end : at;
    }
    Buffer *cells = &parser->sheet->cells;
    if (parser->status == WW_SUCCESS) {
        parser->status = buffer_append(cells, cell + start, end ? end - start : 0);
        cells->bytes++;
    }
    parser->row.count++;
    parser->row.filled += end > 0;
}

static void on_row(int ending __attribute__((unused)), void *context)
{
    Parser *parser = context;
    if (parser->row.filled > 0 && parser->status == WW_SUCCESS) {
        parser->status = buffer_append(&parser->sheet->all_rows, &parser->row, sizeof parser->row);
    }
    parser->row = (SheetRow){.start = parser->sheet->cells.bytes, .line = parser->line + 1};
}

/* Line by line, since libcsv does not count them. False if a quotation mark is out of place. */
static bool feed(struct csv_parser *csv, Parser *parser, const char *text, int64_t most_rows)
{
    for (; *text && parser->status == WW_SUCCESS; parser->line++) {
        if (BUFFER_COUNT(parser->sheet->all_rows, SheetRow) == most_rows) {
            return true;
        }
        size_t length = strcspn(text, "\n");
        length += text[length] == '\n';
        if (csv_parse(csv, text, length, on_cell, on_row, parser) != length) {
            return false;
        }
        text += length;
    }
    return csv_fini(csv, on_cell, on_row, parser) == 0;
}

static ww_status parse_with(Sheet *sheet, const char *text, char quote, int64_t most_rows)
{
    struct csv_parser csv;
    csv_init(&csv, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_APPEND_NULL);
    csv_set_delim(&csv, sheet->separator);
    csv_set_quote(&csv, quote);
    csv_set_blk_size(&csv, 1 << 20);
    sheet->cells.bytes = 0;
    sheet->all_rows.bytes = 0;
    Parser parser = {sheet, .row.line = 1, .line = 1};
    if (!feed(&csv, &parser, text, most_rows)) {
        parser.status = csv_error(&csv) != CSV_EPARSE
                            ? no_memory()
                            : LINE_ERROR(sheet->path, parser.row.line,
                                         "a quotation mark is not closed, or is out of place. "
                                         "Write one that is part of a cell as \"5\"\" disk\"");
    }
    csv_free(&csv);
    return parser.status;
}

/* Most programs that part cells by tabs give quotation marks no meaning. Spreadsheets do. */
static ww_status parse(Sheet *sheet, const char *text, int64_t most_rows)
{
    ww_status status = parse_with(sheet, text, '"', most_rows);
    bool may_be_plain = status == WW_FILE_ERROR && sheet->separator == '\t';
    return may_be_plain ? parse_with(sheet, text, '\0', most_rows) : status;
}
#else
static ww_status parse(Sheet *sheet, const char *text __attribute__((unused)),
                       int64_t most_rows __attribute__((unused)))
{
    return FILE_ERROR(sheet->path, "a table needs libcsv, and Warpwise was built without it: see "
                                   "docs/installing.md. IDX files, pictures and text need none");
}
#endif

/* Sets the width to the commonest count of cells above 1, and says how many rows have it. */
static int64_t find_width(Sheet *sheet)
{
    const SheetRow *rows = sheet->all_rows.data;
    int64_t count = BUFFER_COUNT(sheet->all_rows, SheetRow);
    int64_t most = 0;
    sheet->width = 1;
    for (int64_t i = 0; i < count; i++) {
        int64_t alike = 0;
        for (int64_t j = 0; j < count; j++) {
            alike += rows[j].count == rows[i].count;
        }
        if (rows[i].count > 1 && alike > most) {
            most = alike;
            sheet->width = rows[i].count;
        }
    }
    return 2 * most >= count ? most : 0;
}

/* The comma comes last, since it is also a decimal sign and is common in text. */
static void find_separator(Sheet *sheet, const char *text)
{
    int64_t best = 0;
    char separator = ',';
    int64_t width = 1;
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        sheet->separator = *candidate;
        parse(sheet, text, SAMPLE_ROWS); /* The rows before an error count all the same. */
        int64_t alike = find_width(sheet);
        if (alike > best) {
            best = alike;
            separator = *candidate;
            width = sheet->width;
        }
    }
    sheet->separator = separator;
    sheet->width = width;
}

static ww_status read_cells(const char *encoding, Buffer *file, Sheet *sheet)
{
    if (path_has_ending(sheet->path, ".xlsx") || path_has_ending(sheet->path, ".xls") ||
        path_has_ending(sheet->path, ".ods")) {
        return FILE_ERROR(sheet->path, "it is a spreadsheet's own file: save it as CSV");
    }
    WW_TRY(read_text(sheet->path, encoding, file));
    WW_TRY(check_utf8(sheet->path, file));
    char *text = file->data;
    if (strncmp(text, "sep=", 4) == 0) {
        memset(text, ' ', strcspn(text, "\n")); /* a line for Excel's eyes */
    }
    find_separator(sheet, text);
    if (sheet->width > SHEET_MAX_COLUMNS) {
        return FILE_ERROR(sheet->path, "it has over %d columns, which is the limit",
                          SHEET_MAX_COLUMNS);
    }
    return parse(sheet, text, INT64_MAX);
}

ww_status sheet_read(const char *path, const char *encoding, const Strings *usual_names,
                     Sheet *sheet)
{
    *sheet = (Sheet){.path = path};
    Buffer file = {0};
    ww_status status = read_cells(encoding, &file, sheet);
    free(file.data);
    WW_TRY(status);
    sheet->names = calloc(sheet->width, sizeof *sheet->names);
    sheet->current = calloc(sheet->width, sizeof *sheet->current);
    WW_TRY(sheet->names && sheet->current ? sheet_find_header(sheet, usual_names) : no_memory());
    return sheet_sort_names(sheet);
}

void sheet_free(Sheet *sheet)
{
    free(sheet->cells.data);
    free(sheet->all_rows.data);
    strings_free(&sheet->numbered_names);
    free(sheet->names);
    free(sheet->current);
    free(sheet->by_spelling);
    free(sheet->by_likeness);
    *sheet = (Sheet){0};
}

const char *const *sheet_cells(const Sheet *sheet, const SheetRow *row)
{
    const char *cell = (const char *)sheet->cells.data + row->start;
    for (int64_t column = 0; column < sheet->width; column++) {
        sheet->current[column] = column < row->count ? cell : "";
        cell += column < row->count ? strlen(cell) + 1 : 0;
    }
    return sheet->current;
}
