/* The loss of a choice among classes.
 * Library: cross_entropy sum
 */
#include "reference/rows.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

typedef enum Labels { ALL_COUNT, SOME_IGNORED, ALL_IGNORED, ONE_TOO_LARGE } Labels;

typedef struct Case {
    ww_type type;
    int64_t rows, columns, padding, offset;
    Labels labels;
    bool is_in_place, is_hard, is_scaled, is_graph, has_ties;
} Case;

typedef struct Call {
    ww_cross_entropy_args args;
    Array workspace;
} Call;

static void enqueue(void *context, cudaStream_t stream)
{
    Call *call = context;
    assert_int_equal(ww_cross_entropy_backward(&call->args, call->workspace.device,
                                               array_bytes(&call->workspace), stream),
                     WW_SUCCESS);
}

static int32_t label_for(Case c, int64_t row)
{
    if (c.labels == ALL_IGNORED || (c.labels == SOME_IGNORED && row % 3 == 1)) {
        return row % 2 ? -100 : INT32_MIN;
    }
    if (c.labels == ONE_TOO_LARGE && row < 2) {
        return row ? INT32_MAX : (int32_t)c.columns;
    }
    const int64_t choices[] = {0, c.columns - 1, random_between(0, c.columns - 1)};
    return (int32_t)choices[random_between(0, 3) % 3];
}

/* What must never be read is NaN. */
static Array logits_for(Case c, const int32_t *labels)
{
    int64_t stride = c.columns + c.padding;
    Array logits = array_random(c.type, c.rows * stride, c.offset);
    for (int64_t i = 0; i < logits.count; i++) {
        int64_t column = i % stride;
        int32_t label = labels[i / stride];
        logits.host[i] *= c.is_hard && i / stride % 2 ? 30000 : 8;
        if (c.has_ties) {
            logits.host[i] =
                random_between(0, c.columns) < 2 || (column == label && i / stride % 4);
        }
        if (column >= c.columns || label < 0) {
            logits.host[i] = NAN;
        } else if (c.is_hard && column % 2 && column != label) {
            logits.host[i] = -INFINITY;
        }
    }
    array_upload(&logits);
    return logits;
}

static void add_to_totals(ww_loss_totals *totals, const float *logits, int64_t columns,
                          int32_t label, double loss)
{
    int64_t winner = 0;
    for (int64_t column = 1; column < columns; column++) {
        winner = logits[column] > logits[winner] ? column : winner;
    }
    totals->loss += loss;
    totals->labels += label >= 0;
    totals->right_answers += winner == label;
}

/* Both passes have added to them. */
static void assert_totals(const ww_loss_totals *device, ww_loss_totals once)
{
    ww_loss_totals totals;
    cudaMemcpy(&totals, device, sizeof totals, cudaMemcpyDeviceToHost);
    assert_true(is_close_in(WW_F32, totals.loss, 2 * once.loss, 4e-6));
    assert_int_equal(totals.labels, 2 * once.labels);
    assert_int_equal(totals.right_answers, 2 * once.right_answers);
}

static void check(Case c)
{
    int64_t stride = c.columns + c.padding;
    int32_t *labels = calloc((size_t)c.rows + 1, sizeof *labels);
    for (int64_t row = 0; row < c.rows; row++) {
        labels[row] = label_for(c, row);
    }
    void *device_labels = NULL;
    cudaMalloc(&device_labels, (size_t)c.rows * sizeof *labels);
    cudaMemcpy(device_labels, labels, (size_t)c.rows * sizeof *labels, cudaMemcpyHostToDevice);
    Array logits = logits_for(c, labels);
    Array other_grad = array_of_nan(c.type, logits.count, c.offset / 2 * 2);
    Array *grad = c.is_in_place ? &logits : &other_grad;
    Array row_losses = array_of_nan(WW_F32, c.rows, 0);
    Array forward_loss = scalar_of(NAN);
    Array loss = scalar_of(NAN);
    Array scale = scalar_of(c.is_scaled ? 1024 : 1);

    double weight = reference_row_weight(labels, c.rows);
    double *expected_grad = doubles(logits.count);
    double *expected_losses = doubles(c.rows);
    double mean = 0;
    ww_loss_totals totals = {0};
    void *device_totals = NULL;
    cudaMalloc(&device_totals, sizeof totals);
    cudaMemset(device_totals, 0, sizeof totals);
    for (int64_t row = 0; row < c.rows; row++) {
        expected_losses[row] =
            reference_cross_entropy(logits.host + row * stride, labels[row], weight * scale.host[0],
                                    expected_grad + row * stride, c.columns);
        mean += weight * expected_losses[row];
        add_to_totals(&totals, logits.host + row * stride, c.columns, labels[row],
                      expected_losses[row]);
    }

    Call call = {{.type = c.type,
                  .rows = c.rows,
                  .columns = c.columns,
                  .padded_columns = c.padding ? stride : 0,
                  .logits = logits.device,
                  .labels = device_labels,
                  .loss = forward_loss.device,
                  .row_losses = row_losses.device,
                  .grad_loss = c.is_scaled ? scale.device : NULL,
                  .grad_logits = grad->device,
                  .totals = device_totals}};
    call.workspace = workspace_of(ww_cross_entropy_workspace_bytes(&call.args), 1);
    assert_int_equal(ww_cross_entropy_forward(&call.args, call.workspace.device,
                                              array_bytes(&call.workspace), NULL),
                     WW_SUCCESS);
    assert_array_close("loss", &forward_loss, &mean, 4e-6);
    assert_array_close("row_losses", &row_losses, expected_losses, 2e-6);

    call.args.loss = loss.device;
    call.args.row_losses = NULL;
    run_as_graph_if(c.is_graph, enqueue, &call);
    assert_array_close("grad_logits", grad, expected_grad, 1e-6 * weight * scale.host[0]);
    array_download(&loss);
    assert_memory_equal(loss.host, forward_loss.host, sizeof(float));
    assert_totals(device_totals, totals);

    free_each(&logits, &other_grad, &row_losses, &forward_loss, &loss, &scale, &call.workspace);
    cudaFree(device_labels);
    cudaFree(device_totals);
    free(labels);
    free(expected_grad);
    free(expected_losses);
}

