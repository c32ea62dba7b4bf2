/* Each fused call against the calls that it stands for, which have tests of their own. Hopper's
 * kernels are launched directly too, since the public calls keep them for many rows.
 *
 * Library: fused cross_entropy dense layer_norm activation column_sum matmul
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for RTLD_DEFAULT */
#endif
#include "kernels/dense_narrow.h"
#include "kernels/fused.h"
#include "sim/control.h"
#include "support.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

enum { MOST_ARRAYS = 40 };

static Array arrays[MOST_ARRAYS];
static int array_count;
static void *workspace;
static const size_t WORKSPACE_BYTES = 64 << 20;
static bool is_hopper;

static Array *given(ww_type type, int64_t count, float scale, float mean)
{
    Array *array = &arrays[array_count++];
    *array = array_random(type, count, 0);
    for (int64_t i = 0; i < count; i++) {
        array->host[i] = array->host[i] * scale + mean;
    }
    array_upload(array);
    return array;
}

/* One for the plain calls, and after it one for the fused call. */
static Array *two_results(ww_type type, int64_t count)
{
    arrays[array_count++] = array_of_nan(type, count, 0);
    arrays[array_count++] = array_of_nan(type, count, 0);
    return &arrays[array_count - 2];
}

static void free_arrays(void)
{
    while (array_count > 0) {
        array_free(&arrays[--array_count]);
    }
}

/* The fused kernels leave a rounding out, so `error` is of the largest value. */
static void assert_alike(const char *name, Array *both, double error)
{
    array_download(&both[0]);
    array_download(&both[1]);
    double largest = 0;
    for (int64_t i = 0; i < both->count; i++) {
        largest = fmax(largest, fabsf(both[0].host[i]));
    }
    for (int64_t i = 0; i < both->count; i++) {
        if (!(fabsf(both[0].host[i] - both[1].host[i]) <= error * largest)) {
            fail_msg("%s[%lld] is %g, and should be %g", name, (long long)i, both[1].host[i],
                     both[0].host[i]);
        }
    }
}

#define assert_runs(call) assert_int_equal(call, WW_SUCCESS)

typedef struct Shape {
    ww_type type;
    int64_t rows, width, depth;
    bool is_direct;
} Shape;

static void check_norm_forward(Shape shape)
{
    ww_type type = shape.type;
    int64_t count = shape.rows * shape.width;
    ww_dense_norm_args args = {{type, shape.rows, shape.depth, shape.width},
                               {type, shape.rows, shape.width}};
    args.dense.input = given(type, shape.rows * shape.depth, 1, 0)->device;
    args.dense.weight = given(type, shape.depth * shape.width, 0.2f, 0)->device;
    /* The blocks of a cluster must see different means. */
    Array *bias = given(type, shape.width, 1, 0);
    for (int64_t i = 0; i < shape.width; i++) {
        bias->host[i] += (float)i / 100;
    }
    array_upload(bias);
    args.dense.bias = bias->device;
    args.dense.residual = given(type, count, 2, 1)->device;
    args.norm.weight = given(type, shape.width, 0.5f, 1)->device;
    args.norm.bias = given(type, shape.width, 1, 0)->device;
    Array *sum = two_results(type, count);
    Array *output = two_results(type, count);
    Array *statistics = two_results(WW_F32, 2 * shape.rows);
    for (int fused = 0; fused < 2; fused++) {
        args.norm.input = args.dense.output = sum[fused].device;
        args.norm.output = output[fused].device;
        args.norm.statistics = statistics[fused].device;
        if (!fused) {
            assert_runs(ww_dense_forward(&args.dense, workspace, WORKSPACE_BYTES, NULL));
            assert_runs(ww_layer_norm_forward(&args.norm, NULL, 0, NULL));
        } else if (shape.is_direct) {
            assert_runs(launch_dense_norm(&args, NULL));
        } else {
            size_t bytes = ww_dense_norm_workspace_bytes(&args);
            assert_runs(ww_dense_norm_forward(&args, workspace, bytes, NULL));
        }
    }
    assert_alike("sum", sum, 1.0 / 128);
    assert_alike("statistics", statistics, 1e-4);
    assert_alike("output", output, 1.0 / 100);
    free_arrays();
}

