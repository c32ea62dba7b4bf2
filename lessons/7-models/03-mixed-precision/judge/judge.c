#include "harness/lesson.h"

#include <math.h>

enum { PACKED, SCALE };
enum { ALL_ZEROS = 7 }; /* the size at which the gradient is that */

void pack_gradient(const float *gradient, void *packed, float *scale, unsigned *scratch, int n);

static void launch(const Problem *problem)
{
    pack_gradient(problem->input[0], problem->output[PACKED], problem->output[SCALE],
                  problem->workspace, (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n},
        .output = {n, 1},
        .workspace_bytes = sizeof(unsigned),
        .bytes = (double)n * (2 * sizeof(float) + 2),
    };
}

/* The first random number chooses the size of all, and the last element stands out. It is negative,
 * and for an even n an exact power of two. */
static void prepare(const Problem *problem, void *const inputs[])
{
    int64_t n = setting(problem, "n");
    float *gradient = inputs[0];
    int power = (int)(50 * gradient[0]);
    gradient[n - 1] = n % 2 ? -5 : -4;
    for (int64_t i = 0; i < n; i++) {
        gradient[i] = n == ALL_ZEROS ? 0 : ldexpf(gradient[i], power);
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    double largest = 0;
    for (int64_t i = 0; i < n; i++) {
        largest = fmax(largest, fabsf(problem->input[0][i]));
    }
    double scale = largest == 0 ? 1 : ldexp(1, 14 - ilogb(largest));
    expected[SCALE][0] = scale;
    for (int64_t i = 0; i < n; i++) {
        expected[PACKED][i] = scale * problem->input[0][i];
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .output_type = {ELEMENT_F16},
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .awkward_sizes = {{1}, {2}, {ALL_ZEROS}, {33}, {1000}, {4099}},
    .output_names = {"packed", "scale"},
};
