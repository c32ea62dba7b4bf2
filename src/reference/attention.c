#include "reference/attention.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One query of one head. Key j and its value start at first_key + j * key_step. */
typedef struct Row {
    int64_t query, first_key, key_step;
    int64_t seen; /* how many keys */
} Row;

static double scale_of(const ww_attention_args *args)
{
    return args->scale == 0 ? 1 / sqrt((double)args->head_size) : args->scale;
}

/* The rows are numbered as `log_sum_exp` is. */
static Row row_at(const ww_attention_args *args, const int32_t *key_lengths, int64_t number)
{
    int64_t token = number % args->queries;
    int64_t head = number / args->queries % args->heads;
    int64_t sequence = number / args->queries / args->heads;
    int64_t width = args->heads * args->head_size;
    int64_t seen = args->is_causal ? token + 1 + args->keys - args->queries : args->keys;
    if (key_lengths && key_lengths[sequence] < seen) {
        seen = key_lengths[sequence];
    }
    return (Row){.query = (sequence * args->queries + token) * width + head * args->head_size,
                 .first_key = sequence * args->keys * width + head * args->head_size,
                 .key_step = width,
                 .seen = seen};
}

static double dot(const float *a, const float *b, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += (double)a[i] * b[i];
    }
    return sum;
}

static void add_multiple(double *to, double factor, const float *from, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        to[i] += factor * from[i];
    }
}

/* Gives the weight of each key that the row sees, and returns its log_sum_exp. */
static double weigh_keys(const ww_attention_args *args, AttentionInputs inputs, Row row,
                         double *weights)
{
    double peak = -INFINITY;
    for (int64_t j = 0; j < row.seen; j++) {
        const float *key = inputs.key + row.first_key + j * row.key_step;
        weights[j] = scale_of(args) * dot(inputs.query + row.query, key, args->head_size);
        peak = fmax(peak, weights[j]);
    }
    double total = 0;
    for (int64_t j = 0; j < row.seen; j++) {
        weights[j] = exp(weights[j] - peak);
        total += weights[j];
    }
    for (int64_t j = 0; j < row.seen; j++) {
        weights[j] /= total;
    }
    return (peak + log(total)) / log(2);
}

static void clear(const ww_attention_args *args, double *array, int64_t tokens)
{
    memset(array, 0,
           (size_t)(args->batch * tokens * args->heads * args->head_size) * sizeof *array);
}

void reference_attention_forward(const ww_attention_args *args, AttentionInputs inputs,
                                 double *output, double *log_sum_exp)
{
    double *weights = calloc((size_t)args->keys + 1, sizeof *weights);
    clear(args, output, args->queries);
    for (int64_t number = 0; number < args->batch * args->heads * args->queries; number++) {
        Row row = row_at(args, inputs.key_lengths, number);
        double logarithm = weigh_keys(args, inputs, row, weights);
        if (log_sum_exp) {
            log_sum_exp[number] = logarithm;
        }
        for (int64_t j = 0; j < row.seen; j++) {
            const float *value = inputs.value + row.first_key + j * row.key_step;
            add_multiple(output + row.query, weights[j], value, args->head_size);
        }
    }
    free(weights);
}

void reference_attention_backward(const ww_attention_args *args, AttentionInputs inputs,
                                  const float *grad_output, AttentionGradients gradients)
{
    int64_t size = args->head_size;
    double *weights = calloc((size_t)args->keys + 1, sizeof *weights);
    double *grad_weights = calloc((size_t)args->keys + 1, sizeof *grad_weights);
    clear(args, gradients.query, args->queries);
    clear(args, gradients.key, args->keys);
    clear(args, gradients.value, args->keys);
    for (int64_t number = 0; number < args->batch * args->heads * args->queries; number++) {
        Row row = row_at(args, inputs.key_lengths, number);
        weigh_keys(args, inputs, row, weights);
        double mean = 0;
        for (int64_t j = 0; j < row.seen; j++) {
            int64_t key = row.first_key + j * row.key_step;
            grad_weights[j] = dot(grad_output + row.query, inputs.value + key, size);
            mean += weights[j] * grad_weights[j];
        }
        for (int64_t j = 0; j < row.seen; j++) {
            int64_t key = row.first_key + j * row.key_step;
            double grad_product = scale_of(args) * weights[j] * (grad_weights[j] - mean);
            add_multiple(gradients.query + row.query, grad_product, inputs.key + key, size);
            add_multiple(gradients.key + key, grad_product, inputs.query + row.query, size);
            add_multiple(gradients.value + key, weights[j], grad_output + row.query, size);
        }
    }
    free(weights);
    free(grad_weights);
}
