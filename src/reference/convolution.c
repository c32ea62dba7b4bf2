#include "reference/convolution.h"

#include "reference/reference.h"

#include <assert.h>

typedef struct Side {
    int64_t size, taps, stride, padding;
    int64_t outputs;
} Side;

static Side side_of(int64_t size, int64_t taps, int64_t stride, int64_t padding)
{
    stride = stride ? stride : 1;
    return (Side){size, taps, stride, padding, size ? (size + 2 * padding - taps) / stride + 1 : 0};
}

static Side down_of(const ww_convolution_args *args)
{
    return side_of(args->height, args->filter_height, args->stride_height, args->padding_height);
}

static Side across_of(const ww_convolution_args *args)
{
    return side_of(args->width, args->filter_width, args->stride_width, args->padding_width);
}

int64_t reference_convolved_height(const ww_convolution_args *args)
{
    return down_of(args).outputs;
}

int64_t reference_convolved_width(const ww_convolution_args *args)
{
    return across_of(args).outputs;
}

/* Where an output reads through a tap, or -1 in the padding. */
static int64_t read_by(Side side, int64_t output, int64_t tap)
{
    int64_t at = output * side.stride + tap - side.padding;
    return at >= 0 && at < side.size ? at : -1;
}

/* The output that reads here through a tap, or -1 if none does. */
static int64_t reader_of(Side side, int64_t at, int64_t tap)
{
    int64_t corner = at + side.padding - tap;
    bool is_read = corner >= 0 && corner % side.stride == 0 && corner / side.stride < side.outputs;
    return is_read ? corner / side.stride : -1;
}

typedef struct Element {
    int64_t first, y, x, last;
} Element;

static Element element_at(int64_t index, int64_t height, int64_t width, int64_t last)
{
    assert(height > 0 && width > 0 && last > 0); /* an empty tensor has no index */
    int64_t pixel = index / last;
    return (Element){pixel / width / height, pixel / width % height, pixel % width, index % last};
}

static double dot(const float *a, const float *b, int64_t b_stride, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += (double)a[i] * b[i * b_stride];
    }
    return sum;
}

double reference_convolution_output(const ww_convolution_args *args, int64_t index)
{
    const float *input = args->input;
    const float *weight = args->weight;
    const float *bias = args->bias;
    Side down = down_of(args);
    Side across = across_of(args);
    Element at = element_at(index, down.outputs, across.outputs, args->filters);
    double sum = bias ? bias[at.last] : 0;
    for (int64_t r = 0; r < down.taps; r++) {
        for (int64_t s = 0; s < across.taps; s++) {
            int64_t y = read_by(down, at.y, r);
            int64_t x = read_by(across, at.x, s);
            if (y >= 0 && x >= 0) {
                int64_t pixel = (at.first * down.size + y) * across.size + x;
                int64_t tap = (at.last * down.taps + r) * across.taps + s;
                sum += dot(&input[pixel * args->channels], &weight[tap * args->channels], 1,
                           args->channels);
            }
        }
    }
    return sum;
}

double reference_convolution_grad_input(const ww_convolution_args *args, int64_t index)
{
    const float *grad_output = args->grad_output;
    const float *weight = args->weight;
    Side down = down_of(args);
    Side across = across_of(args);
    Element at = element_at(index, down.size, across.size, args->channels);
    double sum = 0;
    for (int64_t r = 0; r < down.taps; r++) {
        for (int64_t s = 0; s < across.taps; s++) {
            int64_t p = reader_of(down, at.y, r);
            int64_t q = reader_of(across, at.x, s);
            if (p >= 0 && q >= 0) {
                int64_t pixel = (at.first * down.outputs + p) * across.outputs + q;
                sum += dot(&grad_output[pixel * args->filters],
                           &weight[(r * across.taps + s) * args->channels + at.last],
                           down.taps * across.taps * args->channels, args->filters);
            }
        }
    }
    return sum;
}

double reference_convolution_grad_weight(const ww_convolution_args *args, int64_t index)
{
    const float *input = args->input;
    const float *grad_output = args->grad_output;
    Side down = down_of(args);
    Side across = across_of(args);
    Element tap = element_at(index, down.taps, across.taps, args->channels);
    double sum = 0;
    for (int64_t row = 0; row < args->batch * down.outputs; row++) {
        int64_t y = read_by(down, row % down.outputs, tap.y);
        int64_t input_row = row / down.outputs * down.size + y;
        for (int64_t q = 0; y >= 0 && q < across.outputs; q++) {
            int64_t x = read_by(across, q, tap.x);
            if (x >= 0) {
                sum += (double)grad_output[(row * across.outputs + q) * args->filters + tap.first] *
                       input[(input_row * across.size + x) * args->channels + tap.last];
            }
        }
    }
    return sum;
}

double reference_convolution_grad_bias(const ww_convolution_args *args, int64_t filter)
{
    int64_t pixels = args->batch * down_of(args).outputs * across_of(args).outputs;
    return reference_column_sum(args->grad_output, pixels, args->filters, filter);
}
