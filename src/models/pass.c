#include "models/pass.h"

#include <stdlib.h>
#include <warpwise/convert.h>
#include <warpwise/softmax.h>

enum { LEAST_UPDATE = 1 << 19 };

static Layer *head_of(const Pass *pass)
{
    const Network *network = pass->model->network;
    return &network->layers[network->count - 1];
}

int64_t pass_labels(const Pass *pass)
{
    return rows_of(pass, head_of(pass));
}

int64_t choices_of(const ww_config *config)
{
    bool predicts_tokens = architecture_of(config->model)->input == TAKES_STREAM;
    return predicts_tokens ? config->vocabulary : config->classes;
}

const void *output_of(Pass *pass, Layer *layer)
{
    if (!layer->kind->forward) {
        return pass->features;
    }
    if (layer->now.output || layer->now.is_implied) {
        return use(pass, layer->now.output);
    }
    layer->kind->recompute(pass, layer);
    const void *output = use(pass, layer->now.output);
    /* It is not kept this time either: the next to ask may be in another stream. */
    layer->now.output = 0;
    return output;
}

static bool trains_head_at_once(const Pass *pass)
{
    const Layer *head = head_of(pass);
    return is_training(pass) && head->kind->train_with && !head->now.turned_weight;
}

static void run_forward(Pass *pass)
{
    const Network *network = pass->model->network;
    for (int i = 0; i < network->count; i++) {
        network->layers[i].now = (LayerState){0};
    }
    if (head_of(pass)->kind->prepare) {
        head_of(pass)->kind->prepare(pass, head_of(pass));
    }
    bool has_head = pass->kind != PASS_HIDDEN && !trains_head_at_once(pass);
    int count = has_head ? network->count : network->count - 1;
    for (int i = 0; i < count; i++) {
        Layer *layer = &network->layers[i];
        if (layer->kind->forward && !layer->now.output && !layer->now.stayed_on_chip) {
            layer->kind->forward(pass, layer);
            catch_up_beside(pass, i);
        }
        if (pass->watch && is_launching(pass) && !layer->now.stayed_on_chip) {
            const void *output = output_of(pass, layer);
            pass->status = pass->watch(layer->name, output, pass->stream, pass->watch_context);
        }
        lend_gradient(pass, layer);
        pass->arena.moment++;
    }
}

static void find_probabilities(Pass *pass)
{
    Layer *head = head_of(pass);
    ww_convert_args widening = {
        .rows = pass_labels(pass),
        .columns = choices_of(&pass->model->config),
        .input_type = pass->model->type,
        .input = output_of(pass, head),
        .input_stride = features_of(head),
        .output_type = WW_F32,
        .output = pass->probabilities,
    };
    RUN(pass, ww_convert, &widening);
    ww_softmax_args softmax = {
        .type = WW_F32,
        .rows = widening.rows,
        .columns = widening.columns,
        .input = pass->probabilities,
        .output = pass->probabilities,
    };
    RUN(pass, ww_softmax_forward, &softmax);
}

static void find_loss(Pass *pass)
{
    const ww_model *model = pass->model;
    Layer *head = head_of(pass);
    ww_cross_entropy_args loss = {
        .type = model->type,
        .rows = pass_labels(pass),
        .columns = choices_of(&model->config),
        .padded_columns = features_of(head),
        .labels = pass->labels,
        .totals = pass->totals,
    };
    if (is_training(pass) && scales_loss(&model->config)) {
        loss.grad_loss = &model->state->loss_scale;
    }
    if (trains_head_at_once(pass)) {
        head->kind->train_with(pass, head, &loss);
    } else if (is_training(pass)) {
        /* The scores are a language model's largest buffer, so their gradient replaces them. */
        head->now.gradient = head->now.output;
        loss.logits = loss.grad_logits = use(pass, head->now.output);
        RUN_WITH(pass, ww_cross_entropy_backward, ww_cross_entropy_workspace_bytes, &loss);
    } else {
        loss.logits = use(pass, head->now.output);
        RUN_WITH(pass, ww_cross_entropy_forward, ww_cross_entropy_workspace_bytes, &loss);
    }
    pass->arena.moment++;
}

static void run_backward(Pass *pass)
{
    const Network *network = pass->model->network;
    for (int i = 0; pass->recomputes && i < network->count; i++) {
        Layer *layer = &network->layers[i];
        if ((layer->kind->recompute || layer->kind->backward_with) && !layer->is_kept) {
            layer->now.output = 0;
        }
    }
    pass->summed_from = pass->model->trained_end;
    pass->squared_count = 0;
    for (int i = network->count - 1; i >= 0 && network->layers[i].kind->backward; i--) {
        Layer *layer = &network->layers[i];
        if (!layer->now.is_done) {
            layer->kind->backward(pass, layer);
        }
        pass->arena.moment++;
        /* Matrices lie in the order of their layers, so all from this one on are complete. */
        bool owns_matrix =
            layer->weight && layer->weight->kind == PARAMETER_MATRIX && !layer->shares_weight;
        if (owns_matrix && pass->waiting_count == 0) {
            offer_gradient(pass, layer->weight->offset);
        }
    }
    wait_for_aside(pass);
    offer_gradient(pass, 0);
}

