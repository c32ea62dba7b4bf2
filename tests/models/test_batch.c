/* Running a model on the caller's own batch. tests/oracle/models holds the results against PyTorch,
 * which cannot make the same dropout masks. */
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TEXTS = 5, LENGTH = 4, MOST_ELEMENTS = 1024 };

static const int32_t TOKENS[TEXTS * LENGTH] = {1, 2, 3,  4,  5, -1, -1, -1, 6, 7,
                                               8, 9, 10, 10, 0, -1, 3,  2,  1, 0};
static const int32_t LABELS[TEXTS * LENGTH] = {0, 1, 2, 0, 1, 2, 2, 1, 0, 0, 1, 2, 1, 1};

static ww_batch batch_for(ww_model_kind kind)
{
    static float features[TEXTS * IMAGE_SIDE * IMAGE_SIDE];
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        features[i] = (float)(i * 53 % 211);
    }
    return kind == WW_MLP ? (ww_batch){TEXTS, features, .labels = LABELS}
                          : (ww_batch){TEXTS, NULL, TOKENS, LENGTH, LABELS};
}

/* A small step along the gradient must raise the loss by the gradient's norm times its length. */
static void check_slope(ww_model *model, const ww_batch *batch, const char *name, int count)
{
    float gradient[MOST_ELEMENTS];
    float values[MOST_ELEMENTS];
    float moved[MOST_ELEMENTS];
    assert_done(ww_model_backward(model, batch, NULL));
    assert_done(ww_model_read_gradient(model, name, gradient, count));
    assert_done(ww_model_read(model, name, values, count));
    double squares = 0;
    for (int i = 0; i < count; i++) {
        squares += (double)gradient[i] * gradient[i];
    }
    const double length = 1e-3;
    float losses[2];
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < count; i++) {
            moved[i] = (float)(values[i] + (side ? length : -length) * gradient[i] / sqrt(squares));
        }
        assert_done(ww_model_write(model, name, moved, count));
        assert_done(ww_model_backward(model, batch, &losses[side]));
    }
    assert_true(fabs((losses[1] - losses[0]) / (2 * length) / sqrt(squares) - 1) < 0.02);
    ww_model_destroy(model);
}

static void gradients_go_back_through_dropout(void **state)
{
    (void)state;
    const char *settings = "precision=fp32 dropout=0.3 layers=2";
    ww_batch images = batch_for(WW_MLP);
    ww_batch texts = batch_for(WW_GPT);
    check_slope(tiny_model(WW_MLP, settings), &images, "hidden.0.weight", 256);
    check_slope(tiny_model(WW_GRU, settings), &texts, "gru.0.weight_ih", 768);
    check_slope(tiny_model(WW_GPT, settings), &texts, "wpe.weight", CONTEXT * 16);
    check_slope(tiny_model(WW_ENCODER, settings), &texts, "wte.weight", VOCABULARY * 16);
}

static void masks_change_with_each_step(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_MLP, "dropout=0.5 learning_rate=0");
    ww_batch batch = batch_for(WW_MLP);
    float losses[2];
    for (int step = 0; step < 2; step++) {
        assert_done(ww_model_backward(model, &batch, &losses[step]));
        assert_done(ww_model_update(model));
    }
    assert_true(losses[0] != losses[1]);
    ww_model_destroy(model);
}

static void loss_scaling_leaves_the_gradient_as_it_is(void **state)
{
    (void)state;
    ww_batch batch = batch_for(WW_MLP);
    float gradients[2][CLASSES];
    for (int i = 0; i < 2; i++) {
        ww_model *model = tiny_model(WW_MLP, i ? "precision=fp16" : "precision=fp32");
        assert_done(ww_model_backward(model, &batch, NULL));
        assert_done(ww_model_read_gradient(model, "head.bias", gradients[i], CLASSES));
        ww_model_destroy(model);
    }
    for (int i = 0; i < CLASSES; i++) {
        assert_true(fabsf(gradients[0][i] - gradients[1][i]) < 1e-3f);
    }
}

static void a_text_does_not_depend_on_its_batch_or_padding(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_ENCODER, "precision=fp32 dropout=0.5 batch=2");
    ww_batch all = batch_for(WW_ENCODER);
    float together[TEXTS][CLASSES];
    assert_done(ww_model_predict(model, &all, together[0]));
    for (int text = 0; text < TEXTS; text++) {
        ww_batch one = {1, NULL, &TOKENS[text * LENGTH], text == 1 ? 1 : LENGTH};
        float alone[CLASSES];
        assert_done(ww_model_predict(model, &one, alone));
        assert_true(fabsf(alone[0] + alone[1] + alone[2] - 1) < 1e-5f);
        assert_true(fabsf(alone[0] - together[text][0]) < 1e-5f);
    }
    ww_model_destroy(model);
}

static void bad_batches_are_refused(void **state)
{
    (void)state;
    ww_model *model = tiny_model(WW_ENCODER, "");
    float out[TEXTS * CLASSES];
    const ww_status bad = WW_INVALID_ARGUMENT;
    assert_done(ww_model_predict(model, &(ww_batch){0}, NULL));
    assert_status(ww_model_predict(model, &(ww_batch){1}, out), bad, "tokens is NULL");
    assert_status(ww_model_predict(model, &(ww_batch){1, NULL, TOKENS, 7}, out), bad, "length");
    assert_status(ww_model_predict(model, &(ww_batch){1, NULL, (int32_t[]){0, 11}, 2}, out), bad,
                  "tokens[1] is 11");
    assert_status(ww_model_backward(model, &(ww_batch){1, NULL, TOKENS, 2, &TOKENS[2]}, NULL), bad,
                  "labels[0] is 3");
    assert_status(ww_model_read(model, "head.bias", out, 4), bad, "has 3 elements");
    assert_status(ww_model_write(model, "tail.bias", out, 3), bad, "no parameter 'tail.bias'");
    ww_model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_go_back_through_dropout),
        cmocka_unit_test(masks_change_with_each_step),
        cmocka_unit_test(loss_scaling_leaves_the_gradient_as_it_is),
        cmocka_unit_test(a_text_does_not_depend_on_its_batch_or_padding),
        cmocka_unit_test(bad_batches_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
