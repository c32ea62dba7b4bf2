/* An MLP of any depth in plain C and double precision, one example at a time. */
#pragma once

#include "pictures.h"

enum { MAX_LAYERS = 9 };

/* All the parameters are one array: each layer's weights, inputs x outputs, and then its bias. */
typedef struct Layout {
    int layers;
    long sizes[MAX_LAYERS + 1]; /* layer l takes sizes[l] numbers, and gives sizes[l + 1] */
    long weight_at[MAX_LAYERS], bias_at[MAX_LAYERS];
    long count;
    ww_activation activation; /* WW_RELU or WW_GELU, after each layer but the last */
    float mean, scale;        /* a pixel enters as (pixel - mean) scale */
} Layout;

static inline Layout lay_out(long inputs, long width, int hidden_layers, ww_activation activation)
{
    Layout layout = {hidden_layers + 1, {inputs}, {0}, {0}, 0, activation, PIXEL_MEAN, PIXEL_SCALE};
    for (int l = 0; l < layout.layers; l++) {
        layout.sizes[l + 1] = l < hidden_layers ? width : (long)CLASSES;
        layout.weight_at[l] = layout.count;
        layout.bias_at[l] = layout.count + layout.sizes[l] * layout.sizes[l + 1];
        layout.count = layout.bias_at[l] + layout.sizes[l + 1];
    }
    return layout;
}

/* A variance of 2 / inputs keeps the activations at one size from layer to layer. The last layer
 * starts smaller, so that the first answers are unsure. */
static inline float *first_parameters(const Layout *layout)
{
    float *parameters = (float *)host_allocate((size_t)layout->count, sizeof(float));
    uint64_t random = 3;
    for (int l = 0; l < layout->layers; l++) {
        double bound = sqrt((l + 1 < layout->layers ? 6 : 0.75) / (double)layout->sizes[l]);
        for (long i = layout->weight_at[l]; i < layout->bias_at[l]; i++) {
            parameters[i] = (float)(bound * (2 * next_uniform(&random) - 1));
        }
    }
    return parameters;
}

static inline double plain_activate(ww_activation activation, double z, double *slope)
{
    if (activation == WW_RELU) {
        *slope = z > 0;
        return fmax(z, 0);
    }
    const double root = sqrt(2 / M_PI);
    double t = tanh(root * (z + 0.044715 * z * z * z));
    *slope = (1 + t) / 2 + z * (1 - t * t) * root * (1 + 3 * 0.044715 * z * z) / 2;
    return z * (1 + t) / 2;
}

/* What one example leaves behind: each layer's input, and the slope of the activation there. After
 * the last layer come the probabilities. */
typedef struct Trace {
    double *values[MAX_LAYERS + 1], *slopes[MAX_LAYERS + 1];
} Trace;

static inline Trace plain_forward(const Layout *layout, const float *parameters,
                                  const uint8_t *pixels)
{
    Trace trace = {{0}};
    for (int l = 0; l <= MAX_LAYERS; l++) {
        trace.values[l] = (double *)host_allocate((size_t)layout->sizes[l], sizeof(double));
        trace.slopes[l] = (double *)host_allocate((size_t)layout->sizes[l], sizeof(double));
    }
    for (long i = 0; i < layout->sizes[0]; i++) {
        trace.values[0][i] = ((double)pixels[i] - layout->mean) * layout->scale;
    }
    for (int l = 0; l < layout->layers; l++) {
        long outputs = layout->sizes[l + 1];
        double *z = trace.values[l + 1];
        for (long i = 0; i < layout->sizes[l]; i++) {
            for (long j = 0; j < outputs; j++) {
                z[j] += trace.values[l][i] * parameters[layout->weight_at[l] + i * outputs + j];
            }
        }
        for (long j = 0; j < outputs; j++) {
            z[j] += parameters[layout->bias_at[l] + j];
            if (l + 1 < layout->layers) {
                z[j] = plain_activate(layout->activation, z[j], &trace.slopes[l + 1][j]);
            }
        }
    }
    plain_softmax(trace.values[layout->layers], CLASSES);
    return trace;
}

/* Adds `share` of the example's gradient. Each layer's input is replaced by its gradient. */
static inline void plain_backward(const Layout *layout, const float *parameters, Trace *trace,
                                  int label, double share, double *gradient)
{
    trace->values[layout->layers][label] -= 1;
    for (int l = layout->layers - 1; l >= 0; l--) {
        long outputs = layout->sizes[l + 1];
        const double *grad_z = trace->values[l + 1];
        for (long j = 0; j < outputs; j++) {
            gradient[layout->bias_at[l] + j] += share * grad_z[j];
        }
        for (long i = 0; i < layout->sizes[l]; i++) {
            long row = layout->weight_at[l] + i * outputs;
            double input = trace->values[l][i];
            double grad_input = 0;
            for (long j = 0; j < outputs; j++) {
                gradient[row + j] += share * input * grad_z[j];
                grad_input += parameters[row + j] * grad_z[j];
            }
            trace->values[l][i] = grad_input * trace->slopes[l][i];
        }
    }
}

static inline void trace_destroy(const Trace *trace)
{
    for (int l = 0; l <= MAX_LAYERS; l++) {
        free(trace->values[l]);
        free(trace->slopes[l]);
    }
}

/* The mean loss of some examples, and its gradient, which the caller frees. */
typedef struct Reference {
    double loss;
    double *gradient;
} Reference;

static inline Reference plain_gradient(const Layout *layout, const float *parameters,
                                       const Examples *examples, long count)
{
    Reference result = {0, (double *)host_allocate((size_t)layout->count, sizeof(double))};
    for (long i = 0; i < count; i++) {
        const uint8_t *pixels = (const uint8_t *)examples->values + i * layout->sizes[0];
        int label = examples->labels[i];
        Trace trace = plain_forward(layout, parameters, pixels);
        result.loss -= log(trace.values[layout->layers][label]) / (double)count;
        plain_backward(layout, parameters, &trace, label, 1 / (double)count, result.gradient);
        trace_destroy(&trace);
    }
    return result;
}
