/* The dense layer. The products' own tests have their many paths.
 * Library: dense activation column_sum matmul
 */
#include "kernels/dense_group.h"
#include "reference/reference.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

/* Those from BEFORE on are written. */
typedef enum Name {
    INPUT,
    WEIGHT,
    BIAS,
    RESIDUAL,
    GRAD_OUTPUT,
    PREVIOUS,
    BEFORE,
    OUTPUT,
    GRAD_INPUT,
    GRAD_WEIGHT,
    GRAD_BIAS,
    NAME_COUNT
} Name;

static const char *const NAMES[] = {"input",
                                    "weight",
                                    "bias",
                                    "residual",
                                    "grad_output",
                                    "previous",
                                    "before_activation",
                                    "output",
                                    "grad_input",
                                    "grad_weight",
                                    "grad_bias"};

static const double ROUNDING[] = {[WW_F32] = 0, [WW_F16] = 0x1p-11, [WW_BF16] = 0x1p-8};

typedef struct Layer {
    ww_dense_args shape; /* without pointers */
    bool is_left_out[NAME_COUNT];
    Array arrays[NAME_COUNT], workspace;
    double *expected[NAME_COUNT];
} Layer;

static void layer_create(Layer *layer, int64_t offset)
{
    const ww_dense_args *shape = &layer->shape;
    int64_t in = shape->rows * shape->inputs;
    int64_t out = shape->rows * shape->outputs;
    int64_t weights = shape->inputs * shape->outputs;
    const int64_t counts[] = {in,  weights, shape->outputs, out,           out, in, out,
                              out, in,      weights,        shape->outputs};
    for (Name name = 0; name < NAME_COUNT; name++) {
        bool is_parameter_gradient = name >= GRAD_WEIGHT;
        bool is_read = name < BEFORE || (is_parameter_gradient && shape->accumulate);
        layer->arrays[name] = (is_read ? array_random : array_of_nan)(
            is_parameter_gradient ? WW_F32 : shape->type, counts[name], offset);
        layer->expected[name] = calloc((size_t)counts[name] + 1, sizeof(double));
    }
    layer->is_left_out[PREVIOUS] = !shape->previous_activation;
    int64_t floats = (int64_t)(ww_dense_workspace_bytes(shape) / sizeof(float));
    layer->workspace = array_of_nan(WW_F32, floats, offset);
}

static void layer_free(Layer *layer)
{
    arrays_free(layer->arrays, layer->expected, NAME_COUNT);
    array_free(&layer->workspace);
}

static ww_dense_args args_of(const Layer *layer, bool is_on_device)
{
    void *at[NAME_COUNT];
    arrays_locate(layer->arrays, layer->is_left_out, NAME_COUNT, is_on_device, at);
    ww_dense_args args = layer->shape;
    args.input = at[INPUT];
    args.weight = at[WEIGHT];
    args.bias = at[BIAS];
    args.residual = at[RESIDUAL];
    args.grad_output = at[GRAD_OUTPUT];
    args.previous_before_activation = at[PREVIOUS];
    args.before_activation = at[BEFORE];
    args.output = at[OUTPUT];
    args.grad_input = at[GRAD_INPUT];
    args.grad_weight = at[GRAD_WEIGHT];
    args.grad_bias = at[GRAD_BIAS];
    return args;
}

static void enqueue(void *context, cudaStream_t stream)
{
    Layer *layer = context;
    ww_dense_args args = args_of(layer, true);
    size_t bytes = (size_t)layer->workspace.count * sizeof(float);
    assert_int_equal(ww_dense_forward(&args, layer->workspace.device, bytes, stream), WW_SUCCESS);
    assert_int_equal(ww_dense_backward(&args, layer->workspace.device, bytes, stream), WW_SUCCESS);
}

static double reference_loss(void *context)
{
    Layer *layer = context;
    ww_dense_args args = args_of(layer, false);
    reference_dense_forward(&args, layer->expected[BEFORE], layer->expected[OUTPUT]);
    return weighted_loss(layer->expected[OUTPUT], args.grad_output, layer->arrays[OUTPUT].count);
}

static void reference_gradients(Layer *layer)
{
    ww_dense_args args = args_of(layer, false);
    reference_dense_backward(&args, layer->expected[BEFORE], layer->expected[GRAD_INPUT],
                             layer->expected[GRAD_WEIGHT], layer->expected[GRAD_BIAS]);
}

/* The inputs are exact in every type, but a gradient that has passed through a curve is rounded on
 * its way into a product, and those errors add up as a random walk does. */
static double gradient_error(const ww_dense_args *shape, int64_t terms)
{
    bool is_rounded = shape->activation > WW_RELU && !shape->grad_output_has_slope;
    double each = shape->tf32 && shape->type == WW_F32 ? 0x1p-10 : ROUNDING[shape->type];
    return 2e-5 + (is_rounded ? each * sqrt((double)terms) : 0);
}

