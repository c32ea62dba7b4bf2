/* The training loop. Steps run in stretches, during which the host waits for nothing. Between two
 * stretches it reads the loss, and measures, saves and reports if their time has come. */
#include "io/safetensors.h"
#include "models/evaluate.h"
#include "models/step.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { REPORTS = 100 };
/* A stretch is the delay before a stop is noticed, and each one leaves the card idle for a moment.
 */
static const double LONGEST_STRETCH_SECONDS = 0.5;
/* After Ctrl-C, mpirun gives its ranks one second in which to notice and to save. */
static const double LONGEST_SHARED_STRETCH_SECONDS = 0.1;

typedef struct Trainer {
    ww_model *model;
    ww_train_options options;
    Step step;
    Feed held_out;
    Pass *evaluation; /* NULL if there is nothing to measure or to save */
    ww_progress progress;
    double start, last_save;
    int stretches;
    float step_seconds[REPORTS]; /* of the latest stretches, in a ring */
} Trainer;

/* The first step after `step` that ends one of `parts` equal parts of the run. */
static int64_t next_mark(int64_t step, int64_t steps, int64_t parts)
{
    parts = ww_max(parts, 1);
    return ww_ceil_div((step * parts / steps + 1) * steps, parts);
}

static int64_t length_of_stretch(const Trainer *trainer)
{
    const ww_progress *progress = &trainer->progress;
    if (trainer->stretches == 0) {
        return 1;
    }
    int64_t evaluations = trainer->model->config.evaluations;
    int64_t end = ww_min(next_mark(progress->step, progress->steps, REPORTS),
                         next_mark(progress->step, progress->steps, evaluations));
    double seconds = trainer->step.ranks ? LONGEST_SHARED_STRETCH_SECONDS : LONGEST_STRETCH_SECONDS;
    int64_t in_time = (int64_t)(seconds * 1e3 / progress->step_ms);
    return ww_min(end - progress->step, ww_max(in_time, 1));
}

