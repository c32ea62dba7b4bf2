/* The checks of the way from one attention to the next, forward and back. */
#pragma once

#include "fused_arrays.h"

#include <string.h>

static inline ww_dense_args random_dense(Shape shape, int64_t inputs, int64_t outputs)
{
    ww_dense_args args = {shape.type, shape.rows, inputs, outputs};
    args.weight = given(shape.type, inputs * outputs, 1 / sqrtf((float)inputs), 0)->device;
    args.bias = given(shape.type, outputs, 1, 0)->device;
    return args;
}

static inline ww_layer_norm_args random_norm(Shape shape)
{
    ww_layer_norm_args args = {shape.type, shape.rows, shape.width};
    args.weight = given(shape.type, shape.width, 0.5f, 1)->device;
    args.bias = given(shape.type, shape.width, 1, 0)->device;
    return args;
}

static inline void run_six_layers(ww_between_attentions_args args)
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
static inline void check_chain_forward(Shape shape, int64_t outputs, bool keeps)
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

/* Of the layers between two attentions. `shape.depth` is the wide layer's. */
typedef struct Between {
    Shape shape;
    int64_t attention, next;
    bool has_no_sum; /* as after the last block */
    enum { MIDDLE_IS_REWRITTEN, MIDDLE_WAS_KEPT, MIDDLE_ADDED_IN_PLACE, MIDDLE_IS_NULL } middle;
} Between;

/* Its weight has a zero, and its statistics are true, since a call may work them out again. */
static inline ww_layer_norm_args given_norm(Shape shape)
{
    ww_layer_norm_args norm = {shape.type, shape.rows, shape.width};
    Array *weight = given(shape.type, shape.width, 0.5f, 1);
    weight->host[shape.width / 2] = 0;
    array_upload(weight);
    norm.weight = weight->device;
    norm.bias = given(shape.type, shape.width, 1, 0)->device;
    norm.input = given(shape.type, shape.rows * shape.width, 2, 1)->device;
    norm.output = given(shape.type, shape.rows * shape.width, 0, 0)->device;
    norm.statistics = given(WW_F32, 2 * shape.rows, 0, 0)->device;
    assert_runs(ww_layer_norm_forward(&norm, NULL, 0, NULL));
    norm.rewrites_output = true;
    return norm;
}

static inline ww_dense_args given_dense(Shape shape, int64_t inputs, int64_t outputs)
{
    ww_dense_args dense = {shape.type, shape.rows, inputs, outputs};
    dense.weight = given(shape.type, inputs * outputs, 0.1f, 0.01f)->device;
    return dense;
}

