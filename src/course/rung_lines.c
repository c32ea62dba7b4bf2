#include "course/rung_lines.h"

#include "course/results.h"

#include <stdlib.h>
#include <string.h>

#define RUNG_FIGURES "ms spread gb_per_s tflop_per_s bytes flops"

/* A rate over no time at all is infinite. It is left out, as is all that no plot has room for. */
static bool is_a_measurement(double figure)
{
    return figure == 0 || (figure >= 1e-30 && figure <= 1e30);
}

/* `record` may be NULL, to check the field alone. */
static bool read_figure(const char *field, const char *keys, json_t *record)
{
    TextList sides = split_text(field, "=");
    if (sides.count != 2 || !list_has(split_text(keys, " "), sides.items[0])) {
        return false;
    }
    char *end = NULL;
    double figure = strtod(sides.items[1], &end);
    if (record && is_a_measurement(figure)) {
        json_object_set_new(record, sides.items[0], json_real(figure));
    }
    return !*end;
}

/* NULL unless the field is KEY=VALUE. `key` ends with the sign. */
static const char *value_after(const char *key, const char *field)
{
    return starts_with(field, key) ? field + strlen(key) : NULL;
}

bool rung_line_read(const char *line, bool is_timed, RungLine *rung)
{
    const char *colon = strstr(line, ": ");
    TextList words = split_text(colon ? format_text("%.*s", (int)(colon - line), line) : line, " ");
    if (words.count < 3) {
        return false;
    }
    *rung = (RungLine){.name = words.items[1]};
    const char *status = words.items[2];
    if (text_equals(status, "broken") && words.count == 4) {
        rung->finding = value_after("finding=", words.items[3]);
        return rung->finding;
    }
    rung->record = rung_record(rung->name, status, colon ? colon + 2 : NULL);
    for (size_t i = 3; i < words.count; i++) {
        const char *kernel = value_after("kernel=", words.items[i]);
        if (kernel) {
            rung->kernel = kernel;
        } else if (!read_figure(words.items[i], RUNG_FIGURES, is_timed ? rung->record : NULL)) {
            return false;
        }
    }
    return list_has(split_text("ok wrong skipped", " "), status);
}

json_t *ceilings_line_read(const char *line, bool is_timed)
{
    TextList words = split_text(line, " ");
    json_t *ceilings = json_object();
    for (size_t i = 1; i < words.count; i++) {
        if (!read_figure(words.items[i], "gb_per_s tflop_per_s", is_timed ? ceilings : NULL)) {
            return NULL;
        }
    }
    return ceilings;
}
