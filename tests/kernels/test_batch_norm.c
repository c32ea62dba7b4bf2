#include "reference/batch_norm.h"
#include "support.h"

#include <math.h>
#include <string.h>

/* Those up to GRAD_INPUT are matrices, and those up to BIAS have the layer's type. */
enum {
    INPUT,
    GRAD_OUTPUT,
    OUTPUT,
    GRAD_INPUT,
    WEIGHT,
    BIAS,
    RUNNING_MEAN,
    RUNNING_VARIANCE,
    MEAN,
    INVERSE_DEVIATION,
    GRAD_WEIGHT,
    GRAD_BIAS,
    ARRAYS,
};
static const Member MEMBERS[] = {
    [INPUT] = MEMBER(ww_batch_norm_args, input),
    [GRAD_OUTPUT] = MEMBER(ww_batch_norm_args, grad_output),
    [OUTPUT] = MEMBER(ww_batch_norm_args, output),
    [GRAD_INPUT] = MEMBER(ww_batch_norm_args, grad_input),
    [WEIGHT] = MEMBER(ww_batch_norm_args, weight),
    [BIAS] = MEMBER(ww_batch_norm_args, bias),
    [RUNNING_MEAN] = MEMBER(ww_batch_norm_args, running_mean),
    [RUNNING_VARIANCE] = MEMBER(ww_batch_norm_args, running_variance),
    [MEAN] = MEMBER(ww_batch_norm_args, mean),
    [INVERSE_DEVIATION] = MEMBER(ww_batch_norm_args, inverse_deviation),
    [GRAD_WEIGHT] = MEMBER(ww_batch_norm_args, grad_weight),
    [GRAD_BIAS] = MEMBER(ww_batch_norm_args, grad_bias),
};

typedef struct Layer {
    ww_batch_norm_args args; /* without its pointers */
    Array arrays[ARRAYS], workspace;
    bool is_left_out[ARRAYS];
    bool is_in_place; /* grad_input is grad_output */
    double *expected[ARRAYS];
    double error;
} Layer;

static ww_batch_norm_args training(ww_type type, int64_t rows, int64_t channels)
{
    return (ww_batch_norm_args){.type = type,
                                .rows = rows,
                                .channels = channels,
                                .training = true,
                                .epsilon = 1e-5f,
                                .momentum = 0.1f};
}

static ww_batch_norm_args pooling(ww_type type, int64_t images, int64_t height, int64_t width,
                                  int64_t channels)
{
    ww_batch_norm_args args = training(type, images * height * width, channels);
    args.image_height = height;
    args.image_width = width;
    return args;
}

static int64_t rows_of(ww_batch_norm_args args, int array)
{
    if (args.image_height && (array == OUTPUT || array == GRAD_OUTPUT)) {
        int64_t images = args.rows / args.image_height / args.image_width;
        return images * (args.image_height / 2) * (args.image_width / 2);
    }
    return array <= GRAD_INPUT ? args.rows : 1;
}

static Layer layer_create(ww_batch_norm_args args, int64_t offset)
{
    Layer layer = {.args = args, .error = 1e-5};
    for (int i = 0; i < ARRAYS; i++) {
        int64_t count = rows_of(args, i) * args.channels;
        layer.arrays[i] = array_random(i <= BIAS ? args.type : WW_F32, count, offset);
        layer.expected[i] = doubles(count);
    }
    for (int64_t c = 0; c < args.channels; c++) {
        layer.arrays[RUNNING_VARIANCE].host[c] += 1.25f;
        /* An output within a rounding error of zero could fall on either side of the ReLU. */
        layer.arrays[BIAS].host[c] += layer.arrays[BIAS].host[c] == 0 ? 0.5f : 0;
    }
    array_upload(&layer.arrays[RUNNING_VARIANCE]);
    array_upload(&layer.arrays[BIAS]);
    layer.workspace = workspace_of(ww_batch_norm_workspace_bytes(&args), offset);
    return layer;
}

static ww_batch_norm_args args_of(const Layer *layer, bool is_on_device)
{
    ww_batch_norm_args args = layer->args;
    point_members(&args, MEMBERS, layer->arrays, layer->is_left_out, ARRAYS, is_on_device);
    if (layer->is_in_place) {
        args.grad_input = (void *)args.grad_output;
    }
    return args;
}

