/* Finds a model's columns in a later table: a test set, or one to classify or to go on with. */
#include "models/data/columns_survey.h"

static ww_status match_names(const json_t *layout, const Sheet *sheet, Survey *surveys,
                             Columns *columns)
{
    const json_t *names = json_object_get(layout, "columns");
    int64_t next = 0; /* so that columns of one name are taken in turn */
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int64_t column = find_named_column(sheet, name, next);
        if (column == NONE || surveys[column].is_input) {
            return with_columns(sheet, FILE_ERROR(sheet->path, "it lacks the model's column '%s'",
                                                  name ? name : ""));
        }
        columns->inputs[columns->count++] = column;
        surveys[column].is_input = true;
        next = column + 1;
    }
    columns->label =
        find_named_column(sheet, json_string_value(json_object_get(layout, "label")), 0);
    return WW_SUCCESS;
}

static int64_t place_in(const Sheet *sheet, const json_t *place)
{
    return ww_min(ww_max(json_integer_value(place), 0), sheet->width - 1);
}

/* With no names to go by, a table must be as wide as the first one, or hold the inputs alone. */
static ww_status match_places(const json_t *layout, const Sheet *sheet, Survey *surveys,
                              Columns *columns)
{
    const json_t *places = json_object_get(layout, "places");
    int64_t width = json_integer_value(json_object_get(layout, "width"));
    int64_t count = (int64_t)json_array_size(places);
    if ((sheet->width != width && sheet->width != count) || count > sheet->width) {
        return FILE_ERROR(sheet->path,
                          "it has %lld columns. With no header it needs the model's %lld inputs, "
                          "or all %lld columns of the training data",
                          (long long)sheet->width, (long long)count, (long long)width);
    }
    for (int64_t i = 0; i < count; i++) {
        bool is_bare = sheet->width == count;
        int64_t column = is_bare ? i : place_in(sheet, json_array_get(places, i));
        columns->inputs[columns->count++] = column;
        surveys[column].is_input = true;
    }
    if (sheet->width != count) {
        columns->label = place_in(sheet, json_object_get(layout, "label_place"));
    }
    return WW_SUCCESS;
}

/* --columns and --ignore may be given again, as to --resume, but can change nothing. */
static ww_status check_options_agree(const ww_data_options *options, const Sheet *sheet,
                                     Survey *surveys, int64_t label)
{
    WW_TRY(mark_named_columns(sheet, options, surveys));
    for (int64_t column = 0; column < sheet->width; column++) {
        Survey survey = surveys[column];
        bool is_wanted = options->columns ? survey.is_named : survey.is_input && !survey.is_named;
        if (column != label && is_wanted != survey.is_input) {
            return FILE_ERROR(
                sheet->path,
                "column '%s' is %s of the model, and --%s cannot change that: train a new model",
                sheet->names[column], survey.is_input ? "an input" : "no input",
                options->columns ? "columns" : "ignore");
        }
    }
    return WW_SUCCESS;
}

ww_status columns_match(const Samples *samples, const Sheet *sheet, Survey *surveys,
                        Columns *columns)
{
    bool has_names =
        sheet->has_header && json_is_true(json_object_get(samples->layout, "has_header"));
    WW_TRY((has_names ? match_names : match_places)(samples->layout, sheet, surveys, columns));
    /* A test set follows the training set by name, even if --label was a number. */
    const ww_data_options *options = &samples->options;
    bool follows_options = samples->model && samples->training_count == 0;
    if (follows_options && options->label) {
        WW_TRY(find_given_column(sheet, options->label, &columns->label));
    }
    if (follows_options && samples->is_for_training && (options->columns || options->ignore)) {
        WW_TRY(check_options_agree(options, sheet, surveys, columns->label));
    }
    if (samples->is_for_training && columns->label == NONE) {
        return FILE_ERROR(sheet->path, "it lacks the column of labels, so nothing can be learnt "
                                       "or measured on it. If it is a test set, give the training "
                                       "file alone as the data");
    }
    return columns->count ? WW_SUCCESS : FILE_ERROR(sheet->path, "the model names no columns");
}
