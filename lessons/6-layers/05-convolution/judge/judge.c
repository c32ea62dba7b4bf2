#include "harness/lesson.h"

enum { GRAD_Y, W };
enum { CHANNELS = 32 };

void dilated_backward(const void *grad_y, const void *w, float *grad_x, int steps, int taps,
                      int dilation);

static void launch(const Problem *problem)
{
    dilated_backward(problem->input[GRAD_Y], problem->input[W], problem->output[0],
                     (int)setting(problem, "steps"), (int)setting(problem, "taps"),
                     (int)setting(problem, "dilation"));
}

static Shape shape(const Problem *problem)
{
    int64_t elements = setting(problem, "steps") * CHANNELS;
    int64_t terms = setting(problem, "taps") * CHANNELS;
    return (Shape){
        .input = {elements, terms * CHANNELS},
        .output = {elements},
        .output_columns = CHANNELS,
        .terms = terms,
        .bytes = (double)elements * (sizeof(uint16_t) + sizeof(float)),
        .flops = 2.0 * (double)elements * (double)terms,
    };
}

static double reference_element(const Problem *problem, int64_t index)
{
    int64_t steps = setting(problem, "steps");
    int64_t taps = setting(problem, "taps");
    int64_t dilation = setting(problem, "dilation");
    double sum = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t reader = index / CHANNELS + tap * dilation;
        for (int64_t f = 0; reader < steps && f < CHANNELS; f++) {
            sum += (double)problem->input[GRAD_Y][reader * CHANNELS + f] *
                   problem->input[W][(tap * CHANNELS + f) * CHANNELS + index % CHANNELS];
        }
    }
    return sum;
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"steps", "dilation", "taps"},
    .shape = shape,
    .input_type = {ELEMENT_F16, ELEMENT_F16},
    .reference_element = reference_element,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"grad_x"},
};
