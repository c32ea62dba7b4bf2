/* Two checks of the wiring. Both use a tiny encoder, whatever the lesson's sizes. */
#pragma once

#include "encoder.h"

enum { CHECK_TEXTS = 2, CHECK_LENGTH = 4 };

static double loss_at(Encoder *encoder, const float *parameters)
{
    set_parameters(&encoder->net, parameters);
    forward(encoder);
    return take_metrics(&encoder->net).loss;
}

static void scale_to_length_one(float *values, long count)
{
    double squares = 0;
    for (long i = 0; i < count; i++) {
        squares += (double)values[i] * values[i];
    }
    for (long i = 0; squares > 0 && i < count; i++) {
        values[i] /= (float)sqrt(squares);
    }
}

/* Along the gradient the loss changes enough to show in fp32. The random part catches what the
 * gradient has left out. The caller frees the direction. */
static float *direction_near(const float *gradient, long count)
{
    float *direction = host_allocate((size_t)count, sizeof(float));
    float *random = host_allocate((size_t)count, sizeof(float));
    memcpy(direction, gradient, (size_t)count * sizeof(float));
    fill_random(random, (size_t)count, 7);
    scale_to_length_one(direction, count);
    scale_to_length_one(random, count);
    for (long i = 0; i < count; i++) {
        direction[i] += random[i];
    }
    free(random);
    return direction;
}

/* Moves one whole array a little, both ways. The loss must change as the gradient foretells. */
static bool has_right_slope(Encoder *encoder, const float *parameters, const float *gradient,
                            const ww_parameter *array, long first)
{
    const float step = 0.004f;
    size_t bytes = (size_t)encoder->net.count * sizeof(float);
    float *moved = memcpy(host_allocate(bytes, 1), parameters, bytes);
    float *direction = direction_near(gradient + first, array->count);
    double measured = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        for (long i = 0; i < array->count; i++) {
            moved[first + i] = parameters[first + i] + (float)sign * step * direction[i];
        }
        measured += sign * loss_at(encoder, moved) / (2 * step);
    }
    double foretold = 0;
    for (long i = 0; i < array->count; i++) {
        foretold += (double)gradient[first + i] * direction[i];
    }
    free(moved);
    free(direction);
    double tolerance = 0.01 * fabs(foretold) + 2e-4;
    char what[100];
    snprintf(what, sizeof what, "the loss's measured slope along %s", array->name);
    return is_between(what, measured, foretold - tolerance, foretold + tolerance);
}

/* The first text has two tokens, and `padding` twice. The second has four. */
static void load_texts(const Transformer *net, int32_t padding)
{
    const int32_t tokens[CHECK_TEXTS][CHECK_LENGTH] = {{1, 2, padding, padding}, {3, 1, 4, 1}};
    const int32_t lengths[CHECK_TEXTS] = {2, 4};
    const int32_t labels[CHECK_TEXTS] = {0, 2};
    CHECK(cudaMemcpy(net->tokens, tokens, sizeof tokens, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(net->lengths, lengths, sizeof lengths, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(net->labels, labels, sizeof labels, cudaMemcpyHostToDevice));
}

/* Whatever stands in the padding, the loss must be the same, to the bit. */
static bool ignores_padding(Encoder *encoder, const float *parameters)
{
    load_texts(&encoder->net, -1);
    double loss = loss_at(encoder, parameters);
    load_texts(&encoder->net, 5);
    return is_between("the loss with other padding", loss_at(encoder, parameters), loss, loss);
}

/* A new model's branches add next to nothing, which would hide their mistakes. */
static float *stirred_parameters(const ww_model *model)
{
    float *parameters = read_all(model, ww_model_read);
    uint64_t random = 3;
    for (long i = 0, count = place_of(model, NULL); i < count; i++) {
        parameters[i] += (float)(0.6 * next_uniform(&random) - 0.3);
    }
    return parameters;
}

static bool is_wired_right(ww_config config, Parts parts)
{
    config.width = 16;
    config.heads = 2;
    config.layers = config.layers > 1 ? 2 : 1;
    config.context = CHECK_LENGTH;
    config.batch = CHECK_TEXTS;
    config.vocabulary = 6;
    config.classes = 3;
    ww_model *model = NULL;
    LIBRARY(ww_model_create(&config, NULL, &model));
    float *parameters = stirred_parameters(model);
    Encoder *encoder = encoder_create(model, config, parameters, parts);

    bool is_right = ignores_padding(encoder, parameters);
    backward(encoder);
    float *gradient = host_copy_of(encoder->net.gradient, encoder->net.count, sizeof(float));
    for (int i = 0; ww_model_parameter(model, i); i++) {
        const ww_parameter *array = ww_model_parameter(model, i);
        long first = place_of(model, array->name);
        is_right &= has_right_slope(encoder, parameters, gradient, array, first);
    }
    free(gradient);
    free(parameters);
    encoder_destroy(encoder);
    ww_model_destroy(model);
    return is_right;
}
