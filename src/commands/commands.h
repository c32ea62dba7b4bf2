/* train, predict and generate, on the public API of libwarpwise-models. */
#pragma once

#include "cli/options.h"
#include "course/results.h"
#include "io/reading.h"

#include <signal.h>
#include <warpwise/train.h>

/* What a command works with. main() frees it, and says why a command failed. */
typedef struct Job {
    const Options *options;
    json_t *results;
    ww_model *model;
    ww_dataset *data;
    ww_ranks *ranks; /* NULL unless this is `train` under mpirun */
} Job;

/* Rank 0 speaks for all. Another does only if it has failed and cannot tell rank 0. */
static inline bool is_speaker(const Job *job)
{
    return !job->ranks || job->ranks->rank == 0 || job->ranks->is_cut_off;
}

ww_status run_train(Job *job);
ww_status run_predict(Job *job);
ww_status run_generate(Job *job);

/* main.c */

/* The signal that has asked for a stop since catch_stop_signals(), or zero. */
extern volatile sig_atomic_t stop_signal;
void catch_stop_signals(void);

/* Applies --config, and then --set, --epochs and --steps. */
ww_status apply_settings(const Options *options, ww_config *config);

/* Loads the first operand, with the settings of the command line. */
ww_status load_for_inference(Job *job);

/* Adds the members of `more` to the results, and takes it over. */
void add_results(Job *job, json_t *more);

/* train_progress.c */
typedef struct Watcher {
    Job *job;
    bool counts_tokens;
    bool is_terminal, has_open_line;
    double last_line_seconds;
    int64_t last_point_step, saved_step;
    int64_t batch; /* as the user was last told */
    json_t *curve;
} Watcher;

Watcher watcher_begin(Job *job);
void watcher_report(const ww_progress *progress, void *watcher);

/* Puts the curve and the last figures in the results, and prints them if the run went well. */
void watcher_end(Watcher *watcher, const ww_progress *progress, ww_status status);
