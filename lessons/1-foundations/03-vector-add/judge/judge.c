#include "harness/lesson.h"

void blend(const float *x, const float *y, float *out, int n);

static void launch(const Problem *problem)
{
    blend(problem->input[0], problem->input[1], problem->output[0], (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n, n}, .output = {n}, .terms = 3, .bytes = 3.0 * (double)n * sizeof(float)};
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        expected[0][i] = problem->input[0][i] + 2.0 * problem->input[1][n - 1 - i];
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
