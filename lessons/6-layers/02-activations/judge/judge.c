#include "harness/lesson.h"
#include "reference/reference.h"

enum { A, B, GRAD_Y };
enum { GRAD_A, GRAD_B };

void swiglu_backward(const float *a, const float *b, const float *grad_y, float *grad_a,
                     float *grad_b, int n);

static void launch(const Problem *problem)
{
    swiglu_backward(problem->input[A], problem->input[B], problem->input[GRAD_Y],
                    problem->output[GRAD_A], problem->output[GRAD_B], (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n, n, n},
        .output = {n, n},
        .error = 2e-5,
        .bytes = 5 * (double)n * sizeof(float),
        .tolerance = {[GRAD_B] = {.relative = 1e-6}},
    };
}

/* One element in sixteen can be large enough for its power of e to overflow. */
static void prepare(const Problem *problem, void *const inputs[])
{
    float *a = inputs[A];
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        a[i] *= i % 16 == 15 ? 200 : 6;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        double a = problem->input[A][i];
        double upstream = problem->input[GRAD_Y][i];
        double gate = reference_activation(WW_SIGMOID, a);
        double slope = gate + a * reference_activation_slope(WW_SIGMOID, a);
        expected[GRAD_A][i] = upstream * problem->input[B][i] * slope;
        expected[GRAD_B][i] = upstream * a * gate;
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"grad_a", "grad_b"},
};
