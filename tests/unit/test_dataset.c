#include "io/image.h"
#include "io/picture.h"
#include "unit/data_sets.h"

#include <limits.h>
#include <sys/stat.h>
#include <zlib.h>

static const ww_data_options usual = {0};

static void put_zipped(const char *path, const void *bytes, size_t count)
{
    gzFile file = gzopen(path, "wb");
    gzwrite(file, bytes, count);
    gzclose(file);
}

/* Three images of 1 x 2 pixels. */
static const char images[] = "\0\0\10\3\0\0\0\3\0\0\0\1\0\0\0\2abcdef";
static const char labels[] = "\0\0\10\1\0\0\0\3\12\2\12";

static void put_idx(const char *images_path, const char *labels_path)
{
    (strstr(images_path, ".gz") ? put_zipped : put_bytes)(images_path, images, sizeof images - 1);
    (strstr(labels_path, ".gz") ? put_zipped : put_bytes)(labels_path, labels, sizeof labels - 1);
}

TEST(idx_files_are_found_under_their_usual_names)
{
    mkdir("idx", 0700);
    mkdir("idx/raw", 0700);
    put_idx("idx/raw/train-images-idx3-ubyte.gz", "idx/raw/train-labels-idx1-ubyte.gz");
    put_idx("idx/raw/train-images-idx3-ubyte", "idx/raw/train-labels-idx1-ubyte");
    put_idx("idx/raw/t10k-images.idx3-ubyte", "idx/raw/t10k-labels.idx1-ubyte");
    ww_dataset *data = opened("idx/", WW_CNN, usual);
    assert_true(data->kind == DATA_PIXELS && data->height == 1 && data->width == 2);
    assert_true(data->training.count == 3 && data->held_out.count == 3);
    assert_memory_equal(data->training.values, "abcdef", 6);
    assert_memory_equal(data->training.labels, ((int32_t[]){1, 0, 1}), 12);
    assert_string_equal(data->class_names[1], "10");

    ww_model model = model_of(data, WW_CNN);
    ww_inputs *inputs = inputs_of(&model, "idx/raw/t10k-images.idx3-ubyte");
    assert_true(inputs->batch.features[5] == 'f' && inputs->batch.labels[2] == 1);
    ww_inputs_free(inputs);
    ww_dataset_close(data);

    mkdir("other", 0700);
    put_idx("other/t10k-images-idx3-ubyte", "other/t10k-labels-idx1-ubyte");
    data = opened("idx", WW_CNN, (ww_data_options){.test = "other"});
    assert_true(data->training.count == 3 && data->held_out.count == 3);
    ww_dataset_close(data);

    remove("idx/raw/t10k-labels.idx1-ubyte");
    assert_not_opened("idx", WW_MLP, "t10k-images.idx3-ubyte: the file of its labels is missing");
    put_idx("idx/raw/k-train-images-idx3-ubyte", "idx/raw/k-train-labels-idx1-ubyte");
    assert_not_opened("idx", WW_MLP, "could be meant as well");
}

TEST(a_damaged_idx_file_is_sound_or_refused)
{
    const char *path = "bad/train-images-idx3-ubyte";
    const char *labels_path = "bad/train-labels-idx1-ubyte";
    mkdir("bad", 0700);
    put_idx(path, labels_path);
    put_bytes(path, images, sizeof images - 2);
    assert_not_opened("bad", WW_MLP, "cut short: its header promises 6 bytes");
    put_zipped(path, images, sizeof images - 1);
    assert_int_equal(truncate(path, 25), 0);
    assert_not_opened("bad", WW_MLP, "gzip data is cut short");
    assert_int_equal(truncate(path, (off_t)3 << 30), 0);
    assert_not_opened("bad", WW_MLP, "over 2048 MiB");
    for (long round = 0; round < fuzz_rounds(1500); round++) {
        char damaged[sizeof images];
        size_t count = round % 2 ? sizeof images - 1 : sizeof labels - 1;
        memcpy(damaged, round % 2 ? images : labels, count);
        for (size_t edits = random_below(3); edits > 0; edits--) {
            damaged[random_below(count)] =
                (char)(random_below(2) ? random_below(5) : random_bits());
        }
        put_idx(path, labels_path);
        put_bytes(round % 2 ? path : labels_path, damaged,
                  random_below(4) ? count : random_below(count));
        assert_sound_or_refused("bad", WW_MLP);
    }
}

