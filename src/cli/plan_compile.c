/* From a plan to nvcc's commands, and through the cache to a program. */
#include "cli/cache.h"
#include "cli/plan.h"
#include "config.h"
#include "course/places.h"
#include "support/files.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *include_flag(const char *folder)
{
    return format_text("-I%s", source_path(folder));
}

static TextList nvcc_command(const Plan *plan)
{
    int arch = plan->backend->arch;
    const char *target = format_text("%d%s", arch, arch == 90 ? "a" : "");
    TextList command = {0};
    list_add(&command, cuda_toolkit()->nvcc);
    list_add_all(&command, split_text(WARPWISE_DEVICE_FLAGS, ";"));
    /* Machine code for the card and for ptxas's checks, and PTX for the simulator. */
    list_add(&command, format_text("-gencode=arch=compute_%s,code=[sm_%s,compute_%s]", target,
                                   target, target));
    list_add(&command, plan->options->debug ? "-G" : "-lineinfo");
    if (plan->is_relocatable) {
        list_add(&command, "-rdc=true");
    }
    list_add_all(&command, plan->options->nvcc_flags);
    return command;
}

/* The library finds its headers without the user's -I, and so keeps the objects that lessons use.
 */
static TextList compile_flags_for(const Options *options, const char *source)
{
    bool is_library = starts_with(source, source_path("src/kernels/"));
    TextList flags = {0};
    for (size_t i = 0; i < options->compile_flags.count; i++) {
        if (!is_library || !starts_with(options->compile_flags.items[i], "-I")) {
            list_add(&flags, options->compile_flags.items[i]);
        }
    }
    return flags;
}

static Product object_for(const Plan *plan, const char *source, bool is_own)
{
    Product object = {.label = name_of(source), .command = nvcc_command(plan), .is_compiled = true};
    const Options *options = plan->options;
    TextList compile_flags = is_own ? options->compile_flags : compile_flags_for(options, source);
    if (is_own || compile_flags.count || options->nvcc_flags.count) {
        object.working_folder = getcwd(NULL, 0);
        check_for_nvcc(object.working_folder ? object.working_folder : "", SHELL_CHARACTERS);
    }
    if (!is_own) {
        list_add_all(&object.command, split_text(WARPWISE_COURSE_FLAGS, ";"));
        list_add(&object.command, include_flag("src"));
        list_add(&object.command, include_flag(COPIED_LESSON_INCLUDE));
    } else if (plan->is_answer) {
        list_add(&object.command, include_flag("src"));
        list_add(&object.command, format_text("-I%s", plan->lesson_folder));
    }
    if (!is_own && ends_with(source, ".c")) {
        list_add(&object.command, "-Xcompiler=" WARPWISE_C_FLAG);
    }
    /* The library and the harness use no extra, and so stay shared between lessons. */
    if (!starts_with(source, source_path("src/")) ||
        starts_with(source, source_path(MPI_SOURCES))) {
        list_add_all(&object.command, plan->extra_flags);
    }
    list_add_all(&object.command, compile_flags);
    list_add(&object.command, include_flag("include"));
    list_add(&object.command, "-Xptxas=-v");
    list_add(&object.command, "-c");
    list_add(&object.command, source_argument(source));
    check_source_path(source);
    cache_locate(&object, "object.o");
    return object;
}

/* The report on resources is for the simulator, unless the user has asked ptxas for something. */
static void show_messages(const Plan *plan, const Product *product)
{
    const char *flags = list_join(plan->options->nvcc_flags, " ");
    bool wants_report = strstr(flags, "ptxas") || strstr(flags, "-usage");
    TextList lines = split_lines(cache_messages(product));
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        bool is_report = starts_with(line, "ptxas info") || strstr(line, " bytes stack frame");
        if (wants_report || !is_report) {
            fprintf(stderr, "%s\n", line);
        }
    }
}

static bool report_build(const Plan *plan, const Product *products, size_t count, bool made)
{
    for (size_t i = 0; i < count; i++) {
        show_messages(plan, &products[i]);
    }
    if (!made && !plan->is_answer) {
        fail(EXIT_BAD_INPUT, "the build of %s failed", plan->name);
    }
    return made;
}

/* The files that the user's -L and -l name, so that a rebuilt library is linked again. */
static TextList named_libraries(TextList flags)
{
    TextList files = {0};
    for (size_t folder = 0; folder < flags.count; folder++) {
        for (size_t name = 0; starts_with(flags.items[folder], "-L") && name < flags.count;
             name++) {
            const char *path =
                format_text("%s/lib%s.a", flags.items[folder] + 2, flags.items[name] + 2);
            if (starts_with(flags.items[name], "-l") && is_file(path)) {
                list_add(&files, path);
            }
        }
    }
    return files;
}

