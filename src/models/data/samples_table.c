/* Examples from the rows of a CSV file. */
#include "models/data/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A row of this many bytes or more, if they make a square, is a picture even for an mlp. */
enum { LEAST_PICTURE_VALUES = 256 };

typedef struct TableReader {
    Samples *samples;
    Sheet sheet;
    Columns columns;
    char decimal;
    bool has_numbered_labels;
    Buffer example; /* the row's numbers, or its text */
} TableReader;

static ww_status refuse_cell(const TableReader *reader, const SheetRow *row, int64_t column)
{
    const Sheet *sheet = &reader->sheet;
    const char *cell = sheet_cells(sheet, row)[column];
    const char *name = sheet->names[column];
    if (column >= row->count) {
        return LINE_ERROR(sheet->path, row->line, "this row has %lld of the table's %lld cells",
                          (long long)row->count, (long long)sheet->width);
    }
    if (sheet_is_missing(cell)) {
        return LINE_ERROR(sheet->path, row->line,
                          "column '%s' has no value here: fill it in, or remove the row", name);
    }
    if (sheet_is_number(cell)) {
        return LINE_ERROR(sheet->path, row->line,
                          "column '%s' has '%s', and the decimal sign in this file is '%c'", name,
                          cell, reader->decimal);
    }
    return LINE_ERROR(sheet->path, row->line, "column '%s' has '%.40s', which is not a number%s",
                      name, cell,
                      reader->samples->model ? ""
                                             : ". Correct it, leave the column out with --ignore, "
                                               "or train an encoder if it is text");
}

static ww_status add_numbers(TableReader *reader, const SheetRow *row, const char *const *cells)
{
    const Columns *columns = &reader->columns;
    WW_TRY(buffer_reserve(&reader->example, columns->count * sizeof(float)));
    float *numbers = reader->example.data;
    for (int64_t i = 0; i < columns->count; i++) {
        if (!sheet_number(cells[columns->inputs[i]], reader->decimal, &numbers[i])) {
            return refuse_cell(reader, row, columns->inputs[i]);
        }
    }
    return samples_add_numbers(reader->samples, numbers, columns->count);
}

static ww_status add_text(TableReader *reader, const char *const *cells)
{
    Buffer *text = &reader->example;
    text->bytes = 0;
    for (int64_t i = 0; i < reader->columns.count; i++) {
        WW_TRY(buffer_print(text, "%s\n", cells[reader->columns.inputs[i]]));
    }
    return strings_add(&reader->samples->texts, text->data, text->bytes);
}

/* A spreadsheet, or pandas, may write the label 3 as "3.0". */
static const char *plain_label(const char *cell, char whole[24])
{
    size_t digits = (*cell == '-') + strspn(cell + (*cell == '-'), "0123456789");
    const char *rest = cell + digits;
    if (digits == 0 || digits >= 24 || !(*rest == '.' || *rest == ',') ||
        rest[1 + strspn(rest + 1, "0")]) {
        return cell;
    }
    snprintf(whole, 24, "%.*s", (int)digits, cell);
    return whole;
}

/* Among numbers, "NaN" or "NA" is a missing label. Among words it may be a class. */
static bool has_only_numbers(const Sheet *sheet, int64_t column)
{
    bool has_number = false;
    for (int64_t row = 0; row < sheet->row_count; row++) {
        const char *cell = sheet_cells(sheet, &sheet->rows[row])[column];
        if (!sheet_is_missing(cell) && !sheet_is_number(cell)) {
            return false;
        }
        has_number |= !sheet_is_missing(cell);
    }
    return has_number;
}

static ww_status add_row(TableReader *reader, const SheetRow *row)
{
    Samples *samples = reader->samples;
    const char *const *cells = sheet_cells(&reader->sheet, row);
    char whole[24];
    int64_t column = reader->columns.label;
    const char *label = column < 0 ? NULL : plain_label(cells[column], whole);
    bool is_missing = label && (reader->has_numbered_labels ? sheet_is_missing(label) : !label[0]);
    if (is_missing && samples->is_for_training) {
        return refuse_cell(reader, row, column);
    }
    bool is_text = samples->config->model == WW_ENCODER;
    WW_TRY(is_text ? add_text(reader, cells) : add_numbers(reader, row, cells));
    return samples_finish(samples, reader->sheet.path, row->line, label);
}

static ww_status settle_shape(Samples *samples, const char *path, int64_t values)
{
    PictureShape *shape = &samples->shape;
    if (shape->height > 0) {
        shape->channels =
            shape->channels ? shape->channels : values / (shape->height * shape->width);
        return values_in(*shape) == values
                   ? WW_SUCCESS
                   : FILE_ERROR(path, "its rows have %lld inputs, which is not %lld x %lld x %lld",
                                (long long)values, (long long)shape->height,
                                (long long)shape->width, (long long)shape->channels);
    }
    int64_t side = llround(sqrt((double)values));
    bool is_square = side * side == values;
    bool is_cnn = samples->config->model == WW_CNN;
    if (is_cnn && !is_square) {
        return FILE_ERROR(path,
                          "a cnn takes pictures, and %lld inputs make no square: set "
                          "image_height and image_width, or train an mlp",
                          (long long)values);
    }
    bool is_picture =
        is_cnn || (is_square && !samples->has_floats && values >= LEAST_PICTURE_VALUES);
    *shape = is_picture ? (PictureShape){side, side, 1} : (PictureShape){1, 1, values};
    return WW_SUCCESS;
}

static ww_status read_table(TableReader *reader, const char *path, Strings *usual_names)
{
    Samples *samples = reader->samples;
    const Sheet *sheet = &reader->sheet;
    const Columns *columns = &reader->columns;
    WW_TRY(columns_usual_names(samples, usual_names));
    ww_status status = sheet_read(path, samples->options.encoding, usual_names, &reader->sheet);
    if (sheet->width == 1 && sheet->all_rows.bytes > 0 && samples->is_for_training) {
        return FILE_ERROR(path, "it is not a table: no commas, semicolons, tabs or bars part its "
                                "rows into columns. Plain text suits a gpt or a gru");
    }
    WW_TRY(status);
    WW_TRY(columns_choose(samples, sheet, &reader->columns));
    /* A model's own classes stand, whatever they are called. */
    reader->has_numbered_labels =
        !samples->model && columns->label >= 0 && has_only_numbers(sheet, columns->label);
    bool is_text = samples->config->model == WW_ENCODER;
    if (!is_text && !reader->decimal) {
        WW_TRY(sheet_find_decimal(sheet, columns->inputs, columns->count, &reader->decimal));
    }
    for (int64_t row = 0; row < sheet->row_count; row++) {
        WW_TRY(add_row(reader, &sheet->rows[row]));
    }
    return is_text ? WW_SUCCESS : settle_shape(samples, path, columns->count);
}

ww_status samples_read_table(Samples *samples, const char *path)
{
    TableReader reader = {samples, .decimal = samples->options.decimal};
    Strings usual_names = {0};
    ww_status status = read_table(&reader, path, &usual_names);
    strings_free(&usual_names);
    sheet_free(&reader.sheet);
    free(reader.columns.inputs);
    free(reader.example.data);
    return status;
}
