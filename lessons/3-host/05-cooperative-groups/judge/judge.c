#include "harness/lesson.h"

#include <math.h>

void normalise(const float *input, float *output, float *total, int n);

static void launch(const Problem *problem)
{
    normalise(problem->input[0], problem->output[0], problem->workspace,
              (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n},
        .output = {n},
        .workspace_bytes = sizeof(float),
        .error = 1e-4 / sqrt((double)n), /* the elements shrink as the root of their count */
        .bytes = 2.0 * (double)n * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    const float *input = problem->input[0];
    double total = 0;
    for (int64_t i = 0; i < n; i++) {
        total += (double)input[i] * input[i];
    }
    for (int64_t i = 0; i < n; i++) {
        expected[0][i] = input[i] / sqrt(total);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"output"},
};
