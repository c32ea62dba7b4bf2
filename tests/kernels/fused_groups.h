/* Checks dense layers' gradients that are found from the inputs of the norms before them. */
#pragma once

#include "fused_arrays.h"
#include "kernels/dense_group.h"

enum { GROUPED_LAYERS = 3, SQUARED_LAYERS = 2, PLAIN_LAYER = 1 };

/* Each row has a scale of its own, and a mean of up to 30 times its deviation. */
static inline ww_layer_norm_args norm_of_unlike_rows(Shape shape)
{
    Array *input = given(shape.type, shape.rows * shape.width, 1, 0);
    for (int64_t row = 0; row < shape.rows; row++) {
        float scale = (float)random_between(1, 1000) / 70;
        float mean = (float)random_between(-17, 17);
        for (int64_t i = row * shape.width; i < (row + 1) * shape.width; i++) {
            input->host[i] = (input->host[i] + mean) * scale;
        }
    }
    array_upload(input);
    ww_layer_norm_args norm = {shape.type, shape.rows, shape.width, .input = input->device};
    norm.weight = given(shape.type, shape.width, 1, 0.5f)->device;
    norm.bias = given(shape.type, shape.width, 1, 0)->device;
    norm.output = given(shape.type, input->count, 0, 0)->device;
    norm.statistics = given(WW_F32, 2 * shape.rows, 0, 0)->device;
    assert_runs(ww_layer_norm_forward(&norm, NULL, 0, NULL));
    return norm;
}

static inline Array *two_gradients(int64_t count, bool accumulate)
{
    if (!accumulate) {
        return two_results(WW_F32, count);
    }
    Array *first = given(WW_F32, count, 0, 3);
    given(WW_F32, count, 0, 3);
    return first;
}

static inline void launch_with_plan(const ww_dense_norm_gradient_args *layers, GroupPlan plan)
{
    ww_dense_args dense[GROUPED_LAYERS];
    GroupExtra extras[GROUPED_LAYERS];
    for (int i = 0; i < GROUPED_LAYERS; i++) {
        dense[i] = layers[i].dense;
        extras[i] = (GroupExtra){layers[i].norm, layers[i].squares};
        dense[i].input = i == PLAIN_LAYER ? dense[i].input : layers[i].norm.input;
    }
    assert_runs(launch_group(dense, extras, GROUPED_LAYERS, plan, workspace, NULL));
}

/* The optimiser reports the norm of a gradient that it has only the squares of. */
static inline void assert_norm(ww_square_sum *squares, double expected)
{
    Array *progress = given(WW_F32, sizeof(ww_optimizer_progress) / sizeof(float), 0, 0);
    ww_optimizer_args step = {.progress = progress->device, .squares = squares};
    ww_optimizer_progress after;
    assert_int_equal(cudaMemset(step.progress, 0, sizeof after), cudaSuccess);
    for (int call = 0; call < 2; call++) {
        assert_runs(ww_optimizer_step(&step, workspace, WORKSPACE_BYTES, NULL));
        cudaMemcpy(&after, progress->device, sizeof after, cudaMemcpyDeviceToHost);
        assert_true(is_close_in(WW_F32, after.gradient_norm, call == 0 ? expected : 0, 1e-5));
    }
}

/* With a plan of zeros it makes the public call. */
static inline void check_norm_group(Shape shape, GroupPlan plan)
{
    ww_dense_norm_gradient_args layers[GROUPED_LAYERS];
    Array *weights[GROUPED_LAYERS];
    Array *biases[GROUPED_LAYERS];
    ww_square_sum *squares = given(WW_F32, sizeof *squares / sizeof(float), 0, 0)->device;
    assert_int_equal(cudaMemset(squares, 0, sizeof *squares), cudaSuccess);
    for (int i = 0; i < GROUPED_LAYERS; i++) {
        int64_t outputs = i ? 8 * random_between(1, 9) : shape.depth;
        ww_dense_args dense = {shape.type, shape.rows, shape.width, outputs};
        ww_layer_norm_args norm = norm_of_unlike_rows(shape);
        dense.weight_is_transposed = random_between(0, 1);
        dense.accumulate = random_between(0, 1);
        dense.input = norm.output;
        dense.grad_output = given(shape.type, shape.rows * outputs, 1, 0.3f)->device;
        weights[i] = two_gradients(shape.width * outputs, dense.accumulate);
        biases[i] = two_gradients(outputs, dense.accumulate);
        dense.grad_weight = weights[i][0].device;
        dense.grad_bias = biases[i][0].device;
        assert_runs(ww_dense_backward(&dense, workspace, WORKSPACE_BYTES, NULL));

        dense.grad_weight = weights[i][1].device;
        dense.grad_bias = biases[i][1].device;
        layers[i] =
            (ww_dense_norm_gradient_args){dense, .squares = i < SQUARED_LAYERS ? squares : NULL};
        if (i != PLAIN_LAYER) {
            layers[i].norm = norm;
            layers[i].dense.input = layers[i].norm.output = NULL;
        }
    }
    if (plan.panels) {
        launch_with_plan(layers, plan);
    } else {
        size_t bytes = ww_dense_norm_gradients_workspace_bytes(layers, GROUPED_LAYERS);
        assert_runs(ww_dense_norm_gradients(layers, GROUPED_LAYERS, workspace, bytes, NULL));
    }
    for (int i = 0; i < GROUPED_LAYERS; i++) {
        assert_alike("grad_weight", weights[i], shape.type == WW_BF16 ? 1.0 / 128 : 1e-5);
        assert_alike("grad_bias", biases[i], shape.type == WW_BF16 ? 1.0 / 256 : 1e-5);
    }
    double sum = 0;
    for (int i = 0; i < SQUARED_LAYERS; i++) {
        for (int64_t at = 0; at < weights[i]->count; at++) {
            sum += pow(weights[i][1].host[at], 2);
        }
    }
    assert_norm(squares, sqrt(sum));
    free_arrays();
}