static void enqueue(void *context, cudaStream_t stream)
{
    const Layer *layer = context;
    ww_batch_norm_args args = args_of(layer, true);
    void *workspace = layer->workspace.device;
    size_t bytes = array_bytes(&layer->workspace);
    assert_int_equal(ww_batch_norm_forward(&args, args.training ? workspace : NULL,
                                           args.training ? bytes : 0, stream),
                     WW_SUCCESS);
    assert_int_equal(ww_batch_norm_backward(&args, workspace, bytes, stream), WW_SUCCESS);
}

/* What a pass is not meant to write is expected to stay as it was. */
static void work_out(Layer *layer)
{
    double *to[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        for (int64_t j = 0; j < layer->arrays[i].count; j++) {
            layer->expected[i][j] = layer->arrays[i].host[j];
        }
        bool is_saved = i == MEAN || i == INVERSE_DEVIATION;
        bool is_kept = layer->is_left_out[i] || (is_saved && !layer->args.training);
        to[i] = is_kept ? NULL : layer->expected[i];
    }
    ww_batch_norm_args args = args_of(layer, false);
    reference_batch_norm(&args,
                         &(BatchNormResults){to[OUTPUT], to[MEAN], to[INVERSE_DEVIATION],
                                             to[RUNNING_MEAN], to[RUNNING_VARIANCE],
                                             to[layer->is_in_place ? GRAD_OUTPUT : GRAD_INPUT],
                                             to[GRAD_WEIGHT], to[GRAD_BIAS]});
    for (int i = GRAD_WEIGHT; i <= GRAD_BIAS; i++) {
        for (int64_t c = 0; to[i] && args.accumulate && c < args.channels; c++) {
            to[i][c] += layer->arrays[i].host[c];
        }
    }
}

static void compare(Layer *layer)
{
    work_out(layer);
    for (int i = 0; i < ARRAYS; i++) {
        /* A parameter's gradient is a sum over the rows. */
        double spread = i >= GRAD_WEIGHT ? sqrt((double)layer->args.rows) : 1;
        assert_array_close(MEMBERS[i].name, &layer->arrays[i], layer->expected[i],
                           layer->error * spread);
    }
}

static void layer_free(Layer *layer)
{
    arrays_free(layer->arrays, layer->expected, ARRAYS);
    array_free(&layer->workspace);
}

static void run_and_free(Layer *layer)
{
    enqueue(layer, NULL);
    compare(layer);
    layer_free(layer);
}

static void normalizes_any_shape_with_any_options(void **state)
{
    (void)state;
    const int optional[] = {WEIGHT,    BIAS,         GRAD_INPUT,      GRAD_WEIGHT,
                            GRAD_BIAS, RUNNING_MEAN, RUNNING_VARIANCE};
    for (int trial = 0; trial < 60; trial++) {
        int64_t channels = trial % 4 ? random_between(1, 40) : random_between(41, 300);
        ww_batch_norm_args args =
            training((ww_type)(trial % 3), random_between(9, 9 + 6000 / channels), channels);
        args.training = random_between(0, 2);
        args.relu = random_between(0, 1);
        args.accumulate = random_between(0, 1);
        Layer layer = layer_create(args, trial % 5 ? 0 : random_between(1, 7));
        for (int i = 0; i < (args.training ? 7 : 5); i++) {
            layer.is_left_out[optional[i]] = random_between(0, 3) == 0;
        }
        layer.is_left_out[BIAS] &= !args.relu;
        layer.is_in_place = random_between(0, 3) == 0;
        run_and_free(&layer);
    }
}

static void normalizes_in_many_parts(void **state)
{
    (void)state;
    const int64_t shapes[][2] = {{40001, 1}, {15003, 3}, {700, 64},
                                 {1100, 33}, {70, 1032}, {8300, 128}};
    for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++) {
        Layer layer = layer_create(training((ww_type)((i + 1) % 3), shapes[i][0], shapes[i][1]), 0);
        run_and_free(&layer);
    }
}

