/* Runs at the default sizes, where kernels and streams really overlap, and a race would show as a
 * changed bit. It finds the most while another program shares the card. */
#include "../skip.h"
#include "models/model.h"
#include "support.h"

#include <stdlib.h>

enum { SIDE = 28, COUNT = 4096, TEXT_TOKENS = 96, TOKENS = 1 << 22 };

static uint8_t pixels[COUNT * SIDE * SIDE];
static int32_t tokens[TOKENS], labels[COUNT];
static int64_t starts[COUNT + 1];

static ww_dataset random_data(ww_model_kind kind)
{
    for (int i = 0; i < TOKENS; i++) {
        tokens[i] = (int32_t)(mix_seed(1, i) % 64);
    }
    for (size_t i = 0; i < sizeof pixels; i++) {
        pixels[i] = (uint8_t)(tokens[i] * 4);
    }
    for (int i = 0; i < COUNT; i++) {
        labels[i] = tokens[i] % 10;
        starts[i + 1] = starts[i] + TEXT_TOKENS + tokens[i];
    }
    if (kind == WW_MLP || kind == WW_CNN) {
        return (ww_dataset){
            DATA_PIXELS, {COUNT, pixels, NULL, labels}, {500, pixels, NULL, labels}, SIDE, SIDE, 1,
            10};
    }
    if (kind == WW_ENCODER) {
        return (ww_dataset){DATA_TEXTS,
                            {COUNT, tokens, starts, labels},
                            {100, tokens, starts, labels},
                            .classes = 10,
                            .vocabulary = 5000};
    }
    return (ww_dataset){DATA_STREAM, {TOKENS, tokens}, {20000, tokens}, .vocabulary = 256};
}

static void stop_halfway(const ww_progress *progress, void *stop)
{
    *(sig_atomic_t *)stop = 2 * progress->step >= progress->steps;
}

static ww_model *train(ww_config config, const ww_dataset *data, const char *resumes_from)
{
    ww_model *model = NULL;
    assert_done(ww_model_create(&config, data, &model));
    if (resumes_from) {
        sig_atomic_t stop = 0;
        ww_train_options options = {resumes_from, &stop, stop_halfway, &stop};
        ww_progress result;
        assert_done(ww_model_train(model, data, &options, &result));
        assert_true(result.was_stopped);
        ww_model_destroy(model);
        assert_done(ww_model_load(resumes_from, WW_FOR_RESUMING, &model));
    }
    assert_done(ww_model_train(model, data, NULL, NULL));
    return model;
}

static void check_runs(ww_model_kind kind, int64_t steps, const char *setting)
{
    static const char *path;
    path = path ? path : scratch_path("halfway.safetensors");
    ww_dataset data = random_data(kind);
    ww_config config;
    assert_done(ww_config_defaults(kind, &config));
    assert_done(ww_config_set(&config, setting));
    config.steps = steps;
    ww_model *first = train(config, &data, NULL);
    const char *const ways[] = {"a second run", "a resumed run", "a run in one stream"};
    for (int way = 0; way < 3; way++) {
        config.overlap = way < 2;
        ww_model *other = train(config, &data, way == 1 ? path : NULL);
        double distance = model_distance(first, other);
        if (distance != 0) {
            fail_msg("%s of the %s with %s ends %g away", ways[way], ww_model_kind_name(kind),
                     setting, distance);
        }
        ww_model_destroy(other);
    }
    ww_model_destroy(first);
}

static void runs_repeat_and_resume_to_the_bit(void **state)
{
    (void)state;
    check_runs(WW_MLP, 3000, "seed=1");
    check_runs(WW_CNN, 1500, "seed=1");
    check_runs(WW_GRU, 200, "seed=1");
    check_runs(WW_ENCODER, 1000, "seed=1");
    check_runs(WW_GPT, 120, "seed=1");
    /* These two have launches too small to fill the card, and so use the second stream. */
    check_runs(WW_GPT, 400, "batch=8");
    check_runs(WW_GPT, 80, "fuse=false");
}

int main(void)
{
    if (is_simulated()) {
        return skip_this_file("it needs a GPU. test_training.c does the same at tiny sizes");
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(runs_repeat_and_resume_to_the_bit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
