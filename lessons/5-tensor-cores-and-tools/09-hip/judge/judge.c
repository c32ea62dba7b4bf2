#include "harness/lesson.h"

void pack_positives(const int *in, int *out, int rows, int columns);
int set_wavefront_lanes(int lanes); /* the answer has it from wide_wavefronts.h */

static void launch(const Problem *problem)
{
    int rows = (int)setting(problem, "rows");
    check_vendor(set_wavefront_lanes(rows % 2 ? 64 : 32));
    pack_positives((const int *)problem->input[0], (int *)problem->output[0], rows,
                   (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t columns = setting(problem, "columns");
    int64_t n = setting(problem, "rows") * columns;
    return (Shape){
        .input = {n},
        .output = {n},
        .output_columns = columns,
        .bytes = 2.0 * (double)n * sizeof(int),
    };
}

static void pack_row(const int *values, int64_t columns, double *out)
{
    int64_t kept = 0;
    for (int64_t column = 0; column < columns; column++) {
        if (values[column] > 0) {
            out[kept++] = values[column];
        }
    }
    while (kept < columns) {
        out[kept++] = 0;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t columns = setting(problem, "columns");
    for (int64_t row = 0; row < setting(problem, "rows"); row++) {
        pack_row((const int *)problem->input[0] + row * columns, columns,
                 expected[0] + row * columns);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "columns"},
    .shape = shape,
    .input_type = {ELEMENT_INT32},
    .output_type = {ELEMENT_INT32},
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
