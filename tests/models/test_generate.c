#include "models/generate_text.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 3, MOST_TOKENS = 320 };

/* The prompt, and what came after it. */
typedef struct Texts {
    int32_t tokens[SAMPLES][MOST_TOKENS];
    int64_t lengths[SAMPLES];
    bool has_ended[SAMPLES];
    int pieces, most_pieces;
    ww_generation_report report;
} Texts;

static uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 2027;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33) % limit;
}

/* A new model's weights are so small that the earlier tokens would hardly matter. */
static ww_model *lively_model(ww_model_kind kind, const char *settings)
{
    ww_model *model = tiny_model(kind, settings);
    const ww_parameter *parameter = NULL;
    for (int i = 0; (parameter = ww_model_parameter(model, i)); i++) {
        float *values = calloc((size_t)parameter->count, sizeof *values);
        assert_done(ww_model_read(model, parameter->name, values, parameter->count));
        for (int64_t j = 0; j < parameter->count; j++) {
            values[j] += ((float)random_below(1001) - 500) / 1000;
        }
        assert_done(ww_model_write(model, parameter->name, values, parameter->count));
        free(values);
    }
    return model;
}

static bool keep_piece(const ww_piece *piece, void *context)
{
    Texts *texts = context;
    assert_false(texts->has_ended[piece->sample]);
    assert_int_equal(piece->bytes, 1);
    assert_int_equal(piece->text[0], piece->token);
    assert_int_equal(piece->text[1], '\0');
    texts->tokens[piece->sample][texts->lengths[piece->sample]++] = piece->token;
    texts->has_ended[piece->sample] = piece->is_last;
    return ++texts->pieces != texts->most_pieces;
}

static Texts generate(ww_generator *generator, ww_generation generation, int most_pieces)
{
    Texts texts = {.most_pieces = most_pieces};
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int64_t i = 0; i < generation.prompt_token_count; i++) {
            texts.tokens[sample][texts.lengths[sample]++] = generation.prompt_tokens[i];
        }
    }
    generation.on_piece = keep_piece;
    generation.context = &texts;
    assert_done(ww_generate(generator, &generation, &texts.report));
    return texts;
}

static ww_generation with_prompt(ww_generation generation, int64_t count)
{
    static int32_t prompt[MOST_TOKENS];
    for (int64_t i = 0; i < count; i++) {
        prompt[i] = (int32_t)random_below(VOCABULARY);
    }
    generation.prompt_tokens = prompt;
    generation.prompt_token_count = count;
    return generation;
}

/* Fails unless each token from `first` to `end` is among the `top_k` likeliest, give or take
 * `slack` in the logits, by a forward pass over the text from `start` on. */
static void assert_likely(ww_model *model, const int32_t *text, int64_t start, int64_t first,
                          int64_t end, int64_t top_k, double slack)
{
    static float probabilities[MOST_TOKENS][VOCABULARY];
    ww_batch batch = {1, .tokens = text + start, .length = end - 1 - start};
    assert_done(ww_model_predict(model, &batch, probabilities[0]));
    for (int64_t i = first; i < end; i++) {
        const float *choices = probabilities[i - 1 - start];
        int likelier = 0;
        for (int other = 0; other < VOCABULARY; other++) {
            likelier += !(choices[other] <= choices[text[i]] * exp(slack));
        }
        if (likelier >= top_k) {
            fail_msg("token %d is %d, and %d others are likelier", (int)i, text[i], likelier);
        }
    }
}

/* A gpt starts afresh from half of its context, and the newest token, each time that it is full. */
static void assert_text(ww_model *model, const int32_t *text, ww_generation generation)
{
    const ww_config *config = ww_model_config(model);
    double slack = config->precision == WW_PRECISION_FP32 ? 1e-4 : 0.1;
    int64_t end = generation.prompt_token_count + generation.tokens;
    int64_t first = generation.prompt_token_count;
    int64_t start = ww_max(0, first - config->context);
    while (first < end) {
        int64_t full = ww_min(start + config->context + 1, end);
        assert_likely(model, text, start, first, full, ww_max(generation.top_k, 1), slack);
        first = full;
        start = first - 1 - config->context / 2;
    }
}

