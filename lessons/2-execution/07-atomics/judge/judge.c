#include "harness/lesson.h"

#include <math.h>

enum { PRIME = 10007 };

void group_products(const int *owners, const int *factors, int *products, int items, int groups);

static void launch(const Problem *problem)
{
    group_products((const int *)problem->input[0], (const int *)problem->input[1],
                   (int *)problem->output[0], (int)setting(problem, "items"),
                   (int)setting(problem, "groups"));
}

static Shape shape(const Problem *problem)
{
    int64_t items = setting(problem, "items");
    int64_t groups = setting(problem, "groups");
    return (Shape){
        .input = {items, items},
        .output = {groups},
        .bytes = (double)(2 * items + groups) * sizeof(int),
    };
}

/* A random float from -1 up to 1 becomes a whole number from 0 up to `count`. */
static int whole_number(float random, int64_t count)
{
    return (int)floor((random + 1.0) / 2 * (double)count);
}

static void prepare(const Problem *problem, void *const inputs[])
{
    int64_t items = setting(problem, "items");
    int64_t groups = setting(problem, "groups");
    for (int64_t i = 0; i < items; i++) {
        ((int *)inputs[0])[i] = whole_number(((float *)inputs[0])[i], groups);
        ((int *)inputs[1])[i] = 1 + whole_number(((float *)inputs[1])[i], PRIME - 1);
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    const int *owners = (const int *)problem->input[0];
    const int *factors = (const int *)problem->input[1];
    int64_t items = setting(problem, "items");
    int64_t groups = setting(problem, "groups");
    double *products = expected[0];
    for (int64_t group = 0; group < groups; group++) {
        products[group] = 1;
    }
    for (int64_t i = 0; i < items; i++) {
        products[owners[i]] = (int)products[owners[i]] * factors[i] % PRIME;
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"items", "groups"},
    .shape = shape,
    .output_type = {ELEMENT_INT32},
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .output_names = {"products"},
};
