#include "cli/build.h"
#include "cli/catalog.h"
#include "cli/commands.h"
#include "support/files.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static int command_run(const Options *options)
{
    if (!options->operands.count) {
        fail(EXIT_BAD_INPUT, "run needs a lesson (see warpwise list) or your own source files");
    }
    const char *first = options->operands.items[0];
    bool names_file = is_source_name(first) || (strchr(first, '.') && !is_folder(first));
    return names_file ? command_run_files(options) : command_run_lesson(options);
}

static const struct {
    const char *name;
    int (*run)(const Options *options);
} commands[] = {
    {"list", command_list},         {"run", command_run},       {"exec", command_exec},
    {"build", command_build},       {"record", command_record}, {"doctor", command_doctor},
    {"exercise", command_exercise}, {"check", command_check},   {"hint", command_hint},
    {"solution", command_solution}, {"train", command_train},   {"predict", command_predict},
    {"generate", command_generate},
};

static volatile sig_atomic_t has_lost_reader;

static void on_failed_write(int number)
{
    has_lost_reader |= number == SIGPIPE;
}

/* A reader that leaves, as `head` does, must not cost the outputs or the learner's progress. These
 * are caught and not ignored, since the programs that this one starts would inherit that. */
static void outlive_failed_writes(void)
{
    struct sigaction action = {.sa_handler = on_failed_write, .sa_flags = SA_RESTART};
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
    signal(SIGCHLD, SIG_DFL); /* if whoever started this ignores it, no child's status is kept */
}

static int finish_output(int status)
{
    errno = EIO; /* for a write that failed earlier */
    if (fflush(stdout) == 0 && !ferror(stdout)) {
        return status;
    }
    if (!has_lost_reader) {
        fail(EXIT_BAD_INPUT, "cannot write the output: %s", strerror(errno));
    }
    return status == EXIT_OK ? 128 + SIGPIPE : status;
}

int main(int argc, char **argv)
{
    outlive_failed_writes();
    Options options = options_parse(argc, argv);
    TextList names = {0};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equals(options.command, commands[i].name)) {
            options_check(&options);
            return finish_output(commands[i].run(&options));
        }
        list_add(&names, commands[i].name);
    }
    if (is_source_name(options.command) || list_has(lesson_slugs(), options.command)) {
        fail(EXIT_BAD_INPUT, "to run it, say: warpwise run %s", options.command);
    }
    fail(EXIT_BAD_INPUT, "unknown command '%s'%s; see warpwise --help", options.command,
         suggestion(options.command, names));
}
