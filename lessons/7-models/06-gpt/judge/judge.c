#include "harness/lesson.h"

#include <math.h>

enum { HEADS = 8, SIZE = 32, ROW = 2 * SIZE };
enum { QUERIES, CACHE, NEWEST, POSITIONS };
enum { OUTPUTS };

void decode_step(float *cache, const float *queries, const float *newest, const int *positions,
                 float *outputs, int texts, int context);

static void launch(const Problem *problem)
{
    decode_step(problem->output[CACHE], problem->input[QUERIES], problem->input[NEWEST],
                (const int *)problem->input[POSITIONS], problem->output[OUTPUTS],
                (int)setting(problem, "texts"), (int)setting(problem, "context"));
}

static Shape shape(const Problem *problem)
{
    int64_t texts = setting(problem, "texts");
    int64_t context = setting(problem, "context");
    return (Shape){
        .input = {texts * HEADS * SIZE, texts * context * ROW, texts * ROW, texts},
        .output = {texts * HEADS * SIZE, texts * context * ROW},
        .output_columns = SIZE,
        .tolerance = {[OUTPUTS] = {.error = 1e-4}},
        .bytes = (double)(texts * context * ROW) / 2 * sizeof(float),
    };
}

/* From a full cache down to a nearly empty one, so that the budget does not depend on the seed. */
static void prepare(const Problem *problem, void *const inputs[])
{
    int32_t *positions = inputs[POSITIONS];
    int64_t texts = setting(problem, "texts");
    for (int64_t text = 0; text < texts; text++) {
        positions[text] = (int32_t)((setting(problem, "context") - 1) * (texts - text) / texts);
    }
}

static void attend(const float *query, const double *rows, int64_t count, double *output)
{
    double sums[SIZE] = {0};
    double total = 0;
    for (const double *row = rows; row < rows + count * ROW; row += ROW) {
        double score = 0;
        for (int i = 0; i < SIZE; i++) {
            score += query[i] * row[i];
        }
        double weight = exp(score);
        total += weight;
        for (int i = 0; i < SIZE; i++) {
            sums[i] += weight * row[SIZE + i];
        }
    }
    for (int i = 0; i < SIZE; i++) {
        output[i] = sums[i] / total;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    const int32_t *positions = (const int32_t *)problem->input[POSITIONS];
    int64_t length = setting(problem, "context") * ROW;
    for (int64_t text = 0; text < setting(problem, "texts"); text++) {
        double *rows = expected[CACHE] + text * length;
        for (int64_t i = 0; i < length; i++) {
            rows[i] = i / ROW == positions[text] ? problem->input[NEWEST][text * ROW + i % ROW]
                                                 : problem->input[CACHE][text * length + i];
        }
        for (int64_t head = text * HEADS; head < (text + 1) * HEADS; head++) {
            attend(problem->input[QUERIES] + head * SIZE, rows, positions[text] + 1,
                   expected[OUTPUTS] + head * SIZE);
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"texts", "context"},
    .shape = shape,
    .input_type = {[POSITIONS] = ELEMENT_INT32},
    .is_updated = {[CACHE] = true},
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .awkward_sizes = {{1, 1}, {3, 2}, {2, 33}, {5, 70}},
    .output_names = {"outputs", "cache"},
};
