/* Checks everything that a lesson can need, and gives the fix for what is missing. */
#include "cli/cache.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "course/extras.h"
#include "course/places.h"
#include "course/results.h"
#include "support/files.h"

#include <stdlib.h>
#include <unistd.h>

typedef enum Health { PRESENT, ABSENT, BROKEN } Health;

static bool any_is_broken;

static void report(Health health, const char *what, const char *detail, const char *fix)
{
    static const char *const words[] = {"ok", "absent", "FAULT"};
    printf("%-7s %-18s %s\n", words[health], what, detail);
    if (health != PRESENT) {
        printf("%-26s fix: %s\n", "", fix);
    }
    any_is_broken |= health == BROKEN;
}

static void check_toolkit(void)
{
    TextList version = {0};
    list_add(&version, cuda_toolkit()->nvcc);
    list_add(&version, "--version");
    report(command_output(version) ? PRESENT : BROKEN, "toolkit",
           format_text("CUDA %s, %s", cuda_toolkit()->version, cuda_toolkit()->nvcc),
           "this nvcc no longer runs: delete build/ and run ./warpwise again");
    const char *compiler = command_output(split_text("g++ -dumpfullversion", " "));
    report(compiler ? PRESENT : BROKEN, "host compiler",
           compiler ? format_text("g++ %s", split_text(compiler, "\n").items[0]) : "no g++ in PATH",
           "apt-get install g++");
    report(is_folder(simulator_folder()) ? PRESENT : ABSENT, "simulator", simulator_folder(),
           "it needs CUDA 13: put that nvcc first in PATH, and delete build/");
    const char *problem = cache_problem();
    report(problem ? BROKEN : PRESENT, "cache", cache_folder(),
           problem ? format_text("%s: make it writable, or set XDG_CACHE_HOME", problem) : NULL);
}

static bool check_card(int device)
{
    Probe probe = probe_card(device);
    if (!probe.driver_version) {
        report(ABSENT, "driver", format_text("%s, so lessons run on the simulator", probe.problem),
               probe.fix);
        return false;
    }
    report(PRESENT, "driver",
           format_text("for CUDA %d.%d", probe.driver_version / 1000,
                       probe.driver_version % 1000 / 10),
           NULL);
    report(probe.problem ? BROKEN : PRESENT, "card",
           probe.problem ? probe.problem : format_text("%s, sm_%d", probe.name, probe.arch),
           probe.fix);
    return !probe.problem;
}

static void check_extras(void)
{
    TextList names = extra_names();
    for (size_t i = 0; i < names.count; i++) {
        Extra extra = extra_named(names.items[i]);
        Installation found = extra_find(extra.name);
        report(found.problem ? ABSENT : PRESENT, extra.title,
               format_text("optional: %s", extra.use),
               found.problem ? format_text("%s: %s", found.problem, found.fix) : NULL);
    }
}

static void check_optional_sources(void)
{
    TextList folders = lesson_folders();
    for (size_t f = 0; f < folders.count; f++) {
        LessonInfo lesson = lesson_info_load(folders.items[f]);
        for (size_t i = 0; i < lesson.optional_count; i++) {
            const OptionalSource *part = &lesson.optional[i];
            report(has_libraries(part->libraries) ? PRESENT : ABSENT,
                   list_join(part->libraries, ", "), format_text("optional: %s", part->use),
                   format_text("apt-get install %s", part->packages));
        }
    }
}

static void check_launch(Options options, Wish wish)
{
    options.wish = wish;
    list_add(&options.overrides.assignments, "log_level=warning");
    Session session = session_begin(&options, NULL);
    TextList source = {0};
    list_add(&source, source_path("src/cli/doctor_kernel.cu"));
    Command command = {.output = scratch_file()};
    list_add(&command.arguments, build_files(source, &session.backend, &options).path);
    bool works = session_run(&session, command, NULL).status == 0;
    const char *device = session.backend.device;
    report(works ? PRESENT : BROKEN, "a kernel",
           works ? format_text("runs on the %s", device)
                 : format_text("fails on the %s: %s", device, read_file(command.output, NULL)),
           wish == WISH_GPU ? "see whether nvidia-smi shows the card free; --sim works without it"
                            : "delete build/ and run ./warpwise again");
}

int command_doctor(const Options *options)
{
    if (options->operands.count) {
        fail(EXIT_BAD_INPUT, "doctor takes no arguments");
    }
    check_toolkit();
    bool can_build = !any_is_broken;
    bool has_card = check_card(experiment_load(NULL, options->overrides, false)->device);
    check_extras();
    check_optional_sources();
    if (can_build && has_card) {
        check_launch(*options, WISH_GPU);
    }
    if (can_build && is_folder(simulator_folder())) {
        check_launch(*options, WISH_SIM);
    }
    return any_is_broken ? EXIT_WRONG : EXIT_OK;
}
