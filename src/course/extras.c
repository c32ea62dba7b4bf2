#include "course/extras.h"

#include "course/places.h"
#include "course/values.h"
#include "support/files.h"
#include "support/process.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Value catalogue(void)
{
    static Value file;
    if (!file.node) {
        file = value_of_file(source_path("lessons/extras.yaml"));
    }
    return file;
}

TextList extra_names(void)
{
    TextList names = {0};
    for (size_t i = 0; i < catalogue().node->count; i++) {
        list_add(&names, value_child(catalogue(), i).name);
    }
    return names;
}

static const char *text_or_null(Value map, const char *key)
{
    Value value = value_find(map, key);
    return value.node ? value_text(value) : NULL;
}

/* Only in a checkout does the user stand beside the tools. */
static const char *as_command(const char *text)
{
    return is_installed() && starts_with(text, "tools/") ? source_path(text) : text;
}

Extra extra_named(const char *name)
{
    Value entry = value_require(catalogue(), name);
    value_check_keys(
        entry,
        split_text("title use install variable header program libraries probe flags shows_flags",
                   " "));
    return (Extra){
        .name = name,
        .title = value_text(value_require(entry, "title")),
        .use = value_text(value_require(entry, "use")),
        .install = as_command(value_text(value_require(entry, "install"))),
        .variable = text_or_null(entry, "variable"),
        .header = text_or_null(entry, "header"),
        .program = text_or_null(entry, "program"),
        .libraries = value_texts(value_find(entry, "libraries")),
        .probe = value_texts(value_find(entry, "probe")),
        .shows_flags = value_texts(value_find(entry, "shows_flags")),
        .flags = value_texts(value_find(entry, "flags")),
    };
}

TextList extra_titles(TextList names)
{
    TextList titles = {0};
    for (size_t i = 0; i < names.count; i++) {
        list_add(&titles, extra_named(names.items[i]).title);
    }
    return titles;
}

/* NULL if it is not set, or empty. */
static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static const char *toolkit_folder(void)
{
    return folder_of(folder_of(cuda_toolkit()->nvcc));
}

static bool linker_finds(const char *library)
{
    const char *file = format_text("lib%s.so", library);
    if (is_file(format_text("%s/%s", cuda_toolkit()->libraries, file))) {
        return true;
    }
    const char *answer =
        command_output(split_text(format_text("cc -print-file-name=%s", file), " "));
    return answer && answer[0] == '/';
}

static bool compiler_finds(const char *header)
{
    TextList ask = split_text("cc -x c -E -P /dev/null -imacros", " ");
    const char *question = scratch_file();
    write_file(question, format_text("#if !__has_include(<%s>)\n#error\n#endif\n", header));
    list_add(&ask, question);
    list_add(&ask, format_text("-I%s/include", toolkit_folder()));
    list_add(&ask, format_text("-I%s/include", folder_of(cuda_toolkit()->libraries)));
    return command_output(ask) != NULL;
}

/* A wrapper such as mpicc knows where its headers and libraries are. The rest of what it prints is
 * for its own compiler, and nvcc might refuse it. */
static void take_shown_flags(const char *shown, Installation *found)
{
    TextList words = split_text(format_text("%.*s", (int)strcspn(shown, "\n"), shown), " ");
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (starts_with(word, "-I")) {
            list_add(&found->compile_flags, "-isystem");
            list_add(&found->compile_flags, word + strlen("-I"));
        } else if (starts_with(word, "-L")) {
            list_add(&found->library_folders, word + strlen("-L"));
        } else if (starts_with(word, "-l")) {
            list_add(&found->link_flags, word);
        }
    }
}

/* Returns what is lacking, or NULL. So do the three that follow. */
static const char *take_program(const Extra *extra, TextList folders, Installation *found)
{
    for (size_t i = 0; i < folders.count && !found->program; i++) {
        const char *path = format_text("%s/%s", folders.items[i], extra->program);
        found->program = is_file(path) && access(path, X_OK) == 0 ? path : NULL;
    }
    if (!found->program) {
        return format_text("bin/%s", extra->program);
    }
    TextList probe = {0};
    list_add(&probe, found->program);
    list_add_all(&probe, extra->probe);
    list_add_all(&probe, extra->shows_flags);
    const char *output = probe.count > 1 ? command_output(probe) : "";
    if (output && extra->shows_flags.count) {
        take_shown_flags(output, found);
    }
    return output ? NULL : format_text("%s with %s", extra->program, extra->title);
}

