#include "harness/lesson.h"

void linear(const float *a, const float *b, float *c, int m, int n, int k);

static void launch(const Problem *problem)
{
    linear(problem->input[0], problem->input[1], problem->output[0], (int)setting(problem, "m"),
           (int)setting(problem, "n"), (int)setting(problem, "k"));
}

static Shape shape(const Problem *problem)
{
    int64_t m = setting(problem, "m");
    int64_t n = setting(problem, "n");
    int64_t k = setting(problem, "k");
    return (Shape){
        .input = {m * k, n * k},
        .output = {m * n},
        .output_columns = n,
        .terms = k,
        .bytes = (double)(m * k + n * k + m * n) * sizeof(float),
        .flops = 2.0 * (double)(m * n) * (double)k,
    };
}

static double reference_element(const Problem *problem, int64_t index)
{
    int64_t n = setting(problem, "n");
    int64_t k = setting(problem, "k");
    const float *a_row = problem->input[0] + index / n * k;
    const float *b_row = problem->input[1] + index % n * k;
    double sum = 0;
    for (int64_t i = 0; i < k; i++) {
        sum += (double)a_row[i] * b_row[i];
    }
    return sum;
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"m", "n", "k"},
    .shape = shape,
    .reference_element = reference_element,
    .limit = LIMIT_FP32,
    .rungs = {{"yours", launch}},
    .vendor = "cuBLAS",
    .output_names = {"c"},
};
