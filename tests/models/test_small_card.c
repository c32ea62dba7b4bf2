/* Hopper's fused kernels need enough rows to fill the card, so the other tests' tiny models never
 * get them. Here the card claims to have two multiprocessors, which 132 rows keep busy. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for RTLD_NEXT */
#endif
#include "../skip.h"
#include "kernels/matmul_abilities.h"
#include "models/step.h"
#include "support.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

#define WIDE "width=256 layers=2 batch=22 "

enum { TEXTS = 22, TOKENS = TEXTS * CONTEXT };

/* It stands in front of the runtime's own. */
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    if (attribute == cudaDevAttrMultiProcessorCount) {
        *value = 2;
        return cudaSuccess;
    }
    __typeof__(&cudaDeviceGetAttribute) own = dlsym(RTLD_NEXT, __func__);
    return own(value, attribute, device);
}

static bool has_chained_layers(const ww_model *model)
{
    bool found = false;
    for (int i = 0; i < model->network->count; i++) {
        found |= model->network->layers[i].now.stayed_on_chip;
    }
    return found;
}

static float *gradient_named(const ww_model *model, const ww_parameter *parameter)
{
    float *values = calloc((size_t)parameter->count, sizeof *values);
    assert_done(ww_model_read_gradient(model, parameter->name, values, parameter->count));
    return values;
}

/* The length of the difference, as a share of the gradient's own. */
static double error_of_gradient(const ww_model *model, const ww_model *exact,
                                const ww_parameter *parameter)
{
    float *got = gradient_named(model, parameter);
    float *expected = gradient_named(exact, parameter);
    double errors = 0;
    double squares = 0;
    for (int64_t i = 0; i < parameter->count; i++) {
        errors += pow((double)got[i] - expected[i], 2);
        squares += pow(expected[i], 2);
    }
    free(got);
    free(expected);
    return sqrt(errors / squares);
}

static void check_gradients(ww_model_kind kind)
{
    /* Each of some dozens of roundings to 8 bits errs at random. A wrong buffer errs by about 1. */
    const double tolerance = 0.05;
    int32_t tokens[TOKENS];
    int32_t labels[TOKENS];
    for (int i = 0; i < TOKENS; i++) {
        tokens[i] = i * i % VOCABULARY;
        labels[i] = i % CLASSES;
    }
    ww_batch batch = {TEXTS, NULL, tokens, CONTEXT, labels};
    ww_model *model = tiny_model(kind, WIDE);
    ww_model *exact = tiny_model(kind, WIDE "precision=fp32 fuse=false");
    float losses[2];
    assert_done(ww_model_backward(model, &batch, &losses[0]));
    assert_done(ww_model_backward(exact, &batch, &losses[1]));
    assert_true(has_chained_layers(model));
    assert_near(losses[0], losses[1], 0.01 * losses[1]);
    const ww_parameter *parameter = NULL;
    for (int index = 0; (parameter = ww_model_parameter(model, index)); index++) {
        double error = error_of_gradient(model, exact, parameter);
        if (!(error <= tolerance)) {
            fail_msg("the gradient of %s errs by %g of its length", parameter->name, error);
        }
    }

    float probabilities[2][TOKENS * VOCABULARY] = {0};
    assert_done(ww_model_predict(model, &batch, probabilities[0]));
    assert_done(ww_model_predict(exact, &batch, probabilities[1]));
    assert_true(has_chained_layers(model));
    for (int i = 0; i < TOKENS * VOCABULARY; i++) {
        assert_near(probabilities[0][i], probabilities[1][i], tolerance * probabilities[1][i]);
    }
    ww_model_destroy(model);
    ww_model_destroy(exact);
}

static void chained_layers_agree_with_plain_ones_in_fp32(void **state)
{
    (void)state;
    check_gradients(WW_GPT);
    check_gradients(WW_ENCODER);
}

/* The trainer would catch up after every step of so short a run, so this takes the steps itself. */
static void a_deferred_update_reaches_chained_layers_in_time(void **state)
{
    (void)state;
    ww_model *models[] = {tiny_model(WW_GPT, WIDE "overlap=false"), tiny_model(WW_GPT, WIDE)};
    for (int defers = 0; defers < 2; defers++) {
        Step step;
        assert_done(step_create(models[defers], tiny_data(WW_GPT), NULL, &step));
        assert_true((step.update.deferred_count > 0) == defers);
        assert_done(step_capture(&step));
        assert_done(step_launch(&step, 2));
        step_destroy(&step);
        assert_true(has_chained_layers(models[defers]));
    }
    assert_true(model_distance(models[0], models[1]) == 0);
    ww_model_destroy(models[0]);
    ww_model_destroy(models[1]);
}

int main(void)
{
    if (!has_wgmma()) {
        return skip_this_file("only Hopper has these kernels");
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chained_layers_agree_with_plain_ones_in_fp32),
        cmocka_unit_test(a_deferred_update_reaches_chained_layers_in_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
