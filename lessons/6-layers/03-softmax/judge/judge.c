#include "harness/lesson.h"

#include <math.h>

void row_log_sum_exp(const float *matrix, float *out, int rows, int columns);

static void launch(const Problem *problem)
{
    row_log_sum_exp(problem->input[0], problem->output[0], (int)setting(problem, "rows"),
                    (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    return (Shape){
        .input = {rows * columns},
        .output = {rows},
        .bytes = (double)(rows * columns + rows) * sizeof(float),
        .tolerance = {{.error = 1e-4, .relative = 2e-7}},
    };
}

/* Rows are ordinary, huge, tiny, and masked in their first half, in turn. */
static void prepare(const Problem *problem, void *const inputs[])
{
    const float centres[] = {0, 990, -990, 0};
    int64_t columns = setting(problem, "columns");
    for (int64_t row = 0; row < setting(problem, "rows"); row++) {
        float *x = (float *)inputs[0] + row * columns;
        for (int64_t i = 0; i < columns; i++) {
            x[i] = row % 4 == 3 && i < columns / 2 ? -INFINITY : 10 * x[i] + centres[row % 4];
        }
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t columns = setting(problem, "columns");
    for (int64_t row = 0; row < setting(problem, "rows"); row++) {
        const float *x = problem->input[0] + row * columns;
        double last = x[columns - 1]; /* never masked, and within 20 of the peak */
        double total = 0;
        for (int64_t i = 0; i < columns; i++) {
            total += exp(x[i] - last);
        }
        expected[0][row] = last + log(total);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "columns"},
    .shape = shape,
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
