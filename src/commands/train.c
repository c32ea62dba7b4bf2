#include "commands/commands.h"
#include "commands/handover.h"
#include "mpi/launcher.h"
#include "support/files.h"
#include "support/table.h"

#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Only a program for mpirun is linked with it. */
#pragma weak ww_ranks_join

static ww_status join_ranks(Job *job)
{
    Launch launch = launch_of_this_process();
    if (launch.count > 1 && !ww_ranks_join) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "this program has no MPI, so its %d ranks would each "
                       "train alone: start `warpwise train` itself",
                       launch.count);
    }
    if (launch.is_launched && ww_ranks_join) {
        WW_TRY(ww_ranks_join(WW_BEST_TRANSPORT, &job->ranks));
        add_results(job, json_pack("{s:i, s:s}", "ranks", job->ranks->count, "sums_by",
                                   job->ranks->description));
    }
    if (!is_speaker(job)) {
        log_set_level(LOG_ERROR);
    }
    return WW_SUCCESS;
}

static bool is_architecture_name(const char *name)
{
    for (ww_model_kind kind = WW_MLP; kind <= WW_ENCODER; kind++) {
        if (strcasecmp(name, ww_model_kind_name(kind)) == 0) {
            return true;
        }
    }
    return false;
}

static ww_status settle_config(Job *job, ww_config *config)
{
    const Options *options = job->options;
    WW_TRY(apply_settings(options, config));
    config->seed = options->has_seed ? (int64_t)options->seed : config->seed;
    add_results(job, json_pack("{s:I}", "seed", (json_int_t)config->seed));
    return WW_SUCCESS;
}

/* The library lets the data overrule these. A person who set one must hear of that. */
static ww_status check_sizes_were_kept(const ww_config *wanted, const ww_config *made)
{
    const struct {
        const char *key;
        int64_t wanted, made;
    } sizes[] = {{"image_height", wanted->image_height, made->image_height},
                 {"image_width", wanted->image_width, made->image_width},
                 {"image_channels", wanted->image_channels, made->image_channels},
                 {"classes", wanted->classes, made->classes},
                 {"vocabulary", wanted->vocabulary, made->vocabulary}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (sizes[i].wanted && sizes[i].wanted != sizes[i].made) {
            return ww_fail(WW_INVALID_ARGUMENT, "%s is set to %lld, and this data makes it %lld",
                           sizes[i].key, (long long)sizes[i].wanted, (long long)sizes[i].made);
        }
    }
    return WW_SUCCESS;
}

static ww_status start_afresh(Job *job)
{
    const Options *options = job->options;
    ww_config config;
    WW_TRY(ww_config_open(options->operands.items[0], &config));
    WW_TRY(settle_config(job, &config));
    WW_TRY(ww_dataset_open(options->model.data, &config, &options->model.reading, &job->data));
    WW_TRY(ww_model_create(&config, job->data, &job->model));
    return check_sizes_were_kept(&config, ww_model_config(job->model));
}

static ww_status start_from(Job *job, const char *path, ww_purpose purpose)
{
    const Options *options = job->options;
    WW_TRY(ww_model_load(path, purpose, &job->model));
    ww_config config = *ww_model_config(job->model);
    if (is_settings_name(options->operands.items[0])) {
        WW_TRY(ww_config_read(&config, options->operands.items[0]));
    }
    WW_TRY(settle_config(job, &config));
    WW_TRY(ww_model_configure(job->model, &config));
    return ww_dataset_open_for(options->model.data, job->model, &options->model.reading,
                               &job->data);
}

static ww_status prepare(Job *job)
{
    const ModelOptions *options = &job->options->model;
    const char *model = job->options->operands.items[0];
    if (options->resume && is_file(options->out)) {
        log_message(LOG_INFO, "going on from %s", options->out);
        return start_from(job, options->out, WW_FOR_RESUMING);
    }
    if (options->resume) {
        log_message(LOG_INFO, "there is no %s yet, so training starts at step 0", options->out);
    }
    if (is_architecture_name(model) || is_settings_name(model)) {
        return start_afresh(job);
    }
    return start_from(job, model, WW_FOR_INFERENCE);
}

/* Each line of the settings is "key: value". */
static json_t *settings_of(const ww_config *config)
{
    char text[4096];
    ww_config_format(config, text, sizeof text);
    TextList words = split_text(text, ": \n");
    json_t *settings = json_object();
    for (size_t i = 0; i + 1 < words.count; i += 2) {
        json_t *value = json_loads(words.items[i + 1], JSON_DECODE_ANY, NULL);
        json_object_set_new(settings, words.items[i],
                            value ? value : json_string(words.items[i + 1]));
    }
    return settings;
}

/* It names this process, since a launcher cannot be trusted to pass a signal on. */
static void say_how_to_stop(void)
{
    struct utsname machine = {0};
    uname(&machine);
    log_message(LOG_INFO,
                "to save and stop, run `kill %d` on %s: after Ctrl-C the launcher may allow only a "
                "second, and then the last checkpoint remains",
                (int)getpid(), machine.nodename);
}

static void introduce(Job *job)
{
    const ww_config *config = ww_model_config(job->model);
    json_t *settings = settings_of(config);
    TextList lines = split_text(ww_dataset_summary(job->data), "\n");
    list_add(&lines, format_text("%s with %s parameters, in %s, with batches of %lld",
                                 ww_model_kind_name(config->model),
                                 grouped_digits(ww_model_size(job->model)),
                                 json_string_value(json_object_get(settings, "precision")),
                                 (long long)config->batch));
    if (job->ranks) {
        int ranks = job->ranks->count;
        list_add(&lines,
                 format_text("%d rank%s with a batch each, whose gradients are summed by %s", ranks,
                             ranks == 1 ? "" : "s", job->ranks->description));
    }
    for (size_t i = 0; i < lines.count; i++) {
        log_message(LOG_INFO, "%s", lines.items[i]);
    }
    if (!job->options->model.out) {
        log_message(LOG_WARNING, "with no --out FILE, the model will not be saved");
    } else if (job->ranks) {
        say_how_to_stop();
    }
    json_decref(settings);
    add_results(job, json_pack("{s:s, s:I, s:o}", "model", ww_model_kind_name(config->model),
                               "parameters", (json_int_t)ww_model_size(job->model), "output",
                               json_of_text(list_join(lines, "\n"))));
}

ww_status run_train(Job *job)
{
    signal(SIGPIPE, SIG_IGN); /* A reader that leaves, as `head` does, must not cost the run. */
    WW_TRY(join_ranks(job));
    WW_TRY(ww_ranks_agree(job->ranks, prepare(job)));
    catch_stop_signals();
    introduce(job);
    Watcher watcher = watcher_begin(job);
    ww_train_options options = {.checkpoint = job->options->model.out,
                                .stop = &stop_signal,
                                .report = watcher_report,
                                .context = &watcher,
                                .ranks = job->ranks};
    ww_progress progress = {0};
    ww_status status = ww_model_train(job->model, job->data, &options, &progress);
    /* Another number of ranks may have changed the batch. */
    add_results(job, json_pack("{s:o}", "config", settings_of(ww_model_config(job->model))));
    watcher_end(&watcher, &progress, status);
    return status;
}
