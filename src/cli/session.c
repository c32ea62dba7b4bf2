#include "cli/session.h"

#include "cli/amd.h"
#include "cli/outputs.h"
#include "cli/profile.h"
#include "cli/report.h"
#include "config.h"
#include "course/extras.h"
#include "course/places.h"
#include "course/results.h"
#include "sim/control.h"
#include "support/files.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static Counting counting_for(const Options *options)
{
    if (options->profile) {
        return COUNT_AND_WARN;
    }
    return options->report ? COUNT_LINES : COUNT_NOTHING;
}

Session session_begin(const Options *options, const LessonInfo *lesson)
{
    Session session = {
        .options = options, .is_strict = lesson, .has_own_main = !lesson || lesson->is_program};
    session.experiment = experiment_load(lesson, options->overrides, false);
    session.backend = amd_backend(options, lesson, session.experiment->device, true);
    if (!session.backend.amd_arch) {
        Backend chosen = backend_choose(options, session.experiment->device);
        session.backend = backend_for_lesson(chosen, options->wish, lesson);
    }
    session.experiment = experiment_load(lesson, options->overrides, session.backend.is_simulator);
    check_outputs(options, session.experiment->log_file);
    session.lesson = lesson;
    session.counting = counting_for(options);
    experiment_start_log(session.experiment, lesson ? lesson->slug : "programs");
    backend_announce(&session.backend);
    session.results =
        json_pack("{s:s, s:o*, s:s, s:s, s:s, s:s, s:I, s:[]}", "version", WARPWISE_VERSION,
                  "lesson", json_of_text(lesson ? lesson->slug : NULL), "backend",
                  session.backend.is_simulator ? "sim" : "gpu", "device", session.backend.device,
                  "arch", backend_arch_name(&session.backend), "toolkit", cuda_toolkit()->version,
                  "seed", (json_int_t)options->seed, "findings");
    if (options->profile) {
        json_object_update_new(session.results, json_pack("{s:[], s:[]}", "kernels", "lines"));
    }
    return session;
}

/* A variable to set if `value` is not zero, and otherwise to remove. */
static const char *number_variable(const char *name, long long value)
{
    return value ? format_text("%s=%lld", name, value) : name;
}

static TextList simulator_environment(const Session *session, const char *report,
                                      const char *resources)
{
    const Options *options = session->options;
    int devices = options->devices;
    if (!devices) {
        devices =
            session->experiment->device + (session->lesson ? session->lesson->simulated_cards : 1);
    }
    TextList environment = {0};
    list_add(&environment, format_text(SIM_ENV_REPORT "=%s", report));
    list_add(&environment,
             resources ? format_text(SIM_ENV_RESOURCES "=%s", resources) : SIM_ENV_RESOURCES);
    list_add(&environment, number_variable(SIM_ENV_ARCH, session->backend.arch));
    list_add(&environment, number_variable(SIM_ENV_DEVICES, devices));
    list_add(&environment, number_variable(SIM_ENV_SEED, (long long)options->seed));
    list_add(&environment, number_variable(SIM_ENV_NO_CHECK, options->no_check));
    list_add(&environment, number_variable(SIM_ENV_PROFILE, session->counting));
    list_add(&environment, number_variable(SIM_ENV_STRICT, session->is_strict));
    return environment;
}

/* A record of type "finding" joins the results' "findings", and so on. */
static void collect_report(json_t *results, const char *path)
{
    const char *text = read_file(path, NULL);
    TextList lines = split_lines(text ? text : "");
    for (size_t i = 0; i < lines.count; i++) {
        json_t *record = json_loads(lines.items[i], 0, NULL);
        if (!text_at(record, "type")) {
            continue;
        }
        const char *key = format_text("%ss", text_at(record, "type"));
        if (!json_object_get(results, key)) {
            json_object_set_new(results, key, json_array());
        }
        json_object_del(record, "type");
        json_array_append_new(json_object_get(results, key), record);
    }
}

