/* The trainer, with every architecture. */
#include "models/model.h"
#include "models/step.h"
#include "support.h"

#include <warpwise/fused.h>

static void each_model_learns(void **state)
{
    (void)state;
    for (ww_model_kind kind = 0; kind < KINDS; kind++) {
        ww_progress result;
        ww_model *model = trained_model(kind, "steps=20 batch=8 learning_rate=0.03", &result);
        if (!(result.held_out.accuracy > 0.9)) {
            fail_msg("the %s gets %g right", ww_model_kind_name(kind), result.held_out.accuracy);
        }
        assert_int_equal(result.step, 20);
        /* Each held-out label counts once, although the last batch is not full. */
        assert_int_equal(result.held_out.labels, kind == WW_GPT || kind == WW_GRU ? 39 : 13);
        ww_metrics again;
        assert_done(ww_model_evaluate(model, tiny_data(kind), &again));
        assert_true(again.loss == result.held_out.loss);
        ww_model_destroy(model);
    }
}

static double distance_between(ww_model_kind kind, const char *first, const char *second)
{
    ww_model *a = trained_model(kind, first, NULL);
    ww_model *b = trained_model(kind, second, NULL);
    double distance = model_distance(a, b);
    ww_model_destroy(a);
    ww_model_destroy(b);
    return distance;
}

static void graphs_and_streams_change_no_bit(void **state)
{
    (void)state;
    for (ww_model_kind kind = 0; kind < KINDS; kind++) {
        assert_true(distance_between(kind, "steps=2 layers=2 dropout=0.1",
                                     "steps=2 layers=2 dropout=0.1 graph=false overlap=false") ==
                    0);
    }
    assert_true(distance_between(WW_MLP, "seed=1", "seed=2") > 0.1);
    assert_true(distance_between(WW_MLP, "dropout=0", "dropout=0.5") > 1e-3);
}

/* Adam would blow the rounding errors of a gradient near zero up to whole steps. */
#define PLAIN "steps=2 precision=fp32 optimizer=sgd learning_rate=0.3 "

/* Left to itself, the library defers nothing of so small a model. */
static void a_deferred_update_changes_no_bit(void **state)
{
    (void)state;
    for (ww_model_kind kind = 0; kind < KINDS; kind++) {
        const char *settings = kind == WW_GPT ? "steps=3 layers=2 micro_batches=2" : "steps=3";
        ww_model *plain = trained_model(kind, settings, NULL);
        ww_model *model = tiny_model(kind, settings);
        Step step;
        assert_done(step_create(model, tiny_data(kind), NULL, &step));
        step.pass->least_update = 1;
        step.update.deferred_count = pass_can_defer(step.pass);
        assert_true(step.update.deferred_count > 0);
        assert_done(step_capture(&step));
        assert_done(step_launch(&step, 3));
        step_destroy(&step);
        assert_true(model_distance(plain, model) == 0);
        ww_model_destroy(plain);
        ww_model_destroy(model);
    }
}

/* other_ways_give_the_same_step shows that it does no harm, since micro-batches take no loan. */
static void activations_lie_in_the_unused_gradient(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_GPT, "");
    Pass *pass = NULL;
    assert_done(pass_create(model, PASS_TRAINING, model->config.batch, CONTEXT, &pass));
    size_t on_loan = 0;
    for (int i = 0; i < pass->arena.count; i++) {
        on_loan += pass->arena.slots[i].is_on_loan ? pass->arena.slots[i].bytes : 0;
    }
    assert_true(on_loan > 0);
    pass_destroy(pass);
    ww_model_destroy(model);
}

static void other_ways_give_the_same_step(void **state)
{
    (void)state;
    assert_true(distance_between(WW_GPT, PLAIN, PLAIN "steps=1") > 1e-3);
    assert_true(distance_between(WW_GPT, PLAIN, PLAIN "fuse=false recompute=true") < 1e-5);
    assert_true(distance_between(WW_GPT, PLAIN, PLAIN "recompute=true micro_batches=2") < 1e-5);
    assert_true(distance_between(WW_ENCODER, PLAIN "dropout=0.2", PLAIN "dropout=0.2 fuse=false") <
                1e-5);
    assert_true(distance_between(WW_GRU, PLAIN, PLAIN "micro_batches=2") < 1e-5);
    /* Adding to its gradient takes a larger workspace than anything in the first micro-batch. */
    assert_true(distance_between(WW_GRU, PLAIN "sequence=1", PLAIN "sequence=1 micro_batches=2") <
                1e-5);
    assert_true(distance_between(WW_CNN, PLAIN, PLAIN "fuse=false") < 1e-5);
    assert_true(distance_between(WW_MLP, PLAIN, PLAIN "fuse=false micro_batches=4") < 1e-5);
}

