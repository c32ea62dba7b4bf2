#include "reference/sequence_mean.h"
#include "support.h"

enum { MOST_BATCH = 4, MOST_TOKENS = 40, MOST_WIDTH = 70 };

static double expected[MOST_BATCH * MOST_TOKENS * MOST_WIDTH];

static void both_passes(void *args, cudaStream_t stream)
{
    assert_int_equal(ww_sequence_mean_forward(args, stream), WW_SUCCESS);
    assert_int_equal(ww_sequence_mean_backward(args, stream), WW_SUCCESS);
}

static void check_shape(ww_sequence_mean_args args, bool has_lengths)
{
    int32_t lengths[MOST_BATCH];
    for (int i = 0; i < MOST_BATCH; i++) {
        lengths[i] = (int32_t)random_between(-1, args.tokens + 1);
    }
    int32_t *device_lengths = NULL;
    cudaMalloc((void **)&device_lengths, sizeof lengths);
    cudaMemcpy(device_lengths, lengths, sizeof lengths, cudaMemcpyHostToDevice);
    int64_t means = args.batch * args.width;
    Array input = array_random(args.type, means * args.tokens, 1);
    Array grad_output = array_random(args.type, means, 0);
    Array output = array_of_nan(args.type, means, 3);
    Array grad_input = array_of_nan(args.type, input.count, 0);

    args.lengths = has_lengths ? device_lengths : NULL;
    args.input = input.device;
    args.output = output.device;
    args.grad_output = grad_output.device;
    args.grad_input = grad_input.device;
    run_as_graph(both_passes, &args);

    args.lengths = has_lengths ? lengths : NULL;
    args.input = input.host;
    args.grad_output = grad_output.host;
    reference_sequence_mean_forward(&args, expected);
    assert_array_close("output", &output, expected, 1e-6);
    reference_sequence_mean_backward(&args, expected);
    assert_array_close("grad_input", &grad_input, expected, 1e-6);
    free_each(&input, &grad_output, &output, &grad_input);
    cudaFree(device_lengths);
}

static void averages_any_shape(void **state)
{
    (void)state;
    for (int trial = 0; trial < 36; trial++) {
        ww_sequence_mean_args args = {(ww_type)(trial % 3), random_between(trial > 0, MOST_BATCH),
                                      trial == 1 ? 0 : random_between(1, MOST_TOKENS),
                                      trial == 2 ? 0 : random_between(1, MOST_WIDTH)};
        check_shape(args, trial % 4);
    }
}

static double loss_of(void *context)
{
    const ww_sequence_mean_args *args = context;
    double output[6];
    reference_sequence_mean_forward(args, output);
    return weighted_loss(output, args->grad_output, 6);
}

static void the_reference_matches_finite_differences(void **state)
{
    (void)state;
    Array input = array_random(WW_F32, 24, 0);
    const float upstream[] = {1, -2, 3, 0.5f, 5, -6};
    ww_sequence_mean_args args = {WW_F32, 2, 4, 3, (int32_t[]){3, 4}, input.host, NULL, upstream};
    reference_sequence_mean_backward(&args, expected);
    assert_gradient("input", loss_of, &args, input.host, expected, input.count);
    array_free(&input);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    ww_sequence_mean_args args = {.batch = 1, .tokens = 1, .width = 1};
    assert_refused(ww_sequence_mean_forward(NULL, NULL), "args");
    assert_refused(ww_sequence_mean_forward(&args, NULL), "input");
    assert_refused(ww_sequence_mean_backward(&args, NULL), "grad_output");
    args.tokens = -1;
    assert_refused(ww_sequence_mean_forward(&args, NULL), "tokens");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(averages_any_shape),
        cmocka_unit_test(the_reference_matches_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
