#include "course/experiment.h"

#include "course/places.h"
#include "support/files.h"
#include "support/output.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define GLOBAL_KEYS                                                                                \
    "device log_level log_file warmup min_repeats max_repeats noise max_seconds cold_cache"

/* A value, and how far up the layers it was given. The user's layers are above zero. */
typedef struct Layered {
    Value value;
    int layer;
} Layered;

typedef struct Loader {
    const LessonInfo *lesson;
    Experiment *experiment;
    const char *section; /* "gpu" or "sim" */
    Layered settings[MAX_SETTINGS];
    Layered sweep;
    int layer;
} Loader;

static TextList setting_names(const LessonInfo *lesson)
{
    TextList names = {0};
    for (size_t i = 0; i < lesson->setting_count; i++) {
        list_add(&names, lesson->settings[i].name);
    }
    return names;
}

static int64_t setting_value(const Setting *setting, Value value)
{
    int64_t number = value_integer(value, setting->least, setting->most);
    if (setting->is_power_of_two && number & (number - 1)) {
        value_fail(value, "%s must be a power of two, not %s", value.name, value_text(value));
    }
    return number;
}

static void check_setting(const LessonInfo *lesson, Value values)
{
    if (!value_item_count(values)) {
        value_fail(values, "%s needs at least one value", values.name);
    }
    for (size_t i = 0; i < value_item_count(values); i++) {
        setting_value(&lesson->settings[lesson_setting_index(lesson, values.name)],
                      value_item(values, i));
    }
}

static void check_sweep(const LessonInfo *lesson, Value sweep)
{
    for (size_t i = 0; i < value_item_count(sweep); i++) {
        Value entry = value_item(sweep, i);
        value_check_keys(entry, setting_names(lesson));
        for (size_t k = 0; k < entry.node->count; k++) {
            check_setting(lesson, value_child(entry, k));
        }
    }
}

static void apply_global(Experiment *experiment, Value value)
{
    Method *method = &experiment->method;
    if (text_equals(value.name, "device")) {
        experiment->device = (int)value_integer(value, 0, 255);
    } else if (text_equals(value.name, "log_level")) {
        experiment->log_level = (LogLevel)value_choice(value, log_level_names, LOG_LEVELS);
    } else if (text_equals(value.name, "log_file")) {
        experiment->log_file = value_text(value);
    } else if (text_equals(value.name, "warmup")) {
        method->warmup = (int)value_integer(value, 0, 1000);
    } else if (text_equals(value.name, "min_repeats")) {
        method->min_repeats = (int)value_integer(value, 1, 10000);
    } else if (text_equals(value.name, "max_repeats")) {
        method->max_repeats = (int)value_integer(value, 1, 10000);
    } else if (text_equals(value.name, "noise")) {
        method->noise = value_real(value, 0, 1);
    } else if (text_equals(value.name, "max_seconds")) {
        method->max_seconds = value_real(value, 0, 3600);
    } else {
        method->cold_cache = value_flag(value);
    }
}

static void apply_value(Loader *loader, Value value)
{
    int setting = loader->lesson ? lesson_setting_index(loader->lesson, value.name) : -1;
    if (setting >= 0) {
        check_setting(loader->lesson, value);
        loader->settings[setting] = (Layered){value, loader->layer};
    } else if (loader->lesson && text_equals(value.name, "sweep")) {
        check_sweep(loader->lesson, value);
        loader->sweep = (Layered){value, loader->layer};
    } else if (text_equals(value.name, "rungs")) {
        value_texts(value);
        loader->experiment->rungs = value;
    } else {
        apply_global(loader->experiment, value);
    }
}

static void apply_map(Loader *loader, Value map, TextList keys)
{
    value_check_keys(map, keys);
    for (size_t i = 0; i < map.node->count; i++) {
        Value value = value_child(map, i);
        if (!text_equals(value.name, "gpu") && !text_equals(value.name, "sim")) {
            apply_value(loader, value);
        }
    }
}

static TextList keys_for(const LessonInfo *lesson, const char *more)
{
    TextList keys = lesson ? setting_names(lesson) : (TextList){0};
    list_add_all(&keys, split_text(lesson ? "sweep rungs " GLOBAL_KEYS : GLOBAL_KEYS, " "));
    list_add_all(&keys, split_text(more, " "));
    return keys;
}

/* `lesson` is NULL for a file that every lesson reads. The other machine's section is checked too.
 */
static void apply_layer(Loader *loader, Value map, const LessonInfo *lesson)
{
    apply_map(loader, map, keys_for(lesson, "gpu sim"));
    for (size_t i = 0; i < map.node->count; i++) {
        Value section = value_child(map, i);
        Loader other = *loader;
        other.experiment = &(Experiment){0};
        if (text_equals(section.name, "gpu") || text_equals(section.name, "sim")) {
            bool applies = text_equals(section.name, loader->section);
            apply_map(applies ? loader : &other, section, keys_for(lesson, ""));
        }
    }
}

/* Adds a point for each combination of the values, from setting `first` on. */
static void expand(Loader *loader, const Value *values, size_t first, Point point)
{
    Experiment *experiment = loader->experiment;
    if (first == loader->lesson->setting_count) {
        if (experiment->point_count == MAX_POINTS) {
            fail(EXIT_BAD_INPUT, "the sweep has more than %d combinations", MAX_POINTS);
        }
        experiment->points[experiment->point_count++] = point;
        return;
    }
    if (!values[first].node) {
        expand(loader, values, first + 1, point);
    }
    for (size_t i = 0; i < value_item_count(values[first]); i++) {
        point.values[first] =
            setting_value(&loader->lesson->settings[first], value_item(values[first], i));
        expand(loader, values, first + 1, point);
    }
}

