/* The GRU layer. On sm_90, 16-bit layers of two or more steps and up to 512 units take the
 * persistent kernels, and all others go step by step.
 * Library: gru column_sum matmul
 */
#include "reference/gru.h"
#include "support.h"

#include <math.h>

/* Those from SAVED on are written. The six gradients are in the order of what they belong to. */
typedef enum Name {
    INPUT,
    INITIAL_STATE,
    INPUT_WEIGHT,
    HIDDEN_WEIGHT,
    INPUT_BIAS,
    HIDDEN_BIAS,
    GRAD_OUTPUT,
    GRAD_FINAL_STATE,
    SAVED,
    OUTPUT,
    FINAL_STATE,
    GRAD_INPUT,
    GRAD_INITIAL_STATE,
    GRAD_INPUT_WEIGHT,
    GRAD_HIDDEN_WEIGHT,
    GRAD_INPUT_BIAS,
    GRAD_HIDDEN_BIAS,
    NAME_COUNT
} Name;

static const Member MEMBERS[] = {
    [INPUT] = MEMBER(ww_gru_args, input),
    [INITIAL_STATE] = MEMBER(ww_gru_args, initial_state),
    [INPUT_WEIGHT] = MEMBER(ww_gru_args, input_weight),
    [HIDDEN_WEIGHT] = MEMBER(ww_gru_args, hidden_weight),
    [INPUT_BIAS] = MEMBER(ww_gru_args, input_bias),
    [HIDDEN_BIAS] = MEMBER(ww_gru_args, hidden_bias),
    [GRAD_OUTPUT] = MEMBER(ww_gru_args, grad_output),
    [GRAD_FINAL_STATE] = MEMBER(ww_gru_args, grad_final_state),
    [SAVED] = MEMBER(ww_gru_args, saved),
    [OUTPUT] = MEMBER(ww_gru_args, output),
    [FINAL_STATE] = MEMBER(ww_gru_args, final_state),
    [GRAD_INPUT] = MEMBER(ww_gru_args, grad_input),
    [GRAD_INITIAL_STATE] = MEMBER(ww_gru_args, grad_initial_state),
    [GRAD_INPUT_WEIGHT] = MEMBER(ww_gru_args, grad_input_weight),
    [GRAD_HIDDEN_WEIGHT] = MEMBER(ww_gru_args, grad_hidden_weight),
    [GRAD_INPUT_BIAS] = MEMBER(ww_gru_args, grad_input_bias),
    [GRAD_HIDDEN_BIAS] = MEMBER(ww_gru_args, grad_hidden_bias),
};

typedef struct Layer {
    ww_gru_args shape; /* without pointers */
    bool is_left_out[NAME_COUNT];
    Array arrays[NAME_COUNT], workspace;
    double *expected[NAME_COUNT];
} Layer;

static void scale(Array *array, double factor)
{
    for (int64_t i = 0; i < array->count; i++) {
        array->host[i] *= (float)factor;
    }
    array_upload(array);
}

static void layer_create(Layer *layer, int64_t offset)
{
    const ww_gru_args *shape = &layer->shape;
    int64_t in = shape->steps * shape->batch * shape->inputs;
    int64_t out = shape->steps * shape->batch * shape->hidden;
    int64_t state = shape->batch * shape->hidden;
    int64_t sums = 3 * shape->hidden;
    const int64_t counts[] = {in,
                              state,
                              sums * shape->inputs,
                              sums * shape->hidden,
                              sums,
                              sums,
                              out,
                              state,
                              WW_GRU_SAVED * out,
                              out,
                              state};
    for (Name name = 0; name < NAME_COUNT; name++) {
        int64_t count = counts[name < GRAD_INPUT ? name : name - GRAD_INPUT];
        bool is_parameter_gradient = name >= GRAD_INPUT_WEIGHT;
        bool is_read = name < SAVED || (is_parameter_gradient && shape->accumulate);
        layer->arrays[name] = (is_read ? array_random : array_of_nan)(
            is_parameter_gradient ? WW_F32 : shape->type, count, offset);
        layer->expected[name] = doubles(count);
    }
    /* As a layer is initialised. With larger weights it is chaotic, and rounding errors grow. */
    scale(&layer->arrays[INPUT_WEIGHT], 1 / sqrt((double)shape->inputs + 1));
    scale(&layer->arrays[HIDDEN_WEIGHT], 1 / sqrt((double)shape->hidden + 1));
    layer->workspace = workspace_of(ww_gru_workspace_bytes(shape), offset);
}

