#include "cli/broken_rung.h"

#include "course/places.h"
#include "course/results.h"
#include "sim/runtime/cards.h"
#include "support/files.h"

static bool has_error(const json_t *findings, const char *kind)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (text_equals(text_at(finding, "kind"), kind) &&
            text_equals(text_at(finding, "severity"), "error")) {
            return true;
        }
    }
    return false;
}

/* In a session of its own, so that its findings and counts are not taken for the lesson's. */
static const json_t *findings_apart(const Session *session, Executable executable, const char *name)
{
    Options options = *session->options;
    options.no_check = false;
    Session apart = *session;
    apart.options = &options;
    apart.backend.is_simulator = true;
    apart.counting = COUNT_NOTHING;
    apart.results = json_object();

    Command command = {.output = scratch_file()};
    list_add(&command.arguments, executable.path);
    list_add(&command.arguments, format_text("broken=%s", name));
    session_run(&apart, command, executable.resources);
    return json_object_get(apart.results, "findings");
}

json_t *run_broken_rung(const Session *session, Executable executable, const char *name,
                        const char *kind)
{
    if (!is_folder(simulator_folder()) || !card_for_arch(session->backend.arch)) {
        return rung_record(name, "skipped",
                           "it is broken on purpose, and the simulator cannot run code built for "
                           "this card or by this toolkit");
    }
    log_message(LOG_INFO,
                "the rung '%s' is broken on purpose; this is what the simulator says of it:", name);
    if (!has_error(findings_apart(session, executable, name), kind)) {
        return rung_record(name, "wrong",
                           format_text("it should draw the finding [%s], and does not", kind));
    }
    return rung_record(name, "expected-finding",
                       format_text("broken on purpose: the simulator reports [%s]", kind));
}
