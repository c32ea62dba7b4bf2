#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TRAINING = 40, HELD_OUT = 13, ALL = TRAINING + HELD_OUT, PIXELS = IMAGE_SIDE * IMAGE_SIDE };

void check_status(ww_status got, ww_status status, const char *text, const char *file, int line)
{
    if (got != status || (got != WW_SUCCESS && !strstr(ww_last_error(), text))) {
        fail_msg("%s:%d: expected status %d with \"%s\", and got %d with \"%s\"", file, line,
                 status, text, got, got == WW_SUCCESS ? "" : ww_last_error());
    }
}

void check_near(double got, double expected, double error, const char *file, int line)
{
    if (!(fabs(got - expected) <= error)) {
        fail_msg("%s:%d: %.9g is not within %g of %.9g", file, line, got, error, expected);
    }
}

static int32_t labels[ALL];
static char *class_names[CLASSES] = {"ant", "bee", "wasp"};

/* The label is the row of the image that is bright. */
static ww_dataset images(void)
{
    static uint8_t pixels[ALL][PIXELS];
    for (int i = 0; i < ALL * PIXELS; i++) {
        bool is_bright = i % PIXELS / IMAGE_SIDE == labels[i / PIXELS];
        pixels[i / PIXELS][i % PIXELS] = (uint8_t)(i * 37 % 61 + (is_bright ? 150 : 0));
    }
    return (ww_dataset){DATA_PIXELS,
                        {TRAINING, pixels, NULL, labels},
                        {HELD_OUT, pixels[TRAINING], NULL, labels + TRAINING},
                        IMAGE_SIDE,
                        IMAGE_SIDE,
                        1,
                        CLASSES,
                        class_names};
}

/* Each token tells the next. */
static ww_dataset stream(void)
{
    static int32_t tokens[300];
    for (int i = 0; i < 300; i++) {
        tokens[i] = i * 3 % VOCABULARY;
    }
    return (ww_dataset){DATA_STREAM,
                        {260, tokens},
                        {40, tokens + 260},
                        .vocabulary = VOCABULARY,
                        .encoding = "{\"tokenizer\":\"bytes\"}"};
}

/* Each class has tokens of its own, and some texts are longer than the context. */
static ww_dataset texts(void)
{
    static int32_t tokens[ALL * (CONTEXT + 2)];
    static int64_t starts[2][ALL + 1];
    for (int i = 0; i < ALL; i++) {
        starts[0][i + 1] = starts[0][i] + 1 + i % (CONTEXT + 2);
        for (int64_t t = starts[0][i]; t < starts[0][i + 1]; t++) {
            tokens[t] = (int32_t)(labels[i] + CLASSES * (t % 3));
        }
    }
    for (int i = 0; i <= HELD_OUT; i++) {
        starts[1][i] = starts[0][TRAINING + i] - starts[0][TRAINING];
    }
    return (ww_dataset){DATA_TEXTS,
                        {TRAINING, tokens, starts[0], labels},
                        {HELD_OUT, tokens + starts[0][TRAINING], starts[1], labels + TRAINING},
                        .classes = CLASSES,
                        .class_names = class_names,
                        .vocabulary = VOCABULARY};
}

const ww_dataset *tiny_data(ww_model_kind kind)
{
    static ww_dataset sets[KINDS];
    for (int i = 0; i < ALL; i++) {
        labels[i] = i % CLASSES;
    }
    if (kind == WW_MLP || kind == WW_CNN) {
        sets[kind] = images();
    } else {
        sets[kind] = kind == WW_ENCODER ? texts() : stream();
    }
    return &sets[kind];
}

ww_config tiny_config(ww_model_kind kind, const char *settings)
{
    ww_config config;
    assert_done(ww_config_defaults(kind, &config));
    config.width = 16;
    config.layers = 1;
    config.channels = 8;
    config.context = CONTEXT;
    config.batch = 4;
    config.steps = 3;
    config.dropout = 0;
    config.learning_rate = 0.02f;
    config.evaluations = 1;
    char *words = strdup(settings);
    for (char *word = strtok(words, " "); word; word = strtok(NULL, " ")) {
        assert_done(ww_config_set(&config, word));
    }
    free(words);
    return config;
}

ww_model *tiny_model(ww_model_kind kind, const char *settings)
{
    ww_config config = tiny_config(kind, settings);
    ww_model *model = NULL;
    assert_done(ww_model_create(&config, tiny_data(kind), &model));
    return model;
}

ww_model *trained_model(ww_model_kind kind, const char *settings, ww_progress *result)
{
    ww_model *model = tiny_model(kind, settings);
    assert_done(ww_model_train(model, tiny_data(kind), NULL, result));
    return model;
}

double model_distance(const ww_model *a, const ww_model *b)
{
    double largest = 0;
    const ww_parameter *parameter = NULL;
    for (int index = 0; (parameter = ww_model_parameter(a, index)); index++) {
        int64_t count = parameter->count;
        float *values = calloc(2 * (size_t)count, sizeof *values);
        assert_done(ww_model_read(a, parameter->name, values, count));
        assert_done(ww_model_read(b, parameter->name, values + count, count));
        for (int64_t i = 0; i < count; i++) {
            double difference = fabs((double)values[i] - values[count + i]);
            largest = difference > largest || isnan(difference) ? difference : largest;
        }
        free(values);
    }
    return largest;
}

static char folder[256];
static char paths[16][320];
static int path_count;

static void remove_scratch(void)
{
    for (int i = 0; i < path_count; i++) {
        unlink(paths[i]);
    }
    rmdir(folder);
}

const char *scratch_path(const char *name)
{
    if (!folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/warpwise-models-XXXXXX", parent ? parent : "/tmp");
        assert_non_null(mkdtemp(folder));
        atexit(remove_scratch);
    }
    assert_true(path_count < 16);
    snprintf(paths[path_count], sizeof paths[0], "%s/%s", folder, name);
    return paths[path_count++];
}

FILE *open_or_fail(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    return file;
}
