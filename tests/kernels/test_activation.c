#include "reference/reference.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

static const double ERROR = 2e-6;

typedef struct Case {
    ww_type type;
    ww_activation activation;
    int64_t count;
    bool is_unaligned, is_in_place, is_in_graph;
} Case;

static void enqueue(void *context, cudaStream_t stream)
{
    assert_int_equal(ww_activation_forward(context, stream), WW_SUCCESS);
    assert_int_equal(ww_activation_backward(context, stream), WW_SUCCESS);
}

static int64_t offset_for(Case given)
{
    return given.is_unaligned ? random_between(0, 3) : 0;
}

static Array hard_input(Case given)
{
    const float hard[] = {0,    -0.0f, 1e-6f, -1e-6f, 12,       -12,       89, -89,
                          6e4f, -6e4f, 1e30f, -1e30f, INFINITY, -INFINITY, NAN};
    Array input = array_random(given.type, given.count, offset_for(given));
    for (int64_t i = 0; i < given.count; i++) {
        bool is_hard = i < (int64_t)(sizeof hard / sizeof hard[0]) && given.count > 100;
        input.host[i] = is_hard ? hard[i] : input.host[i] * (float)random_between(1, 600) / 100;
    }
    array_upload(&input);
    return input;
}

static void check_case(Case given)
{
    Array input = hard_input(given);
    Array grad_output = array_random(given.type, given.count, offset_for(given));
    Array output = array_of_nan(given.type, given.count, offset_for(given));
    Array grad_input = array_of_nan(given.type, given.count, offset_for(given));
    double *values = doubles(given.count);
    double *gradient = doubles(given.count);
    for (int64_t i = 0; i < given.count; i++) {
        values[i] = reference_activation(given.activation, input.host[i]);
        gradient[i] =
            grad_output.host[i] * reference_activation_slope(given.activation, input.host[i]);
    }
    Array *forward = given.is_in_place ? &input : &output;
    Array *backward = given.is_in_place ? &grad_output : &grad_input;
    ww_activation_args args = {given.type,      given.activation,   given.count,     input.device,
                               forward->device, grad_output.device, backward->device};
    run_as_graph_if(given.is_in_graph, enqueue, &args);
    assert_array_close("output", forward, values, ERROR);
    /* A slope that comes from the output has that output's rounding in it. */
    const double rounding[] = {[WW_F32] = 0, [WW_F16] = 0x1p-11, [WW_BF16] = 0x1p-8};
    assert_array_close("grad_input", backward, gradient,
                       ERROR + (given.is_in_place ? rounding[given.type] : 0));
    free(values);
    free(gradient);
    free_each(&input, &grad_output, &output, &grad_input);
}

static void takes_every_function_in_every_type(void **state)
{
    (void)state;
    const int64_t counts[] = {0, 1, 9, 4099};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (ww_activation activation = WW_IDENTITY; activation <= WW_TANH; activation++) {
            for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
                check_case((Case){.type = type, .activation = activation, .count = counts[i]});
            }
        }
    }
}

static void takes_any_size_alignment_and_place(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        Case given = {.type = (ww_type)random_between(WW_F32, WW_BF16),
                      .activation = (ww_activation)random_between(WW_IDENTITY, WW_TANH),
                      .count = random_between(1, 12000),
                      .is_unaligned = trial % 2,
                      .is_in_graph = trial % 10 == 0};
        given.is_in_place = given.activation != WW_GELU && random_between(0, 1);
        check_case(given);
    }
}

enum { SMALL = 200 };

typedef struct Small {
    ww_activation activation;
    float input[SMALL], grad_output[SMALL];
} Small;

static double small_loss(void *context)
{
    Small *small = context;
    double output[SMALL];
    for (int i = 0; i < SMALL; i++) {
        output[i] = reference_activation(small->activation, small->input[i]);
    }
    return weighted_loss(output, small->grad_output, SMALL);
}

static void has_the_slopes_of_finite_differences(void **state)
{
    (void)state;
    for (Small small = {WW_IDENTITY, {0}, {0}}; small.activation <= WW_TANH; small.activation++) {
        double gradient[SMALL];
        for (int i = 0; i < SMALL; i++) {
            small.input[i] = (float)(2 * i - SMALL) / 32;
            small.grad_output[i] = (float)random_between(-128, 128) / 128;
            gradient[i] =
                small.grad_output[i] * reference_activation_slope(small.activation, small.input[i]);
        }
        assert_gradient("input", small_loss, &small, small.input, gradient, SMALL);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[4];
    const ww_activation_args good = {WW_F32,     WW_GELU,    1,         memory,
                                     memory + 1, memory + 2, memory + 3};
    assert_refused(ww_activation_forward(NULL, NULL), "args");
    assert_refused(ww_activation_backward(NULL, NULL), "args");
    ww_activation_args bad[] = {good, good, good, good, good, good, good, good};
    const char *texts[] = {
        "type",        "activation is 9", "count", "input is NULL", "output is not aligned",
        "grad_output", "grad_input",      "GELU"};
    bad[0].type = (ww_type)9;
    bad[1].activation = (ww_activation)9;
    bad[2].count = -1;
    bad[3].input = NULL;
    bad[4].output = (char *)memory + 2;
    bad[5].grad_output = NULL;
    bad[6].grad_input = NULL;
    bad[7].output = memory;
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        assert_refused((i < 5 ? ww_activation_forward : ww_activation_backward)(&bad[i], NULL),
                       texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_every_function_in_every_type),
        cmocka_unit_test(takes_any_size_alignment_and_place),
        cmocka_unit_test(has_the_slopes_of_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
