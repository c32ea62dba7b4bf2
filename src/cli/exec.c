/* The command `exec`: the environment in which a project's own build works for the simulator. */
#include "cli/commands.h"
#include "cli/session.h"
#include "cli/toolkit_view.h"
#include "config.h"
#include "course/places.h"

#include <stdlib.h>
#include <string.h>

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