/* On Hopper the weights' gradients then come from the norms' inputs, and bring their squares. */
static void recomputing_in_bf16_changes_only_roundings(void **state)
{
    (void)state;
    const char *const ways[] = {"max_norm=0.1", "max_norm=0.1 micro_batches=2", "dropout=0.2"};
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++) {
        char settings[2][128];
        for (int recomputes = 0; recomputes < 2; recomputes++) {
            snprintf(settings[recomputes], sizeof settings[0],
                     PLAIN "precision=bf16 layers=2 recompute=%s %s", recomputes ? "true" : "false",
                     ways[i]);
        }
        double distance = distance_between(WW_GPT, settings[0], settings[1]);
        assert_true(distance < 1e-4);
    }
}

static void clipping_reads_only_what_was_not_squared(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_GPT, "precision=bf16 layers=2 recompute=true");
    Step step;
    assert_done(step_create(model, tiny_data(WW_GPT), NULL, &step));
    bool is_fused = ww_dense_norm_gradients_is_fused(&(ww_dense_args){WW_BF16, 8, 8, 8});
    int64_t width = model->config.width;
    assert_int_equal(step.update.squared_count, is_fused ? 2 * (12 * width * width) : 0);
    step_destroy(&step);
    ww_model_destroy(model);
}

typedef struct Watcher {
    volatile sig_atomic_t stop;
    int64_t stop_at, reports, saves, measurements;
} Watcher;

static void watch(const ww_progress *progress, void *context)
{
    Watcher *watcher = context;
    watcher->reports++;
    watcher->saves += progress->has_saved;
    watcher->measurements += progress->has_held_out;
    /* It is seen after the next step. */
    watcher->stop = progress->step + 1 == watcher->stop_at;
}

static void a_resumed_run_equals_an_unbroken_one(void **state)
{
    (void)state;
    const char *path = scratch_path("resumed.safetensors");
    for (ww_model_kind kind = 0; kind < KINDS; kind++) {
        const char *settings =
            kind % 2 ? "steps=4 dropout=0.1 precision=fp16" : "steps=4 dropout=0.1";
        ww_model *unbroken = trained_model(kind, settings, NULL);
        ww_model *model = tiny_model(kind, settings);
        Watcher watcher = {.stop_at = 2};
        ww_train_options options = {path, &watcher.stop, watch, &watcher};
        ww_progress result;
        assert_done(ww_model_train(model, tiny_data(kind), &options, &result));
        assert_true(result.was_stopped && result.has_saved && result.step == 2);
        ww_model_destroy(model);

        assert_done(ww_model_load(path, WW_FOR_RESUMING, &model));
        assert_done(ww_model_train(model, tiny_data(kind), NULL, &result));
        assert_true(!result.was_stopped && result.step == 4);
        assert_true(model_distance(model, unbroken) == 0);
        ww_model_destroy(model);
        ww_model_destroy(unbroken);
    }
}

static void it_reports_measures_and_saves_on_the_way(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_MLP, "epochs=1.25 evaluations=3 checkpoint_seconds=1e-9");
    Watcher watcher = {0};
    ww_train_options options = {scratch_path("periodic.safetensors"), NULL, watch, &watcher};
    ww_progress result;
    assert_done(ww_model_train(model, tiny_data(WW_MLP), &options, &result));
    assert_int_equal(result.steps, 13);
    assert_int_equal(watcher.reports, 13);
    assert_int_equal(watcher.saves, 13);
    assert_int_equal(watcher.measurements, 3);
    assert_near(result.learning_rate, 0.02f * ww_model_config(model)->final_rate, 1e-7);

    assert_done(ww_model_train(model, tiny_data(WW_MLP), &options, &result));
    assert_true(result.step == 13 && result.has_held_out);
    options.checkpoint = "/no/such/folder/model.safetensors";
    assert_status(ww_model_train(model, tiny_data(WW_MLP), &options, NULL), WW_FILE_ERROR,
                  options.checkpoint);
    ww_model_destroy(model);
}

