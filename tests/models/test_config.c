/* Settings: from text, from files, and back. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *file_with(const char *text)
{
    static const char *path;
    path = path ? path : scratch_path("model.yaml");
    FILE *file = open_or_fail(path, "w");
    fputs(text, file);
    fclose(file);
    return path;
}

static void each_layer_goes_over_the_one_before(void **state)
{
    (void)state;
    ww_config config;
    ww_config defaults;
    assert_done(ww_config_open("gpt", &defaults));
    assert_done(ww_config_open(file_with("steps: 7\nmodel: gpt\nwidth: 96\nepochs: 2\n"), &config));
    assert_true(config.model == WW_GPT && config.width == 96 && config.batch == defaults.batch);
    assert_true(config.steps == 7 && config.epochs == 2);
    assert_done(ww_config_read(&config, file_with("precision: TF32\ngraph: false\nwidth: 32")));
    assert_true(config.precision == WW_PRECISION_TF32 && !config.graph && config.width == 32);
    assert_done(ww_config_set(&config, "learning_rate=3e-4"));
    assert_done(ww_config_set(&config, "epochs=0.5"));
    assert_true(config.learning_rate == 3e-4f && config.steps == 0 && config.least_steps == 0);
}

static void mistakes_are_named_with_their_lines(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"model: gpt\n\nwidht: 3\n", "model.yaml:3: a model has no setting 'widht'"},
        {"model: gpt\nwidth: 0\n", ":2: width is '0', and must be a whole number from 1 to"},
        {"model: gpt\nbatch: 2.5\n", ":2: batch is '2.5'"},
        {"model: gpt\nseed: 99999999999999999999\n", ":2: seed"},
        {"model: gpt\ndropout: nan\n", ":2: dropout is 'nan'"},
        {"model: gpt\ndropout:\n", ":2: dropout is ''"},
        {"model: gpt\nprecision: fp8\n", "must be fp32, tf32, bf16 or fp16"},
        {"model: gpt\nlayers: [1, 2]\n", ":2: layers must be one value"},
        {"model: gpt\nwidth: 8\nwidth: 9\n", ":3: this key is given twice"},
        {"width: 8\n", "must name its architecture"},
        {"# ours\nmodel: lstm\n", ":2: model is 'lstm', and must be mlp, cnn, gru, gpt or encoder"},
        {"- gpt\n", ":1: settings are lines"},
    };
    ww_config config;
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        assert_status(ww_config_open(file_with(CASES[i][0]), &config), WW_FILE_ERROR, CASES[i][1]);
    }
    assert_status(ww_config_open("gtp", &config), WW_INVALID_ARGUMENT, "or else a YAML file");
    assert_done(ww_config_open("mlp", &config));
    assert_status(ww_config_read(&config, file_with("width: 5\nmodel: cnn")), WW_FILE_ERROR, "mlp");
    assert_int_not_equal(config.width, 5);
    assert_status(ww_config_set(&config, "width"), WW_INVALID_ARGUMENT, "key=value");
    assert_status(ww_config_defaults((ww_model_kind)9, &config), WW_INVALID_ARGUMENT, "model");
}

static void what_is_written_reads_back_the_same(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int trial = 0; trial < 200; trial++) {
        ww_config config;
        ww_config back;
        assert_done(ww_config_defaults((ww_model_kind)(trial % KINDS), &config));
        config.learning_rate = (float)rand_r(&seed) / (float)(rand_r(&seed) + 1.0) / 1000;
        config.seed = (int64_t)rand_r(&seed) << 32 | rand_r(&seed);
        config.fuse = trial % 2;
        char text[2][2048];
        size_t length = ww_config_format(&config, text[0], sizeof text[0]);
        assert_int_equal(length, ww_config_format(&config, NULL, 0));
        assert_done(ww_config_open(file_with(text[0]), &back));
        ww_config_format(&back, text[1], sizeof text[1]);
        assert_string_equal(text[0], text[1]);
        assert_true(back.learning_rate == config.learning_rate && back.seed == config.seed);
    }
}

static void assert_unbuildable(ww_model_kind kind, const char *settings, const char *text)
{
    ww_config config = tiny_config(kind, settings);
    ww_model *model = NULL;
    assert_status(ww_model_create(&config, tiny_data(kind), &model), WW_INVALID_ARGUMENT, text);
    assert_null(model);
}

static void settings_must_fit_together(void **state)
{
    (void)state;
    assert_unbuildable(WW_GPT, "heads=3", "3 heads cannot share");
    assert_unbuildable(WW_GPT, "sequence=7", "at most context");
    assert_unbuildable(WW_CNN, "layers=3", "halved 3 times");
    assert_unbuildable(WW_MLP, "micro_batches=3", "micro_batches");
    ww_model *model = NULL;
    ww_config config = tiny_config(WW_GRU, "");
    assert_status(ww_model_create(&config, NULL, &model), WW_INVALID_ARGUMENT, "vocabulary");
    config.batch = -1;
    assert_status(ww_model_create(&config, tiny_data(WW_GRU), &model), WW_INVALID_ARGUMENT,
                  "batch");
}

static void a_model_changes_all_but_its_sizes(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_GPT, "precision=fp32");
    ww_metrics before;
    ww_metrics after;
    assert_done(ww_model_evaluate(model, tiny_data(WW_GPT), &before));
    ww_config config = *ww_model_config(model);
    config.precision = WW_PRECISION_FP16;
    config.dropout = 0.5f;
    assert_done(ww_model_configure(model, &config));
    assert_done(ww_model_evaluate(model, tiny_data(WW_GPT), &after));
    assert_true(after.loss != before.loss);
    assert_near(after.loss, before.loss, 1e-3);

    config.sequence = 2;
    assert_done(ww_model_configure(model, &config));
    assert_done(ww_model_train(model, tiny_data(WW_GPT), NULL, NULL));
    config.context = 2;
    assert_status(ww_model_configure(model, &config), WW_INVALID_ARGUMENT, "set sequence");
    ww_model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layer_goes_over_the_one_before),
        cmocka_unit_test(mistakes_are_named_with_their_lines),
        cmocka_unit_test(what_is_written_reads_back_the_same),
        cmocka_unit_test(settings_must_fit_together),
        cmocka_unit_test(a_model_changes_all_but_its_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
