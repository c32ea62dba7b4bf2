#include "reference/rows.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Case {
    ww_type type;
    int64_t rows, columns, offset;
    bool lacks_residual, lacks_parameters, lacks_grad_input, has_grad_sum;
    bool is_in_place, accumulates, is_graph, rewrites_output;
    float mean; /* of the input, whose spread stays 1 */
} Case;

enum {
    INPUT,
    RESIDUAL,
    SUM,
    OUTPUT,
    GRAD_OUTPUT,
    GRAD_SUM,
    GRAD_INPUT,
    WEIGHT,
    BIAS,
    GRAD_WEIGHT,
    GRAD_BIAS,
    STATISTICS,
    WORKSPACE,
    ARRAYS
};

typedef struct Layer {
    Array arrays[ARRAYS];
    double *expected[ARRAYS];
    ww_layer_norm_args args;
} Layer;

static int64_t length_of(Case c, int array)
{
    ww_layer_norm_args shape = {.type = c.type, .rows = c.rows, .columns = c.columns};
    if (array == WORKSPACE) {
        return (int64_t)(ww_layer_norm_workspace_bytes(&shape) / sizeof(float));
    }
    if (array == STATISTICS) {
        return 2 * c.rows;
    }
    return array < WEIGHT ? c.rows * c.columns : c.columns;
}

static ww_layer_norm_args args_for(Case c, const Array *arrays)
{
    void *sum = arrays[c.is_in_place ? RESIDUAL : SUM].device;
    void *grad_input = arrays[c.is_in_place ? GRAD_SUM : GRAD_INPUT].device;
    return (ww_layer_norm_args){
        .type = c.type,
        .rows = c.rows,
        .columns = c.columns,
        .input = arrays[INPUT].device,
        .residual = c.lacks_residual ? NULL : arrays[RESIDUAL].device,
        .sum = c.lacks_residual ? NULL : sum,
        .weight = c.lacks_parameters ? NULL : arrays[WEIGHT].device,
        .bias = c.lacks_parameters ? NULL : arrays[BIAS].device,
        .output = arrays[OUTPUT].device,
        .statistics = arrays[STATISTICS].device,
        .grad_output = arrays[GRAD_OUTPUT].device,
        .grad_sum = c.has_grad_sum ? arrays[GRAD_SUM].device : NULL,
        .grad_input = c.lacks_grad_input ? NULL : grad_input,
        .grad_weight = c.lacks_parameters ? NULL : arrays[GRAD_WEIGHT].device,
        .grad_bias = c.lacks_parameters ? NULL : arrays[GRAD_BIAS].device,
        .accumulate = c.accumulates,
        .rewrites_output = c.rewrites_output,
    };
}

static Layer layer_create(Case c)
{
    Layer layer;
    for (int i = 0; i < ARRAYS; i++) {
        layer.arrays[i] =
            array_random(i < GRAD_WEIGHT ? c.type : WW_F32, length_of(c, i), c.offset);
        layer.expected[i] = doubles(layer.arrays[i].count);
    }
    for (int64_t i = 0; i < layer.arrays[INPUT].count; i++) {
        layer.arrays[INPUT].host[i] += c.mean;
    }
    array_upload(&layer.arrays[INPUT]);
    layer.args = args_for(c, layer.arrays);
    return layer;
}

/* The library normalises the sum as rounded, so that is the reference's input. */
static void work_out_row(Case c, Layer *layer, int64_t row, float *sum)
{
    const Array *arrays = layer->arrays;
    double **expected = layer->expected;
    int64_t start = row * c.columns;
    for (int64_t i = 0; i < c.columns; i++) {
        float residual = c.lacks_residual ? 0 : arrays[RESIDUAL].host[start + i];
        sum[i] = rounded_to(c.type, arrays[INPUT].host[start + i] + residual);
        expected[SUM][start + i] = sum[i];
    }
    LayerNormRow values = {sum,
                           NULL,
                           c.lacks_parameters ? NULL : arrays[WEIGHT].host,
                           c.lacks_parameters ? NULL : arrays[BIAS].host,
                           c.columns,
                           WW_LAYER_NORM_EPSILON};
    RowStatistics statistics = reference_layer_norm(values, expected[OUTPUT] + start);
    expected[STATISTICS][2 * row] = statistics.mean;
    expected[STATISTICS][2 * row + 1] = statistics.inverse_deviation;
    reference_layer_norm_backward(values, arrays[GRAD_OUTPUT].host + start,
                                  expected[GRAD_INPUT] + start, expected[GRAD_WEIGHT],
                                  expected[GRAD_BIAS]);
    for (int64_t i = 0; i < c.columns && c.has_grad_sum; i++) {
        expected[GRAD_INPUT][start + i] += arrays[GRAD_SUM].host[start + i];
    }
}

