/* Examples from text files. */
#include "models/data/samples.h"

#include <stdlib.h>
#include <string.h>

/* A line of "%" alone, as between the sayings in the files of `fortune`. */
static bool is_divider(const char *line)
{
    return line[0] == '%' && (line[1] == '\n' || line[1] == '\0');
}

static bool has_divider(const char *text)
{
    size_t length = strlen(text);
    return is_divider(text) || strstr(text, "\n%\n") ||
           (length >= 2 && strcmp(text + length - 2, "\n%") == 0);
}

static ww_status add_text(Samples *samples, const char *path, int64_t line, const char *label,
                          const char *text, const char *end)
{
    const char *first = text;
    while (first < end && strchr(" \t\n", *first)) {
        first++;
    }
    if (first == end) {
        return WW_SUCCESS;
    }
    WW_TRY(strings_add(&samples->texts, text, end - text));
    return samples_finish(samples, path, line, label);
}

static ww_status add_parts(Samples *samples, const char *path, const char *label, const char *text,
                           bool by_dividers)
{
    const char *start = text;
    int64_t start_line = 1;
    for (int64_t line = 1; *text; line++) {
        const char *end = strchrnul(text, '\n');
        const char *next = end + (*end == '\n');
        if (!by_dividers || is_divider(text)) {
            WW_TRY(add_text(samples, path, start_line, label, start, by_dividers ? text : end));
            start = next;
            start_line = line + 1;
        }
        text = next;
    }
    return add_text(samples, path, start_line, label, start, text);
}

static ww_status add_file(Samples *samples, const char *path, const char *label, bool is_one_text,
                          Buffer *file)
{
    WW_TRY(read_text(path, samples->options.encoding, file));
    const char *text = file->data;
    /* A model of bytes learns any encoding as it is. */
    bool takes_bytes =
        is_language_model(samples->config->model) && !json_object_get(samples->layout, "merges");
    WW_TRY(takes_bytes ? WW_SUCCESS : check_utf8(path, file));
    bool by_dividers = !is_language_model(samples->config->model) && has_divider(text);
    if (!samples->model && !is_language_model(samples->config->model)) {
        json_object_set_new(samples->layout, "a_file_is_one_text",
                            json_boolean(is_one_text || by_dividers));
    }
    if (is_one_text && !by_dividers) {
        return add_text(samples, path, 0, label, text, text + file->bytes);
    }
    return add_parts(samples, path, label, text, by_dividers);
}

ww_status samples_read_texts(Samples *samples, const char *path, const char *label,
                             bool is_one_text)
{
    Buffer file = {0};
    ww_status status = add_file(samples, path, label, is_one_text, &file);
    free(file.data);
    return status;
}
