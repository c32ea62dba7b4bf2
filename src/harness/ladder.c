/* Takes every rung through the awkward sizes, and then checks and measures it at each point. */
#include "course/arch.h"
#include "course/places.h"
#include "course/results.h"
#include "harness/harness.h"
#include "harness/probes.h"
#include "support/files.h"
#include "support/process.h"

typedef struct Climber {
    Rung rung;
    const char *status;  /* NULL while it is in the running */
    const char *message; /* why it is not */
    bool awaits_try;     /* it is broken on purpose, and the card is to show what comes of that */
    bool is_too_new;
} Climber;

typedef struct Ladder {
    Climber climbers[MAX_RUNGS + 1];
    size_t count;
    double limit; /* in the unit of the rates */
} Ladder;

static void retire(Climber *climber, const char *status, const char *message)
{
    climber->status = status;
    climber->message = message;
    log_message(LOG_DEBUG, "%s: %s: %s", climber->rung.name, status, message);
}

/* A broken rung's error may be sticky, and only the simulator can name it. */
static void run_apart(Climber *climber)
{
    if (!is_folder(simulator_folder())) {
        retire(climber, "skipped", "it is broken on purpose, and the simulator needs CUDA 13");
        return;
    }
    log_message(LOG_INFO,
                "the rung '%s' is broken on purpose; this is what the simulator says of it:",
                climber->rung.name);
    const char *path = scratch_file();
    Command command = {0};
    list_add(&command.arguments, "/proc/self/exe");
    list_add(&command.arguments, format_text("--only=%s", climber->rung.name));
    list_add(&command.arguments, format_text("--json=%s", path));
    list_add(&command.arguments, format_text("--seed=%llu", (unsigned long long)harness.seed));
    list_add(&command.arguments, "--set=device=0");
    list_add(&command.environment, prepend_to_path("LD_LIBRARY_PATH", simulator_folder()));
    list_add(&command.environment, SIM_ENV_REPORT);
    list_add(&command.environment, SIM_ENV_NO_CHECK);
    run_command(&command);
    const json_t *rung = json_array_get(json_object_get(json_load_file(path, 0, NULL), "rungs"), 0);
    retire(climber, rung ? text_at(rung, "status") : "wrong",
           rung ? text_at(rung, "message") : "its process ended with no result");
}

static bool is_too_new(const Rung *rung)
{
    if (rung->needs_arch && !is_arch_need(rung->needs_arch)) {
        fail(EXIT_BAD_INPUT, "the rung '%s' needs '%s', which is not " ARCH_NEEDS, rung->name,
             rung->needs_arch);
    }
    return rung->needs_arch && !arch_meets(probe_arch(), rung->needs_arch);
}

static void enlist(Ladder *ladder, const char *only)
{
    Rung all[MAX_RUNGS + 1];
    TextList names = {0};
    while (names.count < MAX_RUNGS && lesson.rungs[names.count].name) {
        all[names.count] = lesson.rungs[names.count];
        list_add(&names, all[names.count].name);
    }
    if (lesson.vendor) {
        all[names.count] = (Rung){lesson.vendor, launch_vendor, NULL};
        list_add(&names, lesson.vendor);
    }
    experiment_check_rungs(harness.experiment, names);
    for (size_t i = 0; i < names.count; i++) {
        if (only ? !text_equals(only, all[i].name)
                 : !experiment_wants_rung(harness.experiment, all[i].name)) {
            continue;
        }
        Climber *climber = &ladder->climbers[ladder->count++];
        climber->rung = all[i];
        if (all[i].name == lesson.vendor && harness.simulator) {
            retire(climber, "skipped", "the vendor's library is timed only on a GPU");
        } else if (!all[i].launch) {
            retire(climber, "skipped", "this library is not installed: see `warpwise doctor`");
        } else if (is_too_new(&all[i])) {
            climber->is_too_new = true;
            retire(climber, "skipped", format_text("it needs %s", all[i].needs_arch));
        } else if (all[i].expected_finding && !only) {
            run_apart(climber);
            climber->awaits_try = lesson.tries_broken_rungs && !harness.simulator &&
                                  text_equals(climber->status, "expected-finding");
        }
    }
}

static void verify(Climber *climber, Trial *trial)
{
    if (climber->status) {
        return;
    }
    if (harness.is_device_lost) {
        retire(climber, "skipped", "an earlier rung's kernel failed, and that error is sticky");
        return;
    }
    const char *fault = trial_verify(trial, climber->rung.launch);
    const char *expected = climber->rung.expected_finding;
    if (fault && expected && harness.simulator &&
        text_equals(expected, harness.simulator->latest_error_kind())) {
        retire(climber, "expected-finding", format_text("broken on purpose: %s", fault));
    } else if (fault) {
        retire(climber, "wrong", fault);
    }
}

