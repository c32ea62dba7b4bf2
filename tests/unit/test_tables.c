#include "io/sheet.h"
#include "unit/data_sets.h"

static const ww_data_options keep_all = {.held_out = -1};

/* The rows are (1.5, -2, cat), (1234.25, 4, dog) and (0, 6, cat), in the order of a shuffle. */
static void assert_reads_pets(const char *bytes, size_t count, ww_data_options options)
{
    put_bytes("t.csv", bytes, count);
    options.held_out = -1;
    ww_dataset *data = opened("t.csv", WW_MLP, options);
    assert_true(data->kind == DATA_ROWS && data->channels == 2 && data->classes == 2);
    assert_int_equal(data->training.count, 3);
    double sums[2] = {0};
    for (int i = 0; i < 3; i++) {
        const float *row = (const float *)data->training.values + 2 * i;
        sums[data->training.labels[i]] += row[0] + 10000 * row[1];
    }
    assert_true(sums[0] == 40001.5 && sums[1] == 41234.25);
    assert_int_equal(strcasecmp(data->class_names[0], "cat"), 0);
    ww_dataset_close(data);
}

#define READS(literal, ...)                                                                        \
    assert_reads_pets(literal, sizeof(literal) - 1, (ww_data_options){__VA_ARGS__})

TEST(a_table_reads_the_same_however_it_was_saved)
{
    READS("a,b,label\n1.5,-2,cat\n1234.25,4,dog\n0,6,cat\n");
    READS("\xef\xbb\xbfLABEL,a,b\r\nCat,1.5,-2\r\ndog,1234.25,4\r\ncat,0,6");
    READS("a;b;pet\r1,5;-2;cat\r1.234,25;4;dog\r0;6;cat\r");
    READS("sep=;\na;b;pet\n1,5;\u22122;cat\n1\u00a0234,25;4;dog\n0;6;cat\n");
    READS("a\tb\tclass\n 1.5 \t-2\tcat\u00a0\n\n1,234.25\t+4\tdog\nFALSE\t6e0\tcat\n");
    READS("Pets,,,\nof 2026\n,,,\na,b,pet,\n1.5,-2,cat,\n\"1,234.25\",4,\"dog\",\n0,6,cat,\n,,,\n");
    READS("1.5|-2|cat\n1234.25|4|dog\n0|6|cat\n");
    READS(",0,1,pet\n0,1.5,-2,cat\n1,1234.25,4,dog\n2,0,6,cat\n");
    READS("id,a,b,pet\n7,1.5,-2,cat\nid,a,b,pet\n8,1234.25,4,dog\n9,0,6,cat\n");
    READS("a,who,b,y\n1.5,x,-2,cat\n1234.25,y,4,dog\n0,z,6,cat\n", .ignore = "who");
    READS("a,c,b,Pet Kind\n1.5,1,-2,cat\n1234.25,1,4,dog\n0,1,6,cat\n", .label = "pet_kind",
          .columns = "a,3");
    READS("gr\xf6\xdf"
          "e,b,label\n1.5,-2,cat\n1234.25,4,dog\n0,6,cat\n",
          .encoding = "LATIN1");

    const char *narrow = "a,b,label\n1.5,-2,cat\n1234.25,4,dog\n0,6,cat\n";
    char wide[200] = "\xff\xfe";
    for (size_t i = 0; narrow[i]; i++) {
        wide[2 + 2 * i] = narrow[i];
    }
    assert_reads_pets(wide, 2 + 2 * strlen(narrow), keep_all);
    assert_reads_pets(wide + 2, 2 * strlen(narrow), (ww_data_options){.encoding = "UTF-16LE"});
    assert_not_opened("t.csv", WW_MLP, "t.csv:1: a zero byte");
}

static void assert_refuses(const char *text, const char *part)
{
    put_text("t.csv", text);
    assert_not_opened("t.csv", WW_MLP, part);
}

