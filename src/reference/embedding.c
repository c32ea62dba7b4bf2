#include "reference/parameters.h"

#include <math.h>

static int64_t position_of(const ww_embedding_args *args, int64_t token)
{
    int64_t first = args->first_position + (args->device_position ? *args->device_position : 0);
    return first + (args->sequence ? token % args->sequence : token);
}

static bool has_word(const ww_embedding_args *args, int64_t id)
{
    return id >= 0 && id < args->vocabulary;
}

static bool has_position(const ww_embedding_args *args, int64_t position)
{
    return args->positions == WW_LEARNED_POSITIONS && position >= 0 &&
           position < args->position_rows;
}

static double scale_of(const ww_embedding_args *args)
{
    return args->scale == 0 ? 1 : args->scale;
}

double reference_embedding_element(const ww_embedding_args *args, int64_t token, int64_t column)
{
    const float *table = args->table;
    const float *position_table = args->position_table;
    int64_t id = args->ids[token];
    int64_t position = position_of(args, token);
    double word = has_word(args, id) ? scale_of(args) * table[id * args->width + column] : 0;
    if (args->positions == WW_SINUSOIDAL_POSITIONS) {
        double exponent = (double)(column - column % 2) / (double)args->width;
        double angle = (double)position / pow(10000, exponent);
        return word + (column % 2 ? cos(angle) : sin(angle));
    }
    return word +
           (has_position(args, position) ? position_table[position * args->width + column] : 0);
}

void reference_embedding_forward(const ww_embedding_args *args, double *output)
{
    for (int64_t i = 0; i < args->tokens * args->width; i++) {
        output[i] = reference_embedding_element(args, i / args->width, i % args->width);
    }
}

void reference_embedding_backward(const ww_embedding_args *args, double *grad_table,
                                  double *grad_position_table)
{
    const float *grad_output = args->grad_output;
    int64_t width = args->width;
    bool keeps_table = args->accumulate || args->accumulate_table;
    for (int64_t i = 0; !keeps_table && i < args->vocabulary * width; i++) {
        grad_table[i] = 0;
    }
    for (int64_t i = 0; !args->accumulate && width && has_position(args, i / width); i++) {
        grad_position_table[i] = 0;
    }
    for (int64_t token = 0; token < args->tokens; token++) {
        const float *row = &grad_output[token * width];
        int64_t id = args->ids[token];
        int64_t position = position_of(args, token);
        for (int64_t column = 0; has_word(args, id) && column < width; column++) {
            grad_table[id * width + column] += scale_of(args) * row[column];
        }
        for (int64_t column = 0; has_position(args, position) && column < width; column++) {
            grad_position_table[position * width + column] += row[column];
        }
    }
}