TEST(the_seed_holds_out_a_share_and_loses_nothing)
{
    enum { ROWS = 50 };
    Buffer text = {0};
    for (int row = 0; row < ROWS; row++) {
        buffer_print(&text, "%d,%s\n", row, row < ROWS / 2 ? "low" : "top");
    }
    put_bytes("rows.csv", text.data, text.bytes);
    free(text.data);
    uint64_t held[3] = {0};
    for (int run = 0; run < 3; run++) {
        ww_config config = {.model = WW_MLP, .seed = run / 2};
        ww_dataset *data;
        assert_succeeds(
            ww_dataset_open("rows.csv", &config, &(ww_data_options){.held_out = 0.2}, &data));
        if (run == 1) { /* A model that goes on needs no reminder of the share. */
            ww_dataset *first = data;
            ww_model model = model_of(first, WW_MLP);
            model.config.seed = config.seed;
            assert_succeeds(ww_dataset_open_for("rows.csv", &model, NULL, &data));
            ww_dataset_close(first);
        }
        assert_true(data->training.count == 40 && data->held_out.count == 10);
        uint64_t seen = 0;
        for (int i = 0; i < ROWS; i++) {
            const Examples *part = i < 40 ? &data->training : &data->held_out;
            int row = (int)((const float *)part->values)[i % 40];
            assert_int_equal(part->labels[i % 40], row >= ROWS / 2);
            seen |= 1ull << row;
            held[run] |= (uint64_t)(i >= 40) << row;
        }
        assert_true(seen == (1ull << ROWS) - 1);
        ww_dataset_close(data);
    }
    assert_true(held[0] == held[1] && held[0] != held[2]);
}

static void put_picture(const char *path, Image image)
{
    ImageError error;
    assert_int_equal(image_write(path, &image, IMAGE_REPLACE_EXISTING, &error), IMAGE_OK);
}

TEST(a_picture_is_made_to_suit_the_model)
{
    unsigned char pixels[3 * 16 * 16];
    put_picture("p.png", (Image){2, 1, 4, 8, (uint8_t[]){255, 0, 0, 255, 0, 0, 0, 0}});
    assert_succeeds(picture_read("p.png", (PictureShape){1, 2, 1}, pixels));
    assert_memory_equal(pixels, ((uint8_t[]){76, 255}), 2);
    put_picture("p.png", (Image){3, 1, 1, 16, (uint16_t[]){0, 257 * 90, 257 * 180}});
    assert_succeeds(picture_read("p.png", (PictureShape){1, 2, 3}, pixels));
    assert_memory_equal(pixels, ((uint8_t[]){30, 30, 30, 150, 150, 150}), 6);

    for (long round = 0; round < fuzz_rounds(20); round++) { /* Any size keeps the mean. */
        Image image = {1 + random_below(16), 1 + random_below(16), 1, 8, pixels};
        PictureShape shape = {1 + random_below(16), 1 + random_below(16), 1};
        double difference = 0;
        for (size_t i = 0; i < image_bytes(&image); i++) {
            pixels[i] = random_bits();
            difference += pixels[i] / (double)image_bytes(&image);
        }
        put_picture("p.png", image);
        assert_succeeds(picture_read("p.png", shape, pixels));
        for (int64_t i = 0; i < shape.height * shape.width; i++) {
            difference -= pixels[i] / (double)(shape.height * shape.width);
        }
        assert_true(difference * difference <= 0.26);
    }
}

TEST(subfolders_label_pictures)
{
    mkdir("pictures", 0700);
    mkdir("pictures/bus", 0700);
    mkdir("pictures/train", 0700);
    put_picture("pictures/bus/1.png", (Image){2, 1, 1, 8, (uint8_t[]){1, 2}});
    put_picture("pictures/train/1.PNG", (Image){1, 1, 3, 8, (uint8_t[]){9, 9, 9}});
    put_text("pictures/train/notes.txt", "none");
    ww_dataset *data = opened("pictures", WW_CNN, (ww_data_options){.test = "pictures"});
    assert_memory_equal(data->training.values, "\1\2\11\11", 4);
    assert_string_equal(data->class_names[1], "train");
    ww_dataset_close(data);
    put_text("pictures/bus/2.png", "none");
    assert_not_opened("pictures", WW_CNN, "pictures/bus/2.png: it is not a PNG");
}

static const char sayings[] = "one two\none\n%\n%\ntwo\n%\n";

