#include "harness/lesson.h"
#include "reference/reference.h"

#include <math.h>

int clamped_product(const float *a, const float *b, const float *c, float *d, int m, int n, int k);

static void launch(const Problem *problem)
{
    check_vendor(clamped_product(problem->input[0], problem->input[1], problem->input[2],
                                 problem->output[0], (int)setting(problem, "m"),
                                 (int)setting(problem, "n"), (int)setting(problem, "k")));
}

static Shape shape(const Problem *problem)
{
    int64_t m = setting(problem, "m");
    int64_t n = setting(problem, "n");
    int64_t k = setting(problem, "k");
    return (Shape){
        .input = {m * k, k * n, m * n},
        .output = {m * n},
        .output_columns = n,
        .terms = k + 1,
        .bytes = (double)(m * k + k * n + 2 * m * n) * sizeof(float),
        .flops = 2.0 * (double)(m * n) * (double)k,
    };
}

static double reference_element(const Problem *problem, int64_t index)
{
    int64_t n = setting(problem, "n");
    int64_t k = setting(problem, "k");
    ww_matrix a = {.data = problem->input[0], .stride = k};
    ww_matrix b = {.data = problem->input[1], .stride = n};
    double sum = reference_matmul_element(a, b, k, index / n, index % n) + problem->input[2][index];
    return fmin(fmax(sum, -1), 1);
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"m", "n", "k"},
    .shape = shape,
    .reference_element = reference_element,
    .limit = LIMIT_FP32,
    .rungs = {{"yours", launch}},
    .output_names = {"d"},
};
