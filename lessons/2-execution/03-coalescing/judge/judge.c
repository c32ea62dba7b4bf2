#include "harness/lesson.h"

void split_complex(const float *pairs, float *real, float *imaginary, int n);

static void launch(const Problem *problem)
{
    split_complex(problem->input[0], problem->output[0], problem->output[1],
                  (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){.input = {2 * n}, .output = {n, n}, .bytes = 4.0 * (double)n * sizeof(float)};
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        expected[0][i] = problem->input[0][2 * i];
        expected[1][i] = problem->input[0][2 * i + 1];
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"real", "imaginary"},
};
