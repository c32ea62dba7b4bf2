/* A dense layer's arrays and the check of its gradients, alone or in a group. */
#pragma once

#include "kernels/dense_group.h"
#include "reference/reference.h"
#include "support.h"

#include <math.h>

/* Those from BEFORE on are written. */
typedef enum Name {
    INPUT,
    WEIGHT,
    BIAS,
    RESIDUAL,
    GRAD_OUTPUT,
    PREVIOUS,
    BEFORE,
    OUTPUT,
    GRAD_INPUT,
    GRAD_WEIGHT,
    GRAD_BIAS,
    NAME_COUNT
} Name;

static const Member MEMBERS[] = {
    [INPUT] = MEMBER(ww_dense_args, input),
    [WEIGHT] = MEMBER(ww_dense_args, weight),
    [BIAS] = MEMBER(ww_dense_args, bias),
    [RESIDUAL] = MEMBER(ww_dense_args, residual),
    [GRAD_OUTPUT] = MEMBER(ww_dense_args, grad_output),
    [PREVIOUS] = MEMBER(ww_dense_args, previous_before_activation),
    [BEFORE] = MEMBER(ww_dense_args, before_activation),
    [OUTPUT] = MEMBER(ww_dense_args, output),
    [GRAD_INPUT] = MEMBER(ww_dense_args, grad_input),
    [GRAD_WEIGHT] = MEMBER(ww_dense_args, grad_weight),
    [GRAD_BIAS] = MEMBER(ww_dense_args, grad_bias),
};

static const double ROUNDING[] = {[WW_F32] = 0, [WW_F16] = 0x1p-11, [WW_BF16] = 0x1p-8};

typedef struct Layer {
    ww_dense_args shape; /* without pointers */
    bool is_left_out[NAME_COUNT];
    Array arrays[NAME_COUNT], workspace;
    double *expected[NAME_COUNT];
} Layer;

static inline void layer_create(Layer *layer, int64_t offset)
{
    const ww_dense_args *shape = &layer->shape;
    int64_t in = shape->rows * shape->inputs;
    int64_t out = shape->rows * shape->outputs;
    int64_t weights = shape->inputs * shape->outputs;
    const int64_t counts[] = {in,  weights, shape->outputs, out,           out, in, out,
                              out, in,      weights,        shape->outputs};
    for (Name name = 0; name < NAME_COUNT; name++) {
        bool is_parameter_gradient = name >= GRAD_WEIGHT;
        bool is_read = name < BEFORE || (is_parameter_gradient && shape->accumulate);
        layer->arrays[name] = (is_read ? array_random : array_of_nan)(
            is_parameter_gradient ? WW_F32 : shape->type, counts[name], offset);
        layer->expected[name] = doubles(counts[name]);
    }
    layer->is_left_out[PREVIOUS] = !shape->previous_activation;
    layer->workspace = workspace_of(ww_dense_workspace_bytes(shape), offset);
}

static inline void layer_free(Layer *layer)
{
    arrays_free(layer->arrays, layer->expected, NAME_COUNT);
    array_free(&layer->workspace);
}

static inline ww_dense_args args_of(const Layer *layer, bool is_on_device)
{
    ww_dense_args args = layer->shape;
    point_members(&args, MEMBERS, layer->arrays, layer->is_left_out, NAME_COUNT, is_on_device);
    return args;
}

static inline double reference_loss(void *context)
{
    Layer *layer = context;
    ww_dense_args args = args_of(layer, false);
    reference_dense_forward(&args, layer->expected[BEFORE], layer->expected[OUTPUT]);
    return weighted_loss(layer->expected[OUTPUT], args.grad_output, layer->arrays[OUTPUT].count);
}

static inline void reference_gradients(Layer *layer)
{
    ww_dense_args args = args_of(layer, false);
    reference_dense_backward(&args, layer->expected[BEFORE], layer->expected[GRAD_INPUT],
                             layer->expected[GRAD_WEIGHT], layer->expected[GRAD_BIAS]);
}

/* The inputs are exact in every type, but a gradient that has passed through a curve is rounded on
 * its way into a product, and those errors add up as a random walk does. */
static inline double gradient_error(const ww_dense_args *shape, int64_t terms)
{
    bool is_rounded = shape->activation > WW_RELU && !shape->grad_output_has_slope;
    double each = shape->tf32 && shape->type == WW_F32 ? 0x1p-10 : ROUNDING[shape->type];
    return 2e-5 + (is_rounded ? each * sqrt((double)terms) : 0);
}

static inline void check_gradients(Layer *layer)
{
    reference_gradients(layer);
    const ww_dense_args *shape = &layer->shape;
    for (Name name = GRAD_INPUT; name < NAME_COUNT; name++) {
        Array *array = &layer->arrays[name];
        for (int64_t i = 0; name != GRAD_INPUT && shape->accumulate && i < array->count; i++) {
            layer->expected[name][i] += array->host[i];
        }
        int64_t terms = name == GRAD_INPUT ? shape->outputs : shape->rows;
        if (!layer->is_left_out[name]) {
            assert_array_close(MEMBERS[name].name, array, layer->expected[name],
                               name == GRAD_BIAS ? 2e-5 : gradient_error(shape, terms));
        }
    }
}

typedef struct Group {
    Layer layers[MAX_GROUP_LAYERS + 2];
    ww_dense_args args[MAX_GROUP_LAYERS + 2];
    int count;
} Group;

static inline void add_to_group(Group *group, ww_dense_args shape, int64_t offset)
{
    Layer *layer = &group->layers[group->count];
    *layer = (Layer){.shape = shape};
    layer->shape.weight_is_transposed = random_between(0, 1);
    layer->shape.accumulate = random_between(0, 1);
    layer->is_left_out[GRAD_INPUT] = true;
    layer->is_left_out[GRAD_BIAS] = !random_between(0, 3);
    layer_create(layer, offset);
    group->args[group->count++] = args_of(layer, true);
}

static inline void check_group(Group *group, Array *workspace)
{
    for (int i = 0; i < group->count; i++) {
        check_gradients(&group->layers[i]);
        layer_free(&group->layers[i]);
    }
    array_free(workspace);
}