static void layer_free(Layer *layer)
{
    arrays_free(layer->arrays, layer->expected, NAME_COUNT);
    array_free(&layer->workspace);
}

static ww_gru_args args_of(const Layer *layer, bool is_on_device)
{
    ww_gru_args args = layer->shape;
    point_members(&args, MEMBERS, layer->arrays, layer->is_left_out, NAME_COUNT, is_on_device);
    return args;
}

static void enqueue(void *context, cudaStream_t stream)
{
    Layer *layer = context;
    ww_gru_args args = args_of(layer, true);
    void *workspace = layer->workspace.device;
    size_t bytes = array_bytes(&layer->workspace);
    assert_int_equal(ww_gru_forward(&args, workspace, bytes, stream), WW_SUCCESS);
    assert_int_equal(ww_gru_backward(&args, workspace, bytes, stream), WW_SUCCESS);
}

static double reference_loss(void *context)
{
    Layer *layer = context;
    ww_gru_args args = args_of(layer, false);
    double **expected = layer->expected;
    reference_gru_forward(&args, expected[OUTPUT], expected[FINAL_STATE]);
    return weighted_loss(expected[OUTPUT], args.grad_output, layer->arrays[OUTPUT].count) +
           weighted_loss(expected[FINAL_STATE], args.grad_final_state,
                         layer->arrays[FINAL_STATE].count);
}

static void run_reference(Layer *layer)
{
    ww_gru_args args = args_of(layer, false);
    double **of = layer->expected + GRAD_INPUT;
    GruGradients gradients = {of[INPUT],         of[INITIAL_STATE], of[INPUT_WEIGHT],
                              of[HIDDEN_WEIGHT], of[INPUT_BIAS],    of[HIDDEN_BIAS]};
    reference_loss(layer);
    reference_gru_backward(&args, layer->expected[OUTPUT], gradients);
}

/* Each step rounds a few values, and the gates let old errors fade. A parameter's gradient adds up
 * those of all the rows, as a random walk does. */
static double error_of(const ww_gru_args *shape, Name name)
{
    const double rounding[] = {[WW_F32] = 0x1p-21, [WW_F16] = 0x1p-11, [WW_BF16] = 0x1p-8};
    double each = shape->type == WW_F32 && shape->tf32 ? 0x1p-10 : rounding[shape->type];
    double terms = name >= GRAD_INPUT_WEIGHT ? (double)(shape->steps * shape->batch) : 1;
    if (name == GRAD_INPUT) {
        terms += (double)shape->hidden / (double)(shape->inputs + 1);
    }
    return 3 * each * sqrt(terms);
}

static void compare_with_reference(Layer *layer)
{
    run_reference(layer);
    for (Name name = OUTPUT; name < NAME_COUNT; name++) {
        Array *array = &layer->arrays[name];
        bool adds = name >= GRAD_INPUT_WEIGHT && layer->shape.accumulate;
        for (int64_t i = 0; adds && i < array->count; i++) {
            layer->expected[name][i] += array->host[i];
        }
        if (!layer->is_left_out[name]) {
            assert_array_close(MEMBERS[name].name, array, layer->expected[name],
                               error_of(&layer->shape, name));
        }
    }
}

