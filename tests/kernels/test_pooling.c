#include "reference/pooling.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Layer {
    ww_pooling_args args;
    Array input, output, grad_output, grad_input;
} Layer;

static int64_t input_count(const ww_pooling_args *args)
{
    return args->batch * args->height * args->width * args->channels;
}

static int64_t output_count(const ww_pooling_args *args)
{
    return args->batch * reference_pooled_height(args) * reference_pooled_width(args) *
           args->channels;
}

static ww_pooling_args square(ww_type type, ww_pooling_kind kind, int64_t side, int64_t channels,
                              int window, int stride, int padding)
{
    return (ww_pooling_args){
        .type = type,
        .kind = kind,
        .batch = 2,
        .height = side,
        .width = side,
        .channels = channels,
        .window_height = window,
        .window_width = window,
        .stride_height = stride,
        .stride_width = stride,
        .padding_height = padding,
        .padding_width = padding,
    };
}

static ww_pooling_args random_shape(int64_t most_side, int64_t channels)
{
    ww_pooling_args args = {.batch = random_between(1, 3), .channels = channels};
    args.type = (ww_type)random_between(WW_F32, WW_BF16);
    args.kind = (ww_pooling_kind)random_between(WW_MAX_POOLING, WW_AVERAGE_POOLING);
    args.excludes_padding = random_between(0, 1);
    args.window_height = (int)random_between(1, 5);
    args.window_width = (int)random_between(1, 5);
    args.stride_height = (int)random_between(0, 4);
    args.stride_width = (int)random_between(0, 4);
    args.padding_height = (int)random_between(0, args.window_height - 1);
    args.padding_width = (int)random_between(0, args.window_width - 1);
    args.height = random_between(args.padding_height > 1 ? 1 : args.window_height, most_side);
    args.width = random_between(args.padding_width > 1 ? 1 : args.window_width, most_side);
    return args;
}

/* The forward pass's arrays start `offset` elements out of line, and the backward pass's `later`.
 */
static Layer layer_create(ww_pooling_args args, int64_t offset, int64_t later)
{
    assert_int_equal(ww_pooling_output_height(&args), reference_pooled_height(&args));
    assert_int_equal(ww_pooling_output_width(&args), reference_pooled_width(&args));
    Layer layer = {args, array_random(args.type, input_count(&args), offset),
                   array_of_nan(args.type, output_count(&args), offset),
                   array_random(args.type, output_count(&args), later),
                   array_of_nan(args.type, input_count(&args), later)};
    layer.args.input = layer.input.device;
    layer.args.output = layer.output.device;
    layer.args.grad_output = layer.grad_output.device;
    layer.args.grad_input = layer.grad_input.device;
    assert_int_equal(cudaMalloc(&layer.args.indices, ww_pooling_indices_bytes(&args)), cudaSuccess);
    return layer;
}

static void enqueue(void *context, cudaStream_t stream)
{
    Layer *layer = context;
    assert_int_equal(ww_pooling_forward(&layer->args, stream), WW_SUCCESS);
    assert_int_equal(ww_pooling_backward(&layer->args, stream), WW_SUCCESS);
}

static void check_and_free(Layer *layer)
{
    double error = layer->args.kind == WW_MAX_POOLING ? 0 : 1e-6;
    double *expected = doubles(layer->input.count + layer->output.count);
    reference_pooling_forward(&layer->args, layer->input.host, expected);
    assert_array_close("output", &layer->output, expected, error);
    reference_pooling_backward(&layer->args, layer->input.host, layer->grad_output.host, expected);
    assert_array_close("grad_input", &layer->grad_input, expected, error);
    free(expected);
    free_each(&layer->input, &layer->output, &layer->grad_output, &layer->grad_input);
    assert_int_equal(cudaFree(layer->args.indices), cudaSuccess);
}

static void check(ww_pooling_args args, int64_t offset, int64_t later)
{
    Layer layer = layer_create(args, offset, later);
    enqueue(&layer, NULL);
    check_and_free(&layer);
}

