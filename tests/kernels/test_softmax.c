#include "reference/rows.h"
#include "support.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct Case {
    ww_type type;
    int64_t rows, columns;
    bool is_log, is_in_place, is_hard, is_graph;
    int64_t offset, output_offset;
} Case;

/* Each of the first six rows is hard in its own way. */
static float hard_logit(Case c, int64_t row, int64_t column, float ordinary)
{
    float largest = c.type == WW_F16 ? 30000 : 1e38f;
    const float logits[] = {
        ordinary * largest,
        ordinary - 10000,
        column == c.columns - 1 ? ordinary : -INFINITY,
        -INFINITY,
        column == c.columns / 2 ? NAN : ordinary,
        column % 3 ? -INFINITY : ordinary + 1000,
    };
    return row < 6 ? logits[row] : ordinary;
}

static void enqueue_forward(void *args, cudaStream_t stream)
{
    assert_int_equal(ww_softmax_forward(args, stream), WW_SUCCESS);
}

static void enqueue_backward(void *args, cudaStream_t stream)
{
    assert_int_equal(ww_softmax_backward(args, stream), WW_SUCCESS);
}

/* The backward pass reads the rounded output, so the reference gets the logits that give that.
 * Those of a row add up to 1 only within the rounding, for which the tolerance allows. */
static void check_gradient(Case c, const Array *output, const float *upstream, Array *grad_input)
{
    float *logits = calloc((size_t)c.columns + 1, sizeof *logits);
    double *expected = doubles(output->count);
    for (int64_t start = 0; start < output->count; start += c.columns) {
        for (int64_t i = 0; i < c.columns; i++) {
            logits[i] = c.is_log ? output->host[start + i] : logf(output->host[start + i]);
        }
        reference_softmax_backward(c.is_log, logits, upstream + start, expected + start, c.columns);
    }
    const double errors[] = {[WW_F32] = 4e-6, [WW_F16] = 1e-3, [WW_BF16] = 8e-3};
    assert_array_close("grad_input", grad_input, expected, errors[c.type] * (c.is_log ? 8 : 1));
    free(logits);
    free(expected);
}

static void check_softmax(Case c)
{
    int64_t count = c.rows * c.columns;
    Array input = array_random(c.type, count, c.offset);
    Array grad_output = array_random(c.type, count, c.offset);
    Array other_output = array_of_nan(c.type, count, c.output_offset);
    Array other_grad = array_of_nan(c.type, count, c.output_offset);
    for (int64_t i = 0; i < count; i++) {
        float logit = 8 * input.host[i];
        input.host[i] =
            c.is_hard ? hard_logit(c, i / c.columns, i % c.columns, input.host[i]) : logit;
    }
    array_upload(&input);
    double *expected = doubles(count);
    for (int64_t start = 0; start < count; start += c.columns) {
        reference_softmax(c.is_log, input.host + start, expected + start, c.columns);
    }

    Array *output = c.is_in_place ? &input : &other_output;
    ww_softmax_args args = {.type = c.type,
                            .rows = c.rows,
                            .columns = c.columns,
                            .is_log = c.is_log,
                            .input = input.device,
                            .output = output->device,
                            .grad_output = grad_output.device,
                            .grad_input = other_grad.device};
    run_as_graph_if(c.is_graph, enqueue_forward, &args);
    /* A long row's probabilities are all small, so the error allowed shrinks with them. */
    assert_array_close("output", output, expected,
                       c.is_log || c.is_hard ? 2e-6 : 5e-5 / (16.0 + (double)c.columns));
    run_as_graph_if(c.is_graph, enqueue_backward, &args);
    check_gradient(c, output, grad_output.host, &other_grad);

    /* Again, over the upstream gradient, which must give the same bits. */
    args.grad_input = grad_output.device;
    run_as_graph_if(c.is_graph, enqueue_backward, &args);
    array_download(&grad_output);
    assert_memory_equal(grad_output.host, other_grad.host, (size_t)count * sizeof(float));

    free(expected);
    free_each(&input, &grad_output, &other_output, &other_grad);
}