static void check_against_forward_pass(ww_model *model, int64_t samples, ww_generation generation)
{
    ww_generator *generator = NULL;
    assert_done(ww_generator_create(model, samples, &generator));
    Texts texts = generate(generator, generation, 0);
    int64_t prompt = generation.prompt_token_count;
    assert_int_equal(texts.report.prompt_tokens, prompt);
    assert_int_equal(texts.report.skipped_tokens,
                     ww_max(0, prompt - ww_model_config(model)->context));
    assert_int_equal(texts.report.tokens, samples * generation.tokens);
    for (int64_t sample = 0; sample < samples; sample++) {
        assert_true(texts.has_ended[sample]);
        assert_text(model, texts.tokens[sample], generation);
    }
    ww_generator_destroy(generator);
}

/* Drawing between the two likeliest makes the samples part, and can still be checked. */
static const ww_generation GREEDY = {.tokens = 12};
static const ww_generation EITHER = {.tokens = 12, .temperature = 50, .top_k = 2};

static void a_gpt_with_a_cache_agrees_with_the_forward_pass(void **state)
{
    (void)state;
    const char *settings[] = {"precision=fp32 layers=2 heads=2 context=24",
                              "precision=fp16 context=24", "precision=bf16 context=24"};
    for (int i = 0; i < 3; i++) {
        ww_model *model = lively_model(WW_GPT, settings[i]);
        check_against_forward_pass(model, 1, with_prompt(GREEDY, i == 0 ? 1 : 4));
        check_against_forward_pass(model, SAMPLES, with_prompt(EITHER, 9));
        ww_model_destroy(model);
    }
}

static void a_gpt_may_have_no_blocks(void **state)
{
    (void)state;
    ww_model *model = lively_model(WW_GPT, "precision=fp32 layers=0 context=7");
    check_against_forward_pass(model, SAMPLES, with_prompt(EITHER, 3));
    ww_model_destroy(model);
}

static void a_gpt_goes_on_beyond_its_context(void **state)
{
    (void)state;
    ww_model *model = lively_model(WW_GPT, "precision=fp32 context=7");
    check_against_forward_pass(model, SAMPLES, with_prompt(EITHER, 3));
    check_against_forward_pass(model, 1, with_prompt(GREEDY, 20));
    ww_model_destroy(model);
    model = lively_model(WW_GPT, "precision=fp32 context=1");
    check_against_forward_pass(model, 1, with_prompt((ww_generation){.tokens = 3}, 2));
    ww_model_destroy(model);
}

static void a_gru_with_a_state_agrees_with_the_forward_pass(void **state)
{
    (void)state;
    ww_model *model = lively_model(WW_GRU, "precision=fp32 layers=2 context=300 batch=1");
    check_against_forward_pass(model, 1, with_prompt(GREEDY, 259));
    check_against_forward_pass(model, SAMPLES, with_prompt(EITHER, 5));
    ww_model_destroy(model);
    model = lively_model(WW_GRU, "precision=fp16 context=24");
    check_against_forward_pass(model, 2, with_prompt(EITHER, 1));
    ww_model_destroy(model);
}

static void a_seed_repeats_after_a_call_that_was_stopped(void **state)
{
    (void)state;
    for (ww_model_kind kind = WW_GRU; kind <= WW_GPT; kind++) {
        ww_model *model = lively_model(kind, "context=24");
        ww_generator *generator = NULL;
        assert_done(ww_generator_create(model, 2, &generator));
        ww_generation generation = with_prompt((ww_generation){.tokens = 8, .temperature = 3}, 2);
        Texts first = generate(generator, generation, 0);
        assert_memory_not_equal(first.tokens[0], first.tokens[1], sizeof first.tokens[0]);
        Texts stopped = generate(generator, (ww_generation){.tokens = 99}, 3);
        assert_int_equal(stopped.report.tokens, 3);
        assert_int_equal(generate(generator, (ww_generation){0}, 0).pieces, 0);

        Texts again = generate(generator, generation, 0);
        assert_memory_equal(first.tokens, again.tokens, sizeof first.tokens);
        generation.seed = 1;
        Texts other = generate(generator, generation, 0);
        assert_memory_not_equal(first.tokens, other.tokens, sizeof first.tokens);
        ww_generator_destroy(generator);
        ww_model_destroy(model);
    }
}