static ww_status read_state(Trainer *trainer)
{
    StepState state;
    WW_TRY(download(&state, trainer->model->state, sizeof state));
    ww_progress *progress = &trainer->progress;
    progress->step = state.progress.calls;
    progress->epoch = (double)progress->step / trainer->step.steps_per_epoch;
    progress->skipped_steps = state.progress.calls - state.progress.steps;
    progress->learning_rate = state.progress.learning_rate;
    progress->gradient_norm = state.progress.gradient_norm;
    progress->loss_scale = scales_loss(&trainer->model->config) ? state.loss_scale : 1;
    return WW_SUCCESS;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The median, since the first step also loads the kernels, and a busy host delays others. */
static double typical_step_seconds(const Trainer *trainer)
{
    float sorted[REPORTS];
    size_t count = (size_t)ww_min(trainer->stretches, REPORTS);
    memcpy(sorted, trainer->step_seconds, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_floats);
    return sorted[(count - 1) / 2];
}

static void note_speed(Trainer *trainer, int64_t steps, float seconds)
{
    trainer->step_seconds[trainer->stretches++ % REPORTS] = seconds / (float)steps;
    double step_seconds = typical_step_seconds(trainer);
    int64_t labels = pass_labels(trainer->step.pass) * trainer->model->config.micro_batches;

    ww_progress *progress = &trainer->progress;
    progress->step_ms = step_seconds * 1e3;
    progress->labels_per_second =
        (double)(labels * rank_count(trainer->options.ranks)) / step_seconds;
    progress->seconds_left = step_seconds * (double)(progress->steps - progress->step);
}

static ww_status run_stretch(Trainer *trainer)
{
    Step *step = &trainer->step;
    int64_t length = length_of_stretch(trainer);
    ww_metrics metrics;
    double start = seconds_now();
    WW_TRY(clear_totals(step->pass, step->stream));
    WW_TRY(step_launch(step, length));
    WW_TRY(read_totals(step->pass, step->stream, &metrics));

    /* The time decides how long the next stretch is, so the ranks must agree on that too. */
    enum { SECONDS, STOPS, FIGURES };
    const volatile sig_atomic_t *stop = trainer->options.stop;
    double sums[FIGURES] = {seconds_now() - start, stop && *stop ? 1 : 0};
    WW_TRY(ranks_add_up(step->ranks, sums, FIGURES));
    WW_TRY(read_state(trainer));
    note_speed(trainer, length, (float)(sums[SECONDS] / rank_count(step->ranks)));
    ww_progress *progress = &trainer->progress;
    progress->loss = metrics.loss;
    progress->was_stopped = sums[STOPS] > 0 && progress->step < progress->steps;
    return WW_SUCCESS;
}

static ww_status check_finite(const Trainer *trainer, double loss)
{
    if (isfinite(loss)) {
        return WW_SUCCESS;
    }
    bool is_fp16 = trainer->model->config.precision == WW_PRECISION_FP16;
    return ww_fail(WW_DIVERGED,
                   "the loss is %s by step %lld, so training has stopped and saves nothing more. "
                   "Lower learning_rate%s",
                   isnan(loss) ? "NaN" : "infinite", (long long)trainer->progress.step,
                   is_fp16 ? ", or set precision to bf16 or fp32" : ", or set max_norm");
}

/* A step's loss comes before its update, which may leave parameters that are finite but so large
 * that they overflow. So they must get through one batch before they replace a checkpoint. */
static ww_status try_parameters(Trainer *trainer)
{
    Pass *pass = trainer->evaluation;
    ww_stream stream = trainer->step.stream;
    ww_loss_totals totals;
    WW_TRY(clear_totals(pass, stream));
    WW_TRY(gather_into(pass, trainer->step.feed.source, stream));
    WW_TRY(pass_run(pass, stream));
    WW_TRY(check_cuda("running the model", cudaStreamSynchronize(stream)));
    WW_TRY(download(&totals, pass->totals, sizeof totals));
    return check_finite(trainer, totals.loss);
}

static ww_status measure(Trainer *trainer)
{
    ww_progress *progress = &trainer->progress;
    progress->has_held_out = trainer->held_out.source.count > 0;
    WW_TRY(ranks_share_statistics(trainer->step.ranks, trainer->model, trainer->step.stream));
    if (progress->has_held_out) {
        WW_TRY(evaluate_feed(trainer->evaluation, &trainer->held_out, trainer->step.stream,
                             &progress->held_out));
    }
    if (isfinite(progress->held_out.loss)) {
        return WW_SUCCESS;
    }
    WW_TRY(try_parameters(trainer));
    return ww_fail(WW_DIVERGED,
                   "the loss on the held-out examples is not finite at step %lld, though it is on "
                   "a training batch, so training has stopped and saves nothing more. Are they on "
                   "the training data's scale? If so, lower learning_rate",
                   (long long)progress->step);
}

static ww_status save_if_due(Trainer *trainer, bool is_ending)
{
    float period = trainer->model->config.checkpoint_seconds;
    bool is_due = is_ending || (period > 0 && seconds_now() - trainer->last_save >= period);
    ww_status status = WW_SUCCESS;
    if (is_due && trainer->options.checkpoint && own_rank(trainer->options.ranks) == 0) {
        status = trainer->progress.has_held_out ? WW_SUCCESS : try_parameters(trainer);
        status = status ? status : ww_model_save(trainer->model, trainer->options.checkpoint);
        trainer->last_save = seconds_now();
        trainer->progress.has_saved = status == WW_SUCCESS;
    }
    return ww_ranks_agree(trainer->options.ranks, status);
}

static void report(Trainer *trainer)
{
    trainer->progress.seconds = seconds_now() - trainer->start;
    if (trainer->options.report) {
        trainer->options.report(&trainer->progress, trainer->options.context);
    }
}

static ww_status run(Trainer *trainer)
{
    ww_progress *progress = &trainer->progress;
    int64_t evaluations = trainer->model->config.evaluations;
    WW_TRY(step_capture(&trainer->step));
    if (progress->step >= progress->steps) {
        WW_TRY(measure(trainer));
        WW_TRY(save_if_due(trainer, true));
        report(trainer);
    }
    while (progress->step < progress->steps && !progress->was_stopped) {
        int64_t next_evaluation = next_mark(progress->step, progress->steps, evaluations);
        progress->has_held_out = progress->has_saved = false;
        WW_TRY(run_stretch(trainer));
        WW_TRY(check_finite(trainer, progress->loss));
        if (progress->step == next_evaluation) {
            WW_TRY(measure(trainer));
        }
        WW_TRY(save_if_due(trainer, progress->step == progress->steps || progress->was_stopped));
        report(trainer);
    }
    return ranks_share_statistics(trainer->step.ranks, trainer->model, trainer->step.stream);
}

static ww_status allocate(Trainer *trainer, const ww_dataset *data)
{
    ww_model *model = trainer->model;
    Step *step = &trainer->step;
    model_drop_last_pass(model);
    WW_TRY(step_create(model, data, trainer->options.ranks, step));
    size_t bytes = model_device_bytes(model) + step->pass->device_bytes + step->feed.device_bytes;
    bool measures = data->held_out.count > 0 && model->config.evaluations > 0;
    if (measures || trainer->options.checkpoint) {
        WW_TRY(pass_create_within(step->pass, PASS_EVALUATION, &trainer->evaluation));
        trainer->evaluation->ranks = step->ranks;
        WW_TRY(measures ? feed_open(model, data, &data->held_out, &trainer->held_out) : WW_SUCCESS);
        bytes += trainer->evaluation->device_bytes + trainer->held_out.device_bytes;
    }
    trainer->progress.device_bytes = bytes;
    trainer->progress.steps = step->steps_in_all;
    return read_state(trainer);
}

/* Another file, seed or held-out share would resume without complaint, and then measure the model
 * on examples that it has learnt. */
static ww_status remember_data(ww_model *model, const ww_dataset *data, bool will_save)
{
    bool must_match = model->is_resuming && model->data_checksum;
    uint32_t checksum = must_match || will_save ? checksum_of(data, &data->training) : 0;
    if (must_match && checksum != model->data_checksum) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "the checkpoint was training on other examples: the data, the seed or what "
                       "is held out has changed. To resume, give them as they were. To learn from "
                       "these, start a new run with the checkpoint as its model");
    }
    model->data_checksum = checksum;
    model->is_resuming = false;
    return WW_SUCCESS;
}

