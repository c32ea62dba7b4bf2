#include "reference/parameters.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

/* The lines "philox4x32 10" of the file kat_vectors, in its authors' library Random123. */
static const struct {
    uint32_t counter[4], key[2], result[4];
} PUBLISHED[] = {
    {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
    {{~0u, ~0u, ~0u, ~0u}, {~0u, ~0u}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
    {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
     {0xa4093822, 0x299f31d0},
     {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
};

typedef struct Dropout {
    ww_dropout_args args; /* without its arrays */
    Array input, residual, output, grad_output, grad_input;
    bool has_residual;
} Dropout;

static uint64_t random_bits(void)
{
    return (uint64_t)random_between(0, UINT32_MAX) << 32 | (uint64_t)random_between(0, UINT32_MAX);
}

static Dropout dropout_create(ww_type type, int64_t count, float probability, int64_t most_offset)
{
    return (Dropout){
        {.type = type,
         .count = count,
         .probability = probability,
         .seed = random_bits(),
         .offset = random_bits()},
        array_random(type, count, random_between(0, most_offset)),
        array_random(type, count, random_between(0, most_offset)),
        array_of_nan(type, count, random_between(0, most_offset)),
        array_random(type, count, random_between(0, most_offset)),
        array_of_nan(type, count, random_between(0, most_offset)),
        random_between(0, 1),
    };
}

static ww_dropout_args on_device(const Dropout *dropout)
{
    ww_dropout_args args = dropout->args;
    args.input = dropout->input.device;
    args.residual = dropout->has_residual ? dropout->residual.device : NULL;
    args.output = dropout->output.device;
    args.grad_output = dropout->grad_output.device;
    args.grad_input = dropout->grad_input.device;
    return args;
}

static ww_dropout_args on_host(const Dropout *dropout)
{
    ww_dropout_args args = dropout->args;
    args.input = dropout->input.host;
    args.residual = dropout->has_residual ? dropout->residual.host : NULL;
    args.grad_output = dropout->grad_output.host;
    return args;
}

static void enqueue(void *args, cudaStream_t stream)
{
    assert_int_equal(ww_dropout_forward(args, stream), WW_SUCCESS);
    assert_int_equal(ww_dropout_backward(args, stream), WW_SUCCESS);
}

static void check_results(const Dropout *dropout, Array *output, Array *grad_input)
{
    ww_dropout_args args = on_host(dropout);
    double *expected = doubles(args.count);
    reference_dropout_forward(&args, expected);
    assert_array_close("output", output, expected, 1e-6);
    reference_dropout_backward(&args, expected);
    assert_array_close("grad_input", grad_input, expected, 1e-6);
    free(expected);
}

static void dropout_free(Dropout *dropout)
{
    free_each(&dropout->input, &dropout->residual, &dropout->output, &dropout->grad_output,
              &dropout->grad_input);
}

static void run_and_free(Dropout dropout)
{
    ww_dropout_args args = on_device(&dropout);
    enqueue(&args, NULL);
    check_results(&dropout, &dropout.output, &dropout.grad_input);
    dropout_free(&dropout);
}

static void philox_gives_the_published_results(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof PUBLISHED / sizeof PUBLISHED[0]; i++) {
        const uint32_t *counter = PUBLISHED[i].counter;
        uint32_t words[] = {counter[0], counter[1], counter[2], counter[3]};
        reference_philox(PUBLISHED[i].key, words);
        assert_memory_equal(words, PUBLISHED[i].result, sizeof words);
    }
}

/* An element is kept with its own number as the threshold, and dropped with one more. */
static void the_kernel_draws_the_published_bits(void **state)
{
    (void)state;
    Array values = array_of_nan(WW_F32, 8, 0);
    for (int e = 0; e < 16; e++) {
        values.host[e / 2] = 1;
        array_upload(&values);
        uint16_t number = (uint16_t)(PUBLISHED[0].result[e / 4] >> e / 2 % 2 * 16);
        ww_dropout_args args = {.count = 8, .input = values.device, .output = values.device};
        args.probability = (float)(number + e % 2) / 65536;
        assert_int_equal(ww_dropout_forward(&args, NULL), WW_SUCCESS);
        array_download(&values);
        assert_int_equal(values.host[e / 2] == 0, e % 2);
    }
    array_free(&values);
}

static void masks_alike_in_any_type_size_and_alignment(void **state)
{
    (void)state;
    const int64_t counts[] = {0, 1, 7, 8, 9, 1023, 1024, 2048, 2049, 8191};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
            run_and_free(dropout_create(type, counts[i], 0.25f, 0));
        }
        for (int trial = 0; trial < 12; trial++) {
            float probability = (float)random_between(0, 990) / 1000;
            int64_t most_offset = trial % 2 ? 7 : 0;
            run_and_free(dropout_create(type, random_between(1, 20000), probability, most_offset));
        }
    }
}

static void drops_nothing_everything_and_what_is_not_finite(void **state)
{
    (void)state;
    for (int halves = 0; halves <= 2; halves++) {
        Dropout dropout = dropout_create(WW_BF16, 5000, (float)halves / 2, 0);
        for (int i = 0; i < 100; i++) {
            dropout.input.host[i] = i % 2 ? NAN : -INFINITY;
        }
        array_upload(&dropout.input);
        run_and_free(dropout);
    }
}

static void works_in_place(void **state)
{
    (void)state;
    Dropout dropout = dropout_create(WW_F16, 5001, 0.1f, 0);
    dropout.has_residual = true;
    ww_dropout_args args = on_device(&dropout);
    args.output = dropout.residual.device;
    args.grad_input = dropout.grad_output.device;
    enqueue(&args, NULL);
    Array output = dropout.output;
    Array grad_input = dropout.grad_input;
    output.device = args.output;
    grad_input.device = args.grad_input;
    check_results(&dropout, &output, &grad_input);
    dropout_free(&dropout);
}

static void a_graph_reads_the_offset_from_the_device(void **state)
{
    (void)state;
    Dropout dropout = dropout_create(WW_F32, 3000, 0.5f, 0);
    int64_t step = 5000000000;
    void *device_step = NULL;
    assert_int_equal(cudaMalloc(&device_step, sizeof step), cudaSuccess);
    cudaMemcpy(device_step, &step, sizeof step, cudaMemcpyHostToDevice);
    ww_dropout_args args = on_device(&dropout);
    args.device_offset = device_step;
    run_as_graph(enqueue, &args);
    dropout.args.device_offset = &step;
    check_results(&dropout, &dropout.output, &dropout.grad_input);
    cudaFree(device_step);
    dropout_free(&dropout);
}

/* Each bound is over five standard deviations. */
static void the_mask_is_fair_and_differs_between_steps(void **state)
{
    (void)state;
    const int count = 1000000;
    ww_dropout_args step = {.probability = 0.3f, .seed = 1};
    ww_dropout_args next = {.probability = 0.3f, .seed = 1, .offset = 1};
    double mean = 0;
    double with_neighbour = 0;
    double with_next = 0;
    for (int i = 0; i < count; i++) {
        double factor = reference_dropout_factor(&step, i);
        mean += factor / count;
        with_neighbour += factor * reference_dropout_factor(&step, i + 1) / count;
        with_next += factor * reference_dropout_factor(&next, i) / count;
    }
    assert_true(fabs(mean - 1) < 0.004);
    assert_true(fabs(with_neighbour - 1) < 0.008);
    assert_true(fabs(with_next - 1) < 0.006);
}

enum { SMALL = 40 };

static double loss(void *context)
{
    const ww_dropout_args *args = context;
    double output[SMALL];
    reference_dropout_forward(args, output);
    return weighted_loss(output, args->grad_output, SMALL);
}

static void the_gradient_matches_finite_differences(void **state)
{
    (void)state;
    Dropout dropout = dropout_create(WW_F32, SMALL, 0.4f, 0);
    ww_dropout_args args = on_host(&dropout);
    double gradient[SMALL];
    reference_dropout_backward(&args, gradient);
    assert_gradient("input", loss, &args, dropout.input.host, gradient, SMALL);
    dropout_free(&dropout);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    const struct {
        ww_dropout_args args;
        const char *forward, *backward;
    } cases[] = {
        {{.type = (ww_type)9}, "type", "type"},
        {{.count = -1}, "count", "count"},
        {{.probability = 1.5f}, "probability", "probability"},
        {{.probability = NAN}, "probability", "probability"},
        {{.count = 1}, "input is NULL", "grad_output is NULL"},
        {{.count = 1, .input = memory, .grad_output = memory}, "output is", "grad_input is NULL"},
        {{.residual = (char *)memory + 2, .grad_input = (char *)memory + 1}, "residual", "aligned"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_refused(ww_dropout_forward(&cases[i].args, NULL), cases[i].forward);
        assert_refused(ww_dropout_backward(&cases[i].args, NULL), cases[i].backward);
    }
    assert_refused(ww_dropout_forward(NULL, NULL), "args is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_gives_the_published_results),
        cmocka_unit_test(the_kernel_draws_the_published_bits),
        cmocka_unit_test(masks_alike_in_any_type_size_and_alignment),
        cmocka_unit_test(drops_nothing_everything_and_what_is_not_finite),
        cmocka_unit_test(works_in_place),
        cmocka_unit_test(a_graph_reads_the_offset_from_the_device),
        cmocka_unit_test(the_mask_is_fair_and_differs_between_steps),
        cmocka_unit_test(the_gradient_matches_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