TEST(bad_data_gets_its_line)
{
    assert_refuses("a,label\n1,x\n\noops,y\n", "t.csv:4: column 'a' has 'oops'");
    assert_refuses("a,label\n1,\"x\nx\"\nNA,y\n", "t.csv:4: column 'a' has no value");
    assert_refuses("a,label\n1,x\n1e99,y\n", "t.csv:3: column 'a' has '1e99'");
    assert_refuses("a,label\n1,x\n2,\n", "t.csv:3: column 'label' has no value");
    assert_refuses("a,b,label\n1,2,x\n1,2\n1,2,y\n", "t.csv:3: this row has 2 of");
    assert_refuses("a,label\n1,x\n1,5,y\n2,y\n", "t.csv:3: this row has 3 cells");
    assert_refuses("a,label\n1,x\n2,\"y\n3,x\n", "t.csv:3: a quotation mark");
    assert_refuses("a,label\n1,x\n2,\xe9\n", "t.csv:3: the byte 0xe9");
    assert_refuses("a;label\n1.5;x\n2,5;y\n", "t.csv:3: column 'a' has '2,5', and the decimal");
    assert_refuses("NA,2,x\n1,2,x\n3,4,y\n", "t.csv:1: column '1' has no value");
    assert_refuses("a,label\n1,x\n2,x\n", "two classes");
    assert_refuses("a,label\n", "no rows");
    assert_refuses("", "no rows");
    assert_refuses("Prose\nwith a comma, here\nand no more\n", "it is not a table");
}

TEST(what_is_ambiguous_is_asked_for)
{
    assert_refuses("a,b\n1,0\n2,1\n", "--label NAME or --label NUMBER. The columns are 'a', 'b'");
    assert_refuses("a;label\n7;x\n1,234;y\n", "t.csv:3: '1,234' may have decimals or thousands");
    ww_dataset *data = opened("t.csv", WW_MLP, (ww_data_options){.decimal = ',', .test = "t.csv"});
    assert_true(((float *)data->training.values)[1] == 1.234f);
    ww_dataset_close(data);
}

TEST(a_stray_label_is_pointed_out)
{
    put_text("t.csv", "1,x\n2,y\n3,x\n4,y\n5,x\n6,y\n7,x\n8,y\n9,x\n1,y\n2,x\n48,Total\n");
    ww_dataset *data = opened("t.csv", WW_MLP, keep_all);
    assert_non_null(strstr(ww_dataset_summary(data), "only one example has the label 'Total'"));
    ww_dataset_close(data);
}

TEST(numbers_come_back_in_any_spelling)
{
    static const char *const groupings[][2] = {{"", ""}, {",", "."}, {" ", " "}, {"'", "\u202f"}};
    for (long round = 0; round < fuzz_rounds(2000); round++) {
        int high = 1 + (int)random_below(999);
        int low = (int)random_below(1000);
        int quarters = (int)random_below(4);
        bool is_comma = random_below(2);
        char cell[40];
        sprintf(cell, "-%d%s%03d%c%02d", high, groupings[random_below(4)][is_comma], low,
                is_comma ? ',' : '.', 25 * quarters);
        float value;
        assert_true(sheet_number(cell, is_comma ? ',' : '.', &value));
        assert_true(value == -(1000 * high + low + quarters / 4.0));
        assert_false(sheet_number(cell, is_comma ? '.' : ',', &value));
    }
    static const char *const others[] = {"", "-", ".", "1e", "0x1", "inf", "1-2", "1 23", "--1"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_false(sheet_is_number(others[i]));
    }
}

TEST(a_model_finds_its_columns_again)
{
    put_text("t.csv", "id,a,b,label\n1,1,2,10.0\n2,3,4,9\n3,5,6,10\n");
    ww_dataset *data = opened("t.csv", WW_MLP, keep_all);
    assert_string_equal(data->class_names[1], "10");
    ww_model model = model_of(data, WW_MLP);
    static const char *const alike[] = {"B;note;A\n8;x;7\n", "7,8\n", "0,7,8,10\n"};
    for (size_t i = 0; i < COUNT_OF(alike); i++) {
        put_text("new.csv", alike[i]);
        ww_inputs *inputs = inputs_of(&model, "new.csv");
        assert_int_equal(inputs->batch.count, 1);
        assert_memory_equal(inputs->batch.features, ((float[]){7, 8}), 8);
        assert_int_equal(inputs->batch.labels[0], i == 2 ? 1 : -1);
        assert_string_equal(inputs->names[0], i == 0 ? "new.csv:2" : "new.csv:1");
        ww_inputs_free(inputs);
    }
    ww_inputs *inputs;
    ww_dataset *more;
    put_text("new.csv", "a,c\n1,2\n");
    assert_fails_with(ww_inputs_read(&model, (const char *[]){"new.csv"}, 1, NULL, &inputs),
                      "lacks the model's column 'b'");
    put_text("new.csv", "a,b,label\n1,2,9\n1,2,11\n");
    assert_fails_with(ww_dataset_open_for("new.csv", &model, NULL, &more),
                      "new.csv:3: the model has no class '11'");
    ww_dataset_close(data);
}

