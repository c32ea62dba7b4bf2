/* What a person sees of training, and what is kept for --json and --report. */
#include "commands/commands.h"
#include "commands/handover.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Where no line can be rewritten, one is printed after each measurement, or after this long. */
enum { SECONDS_BETWEEN_LINES = 10, CURVE_POINTS = 500 };

Watcher watcher_begin(Job *job)
{
    ww_model_kind kind = ww_model_config(job->model)->model;
    const char *level = getenv(HANDOVER_LOG_LEVEL);
    bool is_quiet = level && (text_equals(level, "warning") || text_equals(level, "error"));
    return (Watcher){job, .counts_tokens = kind == WW_GPT || kind == WW_GRU,
                     .is_terminal = isatty(STDERR_FILENO) && !is_quiet && is_speaker(job),
                     .batch = ww_model_config(job->model)->batch, .curve = json_array()};
}

static const char *duration_text(double seconds)
{
    long whole = lround(seconds);
    if (whole >= 3600) {
        return format_text("%ld h %02ld min", whole / 3600, whole / 60 % 60);
    }
    return whole >= 60 ? format_text("%ld min %02ld s", whole / 60, whole % 60)
                       : format_text("%.*f s", seconds < 10, seconds);
}

static const char *step_text(double ms)
{
    return ms < 1000 ? format_text("%.4g", ms) : grouped_digits(llround(ms));
}

static const char *rate_text(const Watcher *watcher, const ww_progress *progress)
{
    double rate = progress->labels_per_second;
    const char *unit = watcher->counts_tokens ? "tokens/s" : "examples/s";
    if (rate < 10) {
        return format_text("%.2g %s", rate, unit);
    }
    return rate >= 1e6 ? format_text("%.1fM %s", rate / 1e6, unit)
                       : format_text("%s %s", grouped_digits(llround(rate)), unit);
}

static const char *held_out_text(const ww_metrics *metrics)
{
    return format_text("held-out loss %.4f, accuracy %.2f%%", metrics->loss,
                       100 * metrics->accuracy);
}

static void close_line(Watcher *watcher)
{
    fputs(watcher->has_open_line ? "\r\033[K" : "", stderr);
    watcher->has_open_line = false;
}

static void show(Watcher *watcher, const ww_progress *progress)
{
    const char *start = format_text("step %lld/%lld  loss %.4f", (long long)progress->step,
                                    (long long)progress->steps, progress->loss);
    const char *pace = format_text("%s  %s left", rate_text(watcher, progress),
                                   duration_text(progress->seconds_left));
    bool is_due = progress->seconds >= watcher->last_line_seconds + SECONDS_BETWEEN_LINES;
    close_line(watcher);
    if (progress->has_held_out) {
        log_message(LOG_INFO, "%s  %s%s", start, held_out_text(&progress->held_out),
                    watcher->is_terminal ? "" : format_text("  %s", pace));
    } else if (is_due && !watcher->is_terminal) {
        log_message(LOG_INFO, "%s  %s", start, pace);
    }
    if (progress->has_held_out || is_due) {
        watcher->last_line_seconds = progress->seconds;
    }
    if (watcher->is_terminal) {
        fprintf(stderr, "%s  epoch %.2f  %s", start, progress->epoch, pace);
        watcher->has_open_line = true;
    }
}

static void note_new_batch(Watcher *watcher)
{
    int64_t batch = ww_model_config(watcher->job->model)->batch;
    if (batch != watcher->batch) {
        log_message(LOG_INFO,
                    "the number of ranks has changed, so batch is now %lld, and a step takes as "
                    "many examples as before",
                    (long long)batch);
        watcher->batch = batch;
    }
}

