#include "harness/lesson.h"

enum { X, SCALE, GRAD_Y };
enum { GRAD_X, GRAD_SCALE, GRAD_SHIFT };
enum { SCRATCH_ROWS = 2 * 64 };

void scale_shift_backward(const float *x, const float *scale, const float *grad_y, float *grad_x,
                          float *grad_scale, float *grad_shift, float *scratch, int rows,
                          int columns);

static void launch(const Problem *problem)
{
    scale_shift_backward(problem->input[X], problem->input[SCALE], problem->input[GRAD_Y],
                         problem->output[GRAD_X], problem->output[GRAD_SCALE],
                         problem->output[GRAD_SHIFT], problem->workspace,
                         (int)setting(problem, "rows"), (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    return (Shape){
        .input = {rows * columns, columns, rows * columns},
        .output = {rows * columns, columns, columns},
        .output_columns = columns,
        .workspace_bytes = SCRATCH_ROWS * (size_t)columns * sizeof(float),
        .bytes = 3 * (double)(rows * columns) * sizeof(float),
        .tolerance = {{.terms = 1}, {.terms = rows}, {.terms = rows}},
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t columns = setting(problem, "columns");
    int64_t count = setting(problem, "rows") * columns;
    for (int64_t i = 0; i < count; i++) {
        double upstream = problem->input[GRAD_Y][i];
        expected[GRAD_X][i] = upstream * problem->input[SCALE][i % columns];
        expected[GRAD_SCALE][i % columns] += upstream * problem->input[X][i];
        expected[GRAD_SHIFT][i % columns] += upstream;
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "columns"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"grad_x", "grad_scale", "grad_shift"},
};
