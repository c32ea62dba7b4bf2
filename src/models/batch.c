/* Running a model on a batch that the caller provides. */
#include "models/evaluate.h"

#include <stdlib.h>

static InputKind input_of(const ww_model *model)
{
    return architecture_of(model->config.model)->input;
}

static int64_t length_of(const ww_model *model, const ww_batch *batch)
{
    return input_of(model) == TAKES_FEATURES ? 1 : batch->length;
}

static ww_status check_range(const char *name, const int32_t *values, int64_t count, int64_t limit)
{
    for (int64_t i = 0; i < count; i++) {
        if (values[i] < -1 || values[i] >= limit) {
            return ww_fail(WW_INVALID_ARGUMENT, "%s[%lld] is %d, and must be from -1 to %lld", name,
                           (long long)i, values[i], (long long)limit - 1);
        }
    }
    return WW_SUCCESS;
}

static ww_status check_batch(const ww_model *model, const ww_batch *batch)
{
    const ww_config *config = &model->config;
    if (batch->count < 1 || batch->count > INT32_MAX) {
        return ww_fail(WW_INVALID_ARGUMENT, "the batch's count is %lld", (long long)batch->count);
    }
    if (input_of(model) == TAKES_FEATURES) {
        REQUIRE(batch->features);
        return WW_SUCCESS;
    }
    REQUIRE(batch->tokens);
    if (batch->length < 1 || batch->length > config->context) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "the batch's length is %lld, and must be from 1 to %lld",
                       (long long)batch->length, (long long)config->context);
    }
    return check_range("tokens", batch->tokens, batch->count * batch->length, config->vocabulary);
}

/* Leaves such a pass in `model->last_pass`. */
static ww_status find_pass(ww_model *model, PassKind kind, int64_t count, int64_t length)
{
    const Pass *last = model->last_pass;
    if (last && last->kind == kind && last->batch == count && last->length == length) {
        return WW_SUCCESS;
    }
    model_drop_last_pass(model);
    if (input_of(model) == TAKES_FEATURES) {
        size_t features = (size_t)(count * features_of(&model->network->layers[0]));
        WW_TRY(device_allocate(&model->staging, features * sizeof(float), "a batch"));
    }
    return pass_create(model, kind, count, length, &model->last_pass);
}

static ww_status load_features(const Pass *pass, const float *features, int64_t count)
{
    const ww_model *model = pass->model;
    int64_t length = features_of(&model->network->layers[0]);
    WW_TRY(upload(model->staging, features, (size_t)(count * length) * sizeof(float)));
    return gather_into(pass, (ww_examples_args){WW_FLOAT_FEATURES, count, length, model->staging},
                       NULL);
}

static ww_status load_lengths(const Pass *pass, const int32_t *tokens, int64_t count)
{
    int32_t *lengths = calloc((size_t)pass->batch, sizeof *lengths);
    if (!lengths) {
        return check_host_memory(false);
    }
    for (int64_t text = 0; text < count; text++) {
        while (lengths[text] < pass->length && tokens[text * pass->length + lengths[text]] >= 0) {
            lengths[text]++;
        }
    }
    ww_status status = upload(pass->lengths, lengths, (size_t)pass->batch * sizeof *lengths);
    free(lengths);
    return status;
}

/* Fills the first `count` rows of the pass, with the batch's examples from `first` on. */
static ww_status load_inputs(const Pass *pass, const ww_batch *batch, int64_t first, int64_t count)
{
    if (input_of(pass->model) == TAKES_FEATURES) {
        int64_t length = features_of(&pass->model->network->layers[0]);
        return load_features(pass, batch->features + first * length, count);
    }
    const int32_t *tokens = batch->tokens + first * pass->length;
    WW_TRY(upload(pass->tokens, tokens, (size_t)(count * pass->length) * sizeof *tokens));
    return pass->lengths ? load_lengths(pass, tokens, count) : WW_SUCCESS;
}

ww_status ww_model_predict(ww_model *model, const ww_batch *batch, float *probabilities)
{
    REQUIRE(model);
    REQUIRE(batch);
    if (batch->count == 0) {
        return WW_SUCCESS;
    }
    REQUIRE(probabilities);
    WW_TRY(check_batch(model, batch));
    int64_t at_once = ww_min(batch->count, model->config.batch / model->config.micro_batches);
    WW_TRY(find_pass(model, PASS_PREDICTION, at_once, length_of(model, batch)));

    Pass *pass = model->last_pass;
    int64_t each = pass_labels(pass) / at_once * choices_of(&model->config);
    for (int64_t first = 0; first < batch->count; first += at_once) {
        int64_t count = ww_min(at_once, batch->count - first);
        WW_TRY(load_inputs(pass, batch, first, count));
        WW_TRY(pass_run(pass, NULL));
        WW_TRY(download(probabilities + first * each, pass->probabilities,
                        (size_t)(count * each) * sizeof(float)));
    }
    return WW_SUCCESS;
}

ww_status ww_model_backward(ww_model *model, const ww_batch *batch, float *loss)
{
    REQUIRE(model);
    REQUIRE(batch);
    WW_TRY(check_batch(model, batch));
    REQUIRE(batch->labels);
    WW_TRY(find_pass(model, PASS_TRAINING, batch->count, length_of(model, batch)));

    Pass *pass = model->last_pass;
    WW_TRY(check_range("labels", batch->labels, pass_labels(pass), choices_of(&model->config)));
    WW_TRY(load_inputs(pass, batch, 0, batch->count));
    WW_TRY(upload(pass->labels, batch->labels, (size_t)pass_labels(pass) * sizeof(int32_t)));
    WW_TRY(clear_totals(pass, NULL));
    WW_TRY(pass_run(pass, NULL));
    ww_metrics metrics;
    WW_TRY(read_totals(pass, NULL, &metrics));
    if (loss) {
        *loss = (float)metrics.loss;
    }
    return WW_SUCCESS;
}