static json_t *counters_record(SimCounters counters)
{
    json_t *record = json_object();
#define RECORD_COUNTER(name)                                                                       \
    json_object_set_new(record, #name, json_integer((json_int_t)counters.name));
    SIM_COUNTERS(RECORD_COUNTER)
    return record;
}

static const char *message_after_try(Climber *climber, Trial *trial)
{
    if (!climber->awaits_try || harness.is_device_lost) {
        return climber->message;
    }
    climber->awaits_try = false;
    return format_text("broken on purpose [%s]: on this card, %s", climber->rung.expected_finding,
                       trial_try_broken(trial, climber->rung.launch));
}

static json_t *verify_and_count(Climber *climber, Trial *trial)
{
    if (harness.simulator) {
        harness.simulator->counting_start();
    }
    verify(climber, trial);
    if (!climber->status && climber->rung.expected_finding) {
        retire(climber, "wrong",
               format_text("it should draw a %s finding, and does not",
                           climber->rung.expected_finding));
    }
    json_t *record = json_pack("{s:s, s:s, s:s*}", "name", climber->rung.name, "status",
                               climber->status ? climber->status : "ok", "message",
                               message_after_try(climber, trial));
    if (climber->is_too_new) {
        json_object_set_new(record, "needs_arch", json_string(climber->rung.needs_arch));
    }
    if (harness.simulator) {
        SimCounters counters = harness.simulator->counting_stop();
        json_object_set_new(record, "counters", climber->status ? NULL : counters_record(counters));
    }
    return record;
}

static void add_timings(const Ladder *ladder, const Trial *trial, json_t *rungs)
{
    Launcher *launchers[MAX_RUNGS + 1];
    json_t *records[MAX_RUNGS + 1];
    Timing timings[MAX_RUNGS + 1];
    size_t count = 0;
    for (size_t i = 0; i < ladder->count; i++) {
        if (!ladder->climbers[i].status) {
            launchers[count] = ladder->climbers[i].rung.launch;
            records[count++] = json_array_get(rungs, i);
        }
    }
    time_launchers(launchers, count, &trial->on_device, timings);
    for (size_t i = 0; i < count; i++) {
        Timing timing = timings[i];
        json_object_update_new(records[i], json_pack("{s:f, s:f, s:i}", "ms", timing.ms, "spread",
                                                     timing.spread, "repeats", timing.repeats));
        json_object_set_new(records[i], "bytes", json_real(trial->shape.bytes));
        json_object_set_new(records[i], "flops", json_real(trial->shape.flops));
        double rate = set_rate(records[i], trial->shape.bytes, trial->shape.flops, timing.ms);
        json_object_set_new(records[i], "share_of_limit", json_real(rate / ladder->limit));
        if (launchers[count - 1] == launch_vendor) {
            json_object_set_new(records[i], "vendor_ratio",
                                json_real(timings[count - 1].ms / timing.ms));
        }
    }
}

static json_t *run_point(Ladder *ladder, Point point)
{
    Trial trial = {0};
    bool is_set_up = !harness.is_device_lost;
    if (is_set_up) {
        point = fit_in_memory(point);
        trial_create(&trial, point);
    }
    json_t *record = point_record(&harness.info, &point);
    if (lesson.reference && trial.shape.is_large) {
        json_object_set_new(record, "compared",
                            json_string(lesson.reference_at ? "sample" : "none"));
    }
    json_t *rungs = json_array();
    for (size_t i = 0; i < ladder->count; i++) {
        json_array_append_new(rungs, verify_and_count(&ladder->climbers[i], &trial));
    }
    if (!harness.simulator && !harness.is_device_lost) {
        add_timings(ladder, &trial, rungs);
    }
    if (is_set_up) {
        trial_destroy(&trial);
    }
    json_object_set_new(record, "rungs", rungs);
    return record;
}

static void check_awkward_sizes(Ladder *ladder, json_t *results)
{
    Point points[MAX_AWKWARD_POINTS];
    size_t count = awkward_points(harness.experiment->points[0], points);
    json_t *checked = json_array();
    for (size_t p = 0; p < count && !harness.is_device_lost; p++) {
        json_t *settings = json_object_get(point_record(&harness.info, &points[p]), "settings");
        log_message(LOG_DEBUG, "checking %s", json_dumps(settings, 0));
        json_array_append(checked, settings);
        Trial trial;
        trial_create(&trial, points[p]);
        for (size_t i = 0; i < ladder->count; i++) {
            verify(&ladder->climbers[i], &trial);
        }
        trial_destroy(&trial);
    }
    json_object_set_new(results, "checked", checked);
}

void climb_ladder(json_t *results, const char *only)
{
    Ladder ladder = {0};
    enlist(&ladder, only);
    if (harness.simulator) {
        harness.simulator->counting_stop(); /* the awkward sizes are no part of a profile */
    } else {
        json_t *limit = measure_limit(lesson.limit);
        ladder.limit = number_at(limit, "gb_per_s") + number_at(limit, "tflop_per_s");
        json_object_set_new(results, "limit", limit);
    }
    json_t *gradient_check = only ? NULL : check_gradients();
    if (gradient_check) {
        json_object_set_new(results, "gradient_check", gradient_check);
    }
    check_awkward_sizes(&ladder, results);
    for (size_t p = 0; p < (only ? 1 : harness.experiment->point_count); p++) {
        log_message(LOG_DEBUG, "measuring point %zu of %zu", p + 1,
                    harness.experiment->point_count);
        results_add_point(results, run_point(&ladder, harness.experiment->points[p]));
    }
}