static void work_out_expected(Case c, Layer *layer)
{
    float *sum = calloc((size_t)c.columns + 1, sizeof *sum);
    for (int64_t i = 0; i < c.columns && c.accumulates; i++) {
        layer->expected[GRAD_WEIGHT][i] = layer->arrays[GRAD_WEIGHT].host[i];
        layer->expected[GRAD_BIAS][i] = layer->arrays[GRAD_BIAS].host[i];
    }
    for (int64_t row = 0; row < c.rows; row++) {
        work_out_row(c, layer, row, sum);
    }
    free(sum);
}

static void layer_free(Layer *layer)
{
    arrays_free(layer->arrays, layer->expected, ARRAYS);
}

static void enqueue(void *context, cudaStream_t stream)
{
    Layer *layer = context;
    const Array *workspace = &layer->arrays[WORKSPACE];
    size_t bytes = array_bytes(workspace);
    assert_int_equal(ww_layer_norm_forward(&layer->args, NULL, 0, stream), WW_SUCCESS);
    ww_layer_norm_args args = layer->args;
    args.output = layer->arrays[GRAD_OUTPUT].device; /* the hardest place to write it again */
    assert_int_equal(ww_layer_norm_backward(&args, workspace->device, bytes, stream), WW_SUCCESS);
}

static void check_layer_norm(Case c)
{
    Layer layer = layer_create(c);
    Array *arrays = layer.arrays;
    double **expected = layer.expected;
    work_out_expected(c, &layer);
    run_as_graph_if(c.is_graph, enqueue, &layer);
    assert_array_close("output", &arrays[OUTPUT], expected[OUTPUT], 2e-6);
    assert_array_close("statistics", &arrays[STATISTICS], expected[STATISTICS], 2e-6);
    if (!c.lacks_residual) {
        assert_array_close("sum", &arrays[c.is_in_place ? RESIDUAL : SUM], expected[SUM], 0);
    }
    /* The backward pass has the mean as a float. A short row may have a tiny deviation. */
    double error = (c.columns < 8 ? 1e-4 : 4e-6) + c.mean * 0x1p-22;
    if (!c.lacks_grad_input) {
        Array *grad_input = &arrays[c.is_in_place ? GRAD_SUM : GRAD_INPUT];
        assert_array_close("grad_input", grad_input, expected[GRAD_INPUT], error);
    }
    if (c.rewrites_output) {
        assert_array_close("output again", &arrays[GRAD_OUTPUT], expected[OUTPUT], error);
    }
    if (!c.lacks_parameters) {
        error *= sqrt((double)c.rows);
        assert_array_close("grad_weight", &arrays[GRAD_WEIGHT], expected[GRAD_WEIGHT], error);
        assert_array_close("grad_bias", &arrays[GRAD_BIAS], expected[GRAD_BIAS], error);
    }
    layer_free(&layer);
}

static void takes_rows_for_every_size_of_team(void **state)
{
    (void)state;
    const int64_t widths[] = {1, 8, 9, 64, 384, 768, 769, 2048};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        check_layer_norm((Case){type, 0, 5});
        for (size_t i = 0; i < sizeof widths / sizeof widths[0]; i++) {
            check_layer_norm((Case){type, (i + type) % 2 ? 1 : 13, widths[i]});
        }
    }
}

static void takes_any_shape_with_any_options(void **state)
{
    (void)state;
    for (int trial = 0; trial < 30; trial++) {
        int64_t columns = random_between(1, trial % 4 ? 150 : 4000);
        check_layer_norm(
            (Case){(ww_type)(trial % 3), random_between(1, 8000 / columns), columns,
                   .offset = random_between(0, 1) * random_between(1, 7),
                   .lacks_residual = random_between(0, 1), .lacks_parameters = trial % 7 == 0,
                   .lacks_grad_input = trial % 7 == 1, .has_grad_sum = random_between(0, 1),
                   .is_in_place = random_between(0, 1), .accumulates = random_between(0, 1),
                   .rewrites_output = trial % 5 < 2});
    }
}

/* With enough rows, each block of the backward pass starts at a sector of its own. */
static void takes_rows_that_split_sectors(void **state)
{
    (void)state;
    check_layer_norm((Case){WW_BF16, 37, 401, .offset = 3, .has_grad_sum = true});
    check_layer_norm((Case){WW_F16, 200, 259, .is_in_place = true, .rewrites_output = true});
    check_layer_norm((Case){WW_F32, 9, 4607, .accumulates = true});
}

static void takes_rows_that_no_block_can_keep(void **state)
{
    (void)state;
    check_layer_norm((Case){WW_BF16, 3, 9217, .rewrites_output = true});
    check_layer_norm((Case){WW_F32, 2, 20000, .has_grad_sum = true, .is_in_place = true});
}

