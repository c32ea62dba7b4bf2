#include "cli/build.h"

#include "cli/amd.h"
#include "cli/cache.h"
#include "commands/handover.h"
#include "config.h"
#include "course/extras.h"
#include "course/places.h"
#include "support/files.h"
#include "support/process.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARCHITECTURES "src/models/architectures"
#define MPI_SOURCES "src/mpi"

typedef struct Plan {
    const char *name;
    const Options *options;
    const Backend *backend;
    TextList own_sources;    /* the user's */
    TextList course_sources; /* the course's, which get its flags */
    TextList extra_flags;    /* for the headers of the extras that it uses */
    TextList archives;
    TextList link_flags;
    TextList library_folders;  /* searched before the toolkit's */
    const char *lesson_folder; /* for an answer, which may include that lesson's headers */
    bool is_relocatable;
    bool is_shared_library;
    /* It is an exercise's: it sees the library's PTX wrappers, and a compile error gives an
     * executable with no path and does not end the program. */
    bool is_answer;
} Plan;

bool is_source_name(const char *path)
{
    TextList endings = split_text(".cu .c .cpp .cc .cxx", " ");
    return strrchr(path, '.') && list_has(endings, strrchr(path, '.'));
}

void check_for_compiler(const char *compiler, const char *text, const char *forbidden)
{
    const char *found = strpbrk(text, forbidden);
    if (found) {
        fail(EXIT_BAD_INPUT, "%s cannot safely be given the %s in: %s", compiler,
             *found == '\n' ? "line break" : format_text("character %c", *found), text);
    }
}

static void check_for_nvcc(const char *text, const char *forbidden)
{
    check_for_compiler("nvcc", text, forbidden);
}

void check_source_path(const char *path)
{
    check_for_nvcc(path, "$`\"\\\n");
    check_for_nvcc(name_of(path), ","); /* it makes lists with the name in them */
}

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
        check_for_nvcc(object.working_folder ? object.working_folder : "", "$`\"\\\n");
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
    list_add(&object.command, source[0] == '-' ? format_text("./%s", source) : source);
    check_source_path(source);
    cache_locate(&object, "object.o");
    return object;
}

/* The report on resources is for the simulator, unless the user has asked ptxas for something. */
static void show_messages(const Plan *plan, const Product *product)
{
    const char *flags = list_join(plan->options->nvcc_flags, " ");
    bool wants_report = strstr(flags, "ptxas") || strstr(flags, "-usage");
    for (const char *line = cache_messages(product); *line;) {
        int length = (int)strcspn(line, "\n");
        bool is_report = starts_with(line, "ptxas info") ||
                         memmem(line, (size_t)length, " bytes stack frame", 18);
        if (wants_report || !is_report) {
            fprintf(stderr, "%.*s\n", length, line);
        }
        line += length + (line[length] == '\n');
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
        check_for_nvcc(folders.items[i], "$`\"\\\n,");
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

static Executable build(Plan plan)
{
    check_for_nvcc(source_path(""), "$`\"\\\n,");
    check_for_nvcc(cache_folder(), "$`\"\\\n");
    check_for_nvcc(list_join(plan.options->compile_flags, " "), "$`\n");
    check_for_nvcc(list_join(plan.extra_flags, " "), "$`\"\\\n,");
    check_for_nvcc(list_join(plan.link_flags, " "), "$`\"\\\n;&|<>()'");
    size_t count = plan.own_sources.count + plan.course_sources.count;
    Product *objects = objects_for(&plan);
    /* Only a failed compile can tell, but it need not fail again while the source is the same. */
    size_t needy = first_in_need_of_linking(objects, count);
    Plan relocatable = plan;
    relocatable.is_relocatable = true;
    if (!plan.is_relocatable && needy < count &&
        cache_is_fresh(&objects_for(&relocatable)[needy])) {
        return build(relocatable);
    }
    bool made = cache_make(objects, count);
    if (!made && !plan.is_relocatable && first_in_need_of_linking(objects, count) < count) {
        return build(relocatable);
    }
    if (!report_build(&plan, objects, count, made)) {
        return (Executable){NULL, NULL};
    }
    return link_objects(&plan, objects, count);
}

static bool has_vendor_rung(const LessonInfo *lesson, const Backend *backend)
{
    return !backend->is_simulator && is_file(format_text("%s/vendor.cu", lesson->folder)) &&
           has_libraries(lesson->vendor_libraries);
}

static void add_course_sources(Plan *plan, TextList sources)
{
    for (size_t i = 0; i < sources.count; i++) {
        if (!list_has(plan->course_sources, sources.items[i])) {
            list_add(&plan->course_sources, sources.items[i]);
        }
    }
}

/* One operation of the library is the file of its name, and those that start with its name. */
static void add_operation(Plan *plan, const char *name)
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
static void add_link_flag(Plan *plan, const char *flag)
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

static void add_link_flags(Plan *plan, TextList flags)
{
    for (size_t i = 0; i < flags.count; i++) {
        add_link_flag(plan, flags.items[i]);
    }
}

static void link_to(Plan *plan, TextList libraries)
{
    for (size_t i = 0; i < libraries.count; i++) {
        if (list_has(extra_names(), libraries.items[i])) {
            add_extra(plan, libraries.items[i]);
        } else {
            add_link_flag(plan, format_text("-l%s", libraries.items[i]));
        }
    }
}

static void plan_application(Plan *plan, const LessonInfo *lesson)
{
    TextList sources = {0};
    list_add_all(&sources, lesson->application);
    for (size_t i = 0; i < lesson->optional_count; i++) {
        if (has_libraries(lesson->optional[i].libraries)) {
            list_add(&sources, lesson->optional[i].source);
            link_to(plan, lesson->optional[i].libraries);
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
        link_to(&plan, lesson->vendor_libraries);
    }
    link_to(&plan, lesson->needs);
    link_to(&plan, lesson->libraries);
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
    return build(plan_lesson(lesson, lesson->source, backend, options));
}

Executable build_answer(const LessonInfo *judge, const char *file, const Backend *backend,
                        const Options *options)
{
    Plan plan = plan_lesson(judge, "judge.c", backend, options);
    list_add(&plan.own_sources, file);
    plan.is_answer = true;
    plan.lesson_folder = folder_of(judge->folder);
    return build(plan);
}

Executable build_files(TextList files, const Backend *backend, const Options *options)
{
    const char *name = name_of(files.items[0]);
    Plan plan = {.name = format_text("%.*s", (int)(strrchr(name, '.') - name), name),
                 .options = options,
                 .backend = backend,
                 .own_sources = files};
    int device_files = 0;
    for (size_t i = 0; i < files.count; i++) {
        device_files += ends_with(files.items[i], ".cu");
    }
    plan.is_relocatable = device_files > 1; /* one may call a device function of another */
    add_link_flags(&plan, options->link_flags);
    return build(plan);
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
    return build(plan);
}
