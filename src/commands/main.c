/* `warpwise` links this to the kernels of one architecture, and gives it its own command line. */
#include "commands/commands.h"
#include "commands/handover.h"
#include "support/files.h"

#include <stdlib.h>
#include <time.h>

/* A classifier's program has no kernels for it, and is linked without it. */
#pragma weak run_generate
/* Only a program for mpirun is linked with it. */
#pragma weak ww_ranks_leave

volatile sig_atomic_t stop_signal;
static volatile sig_atomic_t reader_has_left;

/* As `head` does. That is no error to speak of, and must not cost the results. */
static void on_broken_pipe(int number)
{
    (void)number;
    reader_has_left = true;
}

/* One Ctrl-C can arrive twice, so only a later one means "now, and without saving". */
static void on_stop_signal(int number)
{
    static time_t first;
    if (!stop_signal) {
        first = time(NULL);
        stop_signal = number;
    } else if (number == SIGINT && time(NULL) > first + 1) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
}

void catch_stop_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGUSR1, SIGHUP};
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        sigaction(numbers[i], NULL, &old);
        if (numbers[i] != SIGHUP || old.sa_handler != SIG_IGN) { /* which is nohup's doing */
            sigaction(numbers[i], &action, NULL);
        }
    }
}

ww_status apply_settings(const Options *options, ww_config *config)
{
    for (size_t i = 0; i < options->overrides.files.count; i++) {
        WW_TRY(ww_config_read(config, options->overrides.files.items[i]));
    }
    TextList assignments = {0};
    list_add_all(&assignments, options->overrides.assignments);
    list_add_all(&assignments, options->model.settings);
    for (size_t i = 0; i < assignments.count; i++) {
        if (!is_global_assignment(assignments.items[i])) {
            WW_TRY(ww_config_set(config, assignments.items[i]));
        }
    }
    return WW_SUCCESS;
}

ww_status load_for_inference(Job *job)
{
    WW_TRY(ww_model_load(job->options->operands.items[0], WW_FOR_INFERENCE, &job->model));
    ww_config config = *ww_model_config(job->model);
    add_results(job, json_pack("{s:s}", "model", ww_model_kind_name(config.model)));
    WW_TRY(apply_settings(job->options, &config));
    return ww_model_configure(job->model, &config);
}

void add_results(Job *job, json_t *more)
{
    json_object_update_new(job->results, more);
}

static int exit_status_for(ww_status status)
{
    switch (status) {
    case WW_SUCCESS:
        return EXIT_OK;
    case WW_INVALID_ARGUMENT:
    case WW_FILE_ERROR:
        return EXIT_BAD_INPUT;
    case WW_OUT_OF_MEMORY:
        return EXIT_CANNOT_RUN;
    default:
        return EXIT_WRONG;
    }
}

static void start_log(void)
{
    const char *file = getenv(HANDOVER_LOG_FILE);
    if (file && *file) {
        log_open(file); /* `warpwise` has done so too, and has reported any failure */
    }
    const char *name = getenv(HANDOVER_LOG_LEVEL);
    for (LogLevel level = 0; name && level < LOG_LEVELS; level++) {
        if (text_equals(name, log_level_names[level])) {
            log_set_level(level);
        }
    }
}

static ww_status run_job(Job *job)
{
    const char *command = job->options->command;
    if (!job->options->operands.count || (text_equals(command, "generate") && !run_generate)) {
        return ww_fail(WW_INVALID_ARGUMENT, "this program is for `warpwise` to start");
    }
    WW_TRY((text_equals(command, "train")     ? run_train
            : text_equals(command, "predict") ? run_predict
                                              : run_generate)(job));
    bool is_written = fflush(stdout) == 0 && !ferror(stdout);
    return is_written || reader_has_left ? WW_SUCCESS
                                         : ww_fail(WW_FILE_ERROR, "cannot write the output: %m");
}

/* Only the speaker gives a status: at any but zero, mpirun would end it before it had finished. */
static int conclude(Job *job, ww_status status)
{
    if (status != WW_SUCCESS) {
        bool is_cut_off = job->ranks && job->ranks->is_cut_off;
        log_message(LOG_ERROR, "%s%s", is_cut_off ? format_text("rank %d: ", job->ranks->rank) : "",
                    ww_last_error());
        json_object_set_new(job->results, "error", json_of_text(ww_last_error()));
    }
    const char *results = getenv(HANDOVER_RESULTS) ? getenv(HANDOVER_RESULTS) : job->options->json;
    if (results) {
        write_json(results, job->results);
    }
    if (status == WW_SUCCESS && reader_has_left) {
        return 128 + SIGPIPE;
    }
    bool was_stopped = json_is_true(json_object_get(job->results, "was_stopped"));
    int signal_number = stop_signal ? stop_signal : SIGTERM; /* another rank may have had it */
    return status == WW_SUCCESS && was_stopped ? 128 + signal_number : exit_status_for(status);
}

int main(int argc, char **argv)
{
    Options options = options_parse(argc, argv);
    start_log();
    signal(SIGXFSZ, SIG_IGN); /* A limit on a file's size is then an error, as a full disk is. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = on_broken_pipe, .sa_flags = SA_RESTART},
              NULL);
    Job job = {&options, json_pack("{s:s}", "command", options.command)};
    ww_status status = run_job(&job);
    int exit_status = is_speaker(&job) ? conclude(&job, status) : EXIT_OK;
    ww_dataset_close(job.data);
    ww_model_destroy(job.model);
    if (job.ranks) {
        ww_ranks_leave(job.ranks);
    }
    return exit_status;
}
