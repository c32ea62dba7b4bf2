#include "harness/lesson.h"

#include <math.h>

enum { X, GRAD_Z };

void clipped_mean(const float *x, const float *grad_z, float *mean, float *scratch, int batch,
                  int inputs, int outputs, float bound);

static int64_t count_of(const Problem *problem)
{
    return setting(problem, "inputs") * setting(problem, "outputs");
}

/* The usual length of a random example's gradient, so that about half of them are clipped. */
static float bound_of(const Problem *problem)
{
    return sqrtf((float)count_of(problem)) / 3;
}

static void launch(const Problem *problem)
{
    clipped_mean(problem->input[X], problem->input[GRAD_Z], problem->output[0], problem->workspace,
                 (int)setting(problem, "batch"), (int)setting(problem, "inputs"),
                 (int)setting(problem, "outputs"), bound_of(problem));
}

static Shape shape(const Problem *problem)
{
    int64_t batch = setting(problem, "batch");
    return (Shape){
        .input = {batch * setting(problem, "inputs"), batch * setting(problem, "outputs")},
        .output = {count_of(problem)},
        .output_columns = setting(problem, "outputs"),
        .workspace_bytes = (size_t)(count_of(problem) + batch) * sizeof(float),
        .error = 2e-5,
        .flops = 2.0 * (double)(batch * count_of(problem)),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t batch = setting(problem, "batch");
    int64_t inputs = setting(problem, "inputs");
    int64_t outputs = setting(problem, "outputs");
    for (int64_t index = 0; index < inputs * outputs; index++) {
        expected[0][index] = 0;
    }
    for (int64_t b = 0; b < batch; b++) {
        const float *x = problem->input[X] + b * inputs;
        const float *grad_z = problem->input[GRAD_Z] + b * outputs;
        double squares = 0;
        for (int64_t i = 0; i < inputs; i++) {
            for (int64_t j = 0; j < outputs; j++) {
                double element = (double)x[i] * grad_z[j];
                squares += element * element;
            }
        }
        double share = fmin(1, bound_of(problem) / sqrt(squares)) / (double)batch;
        for (int64_t i = 0; i < inputs; i++) {
            for (int64_t j = 0; j < outputs; j++) {
                expected[0][i * outputs + j] += share * x[i] * grad_z[j];
            }
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"batch", "inputs", "outputs"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_FP32,
    .rungs = {{"yours", launch}},
    .awkward_sizes = {{1, 1, 1}, {9, 1, 2}, {2, 33, 5}, {33, 7, 41}, {19, 70, 37}},
    .output_names = {"mean"},
};