ww_status pass_run(Pass *pass, ww_stream stream)
{
    pass->status = WW_SUCCESS;
    pass->main_stream = pass->stream = stream;
    arena_start_run(&pass->arena);
    run_forward(pass);
    if (pass->kind == PASS_PREDICTION) {
        find_probabilities(pass);
    } else if (pass->kind != PASS_HIDDEN) {
        find_loss(pass);
    }
    if (is_training(pass)) {
        run_backward(pass);
    }
    return pass->status;
}

static ww_status allocate(Pass *pass, void *pointer_to_pointer, int64_t count, size_t size)
{
    pass->device_bytes += (size_t)count * size;
    return device_allocate(pointer_to_pointer, (size_t)count * size, "a batch");
}

static ww_status allocate_ends(Pass *pass)
{
    const ww_model *model = pass->model;
    InputKind input = architecture_of(model->config.model)->input;
    if (input == TAKES_FEATURES) {
        int64_t count = pass->batch * features_of(&model->network->layers[0]);
        WW_TRY(allocate(pass, &pass->features, count, ww_type_bytes(model->type)));
    } else {
        WW_TRY(allocate(pass, &pass->tokens, pass->batch * pass->length, sizeof(int32_t)));
    }
    if (input == TAKES_TEXTS) {
        WW_TRY(allocate(pass, &pass->lengths, pass->batch, sizeof(int32_t)));
    }
    if (pass->kind == PASS_PREDICTION) {
        int64_t count = pass_labels(pass) * choices_of(&model->config);
        WW_TRY(allocate(pass, &pass->probabilities, count, sizeof(float)));
    }
    WW_TRY(allocate(pass, &pass->labels, pass_labels(pass), sizeof(int32_t)));
    return allocate(pass, &pass->totals, 1, sizeof *pass->totals);
}

static bool should_recompute(const Pass *pass)
{
    const ww_config *config = &pass->model->config;
    const Architecture *architecture = architecture_of(config->model);
    if (config->recompute == WW_RECOMPUTE_IF_CHEAP) {
        return architecture->recomputes_cheaply && architecture->recomputes_cheaply(pass);
    }
    return config->recompute == WW_RECOMPUTE_ALWAYS;
}

/* Later micro-batches add to the gradient, for which a call may need another workspace. */
static ww_status rehearse(Pass *pass)
{
    WW_TRY(pass_run(pass, NULL));
    if (is_training(pass) && pass->model->config.micro_batches > 1) {
        pass->part = 1;
        WW_TRY(pass_run(pass, NULL));
        pass->part = 0;
    }
    return arena_plan(&pass->arena);
}

static ww_status prepare(Pass *pass, const Pass *lender)
{
    if (is_training(pass)) {
        WW_TRY(model_prepare_training(pass->model));
        WW_TRY(side_stream_create(&pass->side));
        pass->recomputes = should_recompute(pass);
    }
    pass->least_update = LEAST_UPDATE;
    pass->starts_call = calloc((size_t)pass->model->network->count, sizeof(bool));
    WW_TRY(check_host_memory(pass->starts_call));
    WW_TRY(allocate_ends(pass));
    WW_TRY(rehearse(pass));
    if (lender && lender->arena.bytes >= pass->arena.bytes) {
        pass->arena.memory = lender->arena.memory;
        return WW_SUCCESS;
    }
    pass->device_bytes += pass->arena.bytes;
    WW_TRY(device_allocate(&pass->own_memory, pass->arena.bytes, "the activations"));
    pass->arena.memory = pass->own_memory;
    return WW_SUCCESS;
}

static ww_status create(Pass sizes, const Pass *lender, Pass **made)
{
    *made = NULL;
    Pass *pass = malloc(sizeof *pass);
    if (!pass) {
        return check_host_memory(false);
    }
    *pass = sizes;
    ww_status status = prepare(pass, lender);
    if (status != WW_SUCCESS) {
        pass_destroy(pass);
        return status;
    }
    *made = pass;
    return WW_SUCCESS;
}

ww_status pass_create(ww_model *model, PassKind kind, int64_t batch, int64_t length, Pass **pass)
{
    return create((Pass){model, kind, batch, length}, NULL, pass);
}

ww_status pass_create_within(const Pass *lender, PassKind kind, Pass **pass)
{
    return create((Pass){lender->model, kind, lender->batch, lender->length}, lender, pass);
}

void pass_destroy(Pass *pass)
{
    if (!pass) {
        return;
    }
    side_stream_destroy(&pass->side);
    cudaFree(pass->features);
    cudaFree(pass->labels);
    cudaFree(pass->lengths);
    cudaFree(pass->totals);
    cudaFree(pass->probabilities);
    cudaFree(pass->own_memory);
    free(pass->starts_call);
    free(pass->arena.slots);
    free(pass);
}
