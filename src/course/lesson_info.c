#include "course/lesson_info.h"

#include "course/arch.h"
#include "course/extras.h"
#include "course/places.h"
#include "course/values.h"
#include "support/files.h"

#include <string.h>

const char *slug_of(const char *folder)
{
    const char *name = name_of(folder);
    size_t digits = strspn(name, "0123456789");
    return digits && name[digits] == '-' ? name + digits + 1 : name;
}

TextList lesson_folders(void)
{
    TextList folders = find_paths(source_path("lessons"), "*/*/lesson.yaml");
    for (size_t i = 0; i < folders.count; i++) {
        folders.items[i] = folder_of(folders.items[i]);
    }
    return folders;
}

static void read_settings(LessonInfo *lesson, Value settings)
{
    if (!value_is_map(settings) || settings.node->count > MAX_SETTINGS) {
        value_fail(settings, "settings must map at most %d names to their limits", MAX_SETTINGS);
    }
    for (size_t i = 0; i < settings.node->count; i++) {
        Value limits = value_child(settings, i);
        value_check_keys(limits, split_text("min max power_of_two", " "));
        Setting *setting = &lesson->settings[lesson->setting_count++];
        setting->name = limits.name;
        setting->least = value_integer(value_require(limits, "min"), 0, INT64_MAX - 1);
        setting->most = value_integer(value_require(limits, "max"), setting->least, INT64_MAX - 1);
        setting->is_power_of_two = value_flag(value_find(limits, "power_of_two"));
    }
}

static void read_optional_sources(LessonInfo *lesson, Value list)
{
    lesson->optional_count = value_item_count(list);
    lesson->optional = allocate(lesson->optional_count, sizeof *lesson->optional);
    for (size_t i = 0; i < lesson->optional_count; i++) {
        Value item = value_item(list, i);
        value_check_keys(item, split_text("source libraries use packages", " "));
        lesson->optional[i] = (OptionalSource){
            .source = value_text(value_require(item, "source")),
            .libraries = value_texts(value_require(item, "libraries")),
            .use = value_text(value_require(item, "use")),
            .packages = value_text(value_require(item, "packages")),
        };
    }
}

static TextList read_needs(Value list)
{
    for (size_t i = 0; i < value_item_count(list); i++) {
        TextList known = extra_names();
        value_choice(value_item(list, i), known.items, known.count);
    }
    return value_texts(list);
}

static const char *read_arch_need(Value need)
{
    if (need.node && !is_arch_need(value_text(need))) {
        value_fail(need, "needs_arch must be " ARCH_NEEDS);
    }
    return need.node ? value_text(need) : NULL;
}

LessonInfo lesson_info_load(const char *folder)
{
    static const char *const difficulties[] = {"beginner", "intermediate", "advanced"};
    Value file = value_of_file(format_text("%s/lesson.yaml", folder));
    value_check_keys(
        file, split_text("summary difficulty minutes needs_gpu needs_arch needs program library "
                         "libraries vendor_libraries simulated_cards hip mpi script "
                         "application optional settings hints budget host_only simulator_only",
                         " "));
    Value difficulty = value_require(file, "difficulty");
    Value cards = value_find(file, "simulated_cards");
    Value script = value_find(file, "script");
    LessonInfo lesson = {
        .folder = folder,
        .slug = slug_of(folder),
        .part = name_of(folder_of(folder)),
        .summary = value_text(value_require(file, "summary")),
        .difficulty = difficulties[value_choice(difficulty, difficulties, COUNT_OF(difficulties))],
        .minutes = (int)value_integer(value_require(file, "minutes"), 1, 6000),
        .needs_gpu = value_flag(value_find(file, "needs_gpu")),
        .needs_arch = read_arch_need(value_find(file, "needs_arch")),
        .needs = read_needs(value_find(file, "needs")),
        .is_program = value_flag(value_find(file, "program")),
        .is_mpi = value_flag(value_find(file, "mpi")),
        .is_hip = value_flag(value_find(file, "hip")),
        .script = script.node ? value_text(script) : NULL,
        .library = value_texts(value_find(file, "library")),
        .source = is_file(format_text("%s/lesson.c", folder)) ? "lesson.c" : "lesson.cu",
        .libraries = value_texts(value_find(file, "libraries")),
        .simulated_cards = cards.node ? (int)value_integer(cards, 1, 8) : 1,
        .vendor_libraries = value_texts(value_find(file, "vendor_libraries")),
        .application = value_texts(value_find(file, "application")),
        .hints = value_texts(value_find(file, "hints")),
        .budget = value_find(file, "budget"),
        .is_simulator_only = value_flag(value_find(file, "simulator_only")),
        .is_host_only = value_flag(value_find(file, "host_only")),
    };
    if (value_find(file, "settings").node) {
        read_settings(&lesson, value_find(file, "settings"));
    }
    if ((lesson.is_hip || lesson.script) && !lesson.is_program) {
        value_fail(lesson.script ? script : value_find(file, "hip"), "this needs program: true");
    }
    if (lesson.is_mpi && (!lesson.is_program || !list_has(lesson.needs, "mpi") ||
                          lesson_setting_index(&lesson, "ranks") < 0)) {
        value_fail(value_find(file, "mpi"),
                   "this needs program: true, mpi among the needs, and a setting named ranks");
    }
    read_optional_sources(&lesson, value_find(file, "optional"));
    return lesson;
}

int lesson_setting_index(const LessonInfo *lesson, const char *name)
{
    for (size_t i = 0; i < lesson->setting_count; i++) {
        if (text_equals(lesson->settings[i].name, name)) {
            return (int)i;
        }
    }
    return -1;
}

const char *lesson_record_path(const LessonInfo *lesson, const char *backend)
{
    return format_text("%s/records/%s.json", lesson->folder, backend);
}

json_t *lesson_record(const LessonInfo *lesson, const char *backend)
{
    return json_load_file(lesson_record_path(lesson, backend), 0, NULL);
}
