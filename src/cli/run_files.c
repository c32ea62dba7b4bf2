/* The commands for the user's own code: `run FILE...` and `exec`. */
#include "cli/commands.h"
#include "cli/session.h"
#include "cli/toolkit_view.h"
#include "config.h"
#include "course/places.h"
#include "support/files.h"

#include <errno.h>
#include <stdlib.h>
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

/* nvcc adds the flags in this variable to every command, however a build finds and calls it. */
static const char *appended_flags(const Session *session)
{
    const char *own = getenv("NVCC_APPEND_FLAGS");
    int arch = session->backend.arch;
    TextList flags = split_text(own ? own : "", " ");
    list_add_all(&flags, split_text(WARPWISE_DEVICE_FLAGS, ";"));
    list_add(&flags, session->options->debug ? "-G" : "-lineinfo");
    /* The PTX is for the simulator, and ptxas refuses what no card could run. */
    list_add(&flags,
             format_text("-gencode=arch=compute_%d,code=[sm_%d,compute_%d]", arch, arch, arch));
    list_add_all(&flags, session->options->nvcc_flags);
    return format_text("NVCC_APPEND_FLAGS=%s", list_join(flags, " "));
}

/* A Makefile's own assignment beats the environment, but not one that MAKEFLAGS passes down. */
static TextList toolkit_variables(const char *toolkit)
{
    const char *own = getenv("MAKEFLAGS");
    const char *make_flags = own ? own : "";
    TextList names = split_text("CUDA_PATH CUDA_HOME CUDA_INSTALL_PATH", " ");
    TextList variables = {0};
    /* Makefiles use these unquoted, so a path with a space in it would break them. */
    for (size_t i = 0; i < names.count && !strchr(toolkit, ' '); i++) {
        const char *assignment = format_text("%s=%s", names.items[i], toolkit);
        list_add(&variables, assignment);
        make_flags = format_text("%s %s", make_flags, assignment);
    }
    list_add(&variables, format_text("MAKEFLAGS=%s", make_flags));
    list_add(&variables, prepend_to_path("PATH", format_text("%s/bin", toolkit)));
    if (!getenv("CMAKE_TOOLCHAIN_FILE")) {
        list_add(&variables, format_text("CMAKE_TOOLCHAIN_FILE=%s",
                                         source_path("src/cli/exec_toolchain.cmake")));
    }
    return variables;
}

int command_exec(const Options *options)
{
    if (options->operands.count || !options->program_arguments.count || options->wish == WISH_GPU) {
        fail(EXIT_BAD_INPUT, "exec runs a command on the simulator, as in: warpwise exec -- make");
    }
    Options on_simulator = *options;
    on_simulator.wish = WISH_SIM;
    Session session = session_begin(&on_simulator, NULL);
    Command command = {.arguments = options->program_arguments};
    list_add(&command.environment, appended_flags(&session));
    list_add_all(&command.environment, toolkit_variables(toolkit_view()));
    list_add(&command.environment,
             prepend_to_path("LIBRARY_PATH", format_text("%s/link", simulator_folder())));
    return session_end(&session, session_run(&session, command, NULL).status);
}
