#include "harness/lesson.h"

#include <math.h>

enum { PARAMETERS, X, Y };
enum { LOSSES = 1 };
enum { UNITS = 32, COUNT = 2 * UNITS };
#define RATE 0.03

void fit_curve(const float *x, const float *y, float *parameters, float *losses, float *scratch,
               int n, int steps);

static void launch(const Problem *problem)
{
    fit_curve(problem->input[X], problem->input[Y], problem->output[PARAMETERS],
              problem->output[LOSSES], problem->workspace, (int)setting(problem, "n"),
              (int)setting(problem, "steps"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    int64_t steps = setting(problem, "steps");
    return (Shape){
        .input = {COUNT, n, n},
        .output = {COUNT, steps},
        .workspace_bytes = (COUNT + 1) * sizeof(float),
        .bytes = 2.0 * (double)(steps * n) * sizeof(float),
        .tolerance = {{.error = 1e-4}, {.error = 1e-4, .relative = 1e-3}},
    };
}

/* Returns the loss. */
static double take_step(const Problem *problem, double *parameters)
{
    int64_t n = setting(problem, "n");
    const double *v = parameters + UNITS;
    double gradient[COUNT] = {0};
    double loss = 0;
    for (int64_t i = 0; i < n; i++) {
        double x = problem->input[X][i];
        double hidden[UNITS];
        double error = -problem->input[Y][i];
        for (int j = 0; j < UNITS; j++) {
            hidden[j] = tanh(parameters[j] * x);
            error += v[j] * hidden[j];
        }
        loss += error * error / (double)n;
        for (int j = 0; j < UNITS; j++) {
            gradient[j] += 2 * error * v[j] * (1 - hidden[j] * hidden[j]) * x / (double)n;
            gradient[UNITS + j] += 2 * error * hidden[j] / (double)n;
        }
    }
    for (int j = 0; j < COUNT; j++) {
        parameters[j] -= RATE * gradient[j];
    }
    return loss;
}

static void reference(const Problem *problem, double *const expected[])
{
    for (int j = 0; j < COUNT; j++) {
        expected[PARAMETERS][j] = problem->input[PARAMETERS][j];
    }
    for (int64_t step = 0; step < setting(problem, "steps"); step++) {
        expected[LOSSES][step] = take_step(problem, expected[PARAMETERS]);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n", "steps"},
    .shape = shape,
    .is_updated = {true},
    .reference = reference,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .awkward_sizes = {{1, 1}, {2, 1}, {1, 2}, {33, 5}, {100, 12}},
    .output_names = {"parameters", "losses"},
};