static void pools_images_of_any_size(void **state)
{
    (void)state;
    for (int trial = 0; trial < 24; trial++) {
        int64_t channels = trial % 2 ? random_between(1, 20) : 8 * random_between(1, 5);
        int64_t images = trial == 23 ? 0 : random_between(3, trial % 8 == 1 ? 40 : 5);
        ww_batch_norm_args args = pooling((ww_type)(trial % 3), images, random_between(2, 7),
                                          random_between(2, 7), trial == 6 ? 140 : channels);
        args.training = random_between(0, 2);
        args.relu = random_between(0, 1);
        Layer layer = layer_create(args, trial % 5 ? 0 : random_between(1, 7));
        Array *input = &layer.arrays[INPUT];
        for (int64_t i = 0; trial % 4 < 2 && i < input->count; i++) {
            input->host[i] = i == 5 ? NAN : roundf(2 * input->host[i]); /* for ties */
        }
        array_upload(input);
        run_and_free(&layer);
    }
}

static void pools_several_windows_in_a_thread(void **state)
{
    (void)state;
    Layer layer = layer_create(pooling(WW_F32, 2, 66, 65, 128), 0);
    run_and_free(&layer);
}

static void takes_one_row_or_none(void **state)
{
    (void)state;
    for (int variant = 0; variant < 8; variant++) {
        ww_batch_norm_args args = training(WW_BF16, variant % 2, variant / 2 % 2 ? 5 : 0);
        args.training = variant / 4;
        Layer layer = layer_create(args, 0);
        run_and_free(&layer);
    }
}

/* The mean of the squares less the square of the mean would have no right digit here. */
static void keeps_a_small_variance_beside_a_large_mean(void **state)
{
    (void)state;
    Layer layer = layer_create(training(WW_F32, 5000, 6), 0);
    Array *input = &layer.arrays[INPUT];
    for (int64_t i = 0; i < input->count; i += 12) {
        /* Two rows mirror each other, so that the means are exact in fp32. */
        for (int c = 0; c < 6; c++) {
            float mean = c % 2 ? 10000 : -30000;
            float deviation = c < 5 ? input->host[i + c] : 0;
            input->host[i + c] = mean + deviation;
            input->host[i + 6 + c] = mean - deviation;
        }
    }
    array_upload(input);
    layer.error = 1e-4; /* the constant channel multiplies errors by 1 / sqrt(epsilon) */
    run_and_free(&layer);
}

static void copes_with_a_first_row_that_is_far_out(void **state)
{
    (void)state;
    Layer layer = layer_create(training(WW_F32, 20000, 4), 0);
    layer.arrays[INPUT].host[0] = 200;
    array_upload(&layer.arrays[INPUT]);
    layer.error = 1e-4;
    run_and_free(&layer);
}

static void keeps_a_nan_in_its_channel(void **state)
{
    (void)state;
    for (int is_training = 0; is_training <= 1; is_training++) {
        ww_batch_norm_args args = training(WW_F16, 50, 5);
        args.training = is_training;
        args.relu = true;
        Layer layer = layer_create(args, 0);
        layer.arrays[INPUT].host[17] = NAN;
        array_upload(&layer.arrays[INPUT]);
        run_and_free(&layer);
    }
}

static void normalizes_in_place(void **state)
{
    (void)state;
    Layer layer = layer_create(training(WW_BF16, 300, 12), 0);
    ww_batch_norm_args args = args_of(&layer, true);
    args.output = layer.arrays[INPUT].device;
    size_t bytes = ww_batch_norm_workspace_bytes(&args);
    assert_int_equal(ww_batch_norm_forward(&args, layer.workspace.device, bytes, NULL), WW_SUCCESS);
    work_out(&layer);
    assert_array_close("output", &layer.arrays[INPUT], layer.expected[OUTPUT], layer.error);
    layer_free(&layer);
}

static void repeats_to_the_bit_in_a_graph(void **state)
{
    (void)state;
    Layer layer = layer_create(training(WW_F32, 1500, 20), 0);
    run_as_graph(enqueue, &layer);
    compare(&layer);
    Array first = layer.arrays[GRAD_INPUT];
    Array *second = &layer.arrays[GRAD_INPUT];
    *second = array_of_nan(WW_F32, first.count, 0);
    enqueue(&layer, NULL);
    array_download(second);
    assert_memory_equal(first.host, second->host, (size_t)first.count * sizeof(float));
    array_free(&first);
    layer_free(&layer);
}