/* All that a rank does without the others. */
static ww_status prepare(Trainer *trainer, const ww_dataset *data)
{
    ww_model *model = trainer->model;
    const ww_train_options *options = &trainer->options;
    if (options->checkpoint && own_rank(options->ranks) == 0) {
        WW_TRY(safetensors_check_write(options->checkpoint, true));
    }
    WW_TRY(check_data_suits(model, data));
    WW_TRY(remember_data(model, data, options->checkpoint));
    WW_TRY(ranks_keep_batch(options->ranks, model));
    ww_status status = allocate(trainer, data);
    if (status == WW_OUT_OF_MEMORY) {
        ww_fail(status, "%s: %s", ww_last_error(),
                model->state ? "raise micro_batches, set recompute=true, or lower batch or sequence"
                             : "lower width or layers");
    }
    return status;
}

static ww_status run_together(Trainer *trainer, const ww_dataset *data)
{
    ww_ranks *ranks = trainer->options.ranks;
    WW_TRY(ww_ranks_agree(ranks, prepare(trainer, data)));
    WW_TRY(ranks_check_alike(ranks, trainer->model, data));
    ww_status status = run(trainer);
    /* All ranks hear of these two. Any other failure may have left them waiting in a sum. */
    if (ranks && status != WW_SUCCESS && status != WW_DIVERGED && status != WW_FILE_ERROR) {
        ranks->is_cut_off = true;
    }
    return status;
}

ww_status ww_model_train(ww_model *model, const ww_dataset *data, const ww_train_options *options,
                         ww_progress *result)
{
    REQUIRE(model);
    REQUIRE(data);
    Trainer trainer = {model, options ? *options : (ww_train_options){0}};
    trainer.start = trainer.last_save = seconds_now();
    WW_TRY(ranks_check_members(trainer.options.ranks));
    ww_status status = run_together(&trainer, data);
    if (result) {
        *result = trainer.progress;
    }
    step_destroy(&trainer.step);
    pass_destroy(trainer.evaluation);
    feed_close(&trainer.held_out);
    return status;
}
