#include "models/data/columns_survey.h"

#include <stdlib.h>
#include <string.h>

int64_t find_named_column(const Sheet *sheet, const char *name, int64_t first)
{
    return name ? sheet_find_column(sheet, name, first) : NONE;
}

ww_status with_columns(const Sheet *sheet, ww_status status)
{
    if (!sheet->has_header) {
        return ww_fail(status, "%s. It has no header, and %lld columns", ww_last_error(),
                       (long long)sheet->width);
    }
    ww_fail(status, "%s. The columns are", ww_last_error());
    for (int64_t column = 0; column < sheet->width; column++) {
        if (column < 10 || column >= sheet->width - 2) {
            ww_fail(status, "%s%s '%.30s'", ww_last_error(), column ? "," : "",
                    sheet->names[column]);
        } else if (column == 10) {
            ww_fail(status, "%s, ...", ww_last_error());
        }
    }
    return status;
}

ww_status find_given_column(const Sheet *sheet, const char *given, int64_t *column)
{
    char *end;
    long long number = strtoll(given, &end, 10);
    *column = find_named_column(sheet, given, 0);
    if (*column == NONE && !*end && number >= 1 && number <= sheet->width) {
        *column = number - 1;
    }
    return *column != NONE
               ? WW_SUCCESS
               : with_columns(sheet, FILE_ERROR(sheet->path, "it has no column '%s'", given));
}

ww_status mark_named_columns(const Sheet *sheet, const ww_data_options *options, Survey *surveys)
{
    const char *list = options->columns ? options->columns : options->ignore;
    while (list && *list) {
        char name[256];
        size_t length = strcspn(list, ",");
        snprintf(name, sizeof name, "%.*s", (int)length, list);
        int64_t column;
        WW_TRY(find_given_column(sheet, name, &column));
        surveys[column].is_named = true;
        list += length + (list[length] == ',');
    }
    return WW_SUCCESS;
}
