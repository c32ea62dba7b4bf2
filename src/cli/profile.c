/* The tables of --profile. They go to stderr, since stdout is the program's. */
#include "cli/profile.h"

#include "course/results.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>

enum { LINES_SHOWN = 15, NAME_WIDTH = 40 };

void add_counters(json_t *total, json_t *launch)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (launch, key, value) {
        if (json_is_integer(value)) {
            json_int_t sum =
                json_integer_value(json_object_get(total, key)) + json_integer_value(value);
            json_object_set_new(total, key, json_integer(sum));
        }
    }
}

Table kernels_table(const json_t *launches)
{
    json_t *totals = json_object();
    for (size_t i = 0; i < json_array_size(launches); i++) {
        json_t *launch = json_array_get(launches, i);
        const char *name = text_at(launch, "name");
        if (!json_object_get(totals, name)) {
            json_object_set_new(totals, name, json_object());
        }
        add_counters(json_object_get(totals, name), launch);
        add_counters(json_object_get(totals, name), json_pack("{s:i}", "launches", 1));
    }
    Table table = {0};
    const char *name = NULL;
    json_t *total = NULL;
    json_object_foreach (totals, name, total) {
        const char *bare = starts_with(name, "void ") ? name + strlen("void ") : name;
        size_t length = strcspn(bare, "(");
        table_add_row(&table);
        table_set_text(
            &table, "kernel",
            format_text("%.*s", length && length < NAME_WIDTH ? (int)length : NAME_WIDTH, bare));
        table_set_number(&table, "launches",
                         grouped_digits((long long)number_at(total, "launches")));
        table_set_counters(&table, total);
    }
    return table;
}

double global_sectors(const json_t *line)
{
    return number_at(line, "global_load_sectors") + number_at(line, "global_store_sectors");
}

double wasted_sectors(const json_t *line)
{
    return global_sectors(line) - number_at(line, "least_sectors");
}

double bank_conflicts(const json_t *line)
{
    return number_at(line, "shared_load_wavefronts") + number_at(line, "shared_store_wavefronts") -
           number_at(line, "least_wavefronts");
}

double waste_of(const json_t *line)
{
    return wasted_sectors(line) + bank_conflicts(line) + number_at(line, "divergent_branches");
}

static int worst_first(const void *a, const void *b)
{
    const json_t *first = *(json_t *const *)a;
    const json_t *second = *(json_t *const *)b;
    double difference = waste_of(second) - waste_of(first);
    difference = difference != 0
                     ? difference
                     : number_at(second, "instructions") - number_at(first, "instructions");
    difference =
        difference != 0 ? difference : number_at(first, "line") - number_at(second, "line");
    return (difference > 0) - (difference < 0);
}

json_t *lines_worst_first(const json_t *lines)
{
    size_t count = json_array_size(lines);
    json_t **sorted = (json_t **)allocate(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++) {
        sorted[i] = json_array_get(lines, i);
    }
    qsort((void *)sorted, count, sizeof(json_t *), worst_first);
    json_t *ranked = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append(ranked, sorted[i]);
    }
    free((void *)sorted);
    return ranked;
}

static const char *place_text(const json_t *line)
{
    return format_text("%s:%.0f", name_of(text_at(line, "file")), number_at(line, "line"));
}

static void print_lines(const json_t *lines)
{
    const json_t *ranked = lines_worst_first(lines);
    size_t count = json_array_size(ranked);
    Table table = {0};
    for (size_t i = 0; i < count && i < LINES_SHOWN; i++) {
        const json_t *line = json_array_get(ranked, i);
        table_add_row(&table);
        table_set_text(&table, "line, worst first", place_text(line));
        table_set_number(&table, "waste", grouped_digits((long long)waste_of(line)));
        table_set_counters(&table, line);
    }
    fputc('\n', stderr);
    table_print(&table, TABLE_TEXT, stderr);
    if (count > LINES_SHOWN) {
        fprintf(stderr, "and %zu more lines, which --json has\n", count - LINES_SHOWN);
    }
}

/* Only the counters that some line has get a column. */
static void print_calls(const json_t *calls)
{
    static const char *const columns[][2] = {
        {"copies", "copies"},
        {"pageable_bytes", "pageable\nbytes"},
        {"pinning_calls", "pinning\ncalls"},
        {"serial_bytes", "serial\nbytes"},
        {"prefetched_bytes", "prefetched\nbytes"},
        {"demand_pages", "demand\npages"},
        {"launch_calls", "launch\ncalls"},
        {"instantiated_nodes", "instantiated\nnodes"},
        {"waits", "waits"},
    };
    Table table = {0};
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        table_add_row(&table);
        table_set_text(&table, "host's line",
                       text_at(call, "file") ? place_text(call) : "(no line is known)");
        for (size_t c = 0; c < COUNT_OF(columns); c++) {
            long long count = (long long)number_at(call, columns[c][0]);
            table_set_number(&table, columns[c][1], count ? grouped_digits(count) : "");
        }
    }
    fputc('\n', stderr);
    table_print(&table, TABLE_TEXT, stderr);
}

void print_profile(const json_t *results)
{
    fflush(stdout);
    if (json_array_size(json_object_get(results, "kernels"))) {
        Table kernels = kernels_table(json_object_get(results, "kernels"));
        fputc('\n', stderr);
        table_print(&kernels, TABLE_TEXT, stderr);
        print_lines(json_object_get(results, "lines"));
    }
    if (json_array_size(json_object_get(results, "calls"))) {
        print_calls(json_object_get(results, "calls"));
    }
}