static void check_norm_backward(Shape shape)
{
    ww_type type = shape.type;
    int64_t count = shape.rows * shape.width;
    ww_dense_norm_args args = {{type, shape.rows, shape.width, shape.depth},
                               {type, shape.rows, shape.width}};
    args.dense.grad_output = given(type, shape.rows * shape.depth, 1, 0.3f)->device;
    args.dense.weight = given(type, shape.depth * shape.width, 0.2f, 0.05f)->device;
    args.norm.input = given(type, count, 2, 1)->device;
    args.norm.grad_sum = given(type, count, 1, 0)->device;
    args.norm.weight = given(type, shape.width, 0.5f, 1)->device;
    args.norm.bias = given(type, shape.width, 1, 0)->device;
    args.norm.statistics = given(WW_F32, 2 * shape.rows, 0.2f, 0.8f)->device;
    args.norm.grad_output = args.dense.grad_input = given(type, count, 0, 0)->device;
    args.norm.rewrites_output = shape.rows % 2;
    Array *output = two_results(type, count);
    Array *grad_input = two_results(type, count);
    Array *parameters = two_results(WW_F32, 2 * shape.width);
    for (int fused = 0; fused < 2; fused++) {
        bool has_bias_first = !shape.is_direct && args.norm.rewrites_output;
        args.norm.output = output[fused].device;
        args.norm.grad_input = grad_input[fused].device;
        args.norm.grad_weight = (float *)parameters[fused].device + has_bias_first * shape.width;
        args.norm.grad_bias = (float *)parameters[fused].device + !has_bias_first * shape.width;
        if (!fused) {
            assert_runs(ww_dense_backward(&args.dense, workspace, WORKSPACE_BYTES, NULL));
            assert_runs(ww_layer_norm_backward(&args.norm, workspace, WORKSPACE_BYTES, NULL));
        } else if (shape.is_direct) {
            assert_runs(launch_norm_gradients(&args, workspace, NULL));
        } else {
            size_t bytes = ww_dense_norm_workspace_bytes(&args);
            assert_runs(ww_dense_norm_backward(&args, workspace, bytes, NULL));
        }
    }
    assert_alike("grad_input", grad_input, 1.0 / 100);
    assert_alike("the parameters' gradients", parameters, 1.0 / 200);
    if (args.norm.rewrites_output) {
        assert_alike("output", output, 1.0 / 128);
    }
    free_arrays();
}

