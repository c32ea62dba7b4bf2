#include "harness/lesson.h"

enum { ROWS = 128 };

void centre_columns(const float *matrix, float *out, int columns);

static void launch(const Problem *problem)
{
    centre_columns(problem->input[0], problem->output[0], (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t columns = setting(problem, "columns");
    return (Shape){
        .input = {ROWS * columns},
        .output = {ROWS * columns},
        .output_columns = columns,
        .terms = ROWS,
        .bytes = 2.0 * ROWS * (double)columns * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    const float *matrix = problem->input[0];
    int64_t columns = setting(problem, "columns");
    for (int64_t column = 0; column < columns; column++) {
        double sum = 0;
        for (int64_t row = 0; row < ROWS; row++) {
            sum += matrix[row * columns + column];
        }
        for (int64_t row = 0; row < ROWS; row++) {
            expected[0][row * columns + column] = matrix[row * columns + column] - sum / ROWS;
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"columns"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
