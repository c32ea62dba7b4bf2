/* The convolution. Its inputs are multiples of 1/128, so that short sums are exact in fp32.
 * Library: convolution column_sum
 */
#include "kernels/convolution_tuning.h"
#include "reference/convolution.h"
#include "support.h"

#include <math.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof(array)[0]))

/* Those from OUTPUT on are written. */
typedef enum Name {
    INPUT,
    WEIGHT,
    BIAS,
    GRAD_OUTPUT,
    OUTPUT,
    GRAD_INPUT,
    GRAD_WEIGHT,
    GRAD_BIAS,
    NAME_COUNT
} Name;

static const Member MEMBERS[] = {
    [INPUT] = MEMBER(ww_convolution_args, input),
    [WEIGHT] = MEMBER(ww_convolution_args, weight),
    [BIAS] = MEMBER(ww_convolution_args, bias),
    [GRAD_OUTPUT] = MEMBER(ww_convolution_args, grad_output),
    [OUTPUT] = MEMBER(ww_convolution_args, output),
    [GRAD_INPUT] = MEMBER(ww_convolution_args, grad_input),
    [GRAD_WEIGHT] = MEMBER(ww_convolution_args, grad_weight),
    [GRAD_BIAS] = MEMBER(ww_convolution_args, grad_bias),
};

static double (*const REFERENCES[])(const ww_convolution_args *,
                                    int64_t) = {[OUTPUT] = reference_convolution_output,
                                                [GRAD_INPUT] = reference_convolution_grad_input,
                                                [GRAD_WEIGHT] = reference_convolution_grad_weight,
                                                [GRAD_BIAS] = reference_convolution_grad_bias};

typedef struct Layer {
    ww_convolution_args shape; /* without pointers */
    ww_convolution_choice choice;
    int64_t offsets[NAME_COUNT];
    bool is_left_out[NAME_COUNT];
    Array arrays[NAME_COUNT], workspace;
    double *expected[NAME_COUNT];
} Layer;

static void layer_create(Layer *layer)
{
    const ww_convolution_args *shape = &layer->shape;
    int64_t height = reference_convolved_height(shape);
    int64_t width = reference_convolved_width(shape);
    assert_int_equal(ww_convolution_output_height(shape), height);
    assert_int_equal(ww_convolution_output_width(shape), width);
    int64_t in = shape->batch * shape->height * shape->width * shape->channels;
    int64_t out = shape->batch * height * width * shape->filters;
    int64_t weights = shape->filters * shape->filter_height * shape->filter_width * shape->channels;
    const int64_t counts[] = {in, weights, shape->filters, out, out, in, weights, shape->filters};
    for (Name name = 0; name < NAME_COUNT; name++) {
        bool is_parameter_gradient = name >= GRAD_WEIGHT;
        bool is_read = name < OUTPUT || (is_parameter_gradient && shape->accumulate);
        layer->arrays[name] = (is_read ? array_random : array_of_nan)(
            is_parameter_gradient ? WW_F32 : shape->type, counts[name], layer->offsets[name]);
        layer->expected[name] = doubles(counts[name]);
    }
    ww_convolution_choose(layer->choice);
    layer->workspace = workspace_of(ww_convolution_workspace_bytes(shape), 1);
}

static void layer_free(Layer *layer)
{
    arrays_free(layer->arrays, layer->expected, NAME_COUNT);
    array_free(&layer->workspace);
}

static ww_convolution_args args_of(const Layer *layer, bool is_on_device)
{
    ww_convolution_args args = layer->shape;
    point_members(&args, MEMBERS, layer->arrays, layer->is_left_out, NAME_COUNT, is_on_device);
    return args;
}

static void enqueue(void *context, cudaStream_t stream)
{
    Layer *layer = context;
    ww_convolution_args args = args_of(layer, true);
    void *workspace = layer->workspace.device;
    size_t bytes = array_bytes(&layer->workspace);
    if (ww_convolution_forward(&args, workspace, bytes, stream) ||
        ww_convolution_backward(&args, workspace, bytes, stream)) {
        fail_msg("%s", ww_last_error());
    }
}

/* Call it before the array is downloaded. */
static void expect(Layer *layer, Name name)
{
    ww_convolution_args args = args_of(layer, false);
    const Array *array = &layer->arrays[name];
    bool adds = args.accumulate && name >= GRAD_WEIGHT;
    for (int64_t i = 0; i < array->count; i++) {
        layer->expected[name][i] = REFERENCES[name](&args, i) + (adds ? array->host[i] : 0);
    }
}

static void check_layer(Layer layer, bool is_in_graph)
{
    layer_create(&layer);
    run_as_graph_if(is_in_graph, enqueue, &layer);
    for (Name name = OUTPUT; name < NAME_COUNT; name++) {
        if (!layer.is_left_out[name]) {
            expect(&layer, name);
            assert_array_close(MEMBERS[name].name, &layer.arrays[name], layer.expected[name], 1e-6);
        }
    }
    layer_free(&layer);
}

