#include "reference/generation.h"
#include "reference/reference.h"

#include <math.h>
#include <stdlib.h>

static double optional(const void *floats, int64_t index)
{
    return floats ? ((const float *)floats)[index] : 0;
}

static void normalise(const ww_decode_args *args, ww_decode_layer norm, const double *input,
                      double *output)
{
    double mean = 0;
    double variance = 0;
    for (int64_t i = 0; i < args->width; i++) {
        mean += input[i] / (double)args->width;
    }
    for (int64_t i = 0; i < args->width; i++) {
        variance += (input[i] - mean) * (input[i] - mean) / (double)args->width;
    }
    double deviation = sqrt(variance + (args->epsilon > 0 ? args->epsilon : WW_LAYER_NORM_EPSILON));
    const float *weight = norm.weight;
    for (int64_t i = 0; i < args->width; i++) {
        output[i] = (input[i] - mean) / deviation * weight[i] + optional(norm.bias, i);
    }
}

static void add_dense(ww_decode_layer layer, const double *input, int64_t inputs, double *output,
                      int64_t outputs)
{
    const float *weight = layer.weight;
    for (int64_t column = 0; column < outputs; column++) {
        output[column] += optional(layer.bias, column);
    }
    for (int64_t i = 0; i < inputs; i++) {
        for (int64_t column = 0; column < outputs; column++) {
            output[column] += input[i] * weight[i * outputs + column];
        }
    }
}

static void dense(ww_decode_layer layer, const double *input, int64_t inputs, double *output,
                  int64_t outputs)
{
    for (int64_t column = 0; column < outputs; column++) {
        output[column] = 0;
    }
    add_dense(layer, input, inputs, output, outputs);
}

/* `qkv` starts at one head's first query. `weights` is scratch for position + 1 numbers. */
static void attend(const ww_decode_args *args, const double *qkv, int64_t position, double *weights,
                   double *output)
{
    int64_t size = args->width / args->heads;
    int64_t stride = 3 * args->width;
    double peak = -INFINITY;
    for (int64_t key = 0; key <= position; key++) {
        double dot = 0;
        for (int64_t i = 0; i < size; i++) {
            dot += qkv[position * stride + i] * qkv[key * stride + args->width + i];
        }
        weights[key] = dot / sqrt((double)size);
        peak = fmax(peak, weights[key]);
    }
    double total = 0;
    for (int64_t key = 0; key <= position; key++) {
        weights[key] = exp(weights[key] - peak);
        total += weights[key];
    }
    for (int64_t i = 0; i < size; i++) {
        output[i] = 0;
        for (int64_t key = 0; key <= position; key++) {
            output[i] += weights[key] / total * qkv[key * stride + 2 * args->width + i];
        }
    }
}

typedef struct Vectors {
    double *residual, *inner; /* a width each */
    double *longer;           /* as many as the hidden layer or the text has */
} Vectors;

static void run_block(const ww_decode_args *args, const ww_decode_block *block, Vectors v,
                      double *qkv, int64_t position)
{
    int64_t width = args->width;
    normalise(args, block->attention_norm, v.residual, v.inner);
    dense(block->qkv, v.inner, width, qkv + position * 3 * width, 3 * width);
    for (int64_t first = 0; first < width; first += width / args->heads) {
        attend(args, qkv + first, position, v.longer, v.inner + first);
    }
    add_dense(block->out, v.inner, width, v.residual, width);

    normalise(args, block->mlp_norm, v.residual, v.inner);
    dense(block->up, v.inner, width, v.longer, args->hidden);
    for (int64_t i = 0; i < args->hidden; i++) {
        v.longer[i] = reference_activation(WW_GELU, v.longer[i]);
    }
    add_dense(block->down, v.longer, args->hidden, v.residual, width);
}

bool reference_gpt(const ww_decode_args *args, const int32_t *tokens, int64_t count, double *logits,
                   double *qkv)
{
    int64_t width = args->width;
    double *memory = calloc((size_t)(2 * width + args->hidden + count), sizeof *memory);
    if (!memory) {
        return false;
    }
    Vectors v = {memory, memory + width, memory + 2 * width};
    const float *table = args->token_table;
    const float *places = args->position_table;
    for (int64_t position = 0; position < count; position++) {
        int32_t token = tokens[position];
        for (int64_t i = 0; i < width; i++) {
            v.residual[i] = token >= 0 && token < args->vocabulary ? table[token * width + i] : 0;
            v.residual[i] += places[position * width + i];
        }
        for (int64_t block = 0; block < args->depth; block++) {
            run_block(args, &args->blocks[block], v, qkv + block * count * 3 * width, position);
        }
        normalise(args, args->final_norm, v.residual, v.inner);
        for (int64_t next = 0; next < args->vocabulary; next++) {
            dense((ww_decode_layer){table + next * width}, v.inner, width,
                  &logits[position * args->vocabulary + next], 1);
        }
    }
    free(memory);
    return true;
}
