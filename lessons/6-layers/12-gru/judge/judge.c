#include "harness/lesson.h"

enum { WEIGHT, STATES, GRAD_Y };
enum { WIDTH = 32, WEIGHTS = WIDTH * WIDTH };

void back_through_time(const float *weight, const float *h, const float *dy, float *du, int steps,
                       int batch);

static void launch(const Problem *problem)
{
    back_through_time(problem->input[WEIGHT], problem->input[STATES], problem->input[GRAD_Y],
                      problem->output[0], (int)setting(problem, "steps"),
                      (int)setting(problem, "batch"));
}

static Shape shape(const Problem *problem)
{
    int64_t count = setting(problem, "steps") * setting(problem, "batch") * WIDTH;
    return (Shape){
        .input = {WEIGHTS, count, count},
        .output = {count},
        .output_columns = WIDTH,
        .terms = WIDTH,
        .error = 1e-5,
        .bytes = 3.0 * (double)count * sizeof(float),
    };
}

/* Small weights, so that neither the gradient nor its rounding errors explode. */
static void prepare(const Problem *problem, void *const inputs[])
{
    (void)problem;
    for (int i = 0; i < WEIGHTS; i++) {
        ((float *)inputs[WEIGHT])[i] /= 4;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t step_elements = setting(problem, "batch") * WIDTH;
    int64_t count = setting(problem, "steps") * step_elements;
    for (int64_t i = count - 1; i >= 0; i--) {
        int64_t unit = i % WIDTH;
        int64_t later_row = i - unit + step_elements;
        double grad_state = problem->input[GRAD_Y][i];
        for (int64_t k = 0; k < WIDTH && later_row < count; k++) {
            grad_state += expected[0][later_row + k] * problem->input[WEIGHT][k * WIDTH + unit];
        }
        double state = problem->input[STATES][i];
        expected[0][i] = grad_state * (1 - state * state);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"steps", "batch"},
    .shape = shape,
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"du"},
};