static void check_layer(Layer layer, int64_t offset, bool is_in_graph)
{
    layer_create(&layer, offset);
    run_as_graph_if(is_in_graph, enqueue, &layer);
    compare_with_reference(&layer);
    layer_free(&layer);
}

static Layer layer_of(ww_type type, int64_t steps, int64_t batch, int64_t inputs, int64_t hidden)
{
    return (Layer){
        .shape = {
            .type = type, .steps = steps, .batch = batch, .inputs = inputs, .hidden = hidden}};
}

static void takes_any_shape_and_options(void **state)
{
    (void)state;
    for (int trial = 0; trial < 24; trial++) {
        int64_t hidden = trial % 2 ? random_between(1, 70) : 8 * random_between(1, 6);
        Layer layer = layer_of((ww_type)(trial % 3), 1 + trial % 5, random_between(1, 11),
                               random_between(1, 12), hidden);
        layer.shape.batch_major = random_between(0, 1);
        layer.shape.tf32 = random_between(0, 1);
        layer.shape.accumulate = random_between(0, 1);
        for (Name name = 0; name < NAME_COUNT; name++) {
            bool is_needed = name == INPUT || name == INPUT_WEIGHT || name == HIDDEN_WEIGHT ||
                             name == SAVED || name == OUTPUT;
            layer.is_left_out[name] = !is_needed && !random_between(0, 3);
        }
        check_layer(layer, trial % 4 ? 0 : random_between(1, 7), trial % 7 == 1);
    }
}

static void takes_empty_and_single_sizes(void **state)
{
    (void)state;
    const int64_t shapes[][4] = {
        {0, 3, 5, 7}, {3, 0, 5, 7}, {3, 2, 0, 7}, {3, 2, 5, 0}, {1, 1, 1, 1}};
    for (size_t i = 0; i < 2 * sizeof shapes / sizeof shapes[0]; i++) {
        const int64_t *size = shapes[i / 2];
        Layer layer = layer_of(i % 2 ? WW_F16 : WW_F32, size[0], size[1], size[2], size[3]);
        layer.shape.batch_major = i % 2;
        layer.is_left_out[INITIAL_STATE] = layer.is_left_out[GRAD_FINAL_STATE] = i % 2;
        check_layer(layer, 0, false);
    }
}

/* A full small cluster, the smallest and the largest large one, and the first width beyond. */
static void takes_wide_layers_and_long_sequences(void **state)
{
    (void)state;
    check_layer(layer_of(WW_F16, 4, 8, 4, 256), 0, false);
    check_layer(layer_of(WW_F16, 2, 1, 4, 257), 0, false);
    check_layer(layer_of(WW_BF16, 2, 2, 4, 512), 0, false);
    check_layer(layer_of(WW_F16, 2, 1, 4, 513), 0, false);
    check_layer(layer_of(WW_F16, 40, 1, 3, 9), 0, false);
}

static void takes_saturated_gates_and_keeps_a_nan_to_its_sequence(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        Layer layer = layer_of(type, 3, 3, 4, 20);
        layer_create(&layer, 0);
        layer.arrays[INITIAL_STATE].host[0] = NAN;
        array_upload(&layer.arrays[INITIAL_STATE]);
        for (int64_t i = 0; i < layer.arrays[INPUT_BIAS].count; i += 2) {
            layer.arrays[INPUT_BIAS].host[i] = (float)(i % 3 - 1) * 1e4f;
        }
        array_upload(&layer.arrays[INPUT_BIAS]);
        enqueue(&layer, NULL);
        compare_with_reference(&layer);
        layer_free(&layer);
    }
}

