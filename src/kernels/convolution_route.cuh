/* The steps of one pass: perhaps copies with the channels padded, then an engine, and then perhaps
 * a sum of parts and a copy back. The workspace is laid out from the sizes and the card alone. */
#pragma once

#include "kernels/column_sum.cuh"
#include "kernels/convolution_engine.h"
#include "kernels/convolution_tuning.h"
#include "kernels/workspace.h"

#include <algorithm>
#include <initializer_list>

enum {
    FEW_CHANNELS = 8, /* up to here, padding would cost more than loading single elements does */
};

typedef struct Route {
    Convolution padded; /* as the engine sees it */
    const Engine *engine;
    Plan plan;
    Plan fallback; /* the gathering engine's, in case the pointers do not suit that one */
    void *copies[TENSOR_COUNT]; /* in the workspace, like the next two */
    float *parts, *sum_workspace;
    size_t workspace_bytes;
} Route;

/* What becomes of a pass for WEIGHT. */
typedef struct Gradients {
    bool accumulate;
    float *of_bias; /* a pass that writes it also makes this NULL */
} Gradients;

static int padded_count(int count, ww_type type)
{
    int vector = VECTOR_BYTES / (int)ww_type_bytes(type);
    return count > FEW_CHANNELS ? (int)ww_ceil_div(count, vector) * vector : count;
}

static bool is_copied(const Convolution *given, const Route *route, int tensor)
{
    return elements_of(given, (Tensor)tensor) != elements_of(&route->padded, (Tensor)tensor);
}

static ww_column_sum_args sum_of_parts(const Convolution *c, Plan plan)
{
    int64_t weights = elements_of(c, WEIGHT);
    return {.type = WW_F32,
            .rows = plan.parts,
            .columns = weights,
            .stride = weights + (plan.sums_bias ? c->filters : 0)};
}

static void carve_parts(Route *route, Carver *carver)
{
    size_t parts = 0;
    size_t for_sum = 0;
    for (Plan plan : {route->plan, route->fallback}) {
        ww_column_sum_args sum = sum_of_parts(&route->padded, plan);
        parts = std::max(parts, sum.rows * sum.stride * sizeof(float));
        for_sum = std::max(for_sum, ww_column_sum_workspace_bytes(&sum));
        sum.columns = sum.stride - sum.columns;
        for_sum = std::max(for_sum, ww_column_sum_workspace_bytes(&sum));
    }
    route->parts = (float *)carve(carver, parts);
    route->sum_workspace = (float *)carve(carver, for_sum);
}

/* Without a workspace, it only counts the bytes. */
static Route route_for(const Convolution *given, ww_convolution_choice choice, void *workspace)
{
    Route route = {*given, direct_convolution()};
    Convolution *c = &route.padded;
    if (elements_of(c, c->result) == 0) {
        return route;
    }
    if (!route.engine->suits(c)) {
        c->channels = padded_count(c->channels, c->type);
        c->filters = padded_count(c->filters, c->type);
        bool uses_wgmma = !choice.avoids_wgmma && wgmma_convolution()->suits(c);
        route.engine = uses_wgmma ? wgmma_convolution() : gathering_convolution();
    }
    route.plan = route.engine->plan(c, choice.tiling);
    if (route.engine->needs_alignment) {
        route.fallback = gathering_convolution()->plan(c, 0);
    }
    Carver carver = {workspace};
    for (int tensor = 0; tensor < TENSOR_COUNT; tensor++) {
        Matrix copy = matrix_of(c, (Tensor)tensor);
        size_t bytes = copy.rows * copy.columns * ww_type_bytes(copy.type);
        route.copies[tensor] = carve(&carver, is_copied(given, &route, tensor) ? bytes : 0);
    }
    if (c->result == WEIGHT) {
        carve_parts(&route, &carver);
    }
    route.workspace_bytes = carved_bytes(&carver);
    return route;
}

/* The weight's gradient can go by way of the workspace, and so may lie anywhere. */
static bool is_aligned(const Convolution *c)
{
    return ww_is_aligned(c->data[IMAGE], VECTOR_BYTES) &&
           ww_is_aligned(c->data[OUTPUT], VECTOR_BYTES) &&
           (c->result == WEIGHT || ww_is_aligned(c->data[WEIGHT], VECTOR_BYTES));
}

static ww_status run_engine(const Route *route, Gradients *gradients, ww_stream stream)
{
    Convolution c = route->padded;
    bool falls_back = route->engine->needs_alignment && !is_aligned(&c);
    const Engine *engine = falls_back ? gathering_convolution() : route->engine;
    Plan plan = falls_back ? route->fallback : route->plan;
    bool is_whole = plan.parts == 1 && !plan.sums_bias && !gradients->accumulate;
    if (c.result != WEIGHT || (is_whole && ww_is_aligned(c.data[WEIGHT], VECTOR_BYTES))) {
        return engine->launch(&c, plan, stream);
    }
    ww_column_sum_args sum = sum_of_parts(&c, plan);
    sum.input = route->parts;
    sum.output = (float *)c.data[WEIGHT];
    sum.accumulate = gradients->accumulate;
    c.data[WEIGHT] = route->parts;
    WW_TRY(engine->launch(&c, plan, stream));
    WW_TRY(launch_column_sum(c.operation, sum, Slope{}, route->sum_workspace, stream));
    if (!plan.sums_bias || !gradients->of_bias) {
        return WW_SUCCESS;
    }
    sum.input = route->parts + sum.columns;
    sum.columns = c.filters;
    sum.output = gradients->of_bias;
    gradients->of_bias = NULL;
    return launch_column_sum(c.operation, sum, Slope{}, route->sum_workspace, stream);
}

/* Only a pass for WEIGHT has `gradients`. */
static ww_status run_pass(const Convolution *given, Route route, Gradients *gradients,
                          ww_stream stream)
{
    Tensor result = given->result;
    if (!given->data[result] || elements_of(given, result) == 0) {
        return WW_SUCCESS;
    }
    for (int tensor = 0; tensor < TENSOR_COUNT; tensor++) {
        if (!given->data[tensor] || !is_copied(given, &route, tensor)) {
            continue;
        }
        route.padded.data[tensor] = route.copies[tensor];
        if (tensor != result) {
            WW_TRY(launch_resize(given->operation, matrix_of(given, (Tensor)tensor),
                                 matrix_of(&route.padded, (Tensor)tensor), false, stream));
        }
    }
    Gradients none = {};
    gradients = gradients ? gradients : &none;
    if (!is_copied(given, &route, result)) {
        return run_engine(&route, gradients, stream);
    }
    WW_TRY(run_engine(&route, &none, stream));
    return launch_resize(given->operation, matrix_of(&route.padded, result),
                         matrix_of(given, result), gradients->accumulate, stream);
}
