#include "harness/lesson.h"

void stretch_backward(const float *grad_long, float *grad_short, int long_steps, int short_steps,
                      int channels);

static void launch(const Problem *problem)
{
    stretch_backward(problem->input[0], problem->output[0], (int)setting(problem, "long_steps"),
                     (int)setting(problem, "short_steps"), (int)setting(problem, "channels"));
}

static Shape shape(const Problem *problem)
{
    int64_t long_steps = setting(problem, "long_steps");
    int64_t short_steps = setting(problem, "short_steps");
    int64_t channels = setting(problem, "channels");
    return (Shape){
        .input = {long_steps * channels},
        .output = {short_steps * channels},
        .output_columns = channels,
        .terms = long_steps / short_steps + 1,
        .bytes = (double)((long_steps + short_steps) * channels) * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t long_steps = setting(problem, "long_steps");
    int64_t short_steps = setting(problem, "short_steps");
    int64_t channels = setting(problem, "channels");
    for (int64_t i = 0; i < short_steps * channels; i++) {
        expected[0][i] = 0;
    }
    for (int64_t j = 0; j < long_steps; j++) {
        int64_t source = j * short_steps / long_steps;
        for (int64_t c = 0; c < channels; c++) {
            expected[0][source * channels + c] += problem->input[0][j * channels + c];
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"long_steps", "short_steps", "channels"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"grad_short"},
};
