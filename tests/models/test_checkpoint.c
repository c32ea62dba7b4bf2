/* Checkpoints: whole ones, old ones and lying ones. */
#include "io/safetensors.h"
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An mlp of tiny_data(), stopped after 12 of its 16 steps. It must open for as long as there is a
 * Warpwise, so never write it again. */
static const char FORMAT_1[] = "tests/models/format-1.safetensors";

static void a_file_of_format_1_opens_and_resumes(void **state)
{
    (void)state;
    ww_model *model = NULL;
    ww_metrics metrics;
    ww_progress result;
    assert_done(ww_model_load(FORMAT_1, WW_FOR_RESUMING, &model));
    assert_string_equal(ww_model_class_name(model, 2), "wasp");
    assert_null(ww_model_class_name(model, 3));
    assert_done(ww_model_evaluate(model, tiny_data(WW_MLP), &metrics));
    assert_true(metrics.accuracy == 1);
    assert_near(metrics.loss, 0.005793, 1e-5);
    assert_done(ww_model_train(model, tiny_data(WW_MLP), NULL, &result));
    assert_int_equal(result.step, 16);
    assert_near(result.held_out.loss, 0.004936, 1e-5);
    ww_model_destroy(model);
}

static void a_model_comes_back_as_it_was(void **state)
{
    (void)state;
    const char *path = scratch_path("whole.safetensors");
    ww_model *model = tiny_model(WW_GPT, "seed=5");
    ww_model *back = NULL;
    assert_done(ww_model_save(model, path));
    assert_done(ww_model_load(path, WW_FOR_RESUMING, &back));
    assert_true(model_distance(model, back) == 0 && ww_model_config(back)->seed == 5);
    ww_dataset other = *tiny_data(WW_GPT);
    other.encoding = "{}";
    assert_status(ww_model_train(back, &other, NULL, NULL), WW_INVALID_ARGUMENT, "other tokens");
    ww_model_destroy(back);
    ww_model_destroy(model);

    float bias[CLASSES];
    assert_done(ww_model_load(FORMAT_1, WW_FOR_INFERENCE, &model));
    assert_status(ww_model_read_gradient(model, "head.bias", bias, CLASSES), WW_INVALID_ARGUMENT,
                  "no backward pass");
    ww_model_destroy(model);
}

/* Copies the old file, with one piece of metadata or the start of one tensor changed. */
static void assert_lie_is_caught(const char *key, const char *text, const void *first_bytes,
                                 const char *message)
{
    static const char *path;
    path = path ? path : scratch_path("lying.safetensors");
    Safetensors file;
    assert_done(safetensors_open(FORMAT_1, &file));
    json_t *metadata = json_deep_copy(json_object_get(file.header, "__metadata__"));
    char changed[1024] = "";
    if (first_bytes) {
        StoredTensor *tensor = (StoredTensor *)safetensors_find(&file, key);
        memcpy(changed, tensor->data, tensor_bytes(tensor));
        tensor->data = memcpy(changed, first_bytes, 4);
    } else if (text) {
        json_object_set_new(metadata, key, json_string(text));
    } else {
        json_object_del(metadata, key);
    }
    assert_done(safetensors_write(path, file.tensors, file.count, metadata, true));
    json_decref(metadata);
    safetensors_close(&file);

    ww_model *model = NULL;
    assert_int_not_equal(ww_model_load(path, WW_FOR_RESUMING, &model), WW_SUCCESS);
    assert_null(model);
    if (!strstr(ww_last_error(), message) || !strstr(ww_last_error(), path)) {
        fail_msg("expected the path and \"%s\" in \"%s\"", message, ww_last_error());
    }
}

#define SIZES "model: mlp\nimage_height: 4\nimage_width: 4\nimage_channels: 1\nclasses: 3\n"

static void a_lying_file_gets_a_clear_error(void **state)
{
    (void)state;
    assert_lie_is_caught("format", "pt", NULL, "no checkpoint of Warpwise's");
    assert_lie_is_caught("version", "2", NULL, "version '2'");
    assert_lie_is_caught("config", NULL, NULL, "no 'config'");
    assert_lie_is_caught("config", "model: mlp", NULL, "image_height");
    assert_lie_is_caught("config", SIZES "width: -8", NULL, "config:6: width");
    assert_lie_is_caught("config", SIZES "width: 65536\nlayers: 256", NULL,
                         "'hidden.0.weight' has");
    assert_lie_is_caught("config", SIZES "width: 8\nlayers: 2", NULL,
                         "no tensor 'hidden.1.weight'");
    assert_lie_is_caught("classes", "[\"ant\"]", NULL, "no list of 3 names");
    assert_lie_is_caught("classes", "[1, 2, 3]", NULL, "no list of 3 names");
    assert_lie_is_caught("data", "none", NULL, "no checksum");
    assert_lie_is_caught("head.bias", NULL, &(float){NAN}, "'head.bias' holds a NaN");
    assert_lie_is_caught("optimizer.counts", NULL, &(int32_t){3}, "make no sense");
    assert_lie_is_caught("optimizer.loss_scale", NULL, &(float){0}, "make no sense");
}

static void a_damaged_file_opens_or_is_refused(void **state)
{
    (void)state;
    static char bytes[1 << 14];
    FILE *whole = open_or_fail(FORMAT_1, "rb");
    size_t size = fread(bytes, 1, sizeof bytes, whole);
    fclose(whole);
    uint64_t header = 0;
    memcpy(&header, bytes, sizeof header);
    const char *path = scratch_path("damaged.safetensors");
    unsigned seed = 1;
    for (int trial = 0; trial < 600; trial++) {
        bool is_cut = trial % 4 == 0;
        size_t place = (size_t)rand_r(&seed) % (is_cut ? size : header);
        FILE *file = open_or_fail(path, "wb");
        fwrite(bytes, 1, place, file);
        if (!is_cut) {
            fputc("0123456789-.e:\"\\ x"[rand_r(&seed) % 18], file);
            fwrite(bytes + place + 1, 1, size - place - 1, file);
        }
        fclose(file);
        ww_model *model = NULL;
        ww_status status = ww_model_load(path, WW_FOR_RESUMING, &model);
        assert_true(status == WW_SUCCESS ? model && !is_cut : strstr(ww_last_error(), path) != 0);
        ww_model_destroy(model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_of_format_1_opens_and_resumes),
        cmocka_unit_test(a_model_comes_back_as_it_was),
        cmocka_unit_test(a_lying_file_gets_a_clear_error),
        cmocka_unit_test(a_damaged_file_opens_or_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
