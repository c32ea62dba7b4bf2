#include "harness/lesson.h"

void mirror_images(const float *in, const float *gains, const float *offsets, float *out,
                   int layers, int rows, int columns);

static void launch(const Problem *problem)
{
    mirror_images(problem->input[0], problem->input[1], problem->input[2], problem->output[0],
                  (int)setting(problem, "layers"), (int)setting(problem, "rows"),
                  (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t layers = setting(problem, "layers");
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    int64_t pixels = layers * rows * columns;
    return (Shape){
        .input = {pixels, layers, rows},
        .output = {pixels},
        .output_columns = columns,
        .terms = 2,
        .bytes = 2.0 * (double)pixels * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    for (int64_t line = 0; line < setting(problem, "layers") * rows; line++) {
        const float *in = problem->input[0] + line * columns;
        double gain = problem->input[1][line / rows];
        double offset = problem->input[2][line % rows];
        for (int64_t column = 0; column < columns; column++) {
            expected[0][line * columns + column] = gain * in[columns - 1 - column] + offset;
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"layers", "rows", "columns"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
