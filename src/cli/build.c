#include "cli/build.h"

#include "cli/amd.h"
#include "cli/plan.h"
#include "commands/handover.h"
#include "config.h"
#include "course/extras.h"
#include "course/places.h"
#include "support/files.h"

#include <string.h>

static bool has_vendor_rung(const LessonInfo *lesson, const Backend *backend)
{
    return !backend->is_simulator && is_file(format_text("%s/vendor.cu", lesson->folder)) &&
           has_libraries(lesson->vendor_libraries);
}

static void plan_application(Plan *plan, const LessonInfo *lesson)
{
    TextList sources = {0};
    list_add_all(&sources, lesson->application);
    for (size_t i = 0; i < lesson->optional_count; i++) {
        if (has_libraries(lesson->optional[i].libraries)) {
            list_add(&sources, lesson->optional[i].source);
            add_libraries(plan, lesson->optional[i].libraries);
        }
    }
    for (size_t i = 0; i < sources.count; i++) {
        list_add(&plan->course_sources, format_text("%s/%s", lesson->folder, sources.items[i]));
    }
    if (lesson->application.count) {
        list_add_all(&plan->link_flags, split_text(WARPWISE_IMAGE_LINK, ";"));
    }
}

static Plan plan_lesson(const LessonInfo *lesson, const char *source, const Backend *backend,
                        const Options *options)
{
    Plan plan = {.name = lesson->slug, .options = options, .backend = backend};
    if (has_vendor_rung(lesson, backend)) {
        list_add(&plan.course_sources, format_text("%s/vendor.cu", lesson->folder));
        add_libraries(&plan, lesson->vendor_libraries);
    }
    add_libraries(&plan, lesson->needs);
    add_libraries(&plan, lesson->libraries);
    for (size_t i = 0; i < lesson->library.count; i++) {
        add_operation(&plan, lesson->library.items[i]);
    }
    list_add(&plan.course_sources, format_text("%s/%s", lesson->folder, source));
    plan_application(&plan, lesson);
    add_link_flags(&plan, options->link_flags);
    plan.is_shared_library = lesson->script;
    if (!lesson->is_program || lesson->library.count) {
        add_course_sources(&plan, find_paths(source_path("src/kernels"), "*.c"));
    }
    if (!lesson->is_program) {
        list_add(&plan.course_sources, source_path("src/harness/probes.cu"));
        list_add(&plan.archives, archive_path("libharness.a"));
        list_add_all(&plan.link_flags, split_text(WARPWISE_HARNESS_LINK, ";"));
    }
    return plan;
}

Executable build_lesson(const LessonInfo *lesson, const Backend *backend, const Options *options)
{
    if (backend->amd_arch) {
        return build_for_amd(lesson, backend, options);
    }
    return compile_plan(plan_lesson(lesson, lesson->source, backend, options));
}

Executable build_answer(const LessonInfo *judge, const char *file, const Backend *backend,
                        const Options *options)
{
    Plan plan = plan_lesson(judge, "judge.c", backend, options);
    list_add(&plan.own_sources, file);
    plan.is_answer = true;
    plan.lesson_folder = folder_of(judge->folder);
    return compile_plan(plan);
}

Executable build_files(TextList files, const Backend *backend, const Options *options)
{
    const char *name = name_of(files.items[0]);
    const char *stem = format_text("%.*s", (int)(strrchr(name, '.') - name), name);
    Plan plan = {.name = name[0] == '.' ? "program" : stem,
                 .options = options,
                 .backend = backend,
                 .own_sources = files};
    int device_files = 0;
    for (size_t i = 0; i < files.count; i++) {
        device_files += ends_with(files.items[i], ".cu");
    }
    plan.is_relocatable = device_files > 1; /* one may call a device function of another */
    add_link_flags(&plan, options->link_flags);
    return compile_plan(plan);
}

Executable build_commands(const char *architecture, const Backend *backend, const Options *options)
{
    Plan plan = {.name = architecture, .options = options, .backend = backend};
    list_add(&plan.archives, archive_path("libcommands.a"));
    add_link_flag(&plan, format_text("-lwarpwise-models:%s", architecture));
    add_link_flags(&plan, options->link_flags);
    if (is_language_model_name(architecture)) {
        list_add(&plan.link_flags, "-Xlinker=-u,run_generate");
    }
    return compile_plan(plan);
}
