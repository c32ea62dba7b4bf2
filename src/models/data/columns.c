#include "models/data/columns_survey.h"

#include <stdlib.h>
#include <string.h>

/* In each list the likelier names come first. */
static const char *const label_names[] = {"label",     "labels",  "class", "target", "category",
                                          "sentiment", "species", "y",     NULL};
static const char *const text_names[] = {"text", "sentence", "review", "message", "content", NULL};
static const char *const row_number_names[] = {"", "id", "index", "Unnamed: 0", NULL};

enum { ROWS_TO_SURVEY = 200 };

static ww_status add_names(Strings *names, const char *const *list)
{
    for (; *list; list++) {
        WW_TRY(strings_add(names, *list, strlen(*list)));
    }
    return WW_SUCCESS;
}

ww_status columns_usual_names(const Samples *samples, Strings *names)
{
    const json_t *known = json_object_get(samples->layout, "columns");
    const char *first_known = json_string_value(json_array_get(known, 0));
    WW_TRY(add_names(names, (const char *[]){first_known, NULL}));
    WW_TRY(add_names(names, (const char *[]){samples->options.label, NULL}));
    WW_TRY(add_names(names, (const char *[]){"label", "labels", "class", "target", NULL}));
    return add_names(names, (const char *[]){"text", "sentence", NULL});
}

static int64_t find_any(const Sheet *sheet, const char *const *names)
{
    for (; *names; names++) {
        if (find_named_column(sheet, *names, 0) != NONE) {
            return find_named_column(sheet, *names, 0);
        }
    }
    return NONE;
}

static void survey_rows(const Sheet *sheet, Survey *surveys)
{
    for (int64_t row = 0; row < sheet->row_count; row++) {
        const char *const *cells = sheet_cells(sheet, &sheet->rows[row]);
        for (int64_t column = 0; column < sheet->width; column++) {
            surveys[column].filled += cells[column][0] != '\0';
            if (row < ROWS_TO_SURVEY) {
                surveys[column].numbers += sheet_is_number(cells[column]);
                surveys[column].bytes += (int64_t)strlen(cells[column]);
            }
        }
    }
}

static bool is_candidate(const Samples *samples, const Sheet *sheet, const Survey *surveys,
                         int64_t column)
{
    if (samples->options.columns) {
        return surveys[column].is_named;
    }
    /* In a table that is sorted by class, the row's number would give the answer away. */
    for (const char *const *name = row_number_names; *name; name++) {
        if (sheet_names_match(sheet->names[column], *name)) {
            return false;
        }
    }
    return surveys[column].filled > 0 && !surveys[column].is_named;
}

/* With no name to go by: the one column of words among numbers, or the shorter of two of text. */
static int64_t guess_label(const Samples *samples, const Sheet *sheet, const Survey *surveys)
{
    bool is_text = samples->config->model == WW_ENCODER;
    int64_t found = NONE;
    int64_t count = 0;
    for (int64_t column = 0; column < sheet->width; column++) {
        if (is_candidate(samples, sheet, surveys, column) &&
            (is_text || !surveys[column].numbers)) {
            found = found == NONE || surveys[column].bytes < surveys[found].bytes ? column : found;
            count++;
        }
    }
    return count == (is_text ? 2 : 1) && !samples->options.columns ? found : NONE;
}

static ww_status choose_label(const Samples *samples, const Sheet *sheet, const Survey *surveys,
                              int64_t *label)
{
    if (samples->options.label) {
        return find_given_column(sheet, samples->options.label, label);
    }
    *label = find_any(sheet, label_names);
    int64_t guess = guess_label(samples, sheet, surveys);
    /* Beside a column of words, "y" is more likely a coordinate. */
    if (*label == NONE || (guess != NONE && sheet_names_match(sheet->names[*label], "y"))) {
        *label = guess;
    }
    return *label != NONE ? WW_SUCCESS
                          : with_columns(sheet, FILE_ERROR(sheet->path,
                                                           "say which column holds the labels, "
                                                           "with --label NAME or --label NUMBER"));
}