static void pools_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 120; trial++) {
        int64_t channels = trial % 2 ? random_between(1, 20) : 8 * random_between(1, 3);
        check(random_shape(11, channels), trial % 3 ? 0 : random_between(0, 7),
              trial % 5 ? 0 : random_between(0, 7));
    }
}

/* Alignment decides between two kernels, and either must understand the other's indices. */
static void halves_even_and_odd_images(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (int variant = 0; variant < 16; variant++) {
            ww_pooling_args args = square(type, variant % 2, 8 + variant / 2 % 2, 24, 2, 0, 0);
            args.width += random_between(0, 3);
            check(args, variant / 4 % 2, variant / 8);
        }
    }
}

static void packs_indices_for_windows_of_every_size(void **state)
{
    (void)state;
    const int bits_by_window[][2] = {{1, 2}, {2, 2}, {3, 4}, {4, 4}, {5, 8}, {16, 8}, {17, 32}};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (size_t i = 0; i < sizeof bits_by_window / sizeof bits_by_window[0]; i++) {
            int window = bits_by_window[i][0];
            ww_pooling_args args = square(type, WW_MAX_POOLING, window + 1, 8, window, 1, 0);
            assert_int_equal(8 * ww_pooling_indices_bytes(&args),
                             output_count(&args) * bits_by_window[i][1]);
            check(args, 0, 0);
        }
    }
}

static void keeps_ties_nan_and_infinities(void **state)
{
    (void)state;
    const float values[] = {-INFINITY, -INFINITY, -INFINITY, -1, -1, 0, 0, INFINITY, NAN};
    const int64_t last_value[] = {0, 6, 8};
    for (int trial = 0; trial < 36; trial++) {
        ww_pooling_args halving = square((ww_type)(trial / 12), WW_MAX_POOLING, 6, 8, 2, 2, 0);
        Layer layer = layer_create(trial % 2 ? random_shape(7, 9) : halving, 0, 0);
        for (int64_t i = 0; i < layer.input.count; i++) {
            layer.input.host[i] = values[random_between(0, last_value[trial % 3])];
        }
        layer.grad_output.host[0] = INFINITY; /* which must not turn the losers' zeros into NaN */
        array_upload(&layer.input);
        array_upload(&layer.grad_output);
        enqueue(&layer, NULL);
        check_and_free(&layer);
    }
}

/* Threads share out the rows of such a window, and must agree on which of equal cells wins. */
static void takes_tall_windows(void **state)
{
    (void)state;
    for (int trial = 0; trial < 6; trial++) {
        ww_pooling_kind kind = trial < 4 ? WW_MAX_POOLING : WW_AVERAGE_POOLING;
        ww_pooling_args args = square((ww_type)(trial % 3), kind, 3, 9, 2, 2, 1);
        args.window_height = 20 + 50 * trial;
        args.height = args.window_height + 1;
        Layer layer = layer_create(args, 0, 0);
        for (int64_t i = 0; i < layer.input.count; i++) {
            bool is_nan = kind == WW_MAX_POOLING && random_between(0, 300) == 0;
            layer.input.host[i] = is_nan ? NAN : (float)random_between(0, 20);
        }
        array_upload(&layer.input);
        enqueue(&layer, NULL);
        check_and_free(&layer);
    }
}

static void takes_empty_images(void **state)
{
    (void)state;
    check(square(WW_F32, WW_MAX_POOLING, 0, 3, 2, 2, 0), 0, 0);
    check(square(WW_F16, WW_AVERAGE_POOLING, 4, 0, 2, 2, 0), 0, 0);
    ww_pooling_args no_images = square(WW_BF16, WW_MAX_POOLING, 4, 3, 2, 2, 0);
    no_images.batch = 0;
    check(no_images, 0, 0);
}

static void needs_no_indices_for_inference(void **state)
{
    (void)state;
    for (int window = 2; window <= 3; window++) {
        Layer layer = layer_create(square(WW_F16, WW_MAX_POOLING, 6, 8, window, 2, 0), 0, 0);
        enqueue(&layer, NULL);
        array_upload(&layer.output); /* NaN again */
        ww_pooling_args inference = layer.args;
        inference.indices = NULL;
        assert_int_equal(ww_pooling_forward(&inference, NULL), WW_SUCCESS);
        check_and_free(&layer);
    }
}

