/* tests/oracle/gpt2 holds the BPE against `transformers` on GPT-2's own files. */
#include "io/tokenizer.h"
#include "unit/scratch.h"

#include <sys/stat.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static Buffer encoded(const Tokenizer *tokenizer, const char *text, size_t bytes)
{
    Buffer tokens = {0};
    assert_succeeds(tokenizer_encode(tokenizer, text, bytes, &tokens));
    return tokens;
}

/* Checks the text's tokens, as their spellings with `between` after each. */
static void assert_spells(const Tokenizer *tokenizer, const char *text, const char *between,
                          const char *expected)
{
    Buffer tokens = encoded(tokenizer, text, strlen(text));
    Buffer spelt = {0};
    buffer_append(&spelt, "", 0);
    for (int64_t i = 0; i < BUFFER_COUNT(tokens, int32_t); i++) {
        size_t bytes;
        const char *spelling = tokenizer_bytes(tokenizer, ((int32_t *)tokens.data)[i], &bytes);
        buffer_append(&spelt, spelling, bytes);
        buffer_append(&spelt, between, strlen(between));
    }
    assert_string_equal(spelt.data, expected);
    free(tokens.data);
    free(spelt.data);
}

TEST(bytes_stand_for_themselves)
{
    Tokenizer *tokenizer;
    assert_succeeds(tokenizer_create(NULL, &tokenizer));
    assert_int_equal(tokenizer_size(tokenizer), 256);
    assert_spells(tokenizer, "a\xff\n", "|", "a|\xff|\n|");
    tokenizer_destroy(tokenizer);
}

TEST(common_words_get_tokens_whatever_their_case)
{
    const char *texts[] = {"The ÉTÉ, the été, once", "the 猫猫 \xff"};
    char *encoding;
    Tokenizer *tokenizer;
    assert_succeeds(tokenizer_learn_words(texts, 2, 100, &encoding));
    assert_succeeds(tokenizer_create(encoding, &tokenizer));
    assert_int_equal(tokenizer_size(tokenizer), 5);
    assert_spells(tokenizer, "THE\tÉté,once猫", "|", "the|été|,|<unknown>|猫|");
    tokenizer_destroy(tokenizer);
    free(encoding);
    assert_succeeds(tokenizer_learn_words(texts, 2, 2, &encoding));
    assert_non_null(strstr(encoding, "[\"<unknown>\",\"the\"]"));
    free(encoding);
}

static const char merges[] = "#version: 0.2\r\nb c\r\na b\r\na a\r\nĠ aa\r\naa aa\r\n";

static void put_gpt2_files(void)
{
    json_t *vocabulary = json_object();
    for (int character = '!'; character < 256 + 68; character++) {
        char two[] = {0xc0 | character >> 6, 0x80 | (character & 63), 0};
        if (character < 0x7f || (character > 0xa0 && character != 0xad)) {
            json_object_set_new(vocabulary, character < 0x80 ? (char[]){character, 0} : two,
                                json_integer(json_object_size(vocabulary)));
        }
    }
    static const char *const made[] = {"bc", "ab", "aa", "Ġaa", "aaaa", "<|endoftext|>"};
    for (size_t i = 0; i < COUNT_OF(made); i++) {
        json_object_set_new(vocabulary, made[i], json_integer(256 + i));
    }
    mkdir("gpt2", 0700);
    json_dump_file(vocabulary, "gpt2/vocab.json", 0);
    json_decref(vocabulary);
    put_text("gpt2/merges.txt", merges);
}

static Tokenizer *small_bpe(void)
{
    char *encoding;
    Tokenizer *tokenizer;
    put_gpt2_files();
    assert_succeeds(tokenizer_read_gpt2("gpt2", &encoding));
    assert_succeeds(tokenizer_create(encoding, &tokenizer));
    free(encoding);
    return tokenizer;
}