/* However the bytes are cut into tokens, the pieces must be valid, and add up to the same text. */
static void pieces_are_whole_characters(void **state)
{
    (void)state;
    const char *parts[] = {"a", "é", "€", "😀", "\x80", "\xe2\x82", "\xf0", "\xff", "\xed\xa0\x80"};
    for (int trial = 0; trial < 500; trial++) {
        Buffer bytes = {0}, whole = {0}, pending = {0}, piece = {0}, joined = {0};
        for (int i = 0; i < 6; i++) {
            const char *part = parts[random_below(trial % 2 ? 4 : 9)];
            assert_done(buffer_append(&bytes, part, strlen(part)));
        }
        for (size_t at = 0, count = 0; at < bytes.bytes; at += count) {
            count = (size_t)ww_min(random_below(4), (int64_t)(bytes.bytes - at));
            assert_done(take_characters(&pending, (char *)bytes.data + at, count,
                                        at + count == bytes.bytes, &piece));
            assert_done(check_utf8("a piece", &piece));
            assert_done(buffer_append(&joined, piece.data, piece.bytes));
        }
        assert_done(append_as_utf8(&whole, bytes.data, bytes.bytes));
        assert_string_equal(joined.data, whole.data);
        void *all[] = {bytes.data, whole.data, pending.data, piece.data, joined.data};
        for (int i = 0; i < 5; i++) {
            free(all[i]);
        }
    }
}

static void assert_names(ww_generator *generator, ww_generation generation, const char *text)
{
    assert_status(ww_generate(generator, &generation, NULL), WW_INVALID_ARGUMENT, text);
}

static void names_what_is_wrong(void **state)
{
    (void)state;
    ww_generator *generator = NULL;
    ww_model *model = tiny_model(WW_MLP, "");
    assert_status(ww_generator_create(model, 1, &generator), WW_INVALID_ARGUMENT, "classifier");
    ww_model_destroy(model);
    model = tiny_model(WW_GPT, "");
    assert_status(ww_generator_create(NULL, 1, &generator), WW_INVALID_ARGUMENT, "model is NULL");
    assert_status(ww_generator_create(model, 0, &generator), WW_INVALID_ARGUMENT, "samples");
    assert_names(generator, GREEDY, "generator is NULL");

    assert_done(ww_generator_create(model, 1, &generator));
    const int32_t token = 0;
    assert_names(generator, (ww_generation){.tokens = -1}, "tokens");
    assert_names(generator, (ww_generation){.tokens = 1, .temperature = -1}, "temperature");
    assert_names(generator, (ww_generation){.tokens = 1, .top_k = -1}, "top_k");
    assert_names(generator, (ww_generation){"A"}, "the token 65");
    assert_names(generator, (ww_generation){"A", &token, 1}, "not both");
    assert_names(generator, (ww_generation){NULL, NULL, 1}, "prompt_tokens is NULL");
    assert_done(ww_generate(generator, &(ww_generation){.tokens = 1}, NULL));
    ww_generator_destroy(generator);
    ww_model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpt_with_a_cache_agrees_with_the_forward_pass),
        cmocka_unit_test(a_gpt_may_have_no_blocks),
        cmocka_unit_test(a_gpt_goes_on_beyond_its_context),
        cmocka_unit_test(a_gru_with_a_state_agrees_with_the_forward_pass),
        cmocka_unit_test(a_seed_repeats_after_a_call_that_was_stopped),
        cmocka_unit_test(pieces_are_whole_characters),
        cmocka_unit_test(names_what_is_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
