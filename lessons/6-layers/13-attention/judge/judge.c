#include "harness/lesson.h"

#include <math.h>

enum { Q, K, V, SIZE = 16 };

void window_attention(const float *q, const float *k, const float *v, float *out, int tokens,
                      int window);

static void launch(const Problem *problem)
{
    window_attention(problem->input[Q], problem->input[K], problem->input[V], problem->output[0],
                     (int)setting(problem, "tokens"), (int)setting(problem, "window"));
}

static Shape shape(const Problem *problem)
{
    int64_t count = setting(problem, "tokens") * SIZE;
    return (Shape){
        .input = {count, count, count},
        .output = {count},
        .output_columns = SIZE,
        .error = 2e-4,
        .bytes = 4.0 * (double)count * sizeof(float),
        .flops = 4.0 * (double)(count * setting(problem, "window")),
    };
}

/* Every other query has scores so large that exp overflows, unless the peak is taken off. */
static void prepare(const Problem *problem, void *const inputs[])
{
    for (int64_t i = 0; i < setting(problem, "tokens") * SIZE; i++) {
        ((float *)inputs[Q])[i] *= i / SIZE % 2 ? 50 : 1;
    }
}

/* A double holds the exponential of any of these scores. */
static double reference_element(const Problem *problem, int64_t index)
{
    int64_t query = index / SIZE;
    int64_t first = query - setting(problem, "window") + 1;
    double total = 0;
    double sum = 0;
    for (int64_t key = first < 0 ? 0 : first; key <= query; key++) {
        double score = 0;
        for (int i = 0; i < SIZE; i++) {
            score +=
                (double)problem->input[Q][query * SIZE + i] * problem->input[K][key * SIZE + i];
        }
        total += exp(score);
        sum += exp(score) * problem->input[V][key * SIZE + index % SIZE];
    }
    return sum / total;
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"tokens", "window"},
    .shape = shape,
    .prepare = prepare,
    .reference_element = reference_element,
    .limit = LIMIT_FP32,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
