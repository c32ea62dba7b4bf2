/* From the names of libraries to the sources, archives and flags that they stand for. */
#include "cli/plan.h"
#include "config.h"
#include "course/extras.h"
#include "course/places.h"
#include "support/files.h"

#include <string.h>

#define ARCHITECTURES "src/models/architectures"

void add_course_sources(Plan *plan, TextList sources)
{
    for (size_t i = 0; i < sources.count; i++) {
        if (!list_has(plan->course_sources, sources.items[i])) {
            list_add(&plan->course_sources, sources.items[i]);
        }
    }
}

/* One operation of the library is the file of its name, and those that start with its name. */
void add_operation(Plan *plan, const char *name)
{
    const char *source = source_path(format_text("src/kernels/%s.cu", name));
    if (!is_file(source)) {
        fail(EXIT_BAD_INPUT, "the library has no operation '%s': there is no %s", name, source);
    }
    TextList sources = {0};
    list_add(&sources, source);
    list_add_all(&sources, find_paths(source_path("src/kernels"), format_text("%s_*.cu", name)));
    add_course_sources(plan, sources);
}

/* An architecture names the operations that it needs in lines " * Library: NAME...". */
static void add_architecture(Plan *plan, const char *name)
{
    const char *source = source_path(format_text(ARCHITECTURES "/%s.c", name));
    if (!is_file(source)) {
        fail(EXIT_BAD_INPUT, "there is no model '%s': there is no %s", name, source);
    }
    TextList lines = split_text(read_file(source, NULL), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        TextList words = split_text(lines.items[i], " ");
        for (size_t word = 2; starts_with(lines.items[i], " * Library:") && word < words.count;
             word++) {
            add_operation(plan, words.items[word]);
        }
    }
    /* The library refers to it weakly, which alone would leave it in the archive. */
    list_add(&plan->link_flags, format_text("-Xlinker=-u,%s_architecture", name));
}

static void add_models_archive(Plan *plan)
{
    if (!list_has(plan->archives, archive_path("libwarpwise-models.a"))) {
        list_add(&plan->archives, archive_path("libwarpwise-models.a"));
        list_add_all(&plan->link_flags, split_text(WARPWISE_MODELS_LINK, ";"));
    }
}

/* With no name, all the architectures. */
static void add_models(Plan *plan, const char *name)
{
    TextList sources = find_paths(source_path(ARCHITECTURES), "*.c");
    for (size_t i = 0; !name && i < sources.count; i++) {
        const char *file = name_of(sources.items[i]);
        add_architecture(plan, format_text("%.*s", (int)strcspn(file, "."), file));
    }
    if (name) {
        add_architecture(plan, name);
    }
    add_models_archive(plan);
}

static void add_extra(Plan *plan, const char *name)
{
    Installation extra = extra_find(name);
    list_add_all(&plan->extra_flags, extra.compile_flags);
    list_add_all(&plan->link_flags, extra.link_flags);
    list_add_all(&plan->library_folders, extra.library_folders);
}

/* NCCL goes in only where it can work. */
static void add_mpi(Plan *plan)
{
    const char *missing = missing_extra(split_text("mpi", " "));
    if (missing) {
        fail(EXIT_CANNOT_RUN, "%s %s", plan->name, missing);
    }
    add_extra(plan, "mpi");
    add_models_archive(plan);
    add_course_sources(plan, find_paths(source_path(MPI_SOURCES), "join.c"));
    add_course_sources(plan, find_paths(source_path(MPI_SOURCES), "sum_mpi.c"));
    if (!plan->backend->is_simulator && !extra_find("nccl").problem) {
        add_extra(plan, "nccl");
        add_course_sources(plan, find_paths(source_path(MPI_SOURCES), "sum_nccl.c"));
    }
}

/* -lwarpwise stands for all of the library's sources, and -lwarpwise:NAME for one operation's.
 * -lwarpwise-models and -lwarpwise-models:NAME do the same for the models, and
 * -lwarpwise-mpi for the ranks. */
void add_link_flag(Plan *plan, const char *flag)
{
    const char *name = strchr(flag, ':') ? strchr(flag, ':') + 1 : NULL;
    if (text_equals(flag, "-lwarpwise")) {
        add_course_sources(plan, find_paths(source_path("src/kernels"), "*.cu"));
    } else if (name && starts_with(flag, "-lwarpwise:")) {
        add_operation(plan, name);
    } else if (text_equals(flag, "-lwarpwise-models") || starts_with(flag, "-lwarpwise-models:")) {
        add_models(plan, name);
    } else if (text_equals(flag, "-lwarpwise-mpi")) {
        add_mpi(plan);
    } else {
        list_add(&plan->link_flags, flag);
        return;
    }
    add_course_sources(plan, find_paths(source_path("src/kernels"), "*.c"));
}

void add_link_flags(Plan *plan, TextList flags)
{
    for (size_t i = 0; i < flags.count; i++) {
        add_link_flag(plan, flags.items[i]);
    }
}

void add_libraries(Plan *plan, TextList libraries)
{
    for (size_t i = 0; i < libraries.count; i++) {
        if (list_has(extra_names(), libraries.items[i])) {
            add_extra(plan, libraries.items[i]);
        } else {
            add_link_flag(plan, format_text("-l%s", libraries.items[i]));
        }
    }
}