void watcher_report(const ww_progress *progress, void *context)
{
    Watcher *watcher = context;
    watcher->saved_step = progress->has_saved ? progress->step : watcher->saved_step;
    note_new_batch(watcher);
    if (progress->step_ms == 0) {
        log_message(LOG_INFO,
                    "the model has taken its %lld steps: for more, raise --epochs or --steps",
                    (long long)progress->step);
        return;
    }
    show(watcher, progress);
    if (progress->has_held_out || progress->step == progress->steps ||
        progress->step - watcher->last_point_step > progress->steps / CURVE_POINTS) {
        json_t *point = json_pack("{s:I, s:f, s:f, s:f}", "step", (json_int_t)progress->step,
                                  "loss", progress->loss, "learning_rate",
                                  (double)progress->learning_rate, "seconds", progress->seconds);
        if (progress->has_held_out) {
            json_object_set_new(point, "held_out_loss", json_real(progress->held_out.loss));
            json_object_set_new(point, "held_out_accuracy", json_real(progress->held_out.accuracy));
        }
        json_array_append_new(watcher->curve, point);
        watcher->last_point_step = progress->step;
    }
}

static void keep_figures(const Watcher *watcher, const ww_progress *progress)
{
    Job *job = watcher->job;
    add_results(
        job, json_pack("{s:I, s:f, s:f, s:I, s:I, s:b}", "steps", (json_int_t)progress->step,
                       "epochs", progress->epoch, "seconds", progress->seconds, "device_bytes",
                       (json_int_t)progress->device_bytes, "skipped_steps",
                       (json_int_t)progress->skipped_steps, "was_stopped", progress->was_stopped));
    if (progress->step_ms > 0) {
        const char *rate = watcher->counts_tokens ? "tokens_per_second" : "examples_per_second";
        add_results(job, json_pack("{s:f, s:f, s:f}", "loss", progress->loss, "step_ms",
                                   progress->step_ms, rate, progress->labels_per_second));
    }
    if (progress->has_held_out) {
        add_results(job, json_pack("{s:f, s:f}", "validation_loss", progress->held_out.loss,
                                   "test_accuracy", progress->held_out.accuracy));
    }
}

static const char *outcome_text(const Watcher *watcher, const ww_progress *progress)
{
    TextList lines = {0};
    if (progress->step_ms > 0) {
        list_add(&lines, format_text("%s step %lld of %lld after %s: %s ms a step, %s, %.1f MiB "
                                     "on the device",
                                     progress->was_stopped ? "Stopped at" : "Reached",
                                     (long long)progress->step, (long long)progress->steps,
                                     duration_text(progress->seconds), step_text(progress->step_ms),
                                     rate_text(watcher, progress),
                                     (double)progress->device_bytes / (1 << 20)));
    }
    if (progress->has_held_out) {
        list_add(&lines, format_text("On %s %s: %s", grouped_digits(progress->held_out.labels),
                                     watcher->counts_tokens ? "tokens" : "examples",
                                     held_out_text(&progress->held_out)));
    }
    const char *out = watcher->job->options->model.out;
    if (out && progress->was_stopped) {
        list_add(&lines, format_text("Saved %s. To go on, add --resume to the same command", out));
    } else if (out) {
        list_add(&lines, format_text("Saved %s. Next: warpwise %s %s %s", out,
                                     watcher->counts_tokens ? "generate" : "predict", out,
                                     watcher->counts_tokens ? "--prompt TEXT" : "INPUT..."));
    }
    return list_join(lines, "\n");
}

void watcher_end(Watcher *watcher, const ww_progress *progress, ww_status status)
{
    json_t *results = watcher->job->results;
    close_line(watcher);
    json_object_set_new(results, "curve", watcher->curve);
    if (status != WW_SUCCESS) {
        if (watcher->saved_step) {
            log_message(LOG_INFO, "%s holds step %lld", watcher->job->options->model.out,
                        (long long)watcher->saved_step);
        }
        return;
    }
    keep_figures(watcher, progress);
    const char *outcome = outcome_text(watcher, progress);
    if (is_speaker(watcher->job)) {
        puts(outcome);
    }
    json_object_set_new(results, "output",
                        json_of_text(format_text("%s\n%s", text_at(results, "output"), outcome)));
}
