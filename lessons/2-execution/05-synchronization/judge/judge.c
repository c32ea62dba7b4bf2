#include "harness/lesson.h"

#include <string.h>

enum { RING = 256 };

void rule_30(const int *start, int *end, int rings, int steps);

static void launch(const Problem *problem)
{
    rule_30((const int *)problem->input[0], (int *)problem->output[0],
            (int)setting(problem, "rings"), (int)setting(problem, "steps"));
}

static Shape shape(const Problem *problem)
{
    int64_t cells = setting(problem, "rings") * RING;
    return (Shape){
        .input = {cells},
        .output = {cells},
        .output_columns = RING,
        .bytes = 2.0 * (double)cells * sizeof(int),
    };
}

static void take_step(int cells[RING])
{
    int old[RING + 2] = {[0] = cells[RING - 1], [RING + 1] = cells[0]};
    memcpy(old + 1, cells, RING * sizeof(int));
    for (int i = 0; i < RING; i++) {
        cells[i] = old[i] ^ (old[i + 1] | old[i + 2]);
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t rings = setting(problem, "rings");
    int64_t steps = setting(problem, "steps");
    for (int64_t ring = 0; ring < rings; ring++) {
        int cells[RING];
        memcpy(cells, (const int *)problem->input[0] + ring * RING, sizeof cells);
        for (int64_t step = 0; step < steps; step++) {
            take_step(cells);
        }
        for (int i = 0; i < RING; i++) {
            expected[0][ring * RING + i] = cells[i];
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rings", "steps"},
    .shape = shape,
    .input_type = {ELEMENT_INT32},
    .output_type = {ELEMENT_INT32},
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"end"},
};