/* An entry gives way when a higher layer has chosen one of its settings. */
static void expand_sweep_entry(Loader *loader, Value entry)
{
    Point point = loader->experiment->points[0];
    Value values[MAX_SETTINGS] = {0};
    point.swept = 0;
    for (size_t i = 0; i < loader->lesson->setting_count; i++) {
        values[i] = value_find(entry, loader->lesson->settings[i].name);
        if (values[i].node && loader->settings[i].layer > loader->sweep.layer) {
            return;
        }
        point.swept |= values[i].node ? 1u << i : 0;
    }
    point.chosen |= loader->sweep.layer > 0 ? point.swept : 0;
    expand(loader, values, 0, point);
}

static void list_points(Loader *loader)
{
    const LessonInfo *lesson = loader->lesson;
    Value values[MAX_SETTINGS] = {0};
    Point point = {0};
    for (size_t i = 0; i < lesson->setting_count; i++) {
        values[i] = loader->settings[i].value;
        if (!values[i].node) {
            fail(EXIT_BAD_INPUT, "%s/experiment.yaml gives no value for %s", lesson->folder,
                 lesson->settings[i].name);
        }
        point.swept |= value_item_count(values[i]) > 1 ? 1u << i : 0;
        point.chosen |= loader->settings[i].layer > 0 ? 1u << i : 0;
    }
    expand(loader, values, 0, point);
    for (size_t i = 0; i < value_item_count(loader->sweep.value); i++) {
        expand_sweep_entry(loader, value_item(loader->sweep.value, i));
    }
}

/* The settings are read more than once, and by more than one process. */
static Value value_of_config(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
        fail(EXIT_BAD_INPUT, "--config needs a file, and %s is a pipe", path);
    }
    return value_of_file(path);
}

Experiment *experiment_load(const LessonInfo *lesson, Overrides overrides, bool on_simulator)
{
    Loader loader = {lesson, allocate(1, sizeof(Experiment)), on_simulator ? "sim" : "gpu"};
    apply_layer(&loader, value_of_file(source_path("lessons/settings.yaml")), NULL);
    const char *own = format_text("%s/settings.yaml", xdg_folder("XDG_CONFIG_HOME", ".config"));
    if (is_file(own)) {
        apply_layer(&loader, value_of_file(own), NULL);
    }
    if (lesson) {
        apply_layer(&loader, value_of_file(format_text("%s/experiment.yaml", lesson->folder)),
                    lesson);
    }
    for (size_t i = 0; i < overrides.files.count; i++) {
        loader.layer++;
        apply_layer(&loader, value_of_config(overrides.files.items[i]), lesson);
    }
    loader.layer++;
    for (size_t i = 0; i < overrides.assignments.count; i++) {
        apply_layer(&loader, value_of_assignment(overrides.assignments.items[i]), lesson);
    }
    if (lesson) {
        list_points(&loader);
    }
    return loader.experiment;
}

/* Nobody has asked for this one, so the run goes on without it if need be. */
static void start_usual_log(const char *name)
{
    const char *folder = format_text("%s/logs", xdg_folder("XDG_STATE_HOME", ".local/state"));
    const char *path = format_text("%s/%s.log", folder, name);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > 1 << 20) {
        rename(path, format_text("%s.old", path));
    }
    if (!try_making_folders(folder) || !log_open(path)) {
        log_message(LOG_WARNING, "cannot write the log %s: %s. XDG_STATE_HOME moves it", path,
                    strerror(errno));
    }
}

void experiment_start_log(const Experiment *experiment, const char *name)
{
    log_set_level(experiment->log_level);
    const char *path = experiment->log_file;
    if (!*path) {
        start_usual_log(name);
        return;
    }
    check_output(path, OUTPUT_LOG);
    if (!log_open(path)) {
        fail(EXIT_BAD_INPUT, "cannot write the log %s: %s", path, strerror(errno));
    }
}

bool experiment_wants_rung(const Experiment *experiment, const char *name)
{
    return !value_item_count(experiment->rungs) || list_has(value_texts(experiment->rungs), name);
}

void experiment_check_rungs(const Experiment *experiment, TextList names)
{
    for (size_t i = 0; i < value_item_count(experiment->rungs); i++) {
        Value rung = value_item(experiment->rungs, i);
        if (!list_has(names, value_text(rung))) {
            value_fail(rung, "there is no rung '%s'%s; the rungs are %s", value_text(rung),
                       suggestion(value_text(rung), names), list_join(names, ", "));
        }
    }
}

json_t *point_record(const LessonInfo *lesson, const Point *point)
{
    json_t *settings = json_object();
    json_t *swept = json_array();
    for (size_t i = 0; i < lesson->setting_count; i++) {
        json_object_set_new(settings, lesson->settings[i].name, json_integer(point->values[i]));
        if (point->swept >> i & 1) {
            json_array_append_new(swept, json_string(lesson->settings[i].name));
        }
    }
    return json_pack("{s:o, s:o}", "settings", settings, "swept", swept);
}
