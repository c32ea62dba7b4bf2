/* The source in a report, with each line's counts beside it and its findings below it. */
#include "cli/profile.h"
#include "cli/report.h"
#include "course/markup.h"
#include "course/places.h"
#include "course/results.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>

enum { CONTEXT_LINES = 3 };

static TextList lines_of_file(const char *path)
{
    const char *text = is_file(path) ? read_text_file(path) : NULL;
    return split_lines(text ? text : "");
}

static Listing *find_listing(Listings listings, const char *path)
{
    const char *identity = path ? resolved_path(path) : NULL;
    for (size_t i = 0; identity && i < listings.count; i++) {
        if (text_equals(listings.items[i].identity, identity)) {
            return &listings.items[i];
        }
    }
    return NULL;
}

static Listing *listing_for(Listings *listings, const char *path)
{
    Listing *listing = find_listing(*listings, path);
    if (listing) {
        return listing;
    }
    Listing *items = allocate(listings->count + 1, sizeof(Listing));
    for (size_t i = 0; i < listings->count; i++) {
        items[i] = listings->items[i];
    }
    free(listings->items);
    listings->items = items;

    const char *identity = resolved_path(path);
    bool is_ours = starts_with(identity, source_path(""));
    listing = &items[listings->count++];
    *listing = (Listing){.name = is_ours ? identity + strlen(source_path("")) : path,
                         .identity = identity,
                         .text = lines_of_file(path),
                         .counters = json_object(),
                         .total = json_object(),
                         .remarks = json_object()};
    return listing;
}

static long line_number(const json_t *place)
{
    return (long)number_at(place, "line");
}

static json_t *at_line(const json_t *by_line, long number)
{
    return json_object_get(by_line, format_text("%ld", number));
}

static void add_remark(Listings *listings, const json_t *place, const char *severity,
                       const char *kind)
{
    if (!text_at(place, "file")) {
        return;
    }
    json_t *remarks = listing_for(listings, text_at(place, "file"))->remarks;
    if (!at_line(remarks, line_number(place))) {
        json_object_set_new(remarks, format_text("%ld", line_number(place)), json_array());
    }
    const char *html =
        format_text("<b class=\"%s\">%s:</b> %s [%s]", escaped(severity), escaped(severity),
                    escaped(text_at(place, "message")), escaped(kind));
    json_array_append_new(at_line(remarks, line_number(place)), json_string(html));
}

Listings listings_gather(TextList whole, const json_t *lines, const json_t *findings)
{
    Listings listings = {0};
    for (size_t i = 0; i < whole.count; i++) {
        listing_for(&listings, whole.items[i])->is_whole = true;
    }
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const json_t *notes = json_object_get(finding, "notes");
        add_remark(&listings, finding, text_at(finding, "severity"), text_at(finding, "kind"));
        for (size_t n = 0; n < json_array_size(notes); n++) {
            add_remark(&listings, json_array_get(notes, n), "note", text_at(finding, "kind"));
        }
    }
    for (size_t i = 0; i < json_array_size(lines); i++) {
        json_t *line = json_array_get(lines, i);
        Listing *listing = listing_for(&listings, text_at(line, "file"));
        json_object_set(listing->counters, format_text("%ld", line_number(line)), line);
        add_counters(listing->total, line);
    }
    return listings;
}

static bool has_line(const Listing *listing, long number)
{
    return listing && number >= 1 && (size_t)number <= listing->text.count;
}

const char *link_to(Listings listings, const json_t *place)
{
    const Listing *listing = find_listing(listings, text_at(place, "file"));
    if (!listing) {
        return "";
    }
    long number = line_number(place);
    const char *label = format_text("%s:%ld", escaped(name_of(listing->name)), number);
    if (!has_line(listing, number)) {
        return label;
    }
    return format_text("<a href=\"#f%td-%ld\">%s</a>", listing - listings.items, number, label);
}

const char *quoted_line(Listings listings, const json_t *place)
{
    const Listing *listing = find_listing(listings, text_at(place, "file"));
    if (!has_line(listing, line_number(place))) {
        return "";
    }
    const char *text = listing->text.items[line_number(place) - 1];
    return format_text("<pre>%s</pre>\n", escaped(text + strspn(text, " \t")));
}

static bool is_listed(const Listing *listing, long number)
{
    bool is_near_mark = listing->is_whole;
    for (long near = number - CONTEXT_LINES; !is_near_mark && near <= number + CONTEXT_LINES;
         near++) {
        is_near_mark = at_line(listing->counters, near) || at_line(listing->remarks, near);
    }
    return is_near_mark;
}

/* The columns are those of --profile, less any that the whole file leaves empty. */
static void write_counter_cells(const Listing *listing, const json_t *counters, bool is_heading,
                                FILE *output)
{
    if (!json_object_size(listing->counters)) {
        return;
    }
    Table row = {0};
    table_add_row(&row);
    table_set_counters(&row, counters);
    table_add_row(&row);
    table_set_counters(&row, listing->total);
    for (size_t i = 0; i < row.column_count; i++) {
        const char *cell = row.columns[i].cells.items[0];
        if (!*row.columns[i].cells.items[1]) {
            continue;
        }
        if (is_heading) {
            fprintf(output, "<th class=\"number\">%s</th>", row.columns[i].heading);
        } else {
            fprintf(output, "<td class=\"number\">%s</td>", text_equals(cell, "0") ? "" : cell);
        }
    }
}

static void write_line(const Listing *listing, size_t file, long number, FILE *output)
{
    const json_t *counters = at_line(listing->counters, number);
    const json_t *remarks = at_line(listing->remarks, number);
    const char *tint = waste_of(counters) > 0 ? " class=\"wasteful\"" : "";
    fprintf(output, "<tr id=\"f%zu-%ld\"%s><td class=\"number aside\">%ld</td>", file, number,
            remarks ? " class=\"marked\"" : tint, number);
    fprintf(output, "<td class=\"code\">%s</td>", escaped(listing->text.items[number - 1]));
    write_counter_cells(listing, counters, false, output);
    fputs("</tr>\n", output);
    for (size_t i = 0; i < json_array_size(remarks); i++) {
        fprintf(output, "<tr><td></td><td><p class=\"remark\">%s</p></td></tr>\n",
                json_string_value(json_array_get(remarks, i)));
    }
}

static void write_listing(const Listing *listing, size_t file, FILE *output)
{
    fprintf(output, "<h3>%s</h3>\n", escaped(listing->name));
    if (!listing->text.count) {
        fputs("<p class=\"aside\">This file is empty, or cannot be read from here.</p>\n", output);
        return;
    }
    fputs("<table class=\"listing\">\n<tr><th></th><th></th>", output);
    write_counter_cells(listing, NULL, true, output);
    fputs("</tr>\n", output);
    bool is_in_gap = false;
    for (long number = 1; has_line(listing, number); number++) {
        bool was_in_gap = is_in_gap;
        is_in_gap = !is_listed(listing, number);
        if (!is_in_gap) {
            write_line(listing, file, number, output);
        } else if (!was_in_gap) {
            fputs("<tr><td class=\"number aside\">&hellip;</td></tr>\n", output);
        }
    }
    fputs("</table>\n", output);
}

void write_listings(Listings listings, FILE *output)
{
    for (size_t i = 0; i < listings.count; i++) {
        write_listing(&listings.items[i], i, output);
    }
}