static void keep_text_column(const Sheet *sheet, const Survey *surveys, Columns *columns)
{
    int64_t named = find_any(sheet, text_names);
    int64_t best = columns->inputs[0];
    for (int64_t i = 1; i < columns->count && best != named; i++) {
        int64_t column = columns->inputs[i];
        best = column == named || surveys[column].bytes > surveys[best].bytes ? column : best;
    }
    columns->inputs[0] = best;
    columns->count = 1;
}

static ww_status choose_anew(const Samples *samples, const Sheet *sheet, Survey *surveys,
                             Columns *columns)
{
    const ww_data_options *options = &samples->options;
    survey_rows(sheet, surveys);
    WW_TRY(mark_named_columns(sheet, options, surveys));
    WW_TRY(choose_label(samples, sheet, surveys, &columns->label));
    for (int64_t column = 0; column < sheet->width; column++) {
        if (column != columns->label && is_candidate(samples, sheet, surveys, column)) {
            columns->inputs[columns->count++] = column;
        }
    }
    if (columns->count == 0) {
        return FILE_ERROR(sheet->path, "it has no column to learn from, beside the labels");
    }
    if (samples->config->model == WW_ENCODER && !options->columns) {
        keep_text_column(sheet, surveys, columns);
    }
    return WW_SUCCESS;
}

static ww_status keep_choice(Samples *samples, const Sheet *sheet, const Columns *columns)
{
    json_t *names = json_array();
    json_t *places = json_array();
    for (int64_t i = 0; i < columns->count; i++) {
        json_array_append_new(names, json_string(sheet->names[columns->inputs[i]]));
        json_array_append_new(places, json_integer(columns->inputs[i]));
    }
    json_t *choice =
        json_pack("{s:o, s:o, s:s, s:I, s:I, s:b}", "columns", names, "places", places, "label",
                  sheet->names[columns->label], "label_place", (json_int_t)columns->label, "width",
                  (json_int_t)sheet->width, "has_header", sheet->has_header);
    if (json_object_update_new(samples->layout, choice) != 0) {
        return no_memory();
    }
    Buffer *notes = &samples->notes;
    WW_TRY(buffer_print(notes, "%s: labels from column '%s'; inputs from '%s'", sheet->path,
                        sheet->names[columns->label], sheet->names[columns->inputs[0]]));
    if (columns->count > 1) {
        WW_TRY(buffer_print(notes, " to '%s'", sheet->names[columns->inputs[columns->count - 1]]));
    }
    int64_t unused = sheet->width - 1 - columns->count;
    WW_TRY(unused ? buffer_print(notes, "; columns left out: %lld", (long long)unused)
                  : WW_SUCCESS);
    WW_TRY(sheet->title_rows ? buffer_print(notes, "; title rows: %d", (int)sheet->title_rows)
                             : WW_SUCCESS);
    return buffer_print(notes, "%s\n", sheet->has_header ? "" : "; no header");
}

/* A model that came from pictures or from a folder of texts knows no columns. */
static bool holds_inputs_alone(const Samples *samples, const Sheet *sheet)
{
    int64_t inputs = samples->config->model == WW_ENCODER ? 1 : values_in(samples->shape);
    return !samples->is_for_training && sheet->width == inputs;
}

static ww_status choose(Samples *samples, const Sheet *sheet, Survey *surveys, Columns *columns)
{
    if (json_object_get(samples->layout, "columns")) {
        return columns_match(samples, sheet, surveys, columns);
    }
    if (holds_inputs_alone(samples, sheet)) {
        for (; columns->count < sheet->width; columns->count++) {
            columns->inputs[columns->count] = columns->count;
        }
        return WW_SUCCESS;
    }
    WW_TRY(choose_anew(samples, sheet, surveys, columns));
    return samples->is_for_training ? keep_choice(samples, sheet, columns) : WW_SUCCESS;
}

ww_status columns_choose(Samples *samples, const Sheet *sheet, Columns *columns)
{
    *columns = (Columns){NONE, calloc(sheet->width, sizeof *columns->inputs)};
    Survey *surveys = calloc(sheet->width, sizeof *surveys);
    ww_status status =
        columns->inputs && surveys ? choose(samples, sheet, surveys, columns) : no_memory();
    free(surveys);
    return status;
}