TEST(files_or_subfolders_label_texts)
{
    mkdir("texts", 0700);
    put_text("texts/wit", sayings);
    put_bytes("texts/wit.dat", "\0\0\0\2", 4);
    assert_int_equal(symlink("wit", "texts/wit.u8"), 0);
    put_text("texts/lines.txt", "two\r\n\r\n1 2 3 4 5 6 7 8 9\r\n");
    put_text("texts/README", "about");
    ww_dataset *data = opened("texts", WW_ENCODER, (ww_data_options){.test = "texts"});
    assert_true(data->classes == 2 && data->training.count == 4);
    assert_string_equal(data->class_names[0], "lines");
    assert_memory_equal(data->training.starts, ((int64_t[]){0, 1, 9, 12, 13}), 40);
    ww_model model = model_of(data, WW_ENCODER);
    ww_inputs *inputs = inputs_of(&model, "texts/wit");
    assert_string_equal(inputs->names[1], "texts/wit:5");
    assert_memory_equal(inputs->batch.tokens, ((int32_t[]){2, 1, 2, -1}), 16);
    ww_inputs_free(inputs);
    ww_dataset_close(data);

    static const char *const folders[] = {"sets",           "sets/train", "sets/train/neg",
                                          "sets/train/pos", "sets/test",  "sets/test/pos"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        char path[PATH_MAX];
        mkdir(folders[i], 0700);
        path_join(path, folders[i], "1.txt");
        put_text(path, "two\nlines\n");
    }
    data = opened("sets", WW_ENCODER, usual);
    assert_true(data->training.count == 2 && data->held_out.count == 1);
    assert_string_equal(data->class_names[data->held_out.labels[0]], "pos");
    ww_dataset_close(data);
}

TEST(the_end_of_a_text_is_held_out)
{
    put_zipped("book.gz",
               "\xef\xbb\xbf"
               "abcdef\r\n%\n\xe9",
               14);
    ww_dataset *data = opened("book.gz", WW_GPT, (ww_data_options){.held_out = 0.2});
    assert_true(data->vocabulary == 256 && data->training.count == 8 && data->held_out.count == 2);
    assert_memory_equal((int32_t *)data->training.values + 5, ((int32_t[]){'f', '\n', '%'}), 12);
    assert_int_equal(((int32_t *)data->held_out.values)[1], 0xe9);
    ww_dataset_close(data);
    data = opened("book.gz", WW_GPT, usual); /* One token alone would measure nothing. */
    assert_int_equal(data->held_out.count, 0);
    ww_dataset_close(data);
    put_text("blank", " \n");
    assert_not_opened("blank", WW_GRU, "blank: it is empty");
    assert_not_opened("absent", WW_GRU, "absent: cannot read it");
}

TEST(a_test_set_inside_the_data_is_not_learnt)
{
    mkdir("corpus", 0700);
    mkdir("corpus/aside", 0700);
    put_text("corpus/aside.txt", "abc");
    put_text("corpus/aside/1.txt", "de");
    put_bytes("corpus/m.safetensors", "\1\0\0", 3);
    ww_dataset *data = opened("corpus/", WW_GPT, (ww_data_options){.test = "./corpus/aside"});
    assert_true(data->training.count == 3 && data->held_out.count == 2);
    ww_dataset_close(data);
    data = opened("corpus", WW_GPT, (ww_data_options){.test = "corpus/aside.txt"});
    assert_true(data->training.count == 2 && data->held_out.count == 3);
    ww_dataset_close(data);
}

TEST(a_class_that_is_only_held_out_is_pointed_out)
{
    put_text("known.csv", "x,label\n1,no\n2,yes\n");
    put_text("spelt.csv", "x,label\n1,no\n2,yes.\n");
    ww_dataset *data = opened("known.csv", WW_MLP, (ww_data_options){.test = "spelt.csv"});
    assert_non_null(strstr(ww_dataset_summary(data), "held-out examples have the label 'yes.'"));
    ww_dataset_close(data);
}

TEST(damaged_texts_are_sound_or_refused)
{
    static const char *const words[] = {"\xff\xfe", "\xfe\xff", "\r",
                                        "\n%",      "\x1f\x8b", "\xf0\x9f"};
    mkdir("fuzzed", 0700);
    put_text("fuzzed/other", "three\n");
    for (long round = 0; round < fuzz_rounds(600); round++) {
        char *text = mutated(sayings, words, COUNT_OF(words));
        put_text("fuzzed/wit", text);
        free(text);
        assert_sound_or_refused("fuzzed", round % 2 ? WW_GPT : WW_ENCODER);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idx_files_are_found_under_their_usual_names),
        cmocka_unit_test(a_damaged_idx_file_is_sound_or_refused),
        cmocka_unit_test(the_seed_holds_out_a_share_and_loses_nothing),
        cmocka_unit_test(a_picture_is_made_to_suit_the_model),
        cmocka_unit_test(subfolders_label_pictures),
        cmocka_unit_test(files_or_subfolders_label_texts),
        cmocka_unit_test(the_end_of_a_text_is_held_out),
        cmocka_unit_test(a_test_set_inside_the_data_is_not_learnt),
        cmocka_unit_test(a_class_that_is_only_held_out_is_pointed_out),
        cmocka_unit_test(damaged_texts_are_sound_or_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