static int pick(int least, int most)
{
    return (int)random_between(least, most);
}

/* The caller chooses the channels. A stride may be longer than the filter, and so may the padding.
 */
static Layer random_layer(int most_taps)
{
    Layer layer = {.shape = {.type = (ww_type)pick(WW_F32, WW_BF16),
                             .batch = pick(1, 3),
                             .filter_height = pick(1, most_taps),
                             .filter_width = pick(1, most_taps),
                             .stride_height = pick(0, 3),
                             .stride_width = pick(0, 3),
                             .padding_height = pick(0, 2),
                             .padding_width = pick(0, 2),
                             .accumulate = pick(0, 1)}};
    layer.shape.height = pick(layer.shape.filter_height, 11);
    layer.shape.width = pick(layer.shape.filter_width, 11);
    layer.is_left_out[BIAS] = !pick(0, 2);
    return layer;
}

static int random_channels(void)
{
    return pick(0, 1) ? pick(1, 12) : 8 * pick(1, 2);
}

static void takes_any_shape_and_options(void **state)
{
    (void)state;
    for (int trial = 0; trial < 48; trial++) {
        Layer layer = random_layer(5);
        layer.shape.channels = random_channels();
        layer.shape.filters = random_channels();
        layer.choice.tiling = layer.shape.channels < 6 ? pick(0, 3) : 0;
        for (Name name = 0; name < NAME_COUNT; name++) {
            layer.offsets[name] = trial % 3 ? 0 : pick(0, 3);
            layer.is_left_out[name] |= name >= GRAD_INPUT && !pick(0, 5);
        }
        check_layer(layer, trial % 10 == 1);
    }
}

/* On Hopper these are wgmma's, but for a pointer that is not aligned. */
static void takes_many_channels_with_every_tiling(void **state)
{
    (void)state;
    const int channels[][2] = {{24, 136}, {136, 32}, {27, 70}};
    for (int trial = 0; trial < 3 * (WW_CONVOLUTION_TILINGS + 1); trial++) {
        Layer layer = random_layer(3);
        layer.choice = (ww_convolution_choice){.avoids_wgmma = trial < 3, .tiling = trial / 3};
        layer.shape.type = trial < 3 ? (ww_type)trial : (ww_type)(WW_F16 + trial % 2);
        layer.shape.channels = channels[trial % 3][0];
        layer.shape.filters = channels[trial % 3][1];
        layer.offsets[GRAD_WEIGHT] = trial % 2;
        check_layer(layer, trial == 7);
    }
    for (Name name = INPUT; name <= GRAD_INPUT; name++) {
        Layer layer = random_layer(2);
        layer.shape.type = WW_F16;
        layer.shape.channels = layer.shape.filters = 24;
        layer.offsets[name] = 1;
        check_layer(layer, false);
    }
}

/* With enough pixels for a block to take several tiles, and for several parts. */
static void takes_few_channels(void **state)
{
    (void)state;
    for (int trial = 0; trial < 12; trial++) {
        Layer layer = random_layer(3);
        layer.shape.batch = trial % 2 ? 12 : 1;
        layer.shape.channels = 1 + trial % 4;
        layer.shape.filters = trial < 6 ? pick(1, 70) : 8 * pick(1, 5);
        layer.is_left_out[GRAD_INPUT] = true;
        layer.offsets[OUTPUT] = layer.offsets[GRAD_OUTPUT] = trial % 5 == 0;
        check_layer(layer, false);
    }
}

/* Of a square filter. */
static Layer layer_of(ww_type type, const int sizes[8])
{
    return (Layer){.shape = {type, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5],
                             sizes[5], sizes[6], sizes[6], sizes[7], sizes[7]}};
}

static void takes_empty_and_extreme_shapes(void **state)
{
    (void)state;
    /* batch, height, width, channels, filters, taps, stride and padding */
    const int shapes[][8] = {{0, 5, 5, 27, 27, 3, 1, 1}, {2, 0, 5, 3, 4, 3, 1, 2},
                             {2, 5, 5, 0, 11, 3, 1, 1},  {2, 5, 5, 11, 0, 3, 1, 1},
                             {1, 1, 1, 1, 1, 1, 1, 0},   {1, 1, 1, 24, 24, 3, 1, 1},
                             {1, 20, 20, 3, 8, 7, 2, 3}, {1, 18, 18, 1, 5, 9, 9, 0},
                             {2, 4, 3, 2, 3, 2, 999, 0}, {1, 2, 41, 24, 24, 1, 8, 0}};
    for (int i = 0; i < 3 * COUNT_OF(shapes); i++) {
        check_layer(layer_of((ww_type)(i % 3), shapes[i / 3]), false);
    }
}

