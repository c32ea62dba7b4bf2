/* The dense layer. The products' own tests have their many paths.
 * Library: dense activation column_sum matmul
 */
#include "dense_layer.h"

static void enqueue(void *context, cudaStream_t stream)
{
    Layer *layer = context;
    ww_dense_args args = args_of(layer, true);
    size_t bytes = array_bytes(&layer->workspace);
    assert_int_equal(ww_dense_forward(&args, layer->workspace.device, bytes, stream), WW_SUCCESS);
    assert_int_equal(ww_dense_backward(&args, layer->workspace.device, bytes, stream), WW_SUCCESS);
}

static void check_layer(Layer layer, int64_t offset, bool is_in_graph)
{
    layer_create(&layer, offset);
    run_as_graph_if(is_in_graph, enqueue, &layer);
    reference_loss(&layer);
    assert_array_close(
        "output", &layer.arrays[OUTPUT], layer.expected[OUTPUT],
        2e-5 + (layer.shape.activation >= WW_SIGMOID ? ROUNDING[layer.shape.type] / 2 : 0));
    if (!layer.is_left_out[BEFORE]) {
        assert_array_close("before_activation", &layer.arrays[BEFORE], layer.expected[BEFORE],
                           2e-5);
    }
    /* The backward pass starts from what was stored. */
    for (int64_t i = 0; i < layer.arrays[BEFORE].count; i++) {
        layer.expected[BEFORE][i] = layer.arrays[BEFORE].host[i];
    }
    check_gradients(&layer);
    layer_free(&layer);
}

static int64_t random_size(int64_t most)
{
    return random_between(0, 1) ? random_between(1, most) : 8 * random_between(1, most / 8);
}

static Layer random_layer(void)
{
    Layer layer = {.shape = {.type = (ww_type)random_between(WW_F32, WW_BF16),
                             .rows = random_size(90),
                             .inputs = random_size(48),
                             .outputs = random_size(72),
                             .tf32 = random_between(0, 1),
                             .weight_is_transposed = random_between(0, 1),
                             .activation = (ww_activation)random_between(WW_IDENTITY, WW_TANH),
                             .accumulate = random_between(0, 1),
                             .grad_output_has_slope = !random_between(0, 3)}};
    if (!random_between(0, 2)) {
        layer.shape.previous_activation = (ww_activation)random_between(WW_RELU, WW_TANH);
    }
    const Name optional[] = {BIAS, RESIDUAL, GRAD_INPUT, GRAD_WEIGHT, GRAD_BIAS};
    for (size_t i = 0; i < sizeof optional / sizeof optional[0]; i++) {
        layer.is_left_out[optional[i]] = !random_between(0, 3);
    }
    layer.is_left_out[BEFORE] = layer.shape.grad_output_has_slope;
    return layer;
}

static void takes_any_shape_and_options(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        check_layer(random_layer(), trial % 3 ? 0 : random_between(1, 7), trial % 10 == 1);
    }
}

static void takes_empty_single_and_long_batches(void **state)
{
    (void)state;
    const int64_t shapes[][3] = {{0, 5, 7}, {5, 0, 7},   {5, 7, 0},
                                 {1, 1, 1}, {1, 40, 24}, {1500, 8, 24}};
    for (size_t i = 0; i < 3 * sizeof shapes / sizeof shapes[0]; i++) {
        Layer layer = {.shape = random_layer().shape};
        layer.shape.type = (ww_type)(i % 3);
        layer.shape.rows = shapes[i / 3][0];
        layer.shape.inputs = shapes[i / 3][1];
        layer.shape.outputs = shapes[i / 3][2];
        check_layer(layer, 0, false);
    }
}