static void takes_rows_for_every_size_of_team(void **state)
{
    (void)state;
    const int64_t widths[] = {0, 1, 7, 8, 10, 63, 64, 65, 256, 1000, 1024, 1025, 3000, 4096};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        check_softmax((Case){type, 0, 5});
        for (size_t i = 0; i < sizeof widths / sizeof widths[0]; i++) {
            check_softmax((Case){type, 1, widths[i], .is_log = i % 2});
            check_softmax((Case){type, 5, widths[i], .is_log = i % 2 == 0});
        }
    }
}

static void takes_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 36; trial++) {
        int64_t columns = random_between(1, trial % 4 ? 150 : 5000);
        int64_t offset = random_between(0, 7);
        check_softmax((Case){(ww_type)(trial % 3), random_between(1, 10000 / columns), columns,
                             .is_log = random_between(0, 1), .is_in_place = random_between(0, 1),
                             .offset = offset, .output_offset = trial % 2 ? offset : 0});
    }
}

/* With the kernel's static shared memory, that is over what a launch gets unasked. This comes
 * first, since a longer row would raise the limit. */
static void keeps_a_row_of_48_kib(void **state)
{
    (void)state;
    check_softmax((Case){WW_F32, 2, 12288});
}

/* From sm_90 on, a cluster keeps all but the last of these. */
static void takes_rows_that_no_block_can_keep(void **state)
{
    (void)state;
    check_softmax((Case){WW_F32, 2, 40001, .is_in_place = true});
    check_softmax((Case){WW_BF16, 1, 70000, .is_log = true});
    check_softmax((Case){WW_F32, 7, 15003, .is_hard = true, .offset = 1});
    check_softmax((Case){WW_F32, 1, 240001});
}

static void takes_huge_masked_and_nan_logits(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (int variant = 0; variant < 4; variant++) {
            check_softmax((Case){type, 7, variant / 2 ? 1500 : 11, variant % 2, .is_hard = true});
        }
    }
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    check_softmax((Case){WW_BF16, 9, 300, .is_graph = true});
}

enum { SMALL = 9 };

typedef struct Row {
    bool is_log;
    float input[SMALL], upstream[SMALL];
} Row;

static double loss_of(void *context)
{
    Row *row = context;
    double output[SMALL];
    reference_softmax(row->is_log, row->input, output, SMALL);
    return weighted_loss(output, row->upstream, SMALL);
}

static void the_reference_agrees_with_finite_differences(void **state)
{
    (void)state;
    for (int is_log = 0; is_log <= 1; is_log++) {
        Row row = {is_log, {-INFINITY}};
        for (int i = 1; i < SMALL; i++) {
            row.input[i] = (float)random_between(-300, 300) / 100;
            row.upstream[i] = (float)random_between(-100, 100) / 100;
        }
        double gradient[SMALL];
        reference_softmax_backward(is_log, row.input, row.upstream, gradient, SMALL);
        assert_gradient("input", loss_of, &row, row.input, gradient, SMALL);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    assert_refused(ww_softmax_forward(NULL, NULL), "args is NULL");
    assert_refused(ww_softmax_forward(&(ww_softmax_args){(ww_type)9}, NULL), "type");
    assert_refused(ww_softmax_forward(&(ww_softmax_args){.rows = -1}, NULL), "rows");
    assert_refused(ww_softmax_backward(&(ww_softmax_args){.columns = -1}, NULL), "columns");
    ww_softmax_args args = {.rows = 1LL << 35, .columns = 1LL << 35};
    assert_refused(ww_softmax_forward(&args, NULL), "elements");
    args = (ww_softmax_args){.rows = 1, .columns = 1};
    assert_refused(ww_softmax_forward(&args, NULL), "input is NULL");
    args.input = memory;
    assert_refused(ww_softmax_forward(&args, NULL), "output is NULL");
    args.output = memory;
    assert_refused(ww_softmax_backward(&args, NULL), "grad_output is NULL");
    args.grad_output = memory;
    args.grad_input = (char *)memory + 2;
    assert_refused(ww_softmax_backward(&args, NULL), "grad_input is not aligned");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_a_row_of_48_kib),
        cmocka_unit_test(takes_rows_for_every_size_of_team),
        cmocka_unit_test(takes_any_shape_at_any_alignment),
        cmocka_unit_test(takes_rows_that_no_block_can_keep),
        cmocka_unit_test(takes_huge_masked_and_nan_logits),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(the_reference_agrees_with_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