static double loss(void *context)
{
    const Layer *layer = context;
    ww_batch_norm_args args = args_of(layer, false);
    reference_batch_norm(&args, &(BatchNormResults){.output = layer->expected[OUTPUT]});
    return weighted_loss(layer->expected[OUTPUT], args.grad_output, layer->arrays[OUTPUT].count);
}

static void the_reference_matches_finite_differences(void **state)
{
    (void)state;
    const int pairs[][2] = {{INPUT, GRAD_INPUT}, {WEIGHT, GRAD_WEIGHT}, {BIAS, GRAD_BIAS}};
    for (int variant = 0; variant < 8; variant++) {
        ww_batch_norm_args args =
            variant < 4 ? training(WW_F32, 11, 4) : pooling(WW_F32, 2, 3, 4, 2);
        args.training = variant % 2;
        args.relu = variant / 2 % 2;
        Layer layer = layer_create(args, 0);
        work_out(&layer);
        for (int i = 0; i < 3; i++) {
            const Array *values = &layer.arrays[pairs[i][0]];
            assert_gradient(MEMBERS[pairs[i][0]].name, loss, &layer, values->host,
                            layer.expected[pairs[i][1]], values->count);
        }
        layer_free(&layer);
    }
}

#define ASSERT_REFUSES(pass, change, text)                                                         \
    do {                                                                                           \
        ww_batch_norm_args bad = good;                                                             \
        bad.change;                                                                                \
        assert_refused(ww_batch_norm_##pass(&bad, memory, 1 << 20, NULL), text);                   \
    } while (0)

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    ww_batch_norm_args good = training(WW_F32, 10, 3);
    good.input = good.grad_output = good.output = good.mean = good.inverse_deviation = memory;
    assert_refused(ww_batch_norm_forward(NULL, NULL, 0, NULL), "args is NULL");
    assert_refused(ww_batch_norm_forward(&good, memory, 8, NULL), "workspace has 8 bytes");
    assert_refused(ww_batch_norm_backward(&good, NULL, 1 << 20, NULL), "workspace is NULL");
    ASSERT_REFUSES(forward, type = (ww_type)9, "type");
    ASSERT_REFUSES(forward, rows = -1, "rows");
    ASSERT_REFUSES(forward, rows = (int64_t)1 << 40, "rows x channels");
    ASSERT_REFUSES(forward, channels = -1, "channels");
    ASSERT_REFUSES(forward, epsilon = 0, "epsilon");
    ASSERT_REFUSES(forward, momentum = NAN, "momentum");
    ASSERT_REFUSES(forward, input = NULL, "input is NULL");
    ASSERT_REFUSES(forward, output = NULL, "output is NULL");
    ASSERT_REFUSES(forward, weight = (char *)memory + 2, "weight is not aligned");
    ASSERT_REFUSES(forward, mean = NULL, "mean is NULL");
    ASSERT_REFUSES(forward, training = false, "running_mean is NULL");
    ASSERT_REFUSES(backward, inverse_deviation = NULL, "inverse_deviation is NULL");
    ASSERT_REFUSES(backward, grad_output = NULL, "grad_output is NULL");
    ASSERT_REFUSES(forward, image_height = 5, "image_width is 0");
    good.image_height = 5;
    ASSERT_REFUSES(forward, image_width = 3, "no multiple");
    good.image_width = 2;
    ASSERT_REFUSES(forward, output = memory, "in place");
    ASSERT_REFUSES(backward, grad_input = memory, "in place");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normalizes_any_shape_with_any_options),
        cmocka_unit_test(normalizes_in_many_parts),
        cmocka_unit_test(pools_images_of_any_size),
        cmocka_unit_test(pools_several_windows_in_a_thread),
        cmocka_unit_test(takes_one_row_or_none),
        cmocka_unit_test(keeps_a_small_variance_beside_a_large_mean),
        cmocka_unit_test(copes_with_a_first_row_that_is_far_out),
        cmocka_unit_test(keeps_a_nan_in_its_channel),
        cmocka_unit_test(normalizes_in_place),
        cmocka_unit_test(repeats_to_the_bit_in_a_graph),
        cmocka_unit_test(the_reference_matches_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
