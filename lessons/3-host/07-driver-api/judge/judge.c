#include "harness/lesson.h"

#include <cuda.h>
#include <math.h>
#include <stdio.h>

void apply_formula(const char *formula, CUdeviceptr input, CUdeviceptr output, size_t n);

/* The form and its constant change with n, so no kernel that was compiled beforehand will do. */
static const char *const forms[] = {"x * x + %d", "fabsf(x - 0.25f) * %d", "x < 0 ? %d * x : -x"};

static int constant_for(int64_t n)
{
    return (int)(n % 7) + 2;
}

static void launch(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    char formula[64];
    snprintf(formula, sizeof formula, forms[n % 3], constant_for(n));
    apply_formula(formula, (CUdeviceptr)problem->input[0], (CUdeviceptr)problem->output[0],
                  (size_t)n);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n},
        .output = {n},
        .error = 0x1p-19, /* two roundings of a value below 16 */
        .bytes = 2.0 * (double)n * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    int constant = constant_for(n);
    for (int64_t i = 0; i < n; i++) {
        double x = problem->input[0][i];
        double values[] = {x * x + constant, fabs(x - 0.25) * constant, x < 0 ? constant * x : -x};
        expected[0][i] = values[n % 3];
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
