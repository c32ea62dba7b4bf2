#include "harness/lesson.h"

void differences(const float *in, float *out, int n);

static void launch(const Problem *problem)
{
    differences(problem->input[0], problem->output[0], (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n}, .output = {n}, .terms = 2, .bytes = 2.0 * (double)n * sizeof(float)};
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    const float *in = problem->input[0];
    for (int64_t i = 0; i < n; i++) {
        expected[0][i] = (i + 1 < n ? in[i + 1] : 0.0) - in[i];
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
