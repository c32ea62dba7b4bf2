#include "docs/regions.h"

#include "course/extras.h"
#include "course/lesson_info.h"
#include "course/plot.h"
#include "course/results.h"
#include "support/files.h"

#include <string.h>

typedef const char *Writer(TextList words, Page *page, FILE *output);

static const char *write_about(TextList words, Page *page, FILE *output)
{
    (void)words;
    LessonInfo lesson = lesson_info_load(page->folder);
    const char *needs = lesson.needs_gpu ? "a GPU" : "no GPU";
    if (lesson.needs.count) {
        needs = format_text("%s, and %s", list_join(extra_titles(lesson.needs), ", "), needs);
    }
    fprintf(
        output,
        "Difficulty: %s. Time: about %d minutes. It needs %s. Run it with `./warpwise run %s`.\n",
        lesson.difficulty, lesson.minutes, needs, lesson.slug);
    return NULL;
}

static const char *write_code(TextList words, Page *page, FILE *output)
{
    const char *source = read_text_file(format_text("%s/%s", page->folder, words.items[1]));
    if (!source) {
        return format_text("cannot read %s", words.items[1]);
    }
    bool is_python = ends_with(words.items[1], ".py");
    fputs(is_python ? "```python\n" : "```c\n", output);
    for (size_t i = 2; i < words.count; i++) {
        const char *definition =
            (is_python ? quote_python : quote_definition)(source, words.items[i]);
        if (!definition) {
            return format_text("%s does not define %s", words.items[1], words.items[i]);
        }
        fprintf(output, "%s%s\n", i > 2 ? "\n" : "", definition);
    }
    fputs("```\n", output);
    return NULL;
}

static const char *write_text(TextList words, Page *page, FILE *output)
{
    const char *text = read_text_file(format_text("%s/%s", page->folder, words.items[1]));
    if (!text) {
        return format_text("cannot read %s", words.items[1]);
    }
    fprintf(output, "```text\n%s%s```\n", text, ends_with(text, "\n") ? "" : "\n");
    return NULL;
}

/* "gpu" and "sim" are the page's own records; anything else is a path from its folder. */
static const char *record_path(const char *name)
{
    return ends_with(name, ".json") ? name : format_text("records/%s.json", name);
}

/* Leaves in the record only the rungs whose names start with the prefix. False if none does. */
static bool keep_rungs(json_t *record, const char *prefix)
{
    json_t *rungs = json_object_get(record, "rungs");
    for (size_t i = json_array_size(rungs); i > 0; i--) {
        const char *name = text_at(json_array_get(rungs, i - 1), "name");
        if (!name || !starts_with(name, prefix)) {
            json_array_remove(rungs, i - 1);
        }
    }
    return json_array_size(rungs) > 0;
}

/* words[first] names the record, and a word after it the rungs to show. Returns any complaint. */
static const char *load_record(TextList words, size_t first, const Page *page, json_t **record)
{
    const char *path = record_path(words.items[first]);
    const char *prefix = words.count > first + 1 ? words.items[first + 1] : NULL;
    *record = json_load_file(format_text("%s/%s", page->folder, path), 0, NULL);
    if (!*record) {
        return format_text("cannot read %s: `warpwise record` writes it", path);
    }
    if (prefix && !keep_rungs(*record, prefix)) {
        return format_text("%s has no rung that starts with %s", path, prefix);
    }
    return NULL;
}

static const char *write_record(TextList words, Page *page, FILE *output)
{
    json_t *record = NULL;
    const char *complaint = load_record(words, 1, page, &record);
    if (complaint) {
        return complaint;
    }
    if (text_equals(words.items[0], "table")) {
        results_print_ladder(record, NULL, TABLE_MARKDOWN, output);
    } else {
        results_print_sweep(record, TABLE_MARKDOWN, output);
    }
    return NULL;
}

/* Paragraphs are parted by an empty line. NULL if none starts so. */
static const char *paragraph_starting(const char *text, const char *start)
{
    for (;;) {
        text += strspn(text, "\n");
        const char *gap = strstr(text, "\n\n");
        if (starts_with(text, start)) {
            return gap ? format_text("%.*s\n", (int)(gap - text), text) : text;
        }
        if (!gap) {
            return NULL;
        }
        text = gap;
    }
}

static const char *write_output(TextList words, Page *page, FILE *output)
{
    json_t *record = NULL;
    const char *complaint = load_record((TextList){words.items, 2}, 1, page, &record);
    if (complaint) {
        return complaint;
    }
    const char *text = text_at(record, "output");
    if (!text) {
        return "only a lesson with its own main or an application has output";
    }
    if (words.count > 2) {
        const char *start = list_join((TextList){words.items + 2, words.count - 2}, " ");
        text = paragraph_starting(text, start);
        if (!text) {
            return format_text("no paragraph of the output starts with '%s'", start);
        }
    }
    fprintf(output, "```text\n%s```\n", text);
    return NULL;
}

static const char *write_plot(TextList words, Page *page, FILE *output)
{
    const Plot *plot = plot_named(words.items[1]);
    if (!plot) {
        return "a plot is a ladder, a sweep or a roofline";
    }
    json_t *record = NULL;
    const char *complaint = load_record(words, 2, page, &record);
    if (complaint) {
        return complaint;
    }
    const char *path = record_path(words.items[2]);
    const char *picture = plot_svg(plot, record);
    if (!picture) {
        return format_text("%s lacks what a %s plot needs: %s", path, plot->name, plot->needs);
    }
    int stem = (int)(strlen(path) - strlen(".json"));
    const char *part = words.count > 3 ? format_text("-%s", words.items[3]) : "";
    const char *link = format_text("%.*s-%s%s.svg", stem, path, plot->name, part);
    list_add(&page->picture_paths, format_text("%s/%s", page->folder, link));
    list_add(&page->pictures, picture);
    fprintf(output, "![%s](%s)\n", plot->title, link);
    return NULL;
}

static const char *write_lessons(TextList words, Page *page, FILE *output)
{
    (void)words;
    TextList files = find_paths(page->folder, "*/lesson.yaml");
    Table table = {0};
    for (size_t i = 0; i < files.count; i++) {
        LessonInfo lesson = lesson_info_load(folder_of(files.items[i]));
        table_add_row(&table);
        table_set_text(&table, "Lesson",
                       format_text("[%s](%s/README.md)", lesson.slug, name_of(lesson.folder)));
        table_set_text(&table, "About", lesson.summary);
        table_set_text(&table, "Difficulty", lesson.difficulty);
        table_set_number(&table, "Minutes", format_text("%d", lesson.minutes));
    }
    table_print(&table, TABLE_MARKDOWN, output);
    return NULL;
}

const char *write_region(TextList words, Page *page, FILE *output)
{
    static const struct {
        const char *kind;
        size_t least_words;
        Writer *write;
    } kinds[] = {{"about", 1, write_about},     {"code", 3, write_code},
                 {"table", 2, write_record},    {"sweep", 2, write_record},
                 {"output", 2, write_output},   {"plot", 3, write_plot},
                 {"lessons", 1, write_lessons}, {"text", 2, write_text}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (words.count >= kinds[i].least_words && text_equals(words.items[0], kinds[i].kind)) {
            return kinds[i].write(words, page, output);
        }
    }
    return "expected about, lessons, code FILE NAME..., text FILE, plot KIND RECORD, or table, "
           "sweep or output with a record";
}
