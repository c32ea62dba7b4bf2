#include "harness/lesson.h"

#include <math.h>

void settle(const int *heights, int *out, int *spare, int *moved, int rows, int columns);

static void launch(const Problem *problem)
{
    int *moved = problem->workspace;
    settle((const int *)problem->input[0], (int *)problem->output[0], moved + 1, moved,
           (int)setting(problem, "rows"), (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t count = setting(problem, "rows") * setting(problem, "columns");
    return (Shape){
        .input = {count},
        .output = {count},
        .output_columns = setting(problem, "columns"),
        .workspace_bytes = (size_t)(count + 1) * sizeof(int),
        .bytes = 2.0 * (double)count * sizeof(int),
    };
}

/* In the end a cell has the least, over all cells, of their height plus the walk from there. A CPU
 * finds that in two passes: one carries it down and to the right, and one up and to the left. */
static void reference(const Problem *problem, double *const expected[])
{
    int64_t columns = setting(problem, "columns");
    int64_t count = setting(problem, "rows") * columns;
    double *field = expected[0];
    for (int64_t i = 0; i < count; i++) {
        field[i] = ((const int *)problem->input[0])[i];
        field[i] = i >= columns ? fmin(field[i], field[i - columns] + 1) : field[i];
        field[i] = i % columns ? fmin(field[i], field[i - 1] + 1) : field[i];
    }
    for (int64_t i = count - 1; i >= 0; i--) {
        field[i] = i + columns < count ? fmin(field[i], field[i + columns] + 1) : field[i];
        field[i] = (i + 1) % columns ? fmin(field[i], field[i + 1] + 1) : field[i];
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