TEST(the_earliest_merge_goes_first)
{
    Tokenizer *tokenizer = small_bpe();
    assert_spells(tokenizer, "abc ab", "|", "a|bc| |ab|");
    assert_spells(tokenizer, "aaaaa  aaa", "|", "aaaa|a| | aa|a|");
    assert_spells(tokenizer, "a<|endoftext|>a", "/", "a/<|endoftext|>/a/");
    assert_int_equal(tokenizer_end_of_text(tokenizer), 261);
    assert_spells(tokenizer, "\xe2\x82 \xed\xa0\x80", "", "\ufffd \ufffd\ufffd\ufffd");

    /* Time that grew with the square of a word's length would never end here. */
    static char word[1 << 20];
    memset(word, 'a', sizeof word);
    Buffer tokens = encoded(tokenizer, word, sizeof word);
    assert_int_equal(BUFFER_COUNT(tokens, int32_t), sizeof word / 4);
    free(tokens.data);
    tokenizer_destroy(tokenizer);
}

static void fill_with_random_text(char text[256])
{
    static const char *const parts[] = {"a", "b", "c",  " ",    "\n",   "'s", "é",
                                        "7", "!", "😀", "\xf0", "\x9f", "A",  "<|endoftext|>"};
    char *end = text;
    *end = '\0';
    for (size_t count = random_below(18); count > 0; count--) {
        end = stpcpy(end, parts[random_below(COUNT_OF(parts))]);
    }
}

TEST(tokens_spell_the_text_again)
{
    Tokenizer *tokenizer = small_bpe();
    for (long round = 0; round < fuzz_rounds(2000); round++) {
        char text[256];
        fill_with_random_text(text);
        Buffer valid = {0};
        assert_succeeds(append_as_utf8(&valid, text, strlen(text)));
        assert_succeeds(check_utf8("text", &valid));
        assert_spells(tokenizer, text, "", valid.data);
        free(valid.data);
    }
    tokenizer_destroy(tokenizer);
}

TEST(damaged_files_are_named)
{
    char *encoding;
    put_gpt2_files();
    put_text("gpt2/merges.txt", "a b\nx y\n");
    assert_fails_with(tokenizer_read_gpt2("gpt2", &encoding), "gpt2: merge 2, 'x y'");
    put_text("gpt2/vocab.json", "{\"a\": 0,\n\"b\": 7}");
    assert_fails_with(tokenizer_read_gpt2("gpt2", &encoding), "'b' is taken, or out of range");
    put_text("gpt2/vocab.json", "{\"a\": 0,\n\"b\"");
    assert_fails_with(tokenizer_read_gpt2("gpt2", &encoding), "vocab.json:2: ");
    assert_fails_with(tokenizer_read_gpt2(".", &encoding), "neither");
}

TEST(a_damaged_encoding_is_refused_or_gives_its_own_tokens)
{
    static const char *const words[] = {"words", "\"\",", "7,", "a a", "€", "[", "\\u0000"};
    Tokenizer *tokenizer;
    char *encoding;
    put_gpt2_files();
    assert_succeeds(tokenizer_read_gpt2("gpt2", &encoding));
    for (long round = 0; round < fuzz_rounds(1000); round++) {
        /* Half of the rounds spare the alphabet, so that more get as far as the merges. */
        size_t spared = round % 2 ? strstr(encoding, "\"bc\"") - encoding : 0;
        char *damaged = strdup(encoding);
        char *end = mutated(encoding + spared, words, COUNT_OF(words));
        memcpy(damaged + spared, end, strlen(end) + 1);
        if (tokenizer_create(damaged, &tokenizer) == WW_SUCCESS) {
            char text[256];
            fill_with_random_text(text);
            Buffer tokens = encoded(tokenizer, text, strlen(text));
            for (int64_t i = 0; i < BUFFER_COUNT(tokens, int32_t); i++) {
                assert_in_range(((int32_t *)tokens.data)[i], 0, tokenizer_size(tokenizer) - 1);
            }
            free(tokens.data);
            tokenizer_destroy(tokenizer);
        }
        free(damaged);
        free(end);
    }
    free(encoding);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_stand_for_themselves),
        cmocka_unit_test(common_words_get_tokens_whatever_their_case),
        cmocka_unit_test(the_earliest_merge_goes_first),
        cmocka_unit_test(tokens_spell_the_text_again),
        cmocka_unit_test(damaged_files_are_named),
        cmocka_unit_test(a_damaged_encoding_is_refused_or_gives_its_own_tokens),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
