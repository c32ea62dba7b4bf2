/* The command `run FILE...`, for the user's own code. */
#include "cli/commands.h"
#include "cli/session.h"
#include "support/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void check_source(const char *path)
{
    if (!is_source_name(path)) {
        fail(EXIT_BAD_INPUT,
             "'%s' is no .cu, .c or .cpp file (a program's own arguments go after --)", path);
    }
    if (access(path, R_OK) != 0) {
        fail(EXIT_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    }
    if (!is_file(path)) {
        fail(EXIT_BAD_INPUT, "cannot read %s: it is not a file", path);
    }
    const char *text = source_problem(path) ? NULL : read_text_file(path);
    if (text && strstr(text, "#include \"harness/lesson.h\"")) {
        fail(EXIT_BAD_INPUT, "%s is part of a lesson: run its folder, %s", path, folder_of(path));
    }
    if (text && !ends_with(path, ".cu") && strstr(text, "\n__global__ ")) {
        log_message(LOG_WARNING, "%s seems to hold a kernel, and only a file named .cu can", path);
    }
}

int command_run_files(const Options *options)
{
    for (size_t i = 0; i < options->operands.count; i++) {
        check_source(options->operands.items[i]);
    }
    Session session = session_begin(options, NULL);
    Executable executable = build_files(options->operands, &session.backend, options);
    Command command = {0};
    list_add(&command.arguments, executable.path);
    list_add_all(&command.arguments, options->program_arguments);
    /* -G takes several times the registers, which would stop launches that are right without it. */
    const char *resources = options->debug ? NULL : executable.resources;
    return session_end(&session, session_run(&session, command, resources).status);
}