static void check_pair(Shape shape)
{
    ww_type type = shape.type;
    int64_t count = shape.rows * shape.depth;
    ww_dense_pair_args args = {{type, shape.rows, shape.width, shape.depth, .activation = WW_GELU},
                               {type, shape.rows, shape.depth, shape.width}};
    args.first.input = given(type, shape.rows * shape.width, 1, 0)->device;
    args.first.weight = given(type, shape.width * shape.depth, 0.3f, 0)->device;
    args.first.bias = given(type, shape.depth, 1, 0)->device;
    args.second.weight = given(type, shape.width * shape.depth, 0.3f, 0)->device;
    args.second.grad_output = given(type, shape.rows * shape.width, 1, 0)->device;
    Array *hidden = two_results(type, count);
    Array *gradient = two_results(type, count);

    ww_dense_pair_args plain = args;
    plain.first.output = hidden[0].device;
    plain.second.grad_input = gradient[0].device;
    plain.second.previous_activation = WW_GELU;
    plain.second.previous_before_activation = plain.first.before_activation =
        given(type, count, 0, 0)->device;
    assert_runs(ww_dense_forward(&plain.first, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_dense_backward(&plain.second, workspace, WORKSPACE_BYTES, NULL));

    args.first.output = hidden[1].device;
    args.second.grad_input = gradient[1].device;
    size_t bytes = ww_dense_pair_workspace_bytes(&args);
    assert_runs(shape.is_direct ? launch_pair_gradients(&args, NULL)
                                : ww_dense_pair_backward(&args, workspace, bytes, NULL));
    assert_alike("hidden", hidden, 1.0 / 128);
    assert_alike("gradient", gradient, 1.0 / 100);
    free_arrays();
}

static ww_dense_args random_dense(Shape shape, int64_t inputs, int64_t outputs)
{
    ww_dense_args args = {shape.type, shape.rows, inputs, outputs};
    args.weight = given(shape.type, inputs * outputs, 1 / sqrtf((float)inputs), 0)->device;
    args.bias = given(shape.type, outputs, 1, 0)->device;
    return args;
}

static ww_layer_norm_args random_norm(Shape shape)
{
    ww_layer_norm_args args = {shape.type, shape.rows, shape.width};
    args.weight = given(shape.type, shape.width, 0.5f, 1)->device;
    args.bias = given(shape.type, shape.width, 1, 0)->device;
    return args;
}

static void run_six_layers(ww_between_attentions_args args)
{
    args.middle_norm.input = args.narrow.residual = args.projection.output;
    args.wide.input = args.middle_norm.output;
    args.narrow.input = args.wide.output =
        given(args.wide.type, args.wide.rows * args.wide.outputs, 0, 0)->device;
    args.last_norm.input = args.narrow.output;
    args.next.input = args.last_norm.output;
    assert_runs(ww_dense_forward(&args.projection, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_layer_norm_forward(&args.middle_norm, NULL, 0, NULL));
    assert_runs(ww_dense_forward(&args.wide, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_dense_forward(&args.narrow, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_layer_norm_forward(&args.last_norm, NULL, 0, NULL));
    if (args.next.outputs) {
        assert_runs(ww_dense_forward(&args.next, workspace, WORKSPACE_BYTES, NULL));
    }
}

/* Unless it `keeps` everything, it works in place and stores as little as it may. */
static void check_chain_forward(Shape shape, int64_t outputs, bool keeps)
{
    int64_t count = shape.rows * shape.width;
    ww_between_attentions_args args = {.projection = random_dense(shape, shape.width, shape.width)};
    args.middle_norm = random_norm(shape);
    args.wide = random_dense(shape, shape.width, shape.depth);
    args.wide.activation = WW_GELU;
    args.narrow = random_dense(shape, shape.depth, shape.width);
    args.last_norm = random_norm(shape);
    args.next = random_dense(shape, shape.width, outputs);
    args.next.bias = keeps ? args.next.bias : NULL;
    args.projection.input = given(shape.type, count, 1, 0)->device;
    Array *residual = given(shape.type, count, 2, 1);
    args.projection.residual = residual->device;
    Array *sums[] = {two_results(shape.type, count), two_results(shape.type, count)};
    Array *norms[] = {two_results(shape.type, count), two_results(shape.type, count)};
    Array *statistics = two_results(WW_F32, 4 * shape.rows);
    Array *next = two_results(shape.type, shape.rows * outputs);
    for (int fused = 0; fused < 2; fused++) {
        args.projection.output = sums[0][fused].device;
        args.middle_norm.output = norms[0][fused].device;
        args.middle_norm.statistics = statistics[fused].device;
        args.narrow.output = sums[1][fused].device;
        args.last_norm.output = norms[1][fused].device;
        args.last_norm.statistics = args.middle_norm.statistics + 2 * shape.rows;
        args.next.output = next[fused].device;
        if (!fused) {
            run_six_layers(args);
        }
    }
    if (!keeps) {
        memcpy(sums[1][1].host, residual->host, (size_t)count * sizeof *residual->host);
        array_upload(&sums[1][1]);
        args.projection.residual = args.projection.output = args.narrow.output;
        args.middle_norm.output = args.last_norm.output = NULL;
    }
    size_t bytes = ww_between_attentions_forward_workspace_bytes(&args);
    assert_runs(shape.is_direct ? launch_chain_forward(&args, NULL)
                                : ww_between_attentions_forward(&args, workspace, bytes, NULL));
    assert_alike("statistics", statistics, 2e-3);
    assert_alike("narrow.output", sums[1], 1.0 / 100);
    assert_alike("next.output", next, 1.0 / 100);
    if (keeps) {
        assert_alike("projection.output", sums[0], 1.0 / 128);
        assert_alike("middle_norm.output", norms[0], 1.0 / 100);
        assert_alike("last_norm.output", norms[1], 1.0 / 100);
    }
    free_arrays();
}

/* The plain calls take this kernel for many rows, so there ww_matmul is the judge. */
static void check_narrow(Shape shape, ww_activation activation)
{
    int64_t count = shape.rows * shape.width;
    Array *left = given(WW_BF16, shape.rows * shape.depth, 1, 0);
    Array *weight = given(WW_BF16, shape.depth * shape.width, 0.3f, 0);
    Array *bias = given(WW_BF16, shape.width, 1, 0);
    for (int is_backward = 0; is_backward < 2; is_backward++) {
        Array *result = two_results(WW_BF16, count);
        ww_matmul_args product = {
            WW_BF16,
            shape.rows,
            shape.width,
            shape.depth,
            {left->device, shape.depth},
            {weight->device, is_backward ? shape.depth : shape.width, is_backward},
            result[0].device,
            shape.width};
        product.bias = is_backward ? NULL : bias->device;
        product.activation = is_backward ? WW_IDENTITY : activation;
        assert_runs(ww_matmul(&product, workspace, WORKSPACE_BYTES, NULL));

        ww_dense_args args = {WW_BF16,
                              shape.rows,
                              is_backward ? shape.width : shape.depth,
                              is_backward ? shape.depth : shape.width,
                              .weight = weight->device,
                              .bias = product.bias,
                              .activation = product.activation};
        args.input = args.grad_output = left->device;
        args.output = args.grad_input = result[1].device;
        assert_runs(shape.is_direct ? launch_narrow(&args, is_backward, NULL)
                    : is_backward   ? ww_dense_backward(&args, workspace, WORKSPACE_BYTES, NULL)
                                    : ww_dense_forward(&args, workspace, WORKSPACE_BYTES, NULL));
        assert_alike(is_backward ? "grad_input" : "output", result, 1.0 / 128);
    }
    free_arrays();
}

/* The last row is so sure of a wrong class that its exponentials overflow. */
static void check_classifier(Shape shape)
{
    ww_type type = shape.type;
    int64_t padded = (shape.depth + 7) / 8 * 8;
    ww_classifier_args args = {
        {type, shape.rows, shape.width, padded, .weight_is_transposed = true},
        {type, shape.rows, shape.depth, padded}};
    Array *input = given(type, shape.rows * shape.width, 1, 0);
    int32_t *labels = NULL;
    ww_loss_totals *totals = NULL;
    cudaMallocManaged((void **)&labels, (size_t)(shape.rows + 1) * sizeof *labels, 1);
    cudaMallocManaged((void **)&totals, 2 * sizeof *totals, 1);
    for (int64_t row = 0; row < shape.rows; row++) {
        labels[row] = row % 7 == 1 ? -1 : (int32_t)random_between(0, shape.depth - 1);
    }
    for (int64_t i = input->count - 1; i >= 0 && i >= input->count - shape.width; i--) {
        input->host[i] *= 32;
    }
    array_upload(input);
    args.head.input = input->device;
    args.head.weight = given(type, padded * shape.width, 0.3f, 0)->device;
    args.head.grad_output = args.loss.logits = args.loss.grad_logits = args.head.output =
        given(type, shape.rows * padded, 0, 0)->device;
    args.loss.labels = labels;
    args.loss.grad_loss = given(WW_F32, 1, 0, 4)->device;
    Array *grad_input = two_results(type, input->count);
    Array *grad_weight = two_results(WW_F32, padded * shape.width);
    totals[0] = totals[1] = (ww_loss_totals){5, 3};
    for (int fused = 0; fused < 2; fused++) {
        args.head.grad_input = grad_input[fused].device;
        args.head.grad_weight = grad_weight[fused].device;
        args.loss.totals = &totals[fused];
        if (!fused) {
            assert_runs(ww_dense_forward(&args.head, workspace, WORKSPACE_BYTES, NULL));
            assert_runs(ww_cross_entropy_backward(&args.loss, workspace, WORKSPACE_BYTES, NULL));
            assert_runs(ww_dense_backward(&args.head, workspace, WORKSPACE_BYTES, NULL));
        } else if (shape.is_direct) {
            assert_runs(launch_classifier(&args, workspace, NULL));
        } else {
            size_t bytes = ww_classifier_workspace_bytes(&args);
            assert_runs(ww_classifier_backward(&args, workspace, bytes, NULL));
        }
    }
    assert_alike("grad_input", grad_input, 1.0 / 50);
    assert_alike("grad_weight", grad_weight, 1.0 / 50);
    assert_int_equal(totals[1].labels, totals[0].labels);
    assert_true(fabs(totals[1].loss / totals[0].loss - 1) < 1.0 / 128);
    cudaFree(labels);
    cudaFree(totals);
    free_arrays();
}

static void any_shape_works_through_the_plain_calls(void **state)
{
    (void)state;
    for (int trial = 0; trial < 6; trial++) {
        Shape shape = {(ww_type)(trial % 3), trial ? random_between(1, 40) : 0,
                       random_between(1, 50), random_between(1, 50)};
        check_norm_forward(shape);
        check_norm_backward(shape);
        check_pair(shape);
        check_classifier(shape);
        check_chain_forward(shape, trial == 3 ? 0 : random_between(1, 50), trial % 2);
    }
}

static void hoppers_kernels_take_every_width(void **state)
{
    (void)state;
    if (!is_hopper) {
        print_message("skipped: these kernels are for sm_90a\n");
        skip();
    }
    const Shape norms[] = {{WW_BF16, 131, 384, 264, true},
                           {WW_BF16, 1, 256, 8, true},
                           {WW_BF16, 70, 768, 72, true},
                           {WW_BF16, 21, 1024, 64, true},
                           {WW_BF16, 9, 1152, 16, true}};
    for (size_t i = 0; i < sizeof norms / sizeof *norms; i++) {
        check_norm_forward(norms[i]);
        check_norm_backward(norms[i]);
    }
    check_pair((Shape){WW_BF16, 150, 136, 200, true});
    check_pair((Shape){WW_BF16, 3, 328, 8, true});
    check_classifier((Shape){WW_BF16, 140, 136, 397, true});
    check_classifier((Shape){WW_BF16, 3, 328, 192, true});
    check_chain_forward((Shape){WW_BF16, 131, 384, 136, true}, 456, true);
    check_chain_forward((Shape){WW_BF16, 5, 256, 64, true}, 0, true);
    check_chain_forward((Shape){WW_BF16, 260, 128, 328, true}, 200, false);
    check_narrow((Shape){WW_BF16, 133, 392, 384, true}, WW_GELU);
    check_narrow((Shape){WW_BF16, 5, 200, 72, true}, WW_IDENTITY);
}

/* Enough strips for the public calls to choose the kernels, and for a block to take two tiles. */
static void many_rows_get_the_kernels(void **state)
{
    (void)state;
    if (!is_hopper || dlsym(RTLD_DEFAULT, SIM_CONTROL_SYMBOL)) {
        print_message("skipped: it needs sm_90a, and would take the simulator too long\n");
        skip();
    }
    check_norm_forward((Shape){WW_BF16, 8001, 512, 136});
    check_norm_backward((Shape){WW_BF16, 8001, 512, 136});
    check_norm_backward((Shape){WW_BF16, 16000, 256, 8});
    check_pair((Shape){WW_BF16, 8001, 136, 760});
    check_classifier((Shape){WW_BF16, 2001, 136, 4500});
    check_chain_forward((Shape){WW_BF16, 6401, 384, 1536}, 1152, false);
    check_chain_forward((Shape){WW_BF16, 6501, 256, 520}, 264, true);
    check_chain_forward((Shape){WW_BF16, 17001, 128, 512}, 0, true);
    check_narrow((Shape){WW_BF16, 15001, 568, 200}, WW_GELU);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    ww_dense_norm_args norm = {{WW_BF16, 4, 8, 16}, {WW_BF16, 4, 8}};
    assert_refused(ww_dense_norm_forward(NULL, NULL, 0, NULL), "args");
    assert_refused(ww_dense_norm_forward(&norm, workspace, WORKSPACE_BYTES, NULL), "same type");
    assert_refused(ww_dense_norm_backward(&norm, NULL, 0, NULL), "workspace");
    assert_refused(ww_dense_norm_backward(&norm, workspace, WORKSPACE_BYTES, NULL), "grad_output");
    ww_dense_pair_args pair = {{WW_BF16, 4, 8, 16}, {WW_BF16, 4, 16, 8}};
    assert_refused(ww_dense_pair_backward(&pair, NULL, 0, NULL), "activation");
    pair.first.activation = WW_RELU;
    assert_refused(ww_dense_pair_backward(&pair, NULL, 0, NULL), "workspace");
    pair.second.inputs = 15;
    assert_refused(ww_dense_pair_backward(&pair, NULL, 0, NULL), "take its outputs");
    ww_between_attentions_args chain = {
        {WW_BF16, 4, 8, 8}, {WW_BF16, 4, 8}, {WW_BF16, 4, 8, 16}, {WW_BF16, 4, 16, 8}};
    assert_refused(ww_between_attentions_forward(&chain, NULL, 0, NULL), "same type and rows");
    chain.last_norm = chain.middle_norm;
    assert_refused(ww_between_attentions_forward(&chain, NULL, 0, NULL), "workspace");
    assert_refused(ww_between_attentions_forward(&chain, workspace, WORKSPACE_BYTES, NULL),
                   "input");
    ww_classifier_args classifier = {{WW_BF16, 4, 8, 16}, {WW_BF16, 4, 10}};
    assert_refused(ww_classifier_backward(&classifier, NULL, 0, NULL), "padded width");
}

int main(void)
{
    int major = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    is_hopper = major == 9;
    cudaMalloc(&workspace, WORKSPACE_BYTES);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_works_through_the_plain_calls),
        cmocka_unit_test(hoppers_kernels_take_every_width),
        cmocka_unit_test(many_rows_get_the_kernels),
        cmocka_unit_test(names_a_bad_argument),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cudaFree(workspace);
    return failures;
}