static void a_run_that_diverges_keeps_the_last_checkpoint(void **state)
{
    (void)state;
    ww_train_options options = {scratch_path("good.safetensors")};
    ww_model *good = trained_model(WW_MLP, "", NULL);
    assert_done(ww_model_save(good, options.checkpoint));

    ww_model *model = tiny_model(WW_MLP, "steps=9 precision=fp32 optimizer=sgd learning_rate=1e30");
    assert_status(ww_model_train(model, tiny_data(WW_MLP), &options, NULL), WW_DIVERGED,
                  "learning_rate");
    assert_status(ww_model_save(model, options.checkpoint), WW_DIVERGED, "no longer finite");
    ww_model_destroy(model);

    assert_done(ww_model_load(options.checkpoint, WW_FOR_INFERENCE, &model));
    assert_true(model_distance(model, good) == 0);
    ww_model_destroy(model);
    ww_model_destroy(good);
}

static void fp16_skips_steps_until_its_loss_scale_fits(void **state)
{
    (void)state;
    ww_progress result;
    ww_model *model = tiny_model(WW_MLP, "precision=fp16 batch=1 steps=12");
    float weights[CLASSES * 16];
    for (int i = 0; i < CLASSES * 16; i++) {
        weights[i] = (float)(i % 7 - 3);
    }
    assert_done(ww_model_write(model, "head.weight", weights, CLASSES * 16));
    assert_done(ww_model_train(model, tiny_data(WW_MLP), NULL, &result));
    assert_in_range(result.skipped_steps, 1, 8);
    assert_true(result.loss_scale == (float)(65536 >> result.skipped_steps));
    ww_model_destroy(model);
}

static void too_little_memory_says_what_to_lower(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_MLP, "width=65536 batch=1048576");
    assert_status(ww_model_train(model, tiny_data(WW_MLP), NULL, NULL), WW_OUT_OF_MEMORY,
                  "lower batch");
    ww_model_destroy(model);
    ww_config config = tiny_config(WW_MLP, "width=65536 layers=64");
    assert_status(ww_model_create(&config, tiny_data(WW_MLP), &model), WW_OUT_OF_MEMORY,
                  "lower width");
    assert_null(model);
}

static void other_data_is_refused(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_MLP, "");
    assert_status(ww_model_train(model, tiny_data(WW_GPT), NULL, NULL), WW_INVALID_ARGUMENT,
                  "gpt or gru");
    ww_dataset other = *tiny_data(WW_MLP);
    other.class_names = (char *[]){"ant", "wasp", "bee"};
    assert_status(ww_model_train(model, &other, NULL, NULL), WW_INVALID_ARGUMENT, "'wasp'");
    other.height = 2;
    assert_status(ww_model_train(model, &other, NULL, NULL), WW_INVALID_ARGUMENT, "image_height");
    other = *tiny_data(WW_MLP);
    other.training.count = 0;
    assert_status(ww_model_train(model, &other, NULL, NULL), WW_INVALID_ARGUMENT, "nothing");
    assert_status(ww_model_train(model, NULL, NULL, NULL), WW_INVALID_ARGUMENT, "data is NULL");
    ww_model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_model_learns),
        cmocka_unit_test(graphs_and_streams_change_no_bit),
        cmocka_unit_test(a_deferred_update_changes_no_bit),
        cmocka_unit_test(activations_lie_in_the_unused_gradient),
        cmocka_unit_test(other_ways_give_the_same_step),
        cmocka_unit_test(recomputing_in_bf16_changes_only_roundings),
        cmocka_unit_test(clipping_reads_only_what_was_not_squared),
        cmocka_unit_test(a_resumed_run_equals_an_unbroken_one),
        cmocka_unit_test(it_reports_measures_and_saves_on_the_way),
        cmocka_unit_test(a_run_that_diverges_keeps_the_last_checkpoint),
        cmocka_unit_test(fp16_skips_steps_until_its_loss_scale_fits),
        cmocka_unit_test(too_little_memory_says_what_to_lower),
        cmocka_unit_test(other_data_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
