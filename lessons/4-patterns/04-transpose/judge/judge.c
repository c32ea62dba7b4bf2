#include "harness/lesson.h"

void rotate(const float *in, float *out, int rows, int columns);

static void launch(const Problem *problem)
{
    rotate(problem->input[0], problem->output[0], (int)setting(problem, "rows"),
           (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t rows = setting(problem, "rows");
    int64_t count = rows * setting(problem, "columns");
    return (Shape){
        .input = {count},
        .output = {count},
        .output_columns = rows,
        .bytes = 2.0 * (double)count * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    for (int64_t i = 0; i < rows * columns; i++) {
        expected[0][i] = problem->input[0][(rows - 1 - i % rows) * columns + i / rows];
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "columns"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
