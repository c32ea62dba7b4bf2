/* The sections of a report, in the order that a reader needs them. */
#include "cli/report.h"

#include "cli/profile.h"
#include "course/figures.h"
#include "course/markup.h"
#include "course/plot.h"
#include "support/files.h"

#include <stdlib.h>

static const char *title_of(const Session *session)
{
    const Options *options = session->options;
    if (session->lesson) {
        return text_at(session->results, "lesson");
    }
    TextList names = {0};
    for (size_t i = 0; i < options->operands.count; i++) {
        list_add(&names, name_of(options->operands.items[i]));
    }
    return list_join(names.count ? names : options->program_arguments, " ");
}

static TextList own_sources(const Session *session)
{
    if (json_object_get(session->results, "command")) {
        return (TextList){0}; /* Its operands are a model and its inputs. */
    }
    if (!session->lesson) {
        return session->options->operands;
    }
    TextList sources = {0};
    if (rung_at(session->results, 0)) {
        list_add(&sources, format_text("%s/%s", session->lesson->folder, session->lesson->source));
    }
    return sources;
}

static void write_summary(const Session *session, FILE *output)
{
    const json_t *results = session->results;
    const char *settings = settings_text(results);
    fprintf(
        output,
        "<p class=\"aside\">%s (%s)%s%s, seed %llu. Warpwise %s, CUDA %s. Exit status %.0f.</p>\n",
        escaped(text_at(results, "device")), escaped(text_at(results, "arch")),
        *settings ? ", " : "", escaped(settings), (unsigned long long)session->options->seed,
        escaped(text_at(results, "version")), escaped(text_at(results, "toolkit")),
        number_at(results, "exit_status"));
}

static void write_finding(const json_t *finding, Listings listings, FILE *output)
{
    const char *severity = escaped(text_at(finding, "severity"));
    fprintf(output, "<div class=\"finding %s\">\n<p>%s <b class=\"%s\">%s:</b> %s [%s]</p>\n%s",
            severity, link_to(listings, finding), severity, severity,
            escaped(text_at(finding, "message")), escaped(text_at(finding, "kind")),
            quoted_line(listings, finding));
    const json_t *notes = json_object_get(finding, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        fprintf(output, "<p>%s <b>note:</b> %s</p>\n%s", link_to(listings, note),
                escaped(text_at(note, "message")), quoted_line(listings, note));
    }
    fprintf(output, "<p><b>cure:</b> %s</p>\n</div>\n", escaped(text_at(finding, "cure")));
}

static void write_findings(const Session *session, Listings listings, FILE *output)
{
    const json_t *findings = json_object_get(session->results, "findings");
    fputs("<h2>Findings</h2>\n", output);
    if (!session->backend.is_simulator) {
        fputs("<p>A GPU gives no findings and no counts: add <code>--sim</code> for those.</p>\n",
              output);
    } else if (session->options->no_check) {
        fputs("<p>With <code>--no-check</code>, only bounds were checked.</p>\n", output);
    } else if (!json_array_size(findings)) {
        fprintf(output, "<p>None.%s</p>\n",
                session->options->profile ? ""
                                          : " Warnings about speed need <code>--profile</code>.");
    }
    for (size_t i = 0; i < json_array_size(findings); i++) {
        write_finding(json_array_get(findings, i), listings, output);
    }
}

/* A rung that is wrong only at one point of the sweep must not go unmentioned. */
static void write_rung_messages(const json_t *results, FILE *output)
{
    for (size_t p = 0; p < point_count(results); p++) {
        const json_t *point = point_at(results, p);
        for (size_t i = 0; rung_at(point, i); i++) {
            const json_t *rung = rung_at(point, i);
            bool is_wrong = text_equals(text_at(rung, "status"), "wrong");
            const char *message = text_at(rung, "message");
            if (is_wrong || (message && p == 0)) {
                fprintf(output, "<p><b%s>%s%s%s:</b> %s</p>\n", is_wrong ? " class=\"error\"" : "",
                        escaped(text_at(rung, "name")), p ? " at " : "",
                        p ? escaped(settings_text(point)) : "",
                        escaped(message ? message : "wrong"));
            }
        }
    }
}

static void write_rungs(const json_t *results, FILE *output)
{
    const char *printed = text_at(results, "output");
    if (printed && *printed) {
        fprintf(output, "<h2>Output</h2>\n<pre>%s</pre>\n", escaped(printed));
    }
    if (rung_at(results, 0)) {
        Table table = results_ladder_table(results, NULL);
        fputs("<h2>Rungs</h2>\n", output);
        write_html_table(&table, output);
        write_rung_messages(results, output);
    }
}

static void write_plots(const Session *session, FILE *output)
{
    const json_t *timed = session->results;
    if (session->backend.is_simulator && session->lesson && rung_at(timed, 0)) {
        timed = lesson_record(session->lesson, "gpu");
    }
    if (!ladder_plot.suits(timed)) {
        return;
    }
    if (timed == session->results) {
        fputs("<h2>Speed</h2>\n", output);
    } else {
        fputs("<h2>Speed, as recorded on a GPU</h2>\n<p>The simulator counts and does not time. "
              "These plots are of the lesson's recorded run, and do not follow your settings or "
              "your edits.</p>\n",
              output);
    }
    for (size_t i = 0; i < PLOT_COUNT; i++) {
        const char *picture = plot_svg(all_plots[i], timed);
        fputs(picture ? picture : "", output);
    }
}

static void write_training(const json_t *results, FILE *output)
{
    if (text_at(results, "error")) {
        fprintf(output, "<p><b class=\"error\">error:</b> %s</p>\n",
                escaped(text_at(results, "error")));
    }
    fputs(training_plots[0].suits(results) ? "<h2>Training</h2>\n" : "", output);
    for (size_t i = 0; i < TRAINING_PLOT_COUNT; i++) {
        const char *picture = plot_svg(&training_plots[i], results);
        fputs(picture ? picture : "", output);
    }
}

static void write_kernels(const json_t *launches, FILE *output)
{
    if (json_array_size(launches)) {
        Table table = kernels_table(launches);
        fputs("<h2>Kernels</h2>\n", output);
        write_html_table(&table, output);
    }
}

void write_report(const Session *session)
{
    const json_t *results = session->results;
    const json_t *lines = lines_worst_first(merged_lines(json_object_get(results, "lines")));
    Listings listings =
        listings_gather(own_sources(session), lines, json_object_get(results, "findings"));

    char *page = NULL;
    size_t length = 0;
    FILE *output = open_memstream(&page, &length);
    write_page_start(title_of(session), output);
    write_summary(session, output);
    write_findings(session, listings, output);
    write_rungs(results, output);
    write_plots(session, output);
    write_training(results, output);
    write_kernels(json_object_get(results, "kernels"), output);
    if (json_array_size(lines)) {
        write_worst_requests(lines, listings, output);
    }
    if (listings.count) {
        fputs("<h2>Source</h2>\n", output);
    }
    if (json_array_size(lines)) {
        fputs("<p class=\"aside\">Counts are sums over the whole run, with any sweep. A red line "
              "has a "
              "finding. An amber one wastes sectors or passes, or splits a warp.</p>\n",
              output);
    }
    write_listings(listings, output);
    fputs("</body>\n</html>\n", output);
    fclose(output);

    replace_file(session->options->report, page);
    free(page);
    log_message(LOG_INFO, "wrote %s", session->options->report);
}
