/* A recurrent layer. Each example starts from a state of zeros. */
#include "models/layers.h"
#include "models/pass.h"

#include <math.h>
#include <warpwise/gru.h>

enum { INPUT_WEIGHT, HIDDEN_WEIGHT, INPUT_BIAS, HIDDEN_BIAS };

static ww_gru_args arguments_of(Pass *pass, Layer *layer)
{
    return (ww_gru_args){
        .type = pass->model->type,
        .tf32 = pass->model->config.precision == WW_PRECISION_TF32,
        .steps = pass->length,
        .batch = pass->batch,
        .inputs = features_of(layer->input),
        .hidden = features_of(layer),
        .batch_major = true,
        .input = output_of(pass, layer->input),
        .input_weight = weights_of(pass, layer->parameters[INPUT_WEIGHT]),
        .hidden_weight = weights_of(pass, layer->parameters[HIDDEN_WEIGHT]),
        .input_bias = weights_of(pass, layer->parameters[INPUT_BIAS]),
        .hidden_bias = weights_of(pass, layer->parameters[HIDDEN_BIAS]),
        .output = use(pass, layer->now.output),
        .saved = use(pass, layer->now.saved),
        .accumulate = pass->part > 0,
    };
}

static void forward(Pass *pass, Layer *layer)
{
    layer->now.output = new_like(pass, layer);
    if (is_training(pass)) {
        int64_t elements = WW_GRU_SAVED * rows_of(pass, layer) * features_of(layer);
        layer->now.saved = new_slot(pass, (size_t)elements * ww_type_bytes(pass->model->type));
    }
    ww_gru_args args = arguments_of(pass, layer);
    RUN_WITH(pass, ww_gru_forward, ww_gru_workspace_bytes, &args);
}

static void backward(Pass *pass, Layer *layer)
{
    ww_gru_args args = arguments_of(pass, layer);
    args.grad_output = use(pass, layer->now.gradient);
    args.grad_input = new_gradient(pass, layer->input);
    args.grad_input_weight = gradient_of(pass, layer->parameters[INPUT_WEIGHT]);
    args.grad_hidden_weight = gradient_of(pass, layer->parameters[HIDDEN_WEIGHT]);
    args.grad_input_bias = gradient_of(pass, layer->parameters[INPUT_BIAS]);
    args.grad_hidden_bias = gradient_of(pass, layer->parameters[HIDDEN_BIAS]);
    RUN_WITH(pass, ww_gru_backward, ww_gru_workspace_bytes, &args);
}

static const LayerKind gru = {forward, backward};

Layer *add_gru(Network *network, const char *name, Layer *input)
{
    Layer *layer = network_add_layer(network, &gru, name, input);
    int64_t width = features_of(layer);
    ParameterPlan weight = {PARAMETER_MATRIX, {3 * width, width}};
    weight.deviation = 1 / sqrtf(3.0f * (float)width);
    ParameterPlan bias = {PARAMETER_VECTOR, {3 * width}};
    layer->parameters[INPUT_WEIGHT] = network_add_parameter(network, layer, "weight_ih", weight);
    layer->parameters[HIDDEN_WEIGHT] = network_add_parameter(network, layer, "weight_hh", weight);
    layer->parameters[INPUT_BIAS] = network_add_parameter(network, layer, "bias_ih", bias);
    layer->parameters[HIDDEN_BIAS] = network_add_parameter(network, layer, "bias_hh", bias);
    return layer;
}
