#include "course/results.h"

#include "course/figures.h"

#include <math.h>
#include <stdlib.h>

enum { BAR_WIDTH = 16, SWEEP_COLUMNS = 6 };

json_t *json_of_text(const char *text)
{
    char *valid = text ? as_utf8(text) : NULL;
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

json_t *rung_record(const char *name, const char *status, const char *message)
{
    return json_pack("{s:o, s:s, s:o*}", "name", json_of_text(name), "status", status, "message",
                     json_of_text(message));
}

void results_add_point(json_t *results, json_t *point)
{
    if (json_object_get(results, "rungs")) {
        json_array_append_new(json_object_get(results, "sweep"), point);
    } else {
        json_object_update_new(results, point);
        json_object_set_new(results, "sweep", json_array());
    }
}

bool results_are_right(const json_t *results)
{
    for (size_t p = 0; p < point_count(results); p++) {
        for (size_t i = 0; rung_at(point_at(results, p), i); i++) {
            if (text_equals(text_at(rung_at(point_at(results, p), i), "status"), "wrong")) {
                return false;
            }
        }
    }
    const char *gradients = text_at(json_object_get(results, "gradient_check"), "status");
    return !gradients || text_equals(gradients, "ok");
}

static const char *swept_text(const json_t *point)
{
    TextList parts = swept_settings(point);
    /* A heading has two lines. */
    if (parts.count > 1) {
        const char *last = parts.items[--parts.count];
        return format_text("%s\n%s", list_join(parts, " "), last);
    }
    return list_join(parts, " ");
}

static const char *percent_text(const json_t *rung, const char *key, int decimals)
{
    return json_object_get(rung, key) ? format_text("%.*f%%", decimals, 100 * number_at(rung, key))
                                      : "";
}

/* Its share of the card's limit, or else of the best rate among the rungs. */
static const char *rung_bar(const json_t *results, const json_t *rung)
{
    double best = 0;
    for (size_t i = 0; rung_at(results, i); i++) {
        best = fmax(best, rate_of(rung_at(results, i)));
    }
    double share = number_at(rung, "share_of_limit");
    return rate_of(rung) > 0 ? bar_text(share > 0 ? share : rate_of(rung) / best, BAR_WIDTH) : "";
}

static const char *vendor_ratio_text(const json_t *rung)
{
    double ratio = number_at(rung, "vendor_ratio");
    return ratio > 0 ? format_text("%.2fx", ratio) : "";
}

static void set_timing(Table *table, const json_t *results, const json_t *rung)
{
    table_set_number(table, "ms", figure_text(number_at(rung, "ms")));
    table_set_number(table, "spread", percent_text(rung, "spread", 1));
    table_set_number(table, rate_unit(rung), figure_text(rate_of(rung)));
    table_set_number(table, "of the\nlimit", percent_text(rung, "share_of_limit", 0));
    table_set_text(table, " ", rung_bar(results, rung));
    if (text_at(results, "vendor")) {
        table_set_number(table, format_text("speed vs\n%s", text_at(results, "vendor")),
                         vendor_ratio_text(rung));
    }
}

static const char *count_text(const json_t *counters, const char *key)
{
    return json_object_get(counters, key) ? grouped_digits(llround(number_at(counters, key))) : "";
}

static const char *ratio_text(const json_t *counters, const char *over, const char *under)
{
    double requests = number_at(counters, under);
    return requests > 0 ? format_text("%.1f", number_at(counters, over) / requests) : "";
}

void table_set_counters(Table *table, const json_t *counters)
{
    double wavefronts = number_at(counters, "shared_load_wavefronts") +
                        number_at(counters, "shared_store_wavefronts") +
                        number_at(counters, "shared_atomic_wavefronts");
    table_set_number(table, "warp\ninstructions", count_text(counters, "instructions"));
    table_set_number(table, "divergent\nbranches", count_text(counters, "divergent_branches"));
    table_set_number(table, "sectors\na load",
                     ratio_text(counters, "global_load_sectors", "global_load_requests"));
    table_set_number(table, "sectors\na store",
                     ratio_text(counters, "global_store_sectors", "global_store_requests"));
    table_set_number(table, "shared\nwavefronts",
                     wavefronts > 0 ? grouped_digits(llround(wavefronts)) : "");
    bool uses_local = number_at(counters, "local_requests") > 0;
    table_set_number(table, "local\naccesses",
                     uses_local ? count_text(counters, "local_requests") : "");
    table_set_number(table, "passes a\nconstant load",
                     ratio_text(counters, "constant_passes", "constant_requests"));
}

static void print_caption(const json_t *results, FILE *output)
{
    const char *settings = settings_text(results);
    const json_t *limit = json_object_get(results, "limit");
    fprintf(output, "%s%s%s.", text_at(results, "device"), *settings ? ", " : "", settings);
    if (text_at(limit, "name")) {
        fprintf(output, " The limit is %s %s, measured with %s.", figure_text(rate_of(limit)),
                rate_unit(limit), text_at(limit, "name"));
    }
    fputs("\n\n", output);
}

static void print_messages(const json_t *point, const char *only_status, FILE *output)
{
    const char *gap = "\n";
    for (size_t i = 0; rung_at(point, i); i++) {
        const json_t *rung = rung_at(point, i);
        bool is_wanted = !only_status || text_equals(text_at(rung, "status"), only_status);
        if (text_at(rung, "message") && is_wanted) {
            fprintf(output, "%s- %s: %s\n", gap, text_at(rung, "name"), text_at(rung, "message"));
            gap = "";
        }
    }
}

static void print_check_notes(const json_t *results, FILE *output)
{
    const json_t *gradient_check = json_object_get(results, "gradient_check");
    if (gradient_check) {
        fprintf(output, "\nGradient check %s: %s.\n", text_at(gradient_check, "status"),
                text_at(gradient_check, "message"));
    }
    const char *compared = text_at(results, "compared");
    if (compared) {
        fprintf(output, "\nSmall sizes are checked in full. At this size, %s.\n",
                text_equals(compared, "sample") ? "a sample of the elements is compared"
                                                : "the elements need only be finite");
    }
}

static bool has_recorded_speed(const json_t *rung, const json_t *recorded)
{
    return rate_of(rung_named(recorded, text_at(rung, "name"))) > 0 &&
           !text_equals(text_at(rung, "status"), "wrong");
}

Table results_ladder_table(const json_t *results, const json_t *recorded)
{
    Table table = {0};
    bool on_simulator = text_equals(text_at(results, "backend"), "sim");
    for (size_t i = 0; rung_at(results, i); i++) {
        const json_t *rung = rung_at(results, i);
        const json_t *on_card = rung_named(recorded, text_at(rung, "name"));
        table_add_row(&table);
        table_set_text(&table, "rung", text_at(rung, "name"));
        const char *label = json_object_get(rung, "simulated") ? " (simulated H100)" : "";
        table_set_text(&table, "check", format_text("%s%s", text_at(rung, "status"), label));
        if (on_simulator) {
            table_set_counters(&table, json_object_get(rung, "counters"));
        } else {
            set_timing(&table, results, rung);
        }
        if (has_recorded_speed(rung, recorded)) {
            table_set_number(&table, format_text("recorded\n%s", rate_unit(on_card)),
                             figure_text(rate_of(on_card)));
            table_set_text(&table, " ", rung_bar(recorded, on_card));
        }
    }
    return table;
}

void results_print_ladder(const json_t *results, const json_t *recorded, TableStyle style,
                          FILE *output)
{
    Table table = results_ladder_table(results, recorded);
    bool shows_record = false;
    for (size_t i = 0; rung_at(results, i); i++) {
        shows_record |= has_recorded_speed(rung_at(results, i), recorded);
    }
    print_caption(results, output);
    table_print(&table, style, output);
    print_messages(results, NULL, output);
    print_check_notes(results, output);
    if (shows_record) {
        fprintf(output,
                "\nThe simulator counts and does not time. The speeds are those of the lesson as "
                "it was\nrecorded on an %s, with %s.\n",
                text_at(recorded, "device"), settings_text(recorded));
    }
}

static const char *sweep_cell(const json_t *rung)
{
    if (!text_equals(text_at(rung, "status"), "ok")) {
        return text_at(rung, "status");
    }
    const json_t *counters = json_object_get(rung, "counters");
    const char *figure =
        counters ? count_text(counters, "instructions") : figure_text(rate_of(rung));
    if (*figure) {
        return figure;
    }
    double ms = number_at(rung, "ms");
    return ms > 0 ? format_text("%s ms", figure_text(ms)) : "ok";
}

static const char *sweep_subject(const json_t *results)
{
    bool on_simulator = text_equals(text_at(results, "backend"), "sim");
    for (size_t i = 0; rung_at(results, i); i++) {
        const json_t *rung = rung_at(results, i);
        if (json_object_get(rung, "counters") || rate_of(rung) > 0) {
            return on_simulator ? "Warp instructions" : rate_unit(rung);
        }
    }
    return on_simulator ? "Checks" : "Times";
}

/* The last of our rungs against the vendor's, which comes after it, if that was timed. */
static void add_ratio_row(Table *table, const json_t *results, size_t first)
{
    size_t count = json_array_size(json_object_get(results, "rungs"));
    const json_t *last = count > 1 ? rung_at(results, count - 2) : NULL;
    if (number_at(last, "vendor_ratio") <= 0) {
        return;
    }
    const char *name = text_at(last, "name");
    table_add_row(table);
    table_set_text(table, "rung", format_text("%s / %s", name, text_at(results, "vendor")));
    for (size_t p = first; p < point_count(results) && p < first + SWEEP_COLUMNS; p++) {
        const json_t *point = point_at(results, p);
        table_set_number(table, swept_text(point), vendor_ratio_text(rung_named(point, name)));
    }
}

static void print_sweep_part(const json_t *results, size_t first, TableStyle style, FILE *output)
{
    Table table = {0};
    for (size_t i = 0; rung_at(results, i); i++) {
        const char *name = text_at(rung_at(results, i), "name");
        table_add_row(&table);
        table_set_text(&table, "rung", name);
        for (size_t p = first; p < point_count(results) && p < first + SWEEP_COLUMNS; p++) {
            const json_t *point = point_at(results, p);
            table_set_number(&table, swept_text(point), sweep_cell(rung_named(point, name)));
        }
    }
    add_ratio_row(&table, results, first);
    fputc('\n', output);
    table_print(&table, style, output);
}

void results_print_sweep(const json_t *results, TableStyle style, FILE *output)
{
    if (point_count(results) == 1) {
        return;
    }
    fprintf(output, "%s, with the settings that each heading changes:\n", sweep_subject(results));
    for (size_t first = 1; first < point_count(results); first += SWEEP_COLUMNS) {
        print_sweep_part(results, first, style, output);
    }
    for (size_t p = 1; p < point_count(results); p++) {
        print_messages(point_at(results, p), "wrong", output);
    }
}