static Executable link_objects(const Plan *plan, const Product *objects, size_t count)
{
    Product program = {.label = plan->name, .command = nvcc_command(plan)};
    TextList reports = {0};
    for (size_t i = 0; i < count; i++) {
        list_add(&program.inputs, objects[i].path);
        /* An answer's budget is held against this report, so the judge's kernels stay out of it. */
        if (!plan->own_sources.count || i < plan->own_sources.count) {
            list_add(&reports, cache_messages(&objects[i]));
        }
    }
    list_add_all(&program.inputs, plan->archives);
    list_add_all(&program.command, program.inputs);
    list_add_all(&program.command, plan->link_flags);
    list_add_all(&program.inputs, named_libraries(plan->link_flags));
    TextList folders = {0};
    list_add_all(&folders, plan->library_folders);
    list_add(&folders, cuda_toolkit()->libraries);
    for (size_t i = 0; i < folders.count; i++) {
        check_for_nvcc(folders.items[i], SHELL_CHARACTERS ",");
        /* A RUNPATH, which LD_LIBRARY_PATH overrides: that is how the simulator steps in. */
        list_add(&program.command,
                 format_text("-Xlinker=--enable-new-dtags,-rpath,\"%s\"", folders.items[i]));
        list_add(&program.command, format_text("-L%s", folders.items[i]));
    }
    list_add(&program.command, format_text("-L%s/link", simulator_folder()));
    if (plan->is_shared_library) {
        list_add(&program.command, "-shared");
    }
    cache_locate(&program, format_text("%s%s", plan->name, plan->is_shared_library ? ".so" : ""));
    if (!report_build(plan, &program, 1, cache_make(&program, 1))) {
        return (Executable){NULL, NULL};
    }

    Executable executable = {program.path, scratch_file()};
    write_file(executable.resources, list_join(reports, ""));
    return executable;
}

static Product *objects_for(const Plan *plan)
{
    size_t own = plan->own_sources.count;
    size_t count = own + plan->course_sources.count;
    Product *objects = allocate(count, sizeof *objects);
    for (size_t i = 0; i < count; i++) {
        const char *source =
            i < own ? plan->own_sources.items[i] : plan->course_sources.items[i - own];
        objects[i] = object_for(plan, source, i < own);
    }
    return objects;
}

/* A kernel that calls the runtime needs relocatable code. This finds an object whose latest compile
 * said so, and gives `count` if there is none. */
static size_t first_in_need_of_linking(const Product *objects, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *messages = cache_messages(&objects[i]);
        if (strstr(messages, "requires separate compilation mode") ||
            strstr(messages, "Unresolved extern function")) {
            return i;
        }
    }
    return count;
}

static bool are_sources(TextList paths)
{
    for (size_t i = 0; i < paths.count; i++) {
        const char *problem = source_problem(paths.items[i]);
        if (problem) {
            log_message(LOG_ERROR, "%s: %s", paths.items[i], problem);
            return false;
        }
    }
    return true;
}

Executable compile_plan(Plan plan)
{
    bool is_readable = are_sources(plan.own_sources) && are_sources(plan.course_sources);
    if (!report_build(&plan, NULL, 0, is_readable)) {
        return (Executable){NULL, NULL};
    }
    check_for_nvcc(source_path(""), SHELL_CHARACTERS ",");
    check_for_nvcc(cache_folder(), SHELL_CHARACTERS);
    check_for_nvcc(list_join(plan.options->compile_flags, " "), "$`\n");
    check_for_nvcc(list_join(plan.extra_flags, " "), SHELL_CHARACTERS ",");
    check_for_nvcc(list_join(plan.link_flags, " "), SHELL_CHARACTERS ";&|<>()'");
    size_t count = plan.own_sources.count + plan.course_sources.count;
    Product *objects = objects_for(&plan);
    /* Only a failed compile can tell, but it need not fail again while the source is the same. */
    size_t needy = first_in_need_of_linking(objects, count);
    Plan relocatable = plan;
    relocatable.is_relocatable = true;
    if (!plan.is_relocatable && needy < count &&
        cache_is_fresh(&objects_for(&relocatable)[needy])) {
        return compile_plan(relocatable);
    }
    bool made = cache_make(objects, count);
    if (!made && !plan.is_relocatable && first_in_need_of_linking(objects, count) < count) {
        return compile_plan(relocatable);
    }
    if (!report_build(&plan, objects, count, made)) {
        return (Executable){NULL, NULL};
    }
    return link_objects(&plan, objects, count);
}