static inline void go_back_by_plain_calls(ww_between_attentions_args args)
{
    args.wide.before_activation =
        given(args.wide.type, args.wide.rows * args.wide.outputs, 0, 0)->device;
    args.narrow.previous_activation = WW_GELU;
    args.narrow.previous_before_activation = args.wide.before_activation;
    args.wide.grad_output_has_slope = true;
    if (args.next.outputs) {
        assert_runs(ww_dense_backward(&args.next, workspace, WORKSPACE_BYTES, NULL));
    }
    assert_runs(ww_layer_norm_backward(&args.last_norm, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_layer_norm_forward(&args.middle_norm, NULL, 0, NULL));
    assert_runs(ww_dense_forward(&args.wide, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_dense_backward(&args.narrow, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_dense_backward(&args.wide, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_layer_norm_backward(&args.middle_norm, workspace, WORKSPACE_BYTES, NULL));
    assert_runs(ww_dense_backward(&args.projection, workspace, WORKSPACE_BYTES, NULL));
}

static inline void go_back_in_one_call(ww_between_attentions_args args, Between between)
{
    if (between.middle == MIDDLE_WAS_KEPT) {
        assert_runs(ww_layer_norm_forward(&args.middle_norm, NULL, 0, NULL));
        args.middle_norm.rewrites_output = false;
    } else if (between.middle == MIDDLE_ADDED_IN_PLACE) {
        args.middle_norm.sum = (void *)args.middle_norm.input;
        args.middle_norm.residual = args.last_norm.input;
    } else if (between.middle == MIDDLE_IS_NULL) {
        assert_runs(ww_layer_norm_forward(&args.middle_norm, NULL, 0, NULL)); /* to compare */
        args.wide.input = args.middle_norm.output = NULL;
        args.middle_norm.rewrites_output = false;
    }
    if (!between.shape.is_direct) {
        size_t bytes = ww_between_attentions_backward_workspace_bytes(&args);
        assert_runs(ww_between_attentions_backward(&args, workspace, bytes, NULL));
        return;
    }
    if (!args.next.outputs) {
        assert_runs(ww_layer_norm_backward(&args.last_norm, workspace, WORKSPACE_BYTES, NULL));
    }
    assert_runs(launch_back_between_attentions(&args, workspace, NULL));
}

/* Gives the norm its three results, of the plain calls or of the fused one. */
static inline void aim_norm(ww_layer_norm_args *norm, Array *const results[3], int fused)
{
    norm->output = results[0][fused].device;
    norm->grad_input = results[1][fused].device;
    norm->grad_weight = results[2][fused].device;
    norm->grad_bias = norm->grad_weight + norm->columns;
}

static inline void check_between_backward(Between between)
{
    Shape shape = between.shape;
    int64_t count = shape.rows * shape.width;
    ww_between_attentions_args args = {given_dense(shape, between.attention, shape.width),
                                       given_norm(shape),
                                       given_dense(shape, shape.width, shape.depth),
                                       given_dense(shape, shape.depth, shape.width),
                                       given_norm(shape),
                                       given_dense(shape, shape.width, between.next)};
    args.wide.activation = WW_GELU;
    args.wide.bias = given(shape.type, shape.depth, 1, 0)->device;
    args.next.grad_output = given(shape.type, shape.rows * between.next, 1, 0.3f)->device;
    args.last_norm.grad_sum = between.has_no_sum ? NULL : given(shape.type, count, 1, 0)->device;
    args.last_norm.grad_output = args.next.grad_input = given(shape.type, count, 1, 0)->device;
    args.middle_norm.grad_output = args.wide.grad_input = given(shape.type, count, 0, 0)->device;
    Array *of_norms[2][3];
    for (int i = 0; i < 2; i++) {
        of_norms[i][0] = two_results(shape.type, count);
        of_norms[i][1] = two_results(shape.type, count);
        of_norms[i][2] = two_results(WW_F32, 2 * shape.width);
    }
    Array *hidden = two_results(shape.type, shape.rows * shape.depth);
    Array *grad_hidden = two_results(shape.type, shape.rows * shape.depth);
    Array *grad_attention = two_results(shape.type, shape.rows * between.attention);
    for (int fused = 0; fused < 2; fused++) {
        aim_norm(&args.last_norm, of_norms[0], fused);
        aim_norm(&args.middle_norm, of_norms[1], fused);
        args.middle_norm.grad_sum = args.narrow.grad_output = args.last_norm.grad_input;
        args.wide.input = args.middle_norm.output;
        args.wide.output = hidden[fused].device;
        args.wide.grad_output = args.narrow.grad_input = grad_hidden[fused].device;
        args.projection.grad_output = args.middle_norm.grad_input;
        args.projection.grad_input = grad_attention[fused].device;
        if (fused) {
            go_back_in_one_call(args, between);
        } else {
            go_back_by_plain_calls(args);
        }
    }
    for (int i = 0; i < 2; i++) {
        assert_alike(i ? "middle_norm.output" : "last_norm.output", of_norms[i][0], 1.0 / 128);
        assert_alike(i ? "middle_norm.grad_input" : "last_norm.grad_input", of_norms[i][1],
                     1.0 / 64);
        assert_alike("the parameters' gradients", of_norms[i][2], 1.0 / 100);
    }
    assert_alike("hidden", hidden, 1.0 / 64);
    assert_alike("grad_hidden", grad_hidden, 1.0 / 50);
    assert_alike("grad_attention", grad_attention, 1.0 / 50);
    free_arrays();
}
