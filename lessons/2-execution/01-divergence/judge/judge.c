#include "harness/lesson.h"

#include <math.h>

enum { ROUNDS = 48 };

void stereo_effects(const float *samples, float *out, int n);

static void launch(const Problem *problem)
{
    stereo_effects(problem->input[0], problem->output[0], (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n},
        .output = {n},
        .error = ROUNDS * 0x1p-22,
        .bytes = 2.0 * (double)n * sizeof(float),
        .flops = 4.0 * ROUNDS * (double)n,
    };
}

static double reference_element(const Problem *problem, int64_t i)
{
    double x = problem->input[0][i];
    for (int round = 0; round < ROUNDS; round++) {
        x += i % 2 == 0 ? -0.01 * x * x * x : 0.01 * x * (1 - fabs(x));
    }
    return x;
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference_element = reference_element,
    .limit = LIMIT_FP32,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
