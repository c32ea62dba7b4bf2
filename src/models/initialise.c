/* A new model's parameters. They are drawn on the host, and so are the same on every card. */
#include "models/dataset.h"
#include "models/model.h"

#include <math.h>
#include <stdlib.h>

/* Enough values to know a mean and a deviation to three digits. */
enum { MOST_SAMPLED_VALUES = 1 << 22, LEAST_SAMPLED_EXAMPLES = 1 << 12 };

/* The sum of four uniform numbers is close enough to a normal one, has no far outliers, and takes
 * no logarithm. */
static float nearly_normal(uint64_t bits)
{
    const float half_range = 2 * 65535.0f;
    const float deviation = 37837.2f; /* 65536 sqrt(4 / 12) */
    int sum = 0;
    for (int i = 0; i < 4; i++) {
        sum += (int)(bits >> 16 * i & 0xffff);
    }
    return ((float)sum - half_range) * (1 / deviation);
}

static ww_status draw_parameter(ww_model *model, int index, float *values)
{
    const Parameter *parameter = &model->parameters[index];
    uint64_t seed = mix_seed((uint64_t)model->config.seed, index);
    for (int64_t i = 0; i < parameter->about.count; i++) {
        values[i] = parameter->mean + parameter->deviation * nearly_normal(mix_seed(seed, i));
    }
    return ww_model_write(model, parameter->name, values, parameter->about.count);
}

static double value_at(const ww_dataset *data, int64_t i)
{
    const void *values = data->training.values;
    return data->kind == DATA_PIXELS ? ((const uint8_t *)values)[i] : ((const float *)values)[i];
}

static int64_t example_length(const ww_dataset *data)
{
    return data->height * data->width * data->channels;
}

typedef struct Moments {
    double mean, mean_square;
} Moments;

/* Of a channel's distances from `centre`, in one example of every `every`. */
static Moments moments_about(double centre, const ww_dataset *data, int64_t channel, int64_t every)
{
    int64_t length = example_length(data);
    double sum = 0;
    double squares = 0;
    int64_t count = 0;
    for (int64_t start = 0; start < data->training.count * length; start += every * length) {
        for (int64_t i = channel; i < length; i += data->channels) {
            double distance = value_at(data, start + i) - centre;
            sum += distance;
            squares += distance * distance;
            count++;
        }
    }
    double divisor = (double)ww_max(count, 1);
    return (Moments){sum / divisor, squares / divisor};
}

/* Two passes keep a large mean from swallowing a small spread. A constant gets a scale of zero: its
 * weights never learn, and would turn any other value that came later into noise. */
static void measure_channel(const ww_dataset *data, int64_t channel, int64_t every, float *mean,
                            float *scale)
{
    double centre = moments_about(0, data, channel, every).mean;
    double variance = moments_about(centre, data, channel, every).mean_square;
    *mean = (float)centre;
    *scale = variance > 1e-60 ? (float)(1 / sqrt(variance)) : 0;
}

static ww_status standardise_by(ww_model *model, const ww_dataset *data)
{
    int64_t channels = data->channels;
    float *means = malloc(2 * (size_t)channels * sizeof *means);
    if (!means) {
        return check_host_memory(false);
    }
    float *scales = means + channels;
    int64_t sampled = ww_max(LEAST_SAMPLED_EXAMPLES, MOST_SAMPLED_VALUES / example_length(data));
    int64_t every = ww_max(1, data->training.count / sampled);
    for (int64_t channel = 0; channel < channels; channel++) {
        measure_channel(data, channel, every, &means[channel], &scales[channel]);
        if (scales[channel] == 0 && every > 1) { /* The sample may have missed a rare value. */
            measure_channel(data, channel, 1, &means[channel], &scales[channel]);
        }
    }
    ww_status status = ww_model_write(model, "input.mean", means, channels);
    status = status ? status : ww_model_write(model, "input.scale", scales, channels);
    free(means);
    return status;
}

ww_status model_initialise(ww_model *model, const ww_dataset *data)
{
    float *values = malloc((size_t)model_largest_count(model) * sizeof *values);
    if (!values) {
        return check_host_memory(false);
    }
    ww_status status = WW_SUCCESS;
    for (int i = 0; status == WW_SUCCESS && i < model->parameter_count; i++) {
        status = draw_parameter(model, i, values);
    }
    free(values);
    if (status == WW_SUCCESS && data && model_find(model, "input.mean")) {
        status = standardise_by(model, data);
    }
    return status;
}