/* At this width a block takes one row at a time. */
static void takes_more_rows_than_the_card_has_blocks(void **state)
{
    (void)state;
    int multiprocessors = 0;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    check_layer_norm(
        (Case){WW_F32, multiprocessors + 5, 2308, .has_grad_sum = true, .rewrites_output = true});
}

static void keeps_a_small_variance_beside_a_large_mean(void **state)
{
    (void)state;
    check_layer_norm((Case){WW_F32, 4, 1000, .mean = 30000});
    check_layer_norm((Case){WW_F16, 4, 1000, .mean = 500});
    check_layer_norm((Case){WW_BF16, 4, 1000, .mean = 100});
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    check_layer_norm((Case){WW_BF16, 30, 768, .has_grad_sum = true, .is_graph = true});
}

static void repeats_to_the_bit(void **state)
{
    (void)state;
    enum { COLUMNS = 400 };
    Layer layer = layer_create((Case){WW_F32, 50, COLUMNS});
    float runs[2][COLUMNS];
    for (int run = 0; run < 2; run++) {
        enqueue(&layer, NULL);
        array_download(&layer.arrays[GRAD_WEIGHT]);
        memcpy(runs[run], layer.arrays[GRAD_WEIGHT].host, sizeof runs[run]);
    }
    assert_memory_equal(runs[0], runs[1], sizeof runs[0]);
    layer_free(&layer);
}

enum { SMALL = 6 };

typedef struct Small {
    LayerNormRow row;
    float upstream[SMALL];
} Small;

static double loss_of(void *context)
{
    Small *small = context;
    double output[SMALL];
    reference_layer_norm(small->row, output);
    return weighted_loss(output, small->upstream, SMALL);
}

static void the_reference_agrees_with_finite_differences(void **state)
{
    (void)state;
    float input[] = {0.5f, -2, 1, 0.25f, 3, 0};
    float residual[] = {1, 0, -1, 0.5f, 2, 4};
    float weight[] = {1, 2, -1, 0.5f, 0.25f, 3};
    float bias[] = {0, 1, 2, -1, 0.5f, 1};
    Small small = {{input, residual, weight, bias, SMALL, 0.1}, {1, -1, 0.5f, 2, -3, 0.25f}};
    double grad_input[SMALL];
    double grad_weight[SMALL] = {0};
    double grad_bias[SMALL] = {0};
    reference_layer_norm_backward(small.row, small.upstream, grad_input, grad_weight, grad_bias);
    assert_gradient("input", loss_of, &small, input, grad_input, SMALL);
    assert_gradient("residual", loss_of, &small, residual, grad_input, SMALL);
    assert_gradient("weight", loss_of, &small, weight, grad_weight, SMALL);
    assert_gradient("bias", loss_of, &small, bias, grad_bias, SMALL);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    assert_refused(ww_layer_norm_forward(NULL, NULL, 0, NULL), "args is NULL");
    ww_layer_norm_args args = {.type = (ww_type)9, .rows = 1, .columns = -1, .epsilon = NAN};
    assert_refused(ww_layer_norm_backward(&args, NULL, 0, NULL), "type");
    args.type = WW_F32;
    assert_refused(ww_layer_norm_forward(&args, NULL, 0, NULL), "columns");
    args.columns = 2;
    assert_refused(ww_layer_norm_forward(&args, NULL, 0, NULL), "epsilon");
    args.epsilon = 0;
    assert_refused(ww_layer_norm_forward(&args, NULL, 0, NULL), "input is NULL");
    args.input = args.residual = memory;
    assert_refused(ww_layer_norm_forward(&args, NULL, 0, NULL), "sum is NULL");
    args.sum = memory;
    assert_refused(ww_layer_norm_forward(&args, NULL, 0, NULL), "output is NULL");
    assert_refused(ww_layer_norm_backward(&args, NULL, 0, NULL), "statistics is NULL");
    args.statistics = memory;
    assert_refused(ww_layer_norm_backward(&args, NULL, 0, NULL), "grad_output is NULL");
    args.grad_output = memory;
    assert_refused(ww_layer_norm_backward(&args, memory, 8, NULL), "workspace");
    args.rewrites_output = true;
    assert_refused(ww_layer_norm_backward(&args, memory, 8, NULL), ": output is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_rows_for_every_size_of_team),
        cmocka_unit_test(takes_any_shape_with_any_options),
        cmocka_unit_test(takes_rows_that_split_sectors),
        cmocka_unit_test(takes_rows_that_no_block_can_keep),
        cmocka_unit_test(takes_more_rows_than_the_card_has_blocks),
        cmocka_unit_test(keeps_a_small_variance_beside_a_large_mean),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(the_reference_agrees_with_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
