/* A tiny folder in GPT-2's format, written here. */
#include "io/safetensors.h"
#include "models/model.h"
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <warpwise/generate.h>

/* The first 256 tokens are the bytes. */
enum { HI = 256, END_OF_TEXT, TOKENS, WIDTH = 16, MOST_TENSORS = 32 };

static const char SIZES[] =
    "\"vocab_size\": 258, \"n_positions\": 6, \"n_embd\": 16, \"n_layer\": 2, \"n_head\": 2";

static char folder[320];
static const char *config_path, *weights_path, *vocabulary_path;
static ww_model *original;

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    bool is_written = file && fputs(text, file) >= 0;
    assert_true(file && fclose(file) == 0 && is_written);
}

/* A key in `more` goes over the same one in SIZES. */
static void write_config(const char *more)
{
    char text[512];
    snprintf(text, sizeof text, "{%s, %s}", SIZES, more);
    write_text(config_path, text);
}

/* The files spell the bytes that are invisible in Latin-1 as the characters from U+100 on. */
static void write_vocabulary(void)
{
    char text[8192] = "{";
    size_t used = 1;
    int stand_in = 0x100;
    for (int byte = 0; byte < 256; byte++) {
        bool is_visible = (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
        int character = is_visible ? byte : stand_in++;
        used += snprintf(text + used, sizeof text - used, "\"\\u%04x\": %d, ", character, byte);
    }
    snprintf(text + used, sizeof text - used, "\"hi\": %d, \"<|endoftext|>\": %d}", HI,
             END_OF_TEXT);
    write_text(vocabulary_path, text);
}

/* The published file also has each block's causal mask, which is no parameter. */
static void write_weights(const char *prefix, const char *left_out)
{
    static char names[MOST_TENSORS][64];
    static float values[MOST_TENSORS][TOKENS * WIDTH];
    StoredTensor tensors[MOST_TENSORS] = {{"h.0.attn.bias", TENSOR_F32, 4, {1, 1, 6, 6}, values}};
    size_t count = 1;
    const ww_parameter *about = NULL;
    for (int i = 0; (about = ww_model_parameter(original, i)); i++) {
        snprintf(names[i], sizeof names[i], "%s%s", prefix, about->name);
        assert_done(ww_model_read(original, about->name, values[i], about->count));
        tensors[count] = (StoredTensor){names[i], TENSOR_F32, about->rank, {0}, values[i]};
        memcpy(tensors[count].shape, about->shape, sizeof about->shape);
        count += strcmp(about->name, left_out) != 0;
    }
    assert_done(safetensors_write(weights_path, tensors, count, NULL, true));
}

static int write_folder(void **state)
{
    (void)state;
    ww_config config = tiny_config(WW_GPT, "vocabulary=258 layers=2 heads=2");
    assert_done(ww_model_create(&config, NULL, &original));
    write_config("\"model_type\": \"gpt2\", \"n_inner\": null, \"layer_norm_epsilon\": 1e-05");
    write_vocabulary();
    write_weights("", "");
    return 0;
}

static int free_original(void **state)
{
    (void)state;
    ww_model_destroy(original);
    return 0;
}

static ww_model *load(void)
{
    ww_model *model = NULL;
    assert_done(ww_model_load(folder, WW_FOR_INFERENCE, &model));
    return model;
}

static void loads_names_with_and_without_a_prefix(void **state)
{
    (void)state;
    for (int has_prefix = 0; has_prefix <= 1; has_prefix++) {
        write_weights(has_prefix ? "transformer." : "", "");
        ww_model *model = load();
        assert_int_equal(ww_model_config(model)->heads, 2);
        assert_true(model_distance(model, original) == 0);
        ww_model_destroy(model);
    }
}

enum { SAMPLES = 6, LENGTH = 10 };

typedef struct Texts {
    char texts[SAMPLES][2 * LENGTH + 1];
    int tokens[SAMPLES], ends[SAMPLES];
} Texts;

static bool keep_piece(const ww_piece *piece, void *context)
{
    Texts *texts = context;
    char *text = texts->texts[piece->sample];
    snprintf(text + strlen(text), sizeof texts->texts[0] - strlen(text), "%s", piece->text);
    texts->tokens[piece->sample]++;
    texts->ends[piece->sample] += piece->token == END_OF_TEXT;
    return true;
}

/* Whatever came before, the model then says "hi" or ends the text, and the first is likelier. */
static void rig_the_head(void)
{
    static float table[TOKENS][WIDTH];
    const float zeros[WIDTH] = {0};
    const float first[WIDTH] = {1};
    table[HI][0] = 41;
    table[END_OF_TEXT][0] = 40;
    assert_done(ww_model_write(original, "wte.weight", table[0], (int64_t)TOKENS * WIDTH));
    assert_done(ww_model_write(original, "ln_f.weight", zeros, WIDTH));
    assert_done(ww_model_write(original, "ln_f.bias", first, WIDTH));
    write_weights("", "");
}

static void each_sample_ends_at_its_own_end_of_text(void **state)
{
    (void)state;
    rig_the_head();
    ww_model *model = load();
    ww_generator *generator = NULL;
    assert_done(ww_generator_create(model, SAMPLES, &generator));
    for (int goes_on = 0; goes_on <= 1; goes_on++) {
        Texts texts = {0};
        ww_generation_report report;
        ww_generation generation = {"hi!",
                                    .tokens = LENGTH,
                                    .temperature = 1,
                                    .ignores_end_of_text = goes_on,
                                    .on_piece = keep_piece,
                                    .context = &texts};
        assert_done(ww_generate(generator, &generation, &report));
        assert_int_equal(report.prompt_tokens, 2);
        assert_true((report.tokens == (int64_t)SAMPLES * LENGTH) == goes_on);
        for (int i = 0; i < SAMPLES; i++) {
            size_t bytes = 2 * (size_t)(texts.tokens[i] - texts.ends[i]);
            assert_int_equal(strlen(texts.texts[i]), bytes);
            assert_memory_equal(texts.texts[i], "hihihihihihihihihihi", bytes);
            assert_true(goes_on || texts.ends[i] == 1 || texts.tokens[i] == LENGTH);
        }
    }
    ww_generator_destroy(generator);
    ww_model_destroy(model);
}

static void a_fine_tuned_checkpoint_keeps_the_tokenizer(void **state)
{
    (void)state;
    int32_t tokens[60];
    for (int i = 0; i < 60; i++) {
        tokens[i] = i % 2 ? '!' : HI;
    }
    ww_dataset data = {DATA_STREAM, {40, tokens}, {20, tokens + 40}, .vocabulary = TOKENS};
    ww_model *model = load();
    data.encoding = model->encoding;
    ww_config config = *ww_model_config(model);
    config.learning_rate = 0.05f;
    config.steps = 20;
    config.batch = 2;
    assert_done(ww_model_configure(model, &config));
    assert_done(ww_model_train(model, &data, NULL, NULL));
    const char *path = scratch_path("tuned.safetensors");
    assert_done(ww_model_save(model, path));
    ww_model_destroy(model);

    ww_generator *generator = NULL;
    Texts texts = {0};
    ww_generation generation = {"hi", .tokens = 4, .on_piece = keep_piece, .context = &texts};
    assert_done(ww_model_load(path, WW_FOR_INFERENCE, &model));
    assert_done(ww_generator_create(model, 1, &generator));
    assert_done(ww_generate(generator, &generation, NULL));
    assert_string_equal(texts.texts[0], "!hi!hi");
    ww_generator_destroy(generator);
    ww_model_destroy(model);
}

static void assert_refused(const char *text)
{
    ww_model *model = NULL;
    assert_status(ww_model_load(folder, WW_FOR_INFERENCE, &model), WW_FILE_ERROR, text);
    assert_null(model);
}

static void names_what_is_wrong_with_config_json(void **state)
{
    (void)state;
    const char *faults[][2] = {
        {"\"model_type\": \"llama\"", "model_type"},
        {"\"activation_function\": \"relu\"", "activation_function"},
        {"\"layer_norm_epsilon\": 1e-6", "layer_norm_epsilon"},
        {"\"tie_word_embeddings\": false", "tie_word_embeddings"},
        {"\"n_inner\": 48", "n_inner"},
        {"\"n_embd\": \"16\"", "n_embd"},
        {"\"n_head\": 3", "n_head"},
        {"\"n_layer\": 1", "more than the 1 layers"},
        {"\"n_layer\": 3", "h.2.ln_1.weight"},
        {"\"n_embd\": 1000000", "too small"},
        {"\"n_positions\": 5", "wpe.weight"},
        {"", "config.json"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++) {
        write_config(faults[i][0]);
        assert_refused(faults[i][1]);
    }
}

static void names_what_is_missing(void **state)
{
    (void)state;
    ww_model *model = NULL;
    assert_status(ww_model_load(folder, WW_FOR_RESUMING, &model), WW_FILE_ERROR, "resume");
    float bias[16] = {NAN};
    assert_done(ww_model_write(original, "ln_f.bias", bias, 16));
    write_weights("", "");
    assert_refused("'ln_f.bias' holds a NaN");
    write_weights("", "h.1.mlp.c_fc.bias");
    assert_refused("h.1.mlp.c_fc.bias");
    unlink(vocabulary_path);
    assert_refused("vocab.json");
    unlink(weights_path);
    assert_refused("no model.safetensors");
    unlink(config_path);
    assert_refused("no config.json");
}

#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, write_folder, free_original)

int main(void)
{
    config_path = scratch_path("config.json");
    weights_path = scratch_path("model.safetensors");
    vocabulary_path = scratch_path("vocab.json");
    write_text(scratch_path("merges.txt"), "#version: 0.2\nh i\n");
    snprintf(folder, sizeof folder, "%s", config_path);
    *strrchr(folder, '/') = '\0';
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(loads_names_with_and_without_a_prefix),
        FOLDER_TEST(each_sample_ends_at_its_own_end_of_text),
        FOLDER_TEST(a_fine_tuned_checkpoint_keeps_the_tokenizer),
        FOLDER_TEST(names_what_is_wrong_with_config_json),
        FOLDER_TEST(names_what_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
