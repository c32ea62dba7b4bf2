#include "harness/lesson.h"

#include <cuda_runtime_api.h>

enum { FILTERS = 3, GAP = 2 };

typedef struct Tensor {
    float *data;
    int channels, height, width;
    int channel_stride, row_stride, column_stride;
} Tensor;

void mix_channels(Tensor x, const float *weights, Tensor y);

/* Each of the two cases reads the same numbers, as its own layout. */
static Tensor input_of(const Problem *problem, bool is_nhwc)
{
    int c = (int)setting(problem, "channels");
    int h = (int)setting(problem, "height");
    int w = (int)setting(problem, "width");
    float *data = (float *)problem->input[0];
    return is_nhwc ? (Tensor){data, c, h, w, 1, w * c, c} : (Tensor){data, c, h, w, h * w, w, 1};
}

static Tensor output_of(const Problem *problem, bool has_gaps)
{
    int h = (int)setting(problem, "height");
    int w = (int)setting(problem, "width");
    int pitch = has_gaps ? w + GAP : w;
    return (Tensor){problem->output[has_gaps], FILTERS, h, w, h * pitch, pitch, 1};
}

static int64_t length_of(Tensor output)
{
    return (int64_t)FILTERS * output.channel_stride;
}

static int64_t place_of(Tensor tensor, int channel, int pixel)
{
    return channel * tensor.channel_stride + pixel / tensor.width * tensor.row_stride +
           pixel % tensor.width * tensor.column_stride;
}

static void launch(const Problem *problem)
{
    Tensor gapped = output_of(problem, true);
    cudaMemset(gapped.data, 0, (size_t)length_of(gapped) * sizeof(float));
    mix_channels(input_of(problem, false), problem->input[1], output_of(problem, false));
    mix_channels(input_of(problem, true), problem->input[1], gapped);
}

static Shape shape(const Problem *problem)
{
    Tensor x = input_of(problem, false);
    return (Shape){
        .input = {(int64_t)x.channels * x.channel_stride, FILTERS * x.channels},
        .output = {length_of(output_of(problem, false)), length_of(output_of(problem, true))},
        .output_columns = x.width,
        .terms = x.channels,
    };
}

static void mix_on_host(Tensor x, const float *weights, Tensor y, double *expected)
{
    for (int64_t i = 0; i < length_of(y); i++) {
        expected[i] = 0;
    }
    for (int filter = 0; filter < FILTERS; filter++) {
        for (int pixel = 0; pixel < x.height * x.width; pixel++) {
            for (int c = 0; c < x.channels; c++) {
                expected[place_of(y, filter, pixel)] +=
                    (double)x.data[place_of(x, c, pixel)] * weights[filter * x.channels + c];
            }
        }
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    for (int i = 0; i < 2; i++) {
        mix_on_host(input_of(problem, i), problem->input[1], output_of(problem, i), expected[i]);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"height", "width", "channels"},
    .shape = shape,
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"y in the NCHW case", "y in the NHWC case"},
};