/* In some trials a layer's type, width or pointers keep it from sharing a launch. */
static void takes_the_gradients_of_several_layers(void **state)
{
    (void)state;
    for (int trial = 0; trial < 8; trial++) {
        Group group = {0};
        ww_dense_args shape = {.rows = random_between(0, 150)};
        for (int64_t left = trial ? random_between(1, 4) : MAX_GROUP_LAYERS + 2; left--;) {
            bool is_odd = trial > 3 && !random_between(0, 2);
            shape.type = is_odd && trial == 4 ? WW_F32 : (trial % 2 ? WW_F16 : WW_BF16);
            shape.inputs = 8 * random_between(1, 10) + (is_odd && trial == 5);
            shape.outputs = 8 * random_between(1, 10);
            add_to_group(&group, shape, is_odd && trial > 5);
        }
        size_t bytes = ww_dense_gradients_workspace_bytes(group.args, group.count);
        Array workspace = workspace_of(bytes, trial % 2);
        assert_int_equal(ww_dense_gradients(group.args, group.count, workspace.device, bytes, NULL),
                         WW_SUCCESS);
        check_group(&group, &workspace);
    }
    assert_refused(ww_dense_gradients(NULL, 1, NULL, 0, NULL), "layers");
    assert_refused(ww_dense_gradients(NULL, -1, NULL, 0, NULL), "count");
}

static void repeats_to_the_bit(void **state)
{
    (void)state;
    Layer layer = {
        .shape = {
            .type = WW_BF16, .rows = 1100, .inputs = 16, .outputs = 40, .activation = WW_GELU}};
    layer_create(&layer, 0);
    for (int run = 0; run < 2; run++) {
        enqueue(&layer, NULL);
        for (Name name = BEFORE; name < NAME_COUNT; name++) {
            Array *array = &layer.arrays[name];
            array_download(array);
            for (int64_t i = 0; i < array->count; i++) {
                assert_true(run == 0 || layer.expected[name][i] == array->host[i]);
                layer.expected[name][i] = array->host[i];
            }
        }
    }
    layer_free(&layer);
}

static void has_the_gradients_of_finite_differences(void **state)
{
    (void)state;
    for (int trial = 0; trial < 10; trial++) {
        Layer layer = {.shape = {.rows = 4,
                                 .inputs = 5,
                                 .outputs = 3,
                                 .weight_is_transposed = trial % 2,
                                 .activation = (ww_activation)(trial / 2)}};
        layer_create(&layer, 0);
        reference_loss(&layer);
        reference_gradients(&layer);
        for (Name name = INPUT; name <= BIAS; name++) {
            assert_gradient(MEMBERS[name].name, reference_loss, &layer, layer.arrays[name].host,
                            layer.expected[GRAD_INPUT + name], layer.arrays[name].count);
        }
        layer_free(&layer);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    Layer layer = {.shape = {.rows = 30,
                             .inputs = 3,
                             .outputs = 4,
                             .activation = WW_RELU,
                             .previous_activation = WW_RELU}};
    layer_create(&layer, 0);
    const ww_dense_args good = args_of(&layer, true);
    assert_refused(ww_dense_forward(NULL, NULL, 0, NULL), "args");
    assert_refused(ww_dense_forward(&good, NULL, 0, NULL), "ww_dense_forward: workspace");
    assert_refused(ww_dense_backward(&good, NULL, 0, NULL), "ww_dense_backward: workspace");
    for (Name name = INPUT; name <= OUTPUT; name++) {
        layer.is_left_out[name] = true;
        ww_dense_args args = args_of(&layer, true);
        if (name <= WEIGHT || name == OUTPUT) {
            assert_refused(ww_dense_forward(&args, NULL, 0, NULL), MEMBERS[name].name);
        }
        if (name != BIAS && name != RESIDUAL && name != OUTPUT) {
            assert_refused(ww_dense_backward(&args, NULL, 0, NULL), MEMBERS[name].name);
        }
        layer.is_left_out[name] = false;
    }
    ww_dense_args bad[] = {good, good, good, good, good, good};
    const char *texts[] = {"type",
                           "outputs",
                           "2^38",
                           "activation is 9",
                           "no previous_activation",
                           "grad_bias is not aligned"};
    bad[0].type = (ww_type)9;
    bad[1].outputs = -1;
    bad[2].rows = bad[2].inputs = 1 << 30;
    bad[3].activation = (ww_activation)9;
    bad[4].previous_activation = WW_IDENTITY;
    bad[5].grad_bias = (float *)((char *)good.grad_bias + 2);
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        assert_refused(ww_dense_backward(&bad[i], NULL, 0, NULL), texts[i]);
    }
    layer_free(&layer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_any_shape_and_options),
        cmocka_unit_test(takes_empty_single_and_long_batches),
        cmocka_unit_test(takes_the_gradients_of_several_layers),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(has_the_gradients_of_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
