#include "harness/lesson.h"

enum { POINTS, LABELS };

void group_means(const float *points, const int *labels, float *means, int count, int groups,
                 int width);

static void launch(const Problem *problem)
{
    group_means(problem->input[POINTS], (const int *)problem->input[LABELS], problem->output[0],
                (int)setting(problem, "count"), (int)setting(problem, "groups"),
                (int)setting(problem, "width"));
}

static Shape shape(const Problem *problem)
{
    int64_t count = setting(problem, "count");
    int64_t groups = setting(problem, "groups");
    int64_t width = setting(problem, "width");
    return (Shape){
        .input = {count * width, count},
        .output = {groups * width},
        .output_columns = width,
        .terms = 16, /* a mean errs far less than its sum */
        .bytes = (double)((count + groups) * width + count) * sizeof(float),
    };
}

/* The first groups are large. The labels rise only at random rows, so some groups are empty. */
static void prepare(const Problem *problem, void *const inputs[])
{
    int32_t *labels = inputs[LABELS];
    int64_t count = setting(problem, "count");
    double groups = (double)setting(problem, "groups");
    int32_t label = 0;
    for (int64_t row = 0; row < count; row++) {
        double share = ((double)row + 0.5) / (double)count;
        label = labels[row] > 0 ? (int32_t)(groups * share * share) : label;
        labels[row] = label;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    const int32_t *labels = (const int32_t *)problem->input[LABELS];
    int64_t count = setting(problem, "count");
    int64_t groups = setting(problem, "groups");
    int64_t width = setting(problem, "width");
    int64_t end = 0;
    for (int64_t group = 0; group < groups; group++) {
        int64_t begin = end;
        while (end < count && labels[end] == group) {
            end++;
        }
        for (int64_t column = 0; column < width; column++) {
            double mean = 0;
            for (int64_t row = begin; row < end; row++) {
                mean += problem->input[POINTS][row * width + column] / (double)(end - begin);
            }
            expected[0][group * width + column] = mean;
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"count", "groups", "width"},
    .shape = shape,
    .input_type = {ELEMENT_FLOAT, ELEMENT_INT32},
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"means"},
};