/* Its 64 phases make more tiles than a card has multiprocessors, and most have no tap. */
static void takes_several_tiles_in_a_block(void **state)
{
    (void)state;
    Layer layer = layer_of(WW_F16, (int[]){1, 12, 12, 136, 24, 4, 8, 2});
    layer.choice.tiling = WW_CONVOLUTION_TILINGS;
    check_layer(layer, false);
}

static void repeats_to_the_bit(void **state)
{
    (void)state;
    Layer layer = layer_of(WW_F16, (int[]){3, 15, 15, 24, 24, 2, 1, 1});
    layer_create(&layer);
    for (int64_t i = 0; i < layer.arrays[INPUT].count; i++) {
        layer.arrays[INPUT].host[i] /= (float)pick(1, 99); /* so that the sums round */
    }
    array_upload(&layer.arrays[INPUT]);
    for (int run = 0; run < 2; run++) {
        enqueue(&layer, NULL);
        for (Name name = OUTPUT; name < NAME_COUNT; name++) {
            Array *array = &layer.arrays[name];
            if (run == 0) {
                expect(&layer, name);
                assert_array_close(MEMBERS[name].name, array, layer.expected[name], 1e-4);
            }
            array_download(array);
            for (int64_t i = 0; i < array->count; i++) {
                assert_true(run == 0 || layer.expected[name][i] == array->host[i]);
                layer.expected[name][i] = array->host[i];
            }
        }
    }
    layer_free(&layer);
}

static double reference_loss(void *context)
{
    Layer *layer = context;
    expect(layer, OUTPUT);
    return weighted_loss(layer->expected[OUTPUT], layer->arrays[GRAD_OUTPUT].host,
                         layer->arrays[OUTPUT].count);
}

static void has_the_gradients_of_finite_differences(void **state)
{
    (void)state;
    for (int trial = 0; trial < 6; trial++) {
        Layer layer = {.shape = random_layer(3).shape};
        layer.shape.batch = layer.shape.channels = 2;
        layer.shape.filters = 3;
        layer.shape.height = layer.shape.width = 5;
        layer.shape.accumulate = false;
        layer_create(&layer);
        for (Name name = INPUT; name <= BIAS; name++) {
            expect(&layer, GRAD_INPUT + name);
            assert_gradient(MEMBERS[name].name, reference_loss, &layer, layer.arrays[name].host,
                            layer.expected[GRAD_INPUT + name], layer.arrays[name].count);
        }
        layer_free(&layer);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    Layer layer = layer_of(WW_F32, (int[]){2, 5, 5, 9, 4, 3, 1, 1});
    layer_create(&layer);
    const ww_convolution_args good = args_of(&layer, true);
    assert_refused(ww_convolution_forward(NULL, NULL, 0, NULL), "args");
    assert_refused(ww_convolution_forward(&good, NULL, 0, NULL), "forward: workspace");
    assert_refused(ww_convolution_backward(&good, NULL, 0, NULL), "backward: workspace");
    for (Name name = INPUT; name <= OUTPUT; name++) {
        layer.is_left_out[name] = true;
        ww_convolution_args args = args_of(&layer, true);
        if (name <= WEIGHT || name == OUTPUT) {
            assert_refused(ww_convolution_forward(&args, NULL, 0, NULL), MEMBERS[name].name);
        }
        if (name <= WEIGHT || name == GRAD_OUTPUT) {
            assert_refused(ww_convolution_backward(&args, NULL, 0, NULL), MEMBERS[name].name);
        }
        layer.is_left_out[name] = false;
    }
    ww_convolution_args bad[] = {good, good, good, good, good, good, good, good};
    const char *texts[] = {
        "type",           "filters", "filter_height is 8",      "filter_width", "stride_width",
        "padding_height", "2^35",    "grad_bias is not aligned"};
    bad[0].type = (ww_type)9;
    bad[1].filters = -1;
    bad[2].filter_height = 8;
    bad[3].filter_width = 0;
    bad[4].stride_width = -1;
    bad[5].padding_height = -1;
    bad[6].batch = (int64_t)1 << 33;
    bad[7].grad_bias = (float *)((char *)good.grad_bias + 2);
    for (int i = 0; i < COUNT_OF(bad); i++) {
        assert_refused(ww_convolution_backward(&bad[i], NULL, 0, NULL), texts[i]);
    }
    assert_int_equal(ww_convolution_output_height(&bad[2]), 0);
    layer_free(&layer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_any_shape_and_options),
        cmocka_unit_test(takes_many_channels_with_every_tiling),
        cmocka_unit_test(takes_few_channels),
        cmocka_unit_test(takes_empty_and_extreme_shapes),
        cmocka_unit_test(takes_several_tiles_in_a_block),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(has_the_gradients_of_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
