/* Every pass goes through the rows in order, with all the channels at once, as memory has them. */
#include "reference/batch_norm.h"

#include <math.h>
#include <stdlib.h>

typedef struct Channel {
    double weight, bias;
    double mean, variance, inverse_deviation;
    double grad_weight, grad_bias;
} Channel;

static double element(const void *floats, int64_t i)
{
    return ((const float *)floats)[i];
}

static void keep(double *results, int64_t i, double value)
{
    if (results) {
        results[i] = value;
    }
}

static void measure(const ww_batch_norm_args *args, Channel *channels)
{
    double rows = (double)args->rows;
    for (int64_t row = 0; row < args->rows; row++) {
        for (int64_t c = 0; c < args->channels; c++) {
            channels[c].mean += element(args->input, row * args->channels + c);
        }
    }
    for (int64_t c = 0; c < args->channels; c++) {
        channels[c].mean /= fmax(rows, 1);
    }
    for (int64_t row = 0; row < args->rows; row++) {
        for (int64_t c = 0; c < args->channels; c++) {
            double deviation = element(args->input, row * args->channels + c) - channels[c].mean;
            channels[c].variance += deviation * deviation / rows;
        }
    }
}

static void update_running(const ww_batch_norm_args *args, int64_t c, const Channel *channel,
                           const BatchNormResults *results)
{
    double rows = (double)args->rows;
    if (args->running_mean) {
        double old = args->running_mean[c];
        double batch = rows > 0 ? channel->mean : old;
        keep(results->running_mean, c, old + args->momentum * (batch - old));
    }
    if (args->running_variance) {
        double old = args->running_variance[c];
        double batch = rows > 1 ? channel->variance * rows / (rows - 1) : old;
        keep(results->running_variance, c, old + args->momentum * (batch - old));
    }
}

static void describe(const ww_batch_norm_args *args, Channel *channels,
                     const BatchNormResults *results)
{
    if (args->training) {
        measure(args, channels);
    }
    for (int64_t c = 0; c < args->channels; c++) {
        Channel *channel = &channels[c];
        if (args->training) {
            update_running(args, c, channel, results);
        } else {
            channel->mean = args->running_mean[c];
            channel->variance = args->running_variance[c];
        }
        channel->weight = args->weight ? element(args->weight, c) : 1;
        channel->bias = args->bias ? element(args->bias, c) : 0;
        channel->inverse_deviation = 1 / sqrt(channel->variance + args->epsilon);
        keep(results->mean, c, channel->mean);
        keep(results->inverse_deviation, c, channel->inverse_deviation);
    }
}

static double normalized(const ww_batch_norm_args *args, const Channel *channel, int64_t i)
{
    return (element(args->input, i) - channel->mean) * channel->inverse_deviation;
}

static double output_at(const ww_batch_norm_args *args, const Channel *channel, int64_t i)
{
    double output = normalized(args, channel, i) * channel->weight + channel->bias;
    return args->relu && output < 0 ? 0 : output;
}

/* The element of the output that this one of the input becomes, or -1 if pooling drops it. */
static int64_t destination_of(const ww_batch_norm_args *args, const Channel *channel, int64_t i)
{
    int64_t height = args->image_height;
    int64_t width = args->image_width;
    if (!height) {
        return i;
    }
    int64_t pixel = i / args->channels;
    int64_t x = pixel % width;
    int64_t y = pixel / width % height;
    if (x / 2 == width / 2 || y / 2 == height / 2) {
        return -1;
    }
    int64_t corner = i - (y % 2 * width + x % 2) * args->channels;
    int64_t winner = corner;
    for (int cell = 1; cell < 4; cell++) {
        int64_t rival = corner + (cell / 2 * width + cell % 2) * args->channels;
        double value = output_at(args, channel, rival);
        winner = isnan(value) || value > output_at(args, channel, winner) ? rival : winner;
    }
    int64_t window = (pixel / width / height * (height / 2) + y / 2) * (width / 2) + x / 2;
    return winner == i ? window * args->channels + i % args->channels : -1;
}

/* The upstream gradient, once it has passed the pooling and the ReLU. */
static double gradient_at(const ww_batch_norm_args *args, const Channel *channel, int64_t i)
{
    int64_t destination = destination_of(args, channel, i);
    bool is_stopped = destination < 0 || (args->relu && output_at(args, channel, i) <= 0);
    return is_stopped ? 0 : element(args->grad_output, destination);
}

static void backward(const ww_batch_norm_args *args, Channel *channels,
                     const BatchNormResults *results)
{
    for (int64_t row = 0, i = 0; row < args->rows; row++) {
        for (Channel *channel = channels; channel < channels + args->channels; channel++, i++) {
            double gradient = gradient_at(args, channel, i);
            channel->grad_bias += gradient;
            channel->grad_weight += gradient * normalized(args, channel, i);
        }
    }
    for (int64_t c = 0; c < args->channels; c++) {
        keep(results->grad_weight, c, channels[c].grad_weight);
        keep(results->grad_bias, c, channels[c].grad_bias);
    }
    for (int64_t row = 0, i = 0; row < args->rows; row++) {
        for (Channel *channel = channels; channel < channels + args->channels; channel++, i++) {
            double gradient = gradient_at(args, channel, i);
            if (args->training) {
                double through_variance = normalized(args, channel, i) * channel->grad_weight;
                gradient -= (channel->grad_bias + through_variance) / (double)args->rows;
            }
            keep(results->grad_input, i, gradient * channel->weight * channel->inverse_deviation);
        }
    }
}

void reference_batch_norm(const ww_batch_norm_args *args, const BatchNormResults *results)
{
    Channel *channels = calloc((size_t)args->channels + 1, sizeof *channels);
    if (!channels) {
        abort();
    }
    describe(args, channels, results);
    for (int64_t row = 0, i = 0; row < args->rows; row++) {
        for (Channel *channel = channels; channel < channels + args->channels; channel++, i++) {
            int64_t destination = destination_of(args, channel, i);
            if (destination >= 0) {
                keep(results->output, destination, output_at(args, channel, i));
            }
        }
    }
    if (args->grad_output) {
        backward(args, channels, results);
    }
    free(channels);
}