/* By its whole name, since a Python wheel has only libNAME.so.VERSION. */
static const char *take_library(const char *library, const char *folder, Installation *found)
{
    TextList files = find_paths(folder, format_text("lib*/lib%s.so*", library));
    if (!files.count) {
        return format_text("lib/lib%s.so", library);
    }
    list_add(&found->library_folders, folder_of(files.items[0]));
    list_add(&found->link_flags, format_text("-l:%s", name_of(files.items[0])));
    return NULL;
}

static const char *take_from_folder(const Extra *extra, const char *folder, Installation *found)
{
    if (extra->header) {
        if (!is_file(format_text("%s/include/%s", folder, extra->header))) {
            return format_text("include/%s", extra->header);
        }
        /* -isystem keeps the course's warnings off another's code. But it comes after the
         * toolkit's own folder, which may hold another version of a library's header. */
        list_add(&found->compile_flags, extra->libraries.count ? "-I" : "-isystem");
        list_add(&found->compile_flags, format_text("%s/include", folder));
    }
    for (size_t i = 0; i < extra->libraries.count; i++) {
        const char *lacking = take_library(extra->libraries.items[i], folder, found);
        if (lacking) {
            return lacking;
        }
    }
    TextList folders = {0};
    list_add(&folders, format_text("%s/bin", folder));
    return extra->program ? take_program(extra, folders, found) : NULL;
}

static const char *take_from_machine(const Extra *extra, Installation *found)
{
    if (extra->header && !compiler_finds(extra->header)) {
        return extra->header;
    }
    for (size_t i = 0; i < extra->libraries.count; i++) {
        if (!linker_finds(extra->libraries.items[i])) {
            return extra->libraries.items[i];
        }
        list_add(&found->link_flags, format_text("-l%s", extra->libraries.items[i]));
    }
    TextList folders = split_text(variable("PATH") ? variable("PATH") : "", ":");
    list_add(&folders, folder_of(cuda_toolkit()->nvcc));
    return extra->program ? take_program(extra, folders, found) : NULL;
}

/* `folder` is NULL for the machine's own. */
static const char *take(const Extra *extra, const char *folder, Installation *found)
{
    *found = (Installation){0};
    list_add_all(&found->compile_flags, extra->flags);
    return folder ? take_from_folder(extra, folder, found) : take_from_machine(extra, found);
}

Installation extra_find(const char *name)
{
    Extra extra = extra_named(name);
    Installation found;
    const char *given = variable(extra.variable);
    if (given) {
        const char *whole = realpath(given, NULL);
        const char *lacking = take(&extra, whole ? whole : given, &found);
        if (!lacking) {
            return found;
        }
        return (Installation){
            .problem = format_text("%s is %s, which has no %s", extra.variable, given, lacking),
            .fix = format_text("correct it, or unset it and run: %s", extra.install)};
    }
    const char *conda = variable("CONDA_PREFIX");
    if (!take(&extra, download_path(format_text("extras/%s", name)), &found) ||
        !take(&extra, NULL, &found) || !take(&extra, toolkit_folder(), &found) ||
        (conda && !take(&extra, conda, &found))) {
        return found;
    }
    const char *other_way =
        extra.variable ? format_text(" (or set %s to its folder)", extra.variable) : "";
    return (Installation){.problem = "it is not installed",
                          .fix = format_text("%s%s", extra.install, other_way)};
}

const char *missing_extra(TextList names)
{
    for (size_t i = 0; i < names.count; i++) {
        Installation found = extra_find(names.items[i]);
        if (found.problem) {
            return format_text("needs %s, and %s. The fix: %s", extra_named(names.items[i]).title,
                               found.problem, found.fix);
        }
    }
    return NULL;
}

bool has_libraries(TextList names)
{
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (list_has(extra_names(), name) ? extra_find(name).problem != NULL
                                          : !linker_finds(name)) {
            return false;
        }
    }
    return true;
}
