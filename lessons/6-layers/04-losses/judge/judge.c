#include "harness/lesson.h"

#include <math.h>

enum { LOGITS, TARGETS };
enum { GRAD, LOSSES };

void binary_cross_entropy(const float *logits, const float *targets, float *grad, float *losses,
                          int rows, int columns);

static void launch(const Problem *problem)
{
    binary_cross_entropy(problem->input[LOGITS], problem->input[TARGETS], problem->output[GRAD],
                         problem->output[LOSSES], (int)setting(problem, "rows"),
                         (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    return (Shape){
        .input = {rows * columns, rows * columns},
        .output = {rows * columns, rows},
        .output_columns = columns,
        .bytes = 3.0 * (double)(rows * columns) * sizeof(float),
        .tolerance = {{.error = 1e-5 / (double)columns}, {.error = 1e-4, .relative = 2e-5}},
    };
}

/* Every other row has huge logits. */
static void prepare(const Problem *problem, void *const inputs[])
{
    float *logits = inputs[LOGITS];
    float *targets = inputs[TARGETS];
    int64_t columns = setting(problem, "columns");
    int64_t count = setting(problem, "rows") * columns;
    for (int64_t i = 0; i < count; i++) {
        logits[i] *= i / columns % 2 ? 200.0f : 4.0f;
        targets[i] = fabsf(targets[i]);
    }
}

/* A double has room for exp(200). */
static void reference(const Problem *problem, double *const expected[])
{
    int64_t columns = setting(problem, "columns");
    for (int64_t row = 0; row < setting(problem, "rows"); row++) {
        expected[LOSSES][row] = 0;
        for (int64_t i = row * columns; i < (row + 1) * columns; i++) {
            double x = problem->input[LOGITS][i];
            double t = problem->input[TARGETS][i];
            expected[LOSSES][row] += (log1p(exp(x)) - t * x) / (double)columns;
            expected[GRAD][i] = (1 / (1 + exp(-x)) - t) / (double)columns;
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "columns"},
    .shape = shape,
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"grad", "losses"},
};
