/* The checks of the calls that fuse a dense layer with one neighbour. */
#pragma once

#include "fused_arrays.h"
#include "kernels/dense_narrow.h"

static inline void check_norm_forward(Shape shape)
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

static inline void check_norm_backward(Shape shape)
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

static inline void check_pair(Shape shape)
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

/* The plain calls take this kernel for many rows, so there ww_matmul is the judge. */
static inline void check_narrow(Shape shape, ww_activation activation)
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

/* The last row is so sure of the first class that its exponentials overflow. */
static inline void check_classifier(Shape shape)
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
    Array *weight = given(type, padded * shape.width, 0.3f, 0);
    for (int64_t i = 0; i < shape.width && shape.rows > 0; i++) {
        input->host[input->count - shape.width + i] = 64 * weight->host[i];
    }
    array_upload(input);
    args.head.input = input->device;
    args.head.weight = weight->device;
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