/* A program with its own main uses device 0, so the chosen card is made that one. */
static const char *visible_device_variable(int device)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    TextList cards = split_text(visible ? visible : "", ",");
    const char *card =
        (size_t)device < cards.count ? cards.items[device] : format_text("%d", device);
    return format_text("CUDA_VISIBLE_DEVICES=%s", card);
}

static void add_folders_of_extras(TextList *folders, TextList names)
{
    for (size_t i = 0; i < names.count; i++) {
        if (list_has(extra_names(), names.items[i])) {
            list_add_all(folders, extra_find(names.items[i]).library_folders);
        }
    }
}

/* A library that the user has named must win over another version on their own path. */
static TextList loader_folders(const Session *session)
{
    TextList folders = {0};
    if (session->backend.is_simulator) {
        list_add(&folders, simulator_folder());
    }
    if (session->lesson) {
        add_folders_of_extras(&folders, session->lesson->needs);
        add_folders_of_extras(&folders, session->lesson->vendor_libraries);
    }
    /* NVRTC from a wheel finds its second half only if the toolkit is on the path too. */
    if (session->backend.is_simulator) {
        list_add(&folders, cuda_toolkit()->libraries);
    }
    return folders;
}

static const char *place_of_stop(const char *running)
{
    const char *kernel = read_file(running, NULL);
    return kernel && *kernel ? format_text(", in the kernel %s", kernel) : ", in host code";
}

Outcome session_run(Session *session, Command command, const char *resources)
{
    const char *report = scratch_file();
    TextList folders = loader_folders(session);
    if (folders.count) {
        list_add(&command.environment, prepend_to_path("LD_LIBRARY_PATH", list_join(folders, ":")));
    }
    if (session->backend.is_simulator) {
        list_add_all(&command.environment, simulator_environment(session, report, resources));
    } else if (session->has_own_main && session->experiment->device) {
        list_add(&command.environment, visible_device_variable(session->experiment->device));
    }
    command.timeout = session->options->timeout;
    const char *running =
        session->backend.is_simulator && command.timeout > 0 ? scratch_file() : NULL;
    list_add(&command.environment,
             running ? format_text(SIM_ENV_RUNNING "=%s", running) : SIM_ENV_RUNNING);
    Outcome outcome = run_command(&command);
    collect_report(session->results, report);
    if (outcome.timed_out) {
        log_message(LOG_ERROR, "stopped after %g seconds, the limit that --timeout set%s",
                    command.timeout, running ? place_of_stop(running) : "");
        outcome.status = EXIT_WRONG;
    } else if (outcome.signal && outcome.signal != SIGPIPE) {
        log_message(LOG_ERROR, "the program was ended by a signal: %s", strsignal(outcome.signal));
    }
    return outcome;
}

const char *session_first_error(const Session *session)
{
    const json_t *findings = json_object_get(session->results, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (text_equals(text_at(finding, "severity"), "error")) {
            return text_at(finding, "kind");
        }
    }
    return NULL;
}

int session_end(Session *session, int status)
{
    /* What follows an unsupported feature may be its consequence, so the first error decides. */
    const char *kind = session_first_error(session);
    if (kind) {
        status = text_equals(kind, "unsupported") ? EXIT_CANNOT_RUN : EXIT_WRONG;
    }
    json_object_set_new(session->results, "exit_status", json_integer(status));
    /* Under the harness the calls are mostly its own. */
    if (!session->options->profile || !session->has_own_main) {
        json_object_del(session->results, "calls");
    }
    if (session->options->profile) {
        print_profile(session->results);
    }
    if (session->options->report) {
        write_report(session);
    }
    /* Only --profile adds to the JSON, so a record is the same with a report or without. */
    if (!session->options->profile) {
        json_object_del(session->results, "kernels");
        json_object_del(session->results, "lines");
    }
    if (session->options->json) {
        write_json(session->options->json, session->results);
    }
    return status;
}