static void repeats_to_the_bit_in_a_graph(void **state)
{
    (void)state;
    Layer layer = layer_create(square(WW_F32, WW_AVERAGE_POOLING, 12, 8, 3, 1, 1), 0, 0);
    enqueue(&layer, NULL);
    Array first = layer.grad_input;
    array_download(&first);
    layer.grad_input = array_of_nan(WW_F32, first.count, 0);
    layer.args.grad_input = layer.grad_input.device;
    run_as_graph(enqueue, &layer);
    array_download(&layer.grad_input);
    assert_memory_equal(first.host, layer.grad_input.host, (size_t)first.count * sizeof(float));
    array_free(&first);
    check_and_free(&layer);
}

static double loss(void *context)
{
    const Layer *layer = context;
    double *output = doubles(layer->output.count);
    reference_pooling_forward(&layer->args, layer->input.host, output);
    double result = weighted_loss(output, layer->grad_output.host, layer->output.count);
    free(output);
    return result;
}

static void the_reference_matches_finite_differences(void **state)
{
    (void)state;
    for (int trial = 0; trial < 12; trial++) {
        Layer layer = layer_create(random_shape(6, 2), 0, 0);
        double *gradient = doubles(layer.input.count);
        reference_pooling_backward(&layer.args, layer.input.host, layer.grad_output.host, gradient);
        assert_gradient("input", loss, &layer, layer.input.host, gradient, layer.input.count);
        free(gradient);
        enqueue(&layer, NULL);
        check_and_free(&layer);
    }
}

#define ASSERT_REFUSES(pass, change, text)                                                         \
    do {                                                                                           \
        ww_pooling_args bad = good;                                                                \
        bad.change;                                                                                \
        assert_refused(ww_pooling_##pass(&bad, NULL), text);                                       \
    } while (0)

static void names_a_bad_argument(void **state)
{
    (void)state;
    uint64_t memory[2];
    ww_pooling_args good = square(WW_F32, WW_MAX_POOLING, 4, 3, 2, 2, 0);
    good.input = good.grad_output = good.output = good.grad_input = good.indices = memory;
    assert_refused(ww_pooling_forward(NULL, NULL), "args is NULL");
    assert_int_equal(ww_pooling_indices_bytes(NULL), 0);
    ASSERT_REFUSES(forward, type = (ww_type)9, "type");
    ASSERT_REFUSES(forward, kind = (ww_pooling_kind)2, "kind");
    ASSERT_REFUSES(forward, batch = -1, "batch");
    ASSERT_REFUSES(forward, batch = (int64_t)1 << 40, "too large");
    ASSERT_REFUSES(forward, channels = -1, "channels");
    ASSERT_REFUSES(forward, width = -1, "width");
    ASSERT_REFUSES(forward, window_height = 0, "window_height");
    ASSERT_REFUSES(forward, window_width = 5, "window_width is 5, and must be from 1 to 4");
    ASSERT_REFUSES(forward, stride_width = -1, "stride_width");
    ASSERT_REFUSES(forward, padding_height = 2, "padding_height");
    ASSERT_REFUSES(forward, input = NULL, "input is NULL");
    ASSERT_REFUSES(forward, output = (char *)memory + 2, "output is not aligned");
    ASSERT_REFUSES(forward, indices = (char *)memory + 4, "indices is not aligned");
    ASSERT_REFUSES(backward, indices = NULL, "indices is NULL");
    ASSERT_REFUSES(backward, grad_output = NULL, "grad_output is NULL");
    ASSERT_REFUSES(backward, grad_input = NULL, "grad_input is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_any_shape_at_any_alignment),
        cmocka_unit_test(halves_even_and_odd_images),
        cmocka_unit_test(packs_indices_for_windows_of_every_size),
        cmocka_unit_test(keeps_ties_nan_and_infinities),
        cmocka_unit_test(takes_tall_windows),
        cmocka_unit_test(takes_empty_images),
        cmocka_unit_test(needs_no_indices_for_inference),
        cmocka_unit_test(repeats_to_the_bit_in_a_graph),
        cmocka_unit_test(the_reference_matches_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
