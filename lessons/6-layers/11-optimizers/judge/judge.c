#include "harness/lesson.h"

#include <math.h>

enum { WEIGHTS, HISTORY, AVERAGE, GRADIENT };

void adagrad_step(float *weights, float *history, float *average, const float *gradient,
                  float *scratch, int n);

static void launch(const Problem *problem)
{
    adagrad_step(problem->output[WEIGHTS], problem->output[HISTORY], problem->output[AVERAGE],
                 problem->input[GRADIENT], problem->workspace, (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n, n, n, n},
        .output = {n, n, n},
        .workspace_bytes = sizeof(float),
        .terms = 4,
        .bytes = 8.0 * (double)n * sizeof(float),
    };
}

/* Only gradients of an odd length are large enough to be divided. */
static void prepare(const Problem *problem, void *const inputs[])
{
    float *history = inputs[HISTORY];
    float *gradient = inputs[GRADIENT];
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        history[i] = fabsf(history[i]);
        gradient[i] *= n % 2 ? 5.0f : 0.5f;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    const float *const *old = problem->input;
    int64_t n = setting(problem, "n");
    double divisor = 1;
    for (int64_t i = 0; i < n; i++) {
        divisor = fmax(divisor, fabsf(old[GRADIENT][i]));
    }
    for (int64_t i = 0; i < n; i++) {
        double g = old[GRADIENT][i] / divisor;
        expected[HISTORY][i] = old[HISTORY][i] + g * g;
        expected[WEIGHTS][i] = old[WEIGHTS][i] - 0.1 * g / (sqrt(expected[HISTORY][i]) + 1e-6);
        expected[AVERAGE][i] = old[AVERAGE][i] + 0.01 * (expected[WEIGHTS][i] - old[AVERAGE][i]);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .is_updated = {true, true, true},
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"weights", "history", "average"},
};
