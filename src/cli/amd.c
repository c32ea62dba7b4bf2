#include "cli/amd.h"

#include "cli/cache.h"
#include "config.h"
#include "course/extras.h"
#include "support/files.h"
#include "support/process.h"

#include <string.h>
#include <unistd.h>

/* ROCm's own listing, which has only the cards that its runtime can use. NULL if there is none. */
static const char *ask_rocminfo(void)
{
    const char *hipcc = extra_find("hipcc").program;
    const char *beside = hipcc ? format_text("%s/rocminfo", folder_of(hipcc)) : NULL;
    TextList command = {0};
    list_add(&command, beside && is_file(beside) ? beside : "rocminfo");
    return command_output(command);
}

/* The value in a line "  Key:   value   ", or NULL if it has another key. */
static const char *value_in(const char *line, const char *key)
{
    line += strspn(line, " ");
    return starts_with(line, key) ? list_join(split_text(line + strlen(key), " "), " ") : NULL;
}

/* Each processor has a Name, which for a card is its architecture, and then a Marketing Name. */
static Backend find_card(int device)
{
    const char *listing = ask_rocminfo();
    TextList lines = split_text(listing ? listing : "", "\n");
    Backend card = {0};
    int cards = 0;
    for (size_t i = 0; i < lines.count; i++) {
        const char *name = value_in(lines.items[i], "Name:");
        const char *title = value_in(lines.items[i], "Marketing Name:");
        if (name && is_amd_arch(name) && cards++ == device) {
            card = (Backend){.amd_arch = name, .device = format_text("AMD %s", name)};
        } else if (title && card.amd_arch) {
            card.device = *title ? title : card.device;
            break;
        }
    }
    return card;
}

Backend amd_backend(const Options *options, const LessonInfo *lesson, int device, bool will_run)
{
    const char *wanted = options->amd_arch;
    bool is_hip = lesson && lesson->is_hip;
    if (wanted && !is_hip) {
        fail(EXIT_BAD_INPUT, "--arch %s is AMD's, and is only for building or running hip", wanted);
    }
    if (wanted && options->wish == WISH_SIM) {
        fail(EXIT_BAD_INPUT, "the simulator has no AMD card: leave out --arch %s", wanted);
    }
    if (!is_hip || options->arch || options->wish == WISH_SIM) {
        return (Backend){0};
    }
    if (wanted && !will_run) {
        return (Backend){.amd_arch = wanted};
    }
    Backend card = find_card(device);
    if (wanted && !text_equals(card.amd_arch, wanted)) {
        fail(EXIT_CANNOT_RUN, "rocminfo lists no %s as device %d. To compile for one: %s", wanted,
             device, format_text("warpwise build %s --arch %s", lesson->slug, wanted));
    }
    return card;
}

Executable build_for_amd(const LessonInfo *lesson, const Backend *backend, const Options *options)
{
    Installation hipcc = extra_find("hipcc");
    if (hipcc.problem) {
        fail(EXIT_CANNOT_RUN,
             "%s needs hipcc for AMD's %s, and %s. The fix: %s. With --sim it needs no hipcc",
             lesson->slug, backend->amd_arch, hipcc.problem, hipcc.fix);
    }
    if (options->nvcc_flags.count) {
        fail(EXIT_BAD_INPUT, "--nvcc cannot go with a build for AMD's %s", backend->amd_arch);
    }
    Product program = {.label = format_text("%s with hipcc", lesson->source), .is_compiled = true};
    if (options->compile_flags.count || options->link_flags.count) {
        program.working_folder = getcwd(NULL, 0);
    }
    list_add(&program.command, hipcc.program);
    list_add(&program.command, format_text("--offload-arch=%s", backend->amd_arch));
    list_add_all(&program.command, split_text(WARPWISE_HIP_FLAGS, ";"));
    list_add(&program.command, options->debug ? "-O0" : "-O2");
    list_add(&program.command, include_flag(COPIED_LESSON_INCLUDE));
    list_add_all(&program.command, options->compile_flags);
    list_add(&program.command, format_text("%s/%s", lesson->folder, lesson->source));
    list_add_all(&program.command, options->link_flags);
    check_for_compiler("hipcc", list_join(program.command, " "), SHELL_CHARACTERS);
    check_for_compiler("hipcc", cache_folder(), SHELL_CHARACTERS);

    cache_locate(&program, lesson->slug);
    bool made = cache_make(&program, 1);
    fputs(cache_messages(&program), stderr);
    if (!made) {
        fail(EXIT_BAD_INPUT, "the build of %s failed", lesson->slug);
    }
    return (Executable){.path = program.path};
}