static void check_gradients(Layer *layer)
{
    reference_gradients(layer);
    const ww_dense_args *shape = &layer->shape;
    for (Name name = GRAD_INPUT; name < NAME_COUNT; name++) {
        Array *array = &layer->arrays[name];
        for (int64_t i = 0; name != GRAD_INPUT && shape->accumulate && i < array->count; i++) {
            layer->expected[name][i] += array->host[i];
        }
        int64_t terms = name == GRAD_INPUT ? shape->outputs : shape->rows;
        if (!layer->is_left_out[name]) {
            assert_array_close(NAMES[name], array, layer->expected[name],
                               name == GRAD_BIAS ? 2e-5 : gradient_error(shape, terms));
        }
    }
}

static void check_layer(Layer layer, int64_t offset, bool is_in_graph)
{
    layer_create(&layer, offset);
    if (is_in_graph) {
        run_as_graph(enqueue, &layer);
    } else {
        enqueue(&layer, NULL);
    }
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

typedef struct Group {
    Layer layers[MAX_GROUP_LAYERS + 2];
    ww_dense_args args[MAX_GROUP_LAYERS + 2];
    int count;
} Group;

static void add_to_group(Group *group, ww_dense_args shape, int64_t offset)
{
    Layer *layer = &group->layers[group->count];
    *layer = (Layer){.shape = shape};
    layer->shape.weight_is_transposed = random_between(0, 1);
    layer->shape.accumulate = random_between(0, 1);
    layer->is_left_out[GRAD_INPUT] = true;
    layer->is_left_out[GRAD_BIAS] = !random_between(0, 3);
    layer_create(layer, offset);
    group->args[group->count++] = args_of(layer, true);
}

static void check_group(Group *group, Array *workspace)
{
    for (int i = 0; i < group->count; i++) {
        check_gradients(&group->layers[i]);
        layer_free(&group->layers[i]);
    }
    array_free(workspace);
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
        Array workspace = array_of_nan(WW_F32, (int64_t)(bytes / sizeof(float)), trial % 2);
        assert_int_equal(ww_dense_gradients(group.args, group.count, workspace.device, bytes, NULL),
                         WW_SUCCESS);
        check_group(&group, &workspace);
    }
    assert_refused(ww_dense_gradients(NULL, 1, NULL, 0, NULL), "layers");
    assert_refused(ww_dense_gradients(NULL, -1, NULL, 0, NULL), "count");
}

static void skip_without_groups(const ww_dense_args *shape)
{
    if (!shape_suits_group(shape, shape)) {
        print_message("only Hopper has these kernels\n");
        skip();
    }
}

static void check_plan(Group *group, GroupPlan plan)
{
    size_t bytes = group_workspace_bytes(group->args, group->count, plan);
    Array workspace = array_of_nan(WW_F32, (int64_t)(bytes / sizeof(float)), 1);
    assert_int_equal(launch_group(group->args, group->count, plan, workspace.device, NULL),
                     WW_SUCCESS);
    check_group(group, &workspace);
}

/* Left to itself, the library chooses these only for sizes that the simulator is too slow for. */
static void takes_every_plan_for_a_group(void **state)
{
    (void)state;
    ww_dense_args shape = {.type = WW_BF16, .rows = 300, .inputs = 200, .outputs = 72};
    skip_without_groups(&shape);
    const GroupPlan plans[] = {{2, 5}, {3, 5}, {4, 5}, {2, 3}, {3, 2}, {4, 3}, {1, 1}};
    for (size_t i = 0; i < sizeof plans / sizeof plans[0]; i++) {
        Group group = {0};
        if (plans[i].panels == 1) { /* a wave of whole tiles comes before the split ones */
            shape = (ww_dense_args){.type = WW_F16, .rows = 70, .inputs = 8, .outputs = 8600};
        }
        add_to_group(&group, shape, 0);
        add_to_group(&group, (ww_dense_args){shape.type, shape.rows, 16, 200}, 0);
        check_plan(&group, plans[i]);
    }
}

/* With 132 multiprocessors, 92 tiles leave 40 free for their last parts. The third round has 12. */
static void cuts_the_last_round_of_parts(void **state)
{
    (void)state;
    ww_dense_args shape = {.type = WW_BF16, .rows = 1030, .inputs = 8, .outputs = 5400};
    skip_without_groups(&shape);
    Group group = {0};
    add_to_group(&group, shape, 0);
    add_to_group(&group, (ww_dense_args){shape.type, shape.rows, 400, 8}, 0);
    check_plan(&group, (GroupPlan){1, 9});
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
            assert_gradient(NAMES[name], reference_loss, &layer, layer.arrays[name].host,
                            layer.expected[GRAD_INPUT + name], layer.arrays[name].count);
        }
        layer_free(&layer);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    Layer layer = {.shape = {.rows = 2,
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
            assert_refused(ww_dense_forward(&args, NULL, 0, NULL), NAMES[name]);
        }
        if (name != BIAS && name != RESIDUAL && name != OUTPUT) {
            assert_refused(ww_dense_backward(&args, NULL, 0, NULL), NAMES[name]);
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
        cmocka_unit_test(takes_every_plan_for_a_group),
        cmocka_unit_test(cuts_the_last_round_of_parts),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(has_the_gradients_of_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
