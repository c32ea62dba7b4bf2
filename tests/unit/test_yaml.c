#include "io/yaml_tree.h"
#include "unit/unit.h"

#include <stdio.h>

static void assert_reads_block(const char *data, size_t length, int line)
{
    YamlNode root;
    YamlError error;
    assert_true(yaml_tree_parse(data, length, &root, &error));
    const YamlNode *block = yaml_tree_find(&root, "block");
    assert_non_null(block);
    assert_string_equal(block->text, "64");
    assert_int_equal(block->line, line);
    yaml_tree_free(&root);
}

#define ASSERT_READS(literal, line) assert_reads_block(literal, sizeof(literal) - 1, line)

TEST(reads_a_file_however_it_was_saved)
{
    ASSERT_READS("n: 1\nblock: 64", 2);
    ASSERT_READS("n: 1\r\n\r\nblock: 64\r\n", 3);
    ASSERT_READS("\xef\xbb\xbf"
                 "block: 64\n",
                 1);
    ASSERT_READS("\xff\xfe"
                 "b\0l\0o\0c\0k\0:\0 \0"
                 "6\0"
                 "4\0",
                 1);
    ASSERT_READS("---\n# a title\nblock: \"64\"\n---\n", 3);
}

static void assert_refuses(const char *text, int line, const char *part)
{
    YamlNode root;
    YamlError error;
    assert_false(yaml_tree_parse(text, strlen(text), &root, &error));
    assert_int_equal(error.line, line);
    assert_non_null(strstr(error.message, part));
    yaml_tree_free(&root);
}

TEST(says_where_a_file_is_wrong)
{
    assert_refuses("n: 1\nn: 2\n", 2, "twice");
    assert_refuses("gpu:\n\tn: 1\n", 2, "not with tabs");
    assert_refuses("n:\u00a01\nblock: 2\n", 2, "no-break space");
    assert_refuses("n: 1\nblock: \xff\n", 2, "not valid YAML");
    assert_refuses("a: &x [1]\nb: *x\n", 2, "aliases");
    assert_refuses("n: 1\n---\nn: 2\n", 3, "second document");
}

TEST(refuses_what_is_too_deep_or_too_long)
{
    static char text[YAML_MAX_BYTES + 2];
    memset(text, '[', YAML_MAX_BYTES);
    assert_refuses(text, 1, "nested");
    text[YAML_MAX_BYTES] = '[';
    assert_refuses(text, 1, "64 KiB");
    char *end = text;
    for (int key = 0; key <= YAML_MAX_KEYS; key++) {
        end += sprintf(end, "key%d: 1\n", key);
    }
    assert_refuses(text, YAML_MAX_KEYS + 1, "256 keys");
}

TEST(survives_damaged_text)
{
    static const char *const words[] = {": ", "- ",  "[",  "]",  "{", "}",
                                        "\n", "&a ", "*a", "? ", "'", "---"};
    const char *sample = "block: 256\ngpu:\n  n: 2^28 # large\n  sweep:\n    - block: [64, 128]\n"
                         "    - {n: 5, block: '32'}\n";
    long read = 0;
    for (long round = 0; round < fuzz_rounds(20000); round++) {
        char *text = mutated(sample, words, sizeof words / sizeof words[0]);
        YamlNode root;
        YamlError error = {0};
        bool is_read = yaml_tree_parse(text, strlen(text), &root, &error);
        assert_true(is_read || (error.line >= 1 && error.message[0]));
        read += is_read;
        yaml_tree_free(&root);
        free(text);
    }
    assert_true(read > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_file_however_it_was_saved),
        cmocka_unit_test(says_where_a_file_is_wrong),
        cmocka_unit_test(refuses_what_is_too_deep_or_too_long),
        cmocka_unit_test(survives_damaged_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
