#include "cli/catalog.h"

#include "cli/commands.h"
#include "cli/exercise.h"
#include "course/extras.h"
#include "support/files.h"
#include "support/table.h"

#include <stdlib.h>
#include <string.h>

TextList lesson_slugs(void)
{
    TextList slugs = lesson_folders();
    for (size_t i = 0; i < slugs.count; i++) {
        slugs.items[i] = slug_of(slugs.items[i]);
    }
    return slugs;
}

LessonInfo find_lesson(const char *name)
{
    TextList folders = lesson_folders();
    for (size_t i = 0; i < folders.count; i++) {
        if (text_equals(slug_of(folders.items[i]), name)) {
            return lesson_info_load(folders.items[i]);
        }
    }
    if (is_file(format_text("%s/lesson.yaml", name))) {
        return lesson_info_load(realpath(name, NULL));
    }
    if (is_file(format_text("%s.cu", name))) {
        fail(EXIT_BAD_INPUT, "there is no lesson '%s' (did you mean the file %s.cu?)", name, name);
    }
    if (is_folder(name)) {
        fail(EXIT_BAD_INPUT,
             "the folder %s has no lesson.yaml; to run your own code, name its files", name);
    }
    fail(EXIT_BAD_INPUT, "there is no lesson '%s'%s; warpwise list shows them all", name,
         suggestion(name, lesson_slugs()));
}

TextList chosen_lessons(const Options *options)
{
    if (options->all == (options->operands.count > 0)) {
        fail(EXIT_BAD_INPUT, "%s needs either lessons or --all", options->command);
    }
    for (size_t i = 0; i < options->operands.count; i++) {
        find_lesson(options->operands.items[i]);
    }
    return options->all ? lesson_slugs() : options->operands;
}

const char *next_lesson(const LessonInfo *lesson)
{
    TextList folders = lesson_folders();
    for (size_t i = 0; i + 1 < folders.count; i++) {
        if (text_equals(folders.items[i], lesson->folder)) {
            return slug_of(folders.items[i + 1]);
        }
    }
    return NULL;
}

static const char *needs_text(const LessonInfo *lesson)
{
    TextList needs = {0};
    list_add(&needs, lesson->needs_gpu ? "a GPU" : "no GPU");
    list_add_all(&needs, extra_titles(lesson->needs));
    return list_join(needs, "; ");
}

int command_list(const Options *options)
{
    if (options->operands.count) {
        fail(EXIT_BAD_INPUT, "list takes no arguments");
    }
    TextList folders = lesson_folders();
    Table table = {0};
    const char *part = NULL;
    for (size_t i = 0; i < folders.count; i++) {
        LessonInfo lesson = lesson_info_load(folders.items[i]);
        table_add_row(&table);
        table_set_text(&table, "part", text_equals(part, lesson.part) ? "" : lesson.part);
        table_set_text(&table, "lesson", lesson.slug);
        table_set_text(&table, "difficulty", lesson.difficulty);
        table_set_number(&table, "time", format_text("%d min", lesson.minutes));
        table_set_text(&table, "needs", needs_text(&lesson));
        table_set_text(&table, "exercise", progress_text(&lesson));
        table_set_text(&table, "about", lesson.summary);
        part = lesson.part;
    }
    table_print(&table, TABLE_TEXT, stdout);
    return EXIT_OK;
}