TEST(a_row_of_pixels_is_a_picture_for_a_cnn)
{
    put_text("t.csv", "label,p,q,r,s\n0,0,1,2,255\n1,4,5,6,7\n");
    ww_dataset *data = opened("t.csv", WW_CNN, (ww_data_options){.test = "t.csv"});
    assert_true(data->kind == DATA_PIXELS && data->height == 2 && data->width == 2);
    assert_memory_equal(data->training.values, "\0\1\2\xff\4\5\6\7", 8);
    ww_dataset_close(data);
    put_text("t.csv", "label,p,q\n0,0,1\n1,4,5\n");
    assert_not_opened("t.csv", WW_CNN, "no square");
}

TEST(an_encoder_finds_the_text)
{
    static const char *const alike[] = {
        "n,Review,sentiment\n1,\"good, good\",pos\n2,\"bad,\nbad\",neg\n3,,pos\n",
        "pos\tgood, good\nneg\t\"bad\" bad\npos\t\x01\n"};
    for (size_t i = 0; i < COUNT_OF(alike); i++) {
        put_text("t.csv", alike[i]);
        ww_dataset *data = opened("t.csv", WW_ENCODER, (ww_data_options){.test = "t.csv"});
        assert_int_equal(data->training.count, 3);
        assert_int_equal(data->vocabulary, 4);
        assert_memory_equal(data->training.labels, ((int32_t[]){1, 0, 1}), 12);
        assert_int_equal(data->training.starts[1], 3);
        assert_sound_examples(data, &data->training);
        ww_dataset_close(data);
    }
}

TEST(a_damaged_table_is_sound_or_refused)
{
    static const char *const words[] = {"\"",   "\n",    ";",    "\t", ",,,,",
                                        "1e39", "label", "\xff", "é"};
    const char *table = "Title\n\nid,a,b,label\n1,1.5,\"1,234.5\",cat\n2,-3,4e1,dog\n"
                        "3,0,7,\"cat\"\n4,.25,8,dog\n5,9,10,cat\n";
    for (long round = 0; round < fuzz_rounds(3000); round++) {
        char *text = mutated(table, words, COUNT_OF(words));
        put_text("t.csv", text);
        free(text);
        assert_sound_or_refused("t.csv", round % 4 ? WW_MLP : WW_ENCODER);
    }
}

TEST(a_column_is_found_as_a_search_from_the_left_would_find_it)
{
    static const char *const names[] = {"a", "A", "a b", "a_b", "ab", "b", "B-", "abc", "\u00e9"};
    for (long round = 0; round < fuzz_rounds(200); round++) {
        char text[256];
        char *end = text + sprintf(text, "label");
        size_t width = 2 + random_below(12);
        for (size_t column = 1; column < width; column++) {
            end += sprintf(end, ",%s", names[random_below(COUNT_OF(names))]);
        }
        for (size_t column = 0; column < width; column++) {
            end += sprintf(end, column ? ",7" : "\n7");
        }
        put_text("names.csv", text);
        Sheet sheet;
        assert_succeeds(sheet_read("names.csv", NULL, &(Strings){0}, &sheet));
        const char *name = names[random_below(COUNT_OF(names))];
        int64_t first = (int64_t)random_below(width + 1);
        int64_t exact = -1;
        int64_t loose = -1;
        for (int64_t step = sheet.width - 1; step >= 0; step--) {
            int64_t column = (first + step) % sheet.width;
            exact = strcmp(sheet.names[column], name) == 0 ? column : exact;
            loose = sheet_names_match(sheet.names[column], name) ? column : loose;
        }
        assert_int_equal(sheet_find_column(&sheet, name, first), exact >= 0 ? exact : loose);
        sheet_free(&sheet);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_is_found_as_a_search_from_the_left_would_find_it),
        cmocka_unit_test(a_table_reads_the_same_however_it_was_saved),
        cmocka_unit_test(bad_data_gets_its_line),
        cmocka_unit_test(what_is_ambiguous_is_asked_for),
        cmocka_unit_test(a_stray_label_is_pointed_out),
        cmocka_unit_test(numbers_come_back_in_any_spelling),
        cmocka_unit_test(a_model_finds_its_columns_again),
        cmocka_unit_test(a_row_of_pixels_is_a_picture_for_a_cnn),
        cmocka_unit_test(an_encoder_finds_the_text),
        cmocka_unit_test(a_damaged_table_is_sound_or_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
