#include "models/network.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    /* Bounds on what an architecture adds for each of `config.layers`, and once more beside. */
    MOST_LAYERS_EACH = 12,
    MOST_PARAMETERS_EACH = 12,
    PARAMETER_ALIGNMENT = 64, /* elements: a line of 128 bytes in a 16-bit type */
};

/* These are weak, so that a program can link the one architecture that it trains, and need not
 * wait for the others' kernels to compile. */
extern const Architecture mlp_architecture __attribute__((weak));
extern const Architecture cnn_architecture __attribute__((weak));
extern const Architecture gru_architecture __attribute__((weak));
extern const Architecture gpt_architecture __attribute__((weak));
extern const Architecture encoder_architecture __attribute__((weak));

const Architecture *architecture_of(ww_model_kind kind)
{
    const Architecture *all[] = {
        [WW_MLP] = &mlp_architecture,         [WW_CNN] = &cnn_architecture,
        [WW_GRU] = &gru_architecture,         [WW_GPT] = &gpt_architecture,
        [WW_ENCODER] = &encoder_architecture,
    };
    return all[kind];
}

Layer *network_add_layer(Network *network, const LayerKind *kind, const char *name, Layer *input)
{
    Layer *layer = &network->layers[network->count++];
    *layer = (Layer){.kind = kind, .input = input};
    if (input) {
        layer->shape = input->shape;
    }
    snprintf(layer->name, sizeof layer->name, "%s%s", network->scope, name);
    return layer;
}

const Parameter *network_add_parameter(Network *network, const Layer *layer, const char *name,
                                       ParameterPlan plan)
{
    ww_model *model = network->model;
    Parameter *parameter = &model->parameters[model->parameter_count++];
    *parameter = (Parameter){.kind = plan.kind, .mean = plan.mean, .deviation = plan.deviation};
    snprintf(parameter->name, sizeof parameter->name, "%s%s%s", layer ? layer->name : "",
             layer ? "." : "", name);

    ww_parameter *about = &parameter->about;
    *about = (ww_parameter){parameter->name, .count = 1};
    about->is_trained = plan.kind != PARAMETER_STATISTIC;
    for (; about->rank < 4 && plan.shape[about->rank]; about->rank++) {
        about->shape[about->rank] = plan.shape[about->rank];
        about->count *= plan.shape[about->rank];
    }
    int64_t rows = plan.shape[0];
    int64_t stored = plan.pads_rows ? about->count / rows * padded_rows(rows) : about->count;
    parameter->padded_count = ww_ceil_div(stored, PARAMETER_ALIGNMENT) * PARAMETER_ALIGNMENT;
    return parameter;
}

/* Puts the parameters of one kind side by side from `offset` on, and returns where they end. */
static int64_t lay_out(ww_model *model, ParameterKind kind, int64_t offset)
{
    for (int i = 0; i < model->parameter_count; i++) {
        if (model->parameters[i].kind == kind) {
            model->parameters[i].offset = offset;
            offset += model->parameters[i].padded_count;
        }
    }
    return offset;
}

static ww_status make_room(ww_model *model)
{
    size_t groups = (size_t)model->config.layers + 1;
    model->network = calloc(1, sizeof *model->network);
    model->parameters = calloc(groups * MOST_PARAMETERS_EACH, sizeof(Parameter));
    if (model->network) {
        model->network->layers = calloc(groups * MOST_LAYERS_EACH, sizeof(Layer));
    }
    return check_host_memory(model->network && model->network->layers && model->parameters);
}

ww_status network_build(ww_model *model)
{
    if (!model->network) {
        WW_TRY(make_room(model));
    }
    Network *network = model->network;
    *network = (Network){.model = model, .config = &model->config, .layers = network->layers};
    model->parameter_count = 0;
    architecture_of(model->config.model)->build(network);

    model->vectors_end = lay_out(model, PARAMETER_VECTOR, 0);
    model->trained_end = lay_out(model, PARAMETER_MATRIX, model->vectors_end);
    model->statistics_end = lay_out(model, PARAMETER_STATISTIC, model->trained_end);
    return WW_SUCCESS;
}

int64_t matrices_before(const ww_model *model, int layer)
{
    int64_t end = model->vectors_end;
    for (int i = layer - 1; i >= 0 && end == model->vectors_end; i--) {
        const Layer *earlier = &model->network->layers[i];
        for (int p = 0; p < LAYER_PARAMETERS; p++) {
            const Parameter *parameter = earlier->parameters[p];
            if (parameter && parameter->kind == PARAMETER_MATRIX) {
                end = ww_max(end, parameter->offset + parameter->padded_count);
            }
        }
    }
    return layer == model->network->count ? model->trained_end : end;
}

void network_destroy(Network *network)
{
    if (network) {
        free(network->layers);
        free(network);
    }
}
