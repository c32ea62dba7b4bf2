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

static ww_status launch_kernels(Step *step)
{
    int64_t parts = step->model->config.micro_batches;
    for (int64_t part = 0; part < parts; part++) {
        step->pass->part = part;
        WW_TRY(gather_into(step->pass, examples_of_part(step, part), step->stream));
        WW_TRY(pass_run(step->pass, step->stream));
    }
    return model_update(step->model, step->steps_in_all, parts * rank_count(step->ranks),
                        step->stream);
}

static ww_status launch_steps(Step *step, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        WW_TRY(launch_kernels(step));
    }
    return WW_SUCCESS;
}

static ww_status capture(Step *step, int64_t count, cudaGraphExec_t *replayable)
{
    const char *action = "capturing a step as a graph";
    cudaGraph_t graph = NULL;
    WW_TRY(
        check_cuda(action, cudaStreamBeginCapture(step->stream, cudaStreamCaptureModeThreadLocal)));
    ww_status status = launch_steps(step, count);
    cudaError_t error = cudaStreamEndCapture(step->stream, &graph);
    if (status == WW_SUCCESS) {
        status = check_cuda(action, error ? error : cudaGraphInstantiate(replayable, graph, 0));
    }
    if (graph) {
        cudaGraphDestroy(graph);
    }
    return status;
}

ww_status step_launch(Step *step, int64_t count)
{
    while (step->one && count > 0) {
        bool takes_several = step->several && count >= SEVERAL_STEPS;
        cudaGraphExec_t graph = takes_several ? step->several : step->one;
        WW_TRY(check_cuda("replaying a step", cudaGraphLaunch(graph, step->stream)));
        count -= takes_several ? SEVERAL_STEPS : 1;
    }
    return launch_steps(step, count);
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

ww_status step_create(ww_model *model, const ww_dataset *data, ww_ranks *ranks, Step *step)
{
    const ww_config *config = &model->config;
    *step = (Step){model, ranks};
    WW_TRY(pass_create(model, PASS_TRAINING, config->batch / config->micro_batches,
                       config_sequence(config), &step->pass));
    step->pass->ranks = ranks;
    WW_TRY(feed_open(model, data, &data->training, &step->feed));
    WW_TRY(count_steps(step));
    return check_cuda("making a stream",
                      cudaStreamCreateWithFlags(&step->stream, cudaStreamNonBlocking));
}

ww_status step_capture(Step *step)
{
    const ww_config *config = &step->model->config;
    if (config->graph && step->pass->arena.bytes < SHORT_STEP_BYTES) {
        WW_TRY(capture(step, SEVERAL_STEPS, &step->several));
    }
    return config->graph ? capture(step, 1, &step->one) : WW_SUCCESS;
}

void step_destroy(Step *step)
{
    if (step->stream) {
        cudaStreamSynchronize(step->stream);
        cudaStreamDestroy(step->stream);
    }
    if (step->one) {
        cudaGraphExecDestroy(step->one);
    }
    if (step->several) {
        cudaGraphExecDestroy(step->several);
    }
    feed_close(&step->feed);
    pass_destroy(step->pass);
}