static void takes_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 36; trial++) {
        int64_t columns = random_between(1, trial % 4 ? 100 : 5000);
        check((Case){(ww_type)(trial % 3), random_between(1, 6000 / columns), columns,
                     .padding = random_between(0, 1) * random_between(1, 70),
                     .offset = random_between(0, 7),
                     .labels = (Labels)random_between(ALL_COUNT, SOME_IGNORED),
                     .is_in_place = random_between(0, 1), .is_scaled = random_between(0, 1)});
    }
}

static void takes_hard_logits_and_labels(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        check((Case){type, 0, 10});
        check((Case){type, 1, 1});
        check((Case){type, 6, 1500, .is_hard = true});
        check((Case){type, 6, 10, .is_hard = true, .is_in_place = true});
        check((Case){type, 5, 64, .labels = ALL_IGNORED});
        check((Case){type, 5, 61, .padding = 3, .labels = ONE_TOO_LARGE});
        check((Case){type, 5, 10, .padding = 6, .labels = ONE_TOO_LARGE});
        check((Case){type, 40, 16, .offset = 1, .has_ties = true});
        check((Case){type, 40, 70, .offset = 1, .has_ties = true});
        check((Case){type, 12, 2100, .has_ties = true});
    }
}

static void takes_long_rows_and_many_rows(void **state)
{
    (void)state;
    check((Case){WW_BF16, 2, 50257, .padding = 47, .is_in_place = true});
    check((Case){WW_F32, 2, 50257, .is_in_place = true});
    check((Case){WW_BF16, 600, 24, .labels = SOME_IGNORED});
    check((Case){WW_F16, 17000, 3, .labels = SOME_IGNORED, .is_scaled = true});
}

/* A loss scale that has overflowed must show in the gradient, and not in the padding. */
static void keeps_its_padding_zero(void **state)
{
    (void)state;
    for (int64_t columns = 3; columns < 100; columns += 50) {
        Array logits = array_random(WW_F16, columns + 11, 0);
        Array label = scalar_of(0);
        Array scale = scalar_of(INFINITY);
        Call call = {{WW_F16, 1, columns, logits.count, logits.device, label.device,
                      .grad_loss = scale.device, .grad_logits = logits.device}};
        call.workspace = workspace_of(ww_cross_entropy_workspace_bytes(&call.args), 1);
        enqueue(&call, NULL);
        array_download(&logits);
        for (int64_t column = 0; column < logits.count; column++) {
            assert_true(column < columns ? isinf(logits.host[column]) : logits.host[column] == 0);
        }
        free_each(&logits, &label, &scale, &call.workspace);
    }
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    check((Case){WW_BF16, 300, 10, .labels = SOME_IGNORED, .is_scaled = true, .is_graph = true});
}

enum { SMALL = 6 };

typedef struct Small {
    float logits[SMALL];
    double gradient[SMALL];
} Small;

static double small_loss(void *context)
{
    Small *small = context;
    return reference_cross_entropy(small->logits, 2, 1, small->gradient, SMALL);
}

static void has_the_gradient_of_finite_differences(void **state)
{
    (void)state;
    Small small = {{0.5f, -2, 1, 0.25f, 3, 0}};
    small_loss(&small);
    Small unnudged = small;
    assert_gradient("logits", small_loss, &small, small.logits, unnudged.gradient, SMALL);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    int32_t label = 0;
    assert_refused(ww_cross_entropy_forward(NULL, NULL, 0, NULL), "args is NULL");
    ww_cross_entropy_args args = {.type = (ww_type)9, .rows = 1};
    assert_refused(ww_cross_entropy_forward(&args, NULL, 0, NULL), "type");
    args.type = WW_F32;
    assert_refused(ww_cross_entropy_forward(&args, NULL, 0, NULL), "columns is 0");
    args.columns = 2;
    args.padded_columns = 1;
    assert_refused(ww_cross_entropy_forward(&args, NULL, 0, NULL), "padded_columns");
    args.padded_columns = 0;
    assert_refused(ww_cross_entropy_forward(&args, NULL, 0, NULL), "loss is NULL");
    assert_refused(ww_cross_entropy_backward(&args, NULL, 0, NULL), "grad_logits is NULL");
    args.grad_logits = memory;
    assert_refused(ww_cross_entropy_backward(&args, NULL, 0, NULL), ": logits is NULL");
    args.logits = memory;
    assert_refused(ww_cross_entropy_backward(&args, NULL, 0, NULL), "labels is NULL");
    args.labels = &label;
    assert_refused(ww_cross_entropy_backward(&args, memory, 8, NULL), "workspace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_any_shape_at_any_alignment),
        cmocka_unit_test(takes_hard_logits_and_labels),
        cmocka_unit_test(takes_long_rows_and_many_rows),
        cmocka_unit_test(keeps_its_padding_zero),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(has_the_gradient_of_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
