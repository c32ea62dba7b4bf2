/* y = ReLU(x) w, element by element, forward and backward. The setting `mistake` spoils the
 * gradient of w in the reference and the rungs alike, so that only finite differences can tell. */
#include "harness/lesson.h"

#include <math.h>

enum { COUNT = 2 }; /* both an input and an output: each run adds 1 */
enum { X, W, GRAD_Y = 7 };
enum { Y, GRAD_X, GRAD_W = 7 };
enum Fault { NONE, ROUGH_Y, ROUGH_GRAD_W, WRONG_IF_LARGE };
enum { LARGE = 100000 };

static double mistaken_factor(const Problem *problem)
{
    const double factors[] = {1, 1.001, NAN};
    return factors[setting(problem, "mistake")];
}

__global__ void layer(Problem problem, int n, Fault fault, float factor)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) {
        return;
    }
    float active = fmaxf(problem.input[X][i], 0);
    problem.output[COUNT][i] += 1;
    float w = problem.input[W][i];
    float grad_y = problem.input[GRAD_Y][i];
    problem.output[Y][i] = active * w * (fault == ROUGH_Y ? 1.001f : 1);
    problem.output[GRAD_X][i] = active > 0 ? grad_y * w : 0;
    problem.output[GRAD_W][i] = grad_y * active * factor * (fault == ROUGH_GRAD_W ? 1.001f : 1);
    if (fault == WRONG_IF_LARGE && n >= LARGE) {
        problem.output[GRAD_X][i] += 1;
    }
}

template <Fault FAULT> static void launch(const Problem *problem)
{
    int n = (int)setting(problem, "n");
    layer<<<blocks_for(n, 64), 64>>>(*problem, n, FAULT, (float)mistaken_factor(problem));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    Shape shape = {.input = {n, n, n}, .output = {n, n, n}, .terms = 1, .is_large = n >= LARGE};
    shape.input[GRAD_Y] = shape.output[GRAD_W] = n;
    shape.tolerance[GRAD_W].relative = 0.002;
    return shape;
}

/* At ReLU's kink, finite differences give half the slope. */
static void prepare(const Problem *, void *const inputs[])
{
    ((float *)inputs[X])[0] = 0;
}

static double reference_at(const Problem *problem, int output, int64_t i)
{
    double active = fmax(problem->input[X][i], 0);
    double w = problem->input[W][i];
    double grad_y = problem->input[GRAD_Y][i];
    if (output == COUNT) {
        return problem->input[COUNT][i] + 1.0;
    }
    if (output == GRAD_X) {
        return active > 0 ? grad_y * w : 0;
    }
    return output == Y ? active * w : grad_y * active * mistaken_factor(problem);
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        expected[Y][i] = reference_at(problem, Y, i);
        expected[GRAD_X][i] = reference_at(problem, GRAD_X, i);
        expected[COUNT][i] = reference_at(problem, COUNT, i);
        expected[GRAD_W][i] = reference_at(problem, GRAD_W, i);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .is_updated = {false, false, true},
    .prepare = prepare,
    .reference = reference,
    .reference_at = reference_at,
    .gradient_check = {.results = {{"y", Y, GRAD_Y}},
                       .gradients = {{"x", GRAD_X, X}, {"w", GRAD_W, W}},
                       .sizes = {40}},
    .rungs =
        {
            {"right", launch<NONE>},
            {"rough-y", launch<ROUGH_Y>},
            {"rough-grad-w", launch<ROUGH_GRAD_W>},
            {"wrong-if-large", launch<WRONG_IF_LARGE>},
        },
    .awkward_sizes = {{1}, {33}, {4099}},
};
