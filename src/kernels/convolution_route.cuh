/* The steps of one pass: perhaps copies with the channels padded, then an engine, and then perhaps
 * a sum of parts and a copy back. The workspace is laid out from the sizes and the card alone. */
#pragma once

#include "kernels/column_sum.cuh"
#include "kernels/convolution_engine.h"
#include "kernels/convolution_tuning.h"

enum {
    LINE_BYTES = 128,
    FEW_CHANNELS = 8, /* up to here, padding would cost more than loading single elements does */
};

typedef struct Route {
    Convolution padded; /* as the engine sees it */
    Plan gathering, wgmma;
    bool may_use_wgmma;
    /* Where things start in the workspace, once that is aligned. */
    size_t copies[TENSOR_COUNT], parts, sum_workspace;
    size_t bytes;
} Route;

static int padded_count(int count, ww_type type)
{
    int vector = VECTOR_BYTES / (int)ww_type_bytes(type);
    return count > FEW_CHANNELS ? (int)ww_ceil_div(count, vector) * vector : count;
}

static bool is_copied(const Convolution *given, const Route *route, int tensor)
{
    return elements_of(given, (Tensor)tensor) != elements_of(&route->padded, (Tensor)tensor);
}

static size_t reserve(Route *route, size_t bytes)
{
    size_t start = route->bytes;
    route->bytes += ww_ceil_div((int64_t)bytes, LINE_BYTES) * LINE_BYTES;
    return start;
}

static ww_column_sum_args sum_of_parts(const Convolution *c, int parts)
{
    return {.type = WW_F32, .rows = parts, .columns = elements_of(c, WEIGHT)};
}

static Route route_for(const Convolution *given, ww_convolution_choice choice)
{
    Route route = {*given};
    Convolution *c = &route.padded;
    if (elements_of(c, c->result) == 0) {
        return route;
    }
    c->channels = padded_count(c->channels, c->type);
    c->filters = padded_count(c->filters, c->type);
    for (int tensor = 0; tensor < TENSOR_COUNT; tensor++) {
        Matrix copy = matrix_of(c, (Tensor)tensor);
        size_t bytes = copy.rows * copy.columns * ww_type_bytes(copy.type);
        route.copies[tensor] = reserve(&route, is_copied(given, &route, tensor) ? bytes : 0);
    }
    route.gathering = plan_gathering(c);
    route.may_use_wgmma = !choice.avoids_wgmma && wgmma_suits(c);
    if (route.may_use_wgmma) {
        route.wgmma = plan_wgmma_convolution(c, choice.tiling);
    }
    if (c->result == WEIGHT) {
        ww_column_sum_args sum = sum_of_parts(c, max(route.gathering.parts, route.wgmma.parts));
        route.parts = reserve(&route, sum.rows * sum.columns * sizeof(float));
        route.sum_workspace = reserve(&route, ww_column_sum_workspace_bytes(&sum));
    }
    return route;
}

static size_t workspace_for(const Route *route)
{
    return route->bytes ? route->bytes + LINE_BYTES : 0;
}

/* Only the weight's gradient can `accumulate`. */
static ww_status run_engine(const Route *route, bool accumulate, char *room, ww_stream stream)
{
    Convolution c = route->padded;
    bool uses_wgmma = route->may_use_wgmma && ww_is_aligned(c.data[IMAGE], VECTOR_BYTES) &&
                      ww_is_aligned(c.data[OUTPUT], VECTOR_BYTES) &&
                      (c.result == WEIGHT || ww_is_aligned(c.data[WEIGHT], VECTOR_BYTES));
    Plan plan = uses_wgmma ? route->wgmma : route->gathering;
    bool needs_sum = c.result == WEIGHT &&
                     (plan.parts > 1 || accumulate || !ww_is_aligned(c.data[WEIGHT], VECTOR_BYTES));
    ww_column_sum_args sum = sum_of_parts(&c, plan.parts);
    if (needs_sum) {
        sum.output = (float *)c.data[WEIGHT];
        sum.input = c.data[WEIGHT] = room + route->parts;
        sum.accumulate = accumulate;
    }
    WW_TRY((uses_wgmma ? launch_wgmma_convolution : launch_gathering)(&c, plan, stream));
    if (!needs_sum) {
        return WW_SUCCESS;
    }
    float *sum_workspace = (float *)(room + route->sum_workspace);
    return launch_column_sum(c.operation, sum, Slope{}, sum_workspace, stream);
}

static ww_status run_pass(const Convolution *given, ww_convolution_choice choice, bool accumulate,
                          void *workspace, ww_stream stream)
{
    Tensor result = given->result;
    if (!given->data[result] || elements_of(given, result) == 0) {
        return WW_SUCCESS;
    }
    Route route = route_for(given, choice);
    char *room = (char *)workspace + -(uintptr_t)workspace % LINE_BYTES;
    for (int tensor = 0; tensor < TENSOR_COUNT; tensor++) {
        if (!given->data[tensor] || !is_copied(given, &route, tensor)) {
            continue;
        }
        route.padded.data[tensor] = room + route.copies[tensor];
        if (tensor != result) {
            WW_TRY(launch_resize(given->operation, matrix_of(given, (Tensor)tensor),
                                 matrix_of(&route.padded, (Tensor)tensor), false, stream));
        }
    }
    if (!is_copied(given, &route, result)) {
        return run_engine(&route, accumulate, room, stream);
    }
    WW_TRY(run_engine(&route, false, room, stream));
    return launch_resize(given->operation, matrix_of(&route.padded, result),
                         matrix_of(given, result), accumulate, stream);
}