/* As generation does it: a few steps a call, with nothing saved, and the state updated in place. */
static void carries_its_state_from_call_to_call(void **state)
{
    (void)state;
    for (int64_t steps = 1; steps <= 2; steps++) {
        Layer layer = layer_of(WW_F16, 4, 2, 5, 40);
        layer_create(&layer, 0);
        reference_loss(&layer);
        ww_gru_args args = args_of(&layer, true);
        args.steps = steps;
        args.saved = NULL;
        args.final_state = layer.arrays[INITIAL_STATE].device;
        Array room = workspace_of(ww_gru_workspace_bytes(&args), 0);
        for (int64_t done = 0; done < layer.shape.steps; done += steps) {
            assert_int_equal(ww_gru_forward(&args, room.device, (size_t)room.count * 4, NULL),
                             WW_SUCCESS);
            args.input = (const uint16_t *)args.input + steps * args.batch * args.inputs;
            args.output = (uint16_t *)args.output + steps * args.batch * args.hidden;
        }
        double error = error_of(&args, OUTPUT);
        assert_array_close("output", &layer.arrays[OUTPUT], layer.expected[OUTPUT], error);
        assert_array_close("state", &layer.arrays[INITIAL_STATE], layer.expected[FINAL_STATE],
                           error);
        array_free(&room);
        layer_free(&layer);
    }
}

static void repeats_to_the_bit(void **state)
{
    (void)state;
    Layer layer = layer_of(WW_BF16, 5, 9, 8, 72);
    layer_create(&layer, 0);
    for (int run = 0; run < 2; run++) {
        enqueue(&layer, NULL);
        for (Name name = SAVED; name < NAME_COUNT; name++) {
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
    for (int trial = 0; trial < 2; trial++) {
        Layer layer = layer_of(WW_F32, 4, 2, 3, 5);
        layer.shape.batch_major = trial;
        layer_create(&layer, 0);
        run_reference(&layer);
        for (Name name = INPUT; name <= HIDDEN_BIAS; name++) {
            assert_gradient(MEMBERS[name].name, reference_loss, &layer, layer.arrays[name].host,
                            layer.expected[GRAD_INPUT + name], layer.arrays[name].count);
        }
        layer_free(&layer);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    Layer layer = layer_of(WW_F32, 2, 3, 4, 5);
    layer_create(&layer, 0);
    const ww_gru_args good = args_of(&layer, true);
    assert_refused(ww_gru_forward(NULL, NULL, 0, NULL), "args");
    assert_refused(ww_gru_forward(&good, NULL, 0, NULL), "ww_gru_forward: workspace");
    assert_refused(
        ww_gru_backward(&good, layer.workspace.device, array_bytes(&layer.workspace) - 1, NULL),
        "ww_gru_backward: workspace");
    const Name needed[] = {INPUT, INPUT_WEIGHT, HIDDEN_WEIGHT, OUTPUT, SAVED};
    for (size_t i = 0; i < sizeof needed / sizeof needed[0]; i++) {
        layer.is_left_out[needed[i]] = true;
        ww_gru_args args = args_of(&layer, true);
        assert_refused(ww_gru_backward(&args, NULL, 0, NULL), MEMBERS[needed[i]].name);
        layer.is_left_out[needed[i]] = false;
    }
    ww_gru_args bad[] = {good, good, good, good, good};
    const char *texts[] = {"type", "hidden is -1", "2^38", "final_state is initial_state",
                           "grad_hidden_bias is not aligned"};
    bad[0].type = (ww_type)9;
    bad[1].hidden = -1;
    bad[2].steps = bad[2].batch = 1 << 30;
    bad[3].initial_state = good.final_state;
    bad[4].grad_hidden_bias = (float *)((char *)good.grad_hidden_bias + 2);
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        assert_refused(ww_gru_backward(&bad[i], NULL, 0, NULL), texts[i]);
    }
    layer_free(&layer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_any_shape_and_options),
        cmocka_unit_test(takes_empty_and_single_sizes),
        cmocka_unit_test(takes_wide_layers_and_long_sequences),
        cmocka_unit_test(takes_saturated_gates_and_keeps_a_nan_to_its_sequence),
        cmocka_unit_test(carries_its_state_from_call_to_call),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(has_the_gradients_of_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
