/* The optimiser: its state, and its arguments for a step. */
#include "models/model.h"

#include <math.h>

/* As in PyTorch: the scale starts high and halves until the gradients fit, and now and then tries
 * twice as much again. */
enum { FIRST_LOSS_SCALE = 1 << 16, LOSS_SCALE_GROWTH_STEPS = 2000 };

void model_drop_training(ww_model *model)
{
    cudaFree(model->gradient);
    cudaFree(model->first_moment);
    cudaFree(model->second_moment);
    cudaFree(model->state);
    cudaFree(model->update_workspace);
    model->gradient = model->first_moment = model->second_moment = NULL;
    model->state = NULL;
    model->update_workspace = NULL;
}

static ww_status allocate_training(ww_model *model)
{
    size_t bytes = (size_t)model->trained_end * sizeof(float);
    WW_TRY(device_allocate_zeros(&model->gradient, bytes, "the gradient"));
    WW_TRY(device_allocate_zeros(&model->first_moment, bytes, "the optimiser's moments"));
    WW_TRY(device_allocate_zeros(&model->second_moment, bytes, "the optimiser's moments"));
    bytes = ww_optimizer_step_workspace_bytes(&(ww_optimizer_args){.count = model->trained_end});
    WW_TRY(device_allocate(&model->update_workspace, bytes, "the optimiser"));
    WW_TRY(device_allocate(&model->state, sizeof *model->state, "the optimiser"));
    StepState first = {.loss_scale = FIRST_LOSS_SCALE};
    return upload(model->state, &first, sizeof first);
}

ww_status model_prepare_training(ww_model *model)
{
    ww_status status = model->state ? WW_SUCCESS : allocate_training(model);
    if (status != WW_SUCCESS) {
        model_drop_training(model);
    }
    return status;
}

static void set_schedule(ww_optimizer_args *args, const ww_config *config, int64_t steps)
{
    args->learning_rate = config->learning_rate;
    if (steps > 0) {
        args->warmup_steps = ww_min(llround((double)config->warmup * (double)steps), steps - 1);
        args->total_steps = config->schedule == WW_COSINE ? steps : 0;
        args->final_learning_rate = config->final_rate * config->learning_rate;
    }
}

ww_optimizer_args model_update_args(const ww_model *model, int64_t steps, int64_t summed_batches)
{
    const ww_config *config = &model->config;
    ww_optimizer_args args = {
        .kind = config->optimizer,
        .count = model->trained_end,
        .parameters = model->master,
        .gradient = model->gradient,
        .first_moment = model->first_moment,
        .second_moment = model->second_moment,
        .copy = model->type == WW_F32 ? NULL : model->weights,
        .type = model->type,
        .beta1 = config->beta1,
        .beta2 = config->beta2,
        .epsilon = config->epsilon,
        .weight_decay = config->weight_decay,
        .undecayed_count = model->vectors_end,
        .progress = &model->state->progress,
        .gradient_scale = 1.0f / (float)summed_batches,
        .max_norm = config->max_norm,
    };
    set_schedule(&args, config, steps);
    if (scales_loss(config)) {
        args.loss_scale = &model->state->loss_scale;
        args.skip_nonfinite = true;
        args.growth_interval = LOSS_SCALE_GROWTH_STEPS;
    }
    return args;
}

ww_status model_update(ww_model *model, const ww_optimizer_args *args, ww_stream stream)
{
    return ww_optimizer_step(args, model->update_workspace, ww_optimizer_step_workspace_bytes(args),
                             stream);
}

ww_status ww_model_update(ww_model *model)
{
    REQUIRE(model);
    if (!model->state) {
        return ww_fail(WW_INVALID_ARGUMENT, "%s: no backward pass has run", __func__);
    }
    ww_optimizer_args args = model_update_args(model, model->config.steps, 1);
    WW_TRY(model_update(model, &args, NULL));
    return check_cuda("updating the parameters", cudaStreamSynchronize(NULL));
}
