#include "harness/lesson.h"

void row_squares(const float *matrix, float *out, int rows, int columns);

static void launch(const Problem *problem)
{
    row_squares(problem->input[0], problem->output[0], (int)setting(problem, "rows"),
                (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    return (Shape){
        .input = {rows * columns},
        .output = {rows},
        .terms = columns,
        .bytes = (double)(rows * columns + rows) * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    for (int64_t row = 0; row < rows; row++) {
        const float *values = problem->input[0] + row * columns;
        expected[0][row] = 0;
        for (int64_t column = 0; column < columns; column++) {
            expected[0][row] += (double)values[column] * values[column];
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "columns"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
