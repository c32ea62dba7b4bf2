#include "models/step.h"

#include "models/config.h"

#include <math.h>

/* The card idles for some 3 microseconds between two graphs, which is a tenth of a small model's
 * step. So a model with few activations gets a second graph, of several steps. */
enum { SEVERAL_STEPS = 8, SHORT_STEP_BYTES = 64 << 20 };

/* The ranks' batches lie side by side in the list of examples, and each step takes the next lot. */
static ww_examples_args examples_of_part(const Step *step, int64_t part)
{
    const ww_config *config = &step->model->config;
    ww_examples_args examples = step->feed.source;
    examples.shuffle = true;
    examples.seed = (uint64_t)config->seed;
    examples.first = own_rank(step->ranks) * config->batch + part * step->pass->batch;
    examples.device_step = &step->model->state->progress.calls;
    examples.step_stride = rank_count(step->ranks) * config->batch;
    return examples;
}

/* With `is_first`, no step before it has left any of its update undone. */
static ww_status launch_kernels(Step *step, bool is_first)
{
    step->pass->stale_count = is_first ? 0 : step->update.deferred_count;
    for (int64_t part = 0; part < step->model->config.micro_batches; part++) {
        step->pass->part = part;
        WW_TRY(gather_into(step->pass, examples_of_part(step, part), step->stream));
        WW_TRY(pass_run(step->pass, step->stream));
    }
    return model_update(step->model, &step->update, step->stream);
}

static ww_status launch_steps(Step *step, int64_t count, bool is_first)
{
    for (int64_t i = 0; i < count; i++) {
        WW_TRY(launch_kernels(step, is_first && i == 0));
    }
    return WW_SUCCESS;
}

static ww_status capture(Step *step, int64_t count, bool is_first, cudaGraphExec_t *replayable)
{
    const char *action = "capturing a step as a graph";
    cudaGraph_t graph = NULL;
    WW_TRY(
        check_cuda(action, cudaStreamBeginCapture(step->stream, cudaStreamCaptureModeThreadLocal)));
    ww_status status = launch_steps(step, count, is_first);
    cudaError_t error = cudaStreamEndCapture(step->stream, &graph);
    if (status == WW_SUCCESS) {
        status = check_cuda(action, error ? error : cudaGraphInstantiate(replayable, graph, 0));
    }
    if (graph) {
        cudaGraphDestroy(graph);
    }
    return status;
}

static ww_status replay(const Step *step, cudaGraphExec_t graph)
{
    return check_cuda("replaying a step", cudaGraphLaunch(graph, step->stream));
}

static ww_status replay_steps(const Step *step, int64_t count)
{
    if (step->first) {
        WW_TRY(replay(step, step->first));
        count--;
    }
    for (; step->several && count >= SEVERAL_STEPS; count -= SEVERAL_STEPS) {
        WW_TRY(replay(step, step->several));
    }
    for (; count > 0; count--) {
        WW_TRY(replay(step, step->one));
    }
    return WW_SUCCESS;
}

ww_status step_launch(Step *step, int64_t count)
{
    WW_TRY(step->one ? replay_steps(step, count) : launch_steps(step, count, true));
    const ww_optimizer_args *update = &step->update;
    return ww_optimizer_catch_up(update, update->count - update->deferred_count,
                                 update->deferred_count, step->model->update_workspace,
                                 step->stream);
}

static ww_status count_steps(Step *step)
{
    const ww_config *config = &step->model->config;
    ww_examples_args examples = examples_of_part(step, 0);
    step->steps_per_epoch = (double)ww_examples_in_epoch(&examples) / (double)examples.step_stride;
    if (step->steps_per_epoch == 0) {
        return ww_fail(WW_INVALID_ARGUMENT, "the data set has nothing to train on");
    }
    int64_t for_epochs = (int64_t)ceil(config->epochs * step->steps_per_epoch);
    step->steps_in_all = config->steps ? config->steps : ww_max(for_epochs, config->least_steps);
    return WW_SUCCESS;
}

/* Clipping need not read the matrices after the first layer's, if all of them were squared as they
 * were written. A sum over ranks would come too late for that. */
static void use_squares(Step *step)
{
    ww_model *model = step->model;
    Pass *pass = step->pass;
    bool has_all = pass->squared_count == model->trained_end - matrices_before(model, 1);
    if (has_all && pass->squared_count > 0 && model->config.max_norm > 0 && !step->ranks) {
        step->update.squares = pass->squares = &model->state->squares;
        step->update.squared_count = pass->squared_count;
    }
}

ww_status step_create(ww_model *model, const ww_dataset *data, ww_ranks *ranks, Step *step)
{
    const ww_config *config = &model->config;
    *step = (Step){model, ranks};
    WW_TRY(pass_create(model, PASS_TRAINING, config->batch / config->micro_batches,
                       config_sequence(config), &step->pass));
    step->pass->ranks = ranks;
    WW_TRY(feed_open(model, data, &data->training, &step->feed));
    WW_TRY(count_steps(step));
    step->update =
        model_update_args(model, step->steps_in_all, config->micro_batches * rank_count(ranks));
    step->update.deferred_count = config->overlap ? pass_can_defer(step->pass) : 0;
    step->pass->update = &step->update;
    use_squares(step);
    return check_cuda("making a stream",
                      cudaStreamCreateWithFlags(&step->stream, cudaStreamNonBlocking));
}

ww_status step_capture(Step *step)
{
    const ww_config *config = &step->model->config;
    if (config->graph && step->pass->arena.bytes < SHORT_STEP_BYTES) {
        WW_TRY(capture(step, SEVERAL_STEPS, false, &step->several));
    }
    if (config->graph && step->update.deferred_count > 0) {
        WW_TRY(capture(step, 1, true, &step->first));
    }
    return config->graph ? capture(step, 1, false, &step->one) : WW_SUCCESS;
}

void step_destroy(Step *step)
{
    if (step->stream) {
        cudaStreamSynchronize(step->stream);
        cudaStreamDestroy(step->stream);
    }
    cudaGraphExec_t graphs[] = {step->first, step->one, step->several};
    for (size_t i = 0; i < sizeof graphs / sizeof graphs[0]; i++) {
        if (graphs[i]) {
            cudaGraphExecDestroy(graphs[i]);
        }
    }
    feed_close(&step->feed);
    pass_destroy(step->pass);
}
