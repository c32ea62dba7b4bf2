#include "harness/lesson.h"

enum { MAX_CANDIDATES = 64 };

void winning_votes(const int *votes, int *most, int voters, int districts, int candidates);

static void launch(const Problem *problem)
{
    winning_votes((const int *)problem->input[0], (int *)problem->output[0],
                  (int)setting(problem, "voters"), (int)setting(problem, "districts"),
                  (int)setting(problem, "candidates"));
}

static Shape shape(const Problem *problem)
{
    int64_t districts = setting(problem, "districts");
    int64_t votes = setting(problem, "voters") * districts;
    return (Shape){
        .input = {votes},
        .output = {districts},
        .bytes = (double)(votes + districts) * sizeof(int),
    };
}

static void prepare(const Problem *problem, void *const inputs[])
{
    int *votes = inputs[0];
    int64_t count = shape(problem).input[0];
    int candidates = (int)setting(problem, "candidates");
    for (int64_t i = 0; i < count; i++) {
        votes[i] = (votes[i] + 128) % candidates;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    const int *votes = (const int *)problem->input[0];
    int64_t voters = setting(problem, "voters");
    int64_t districts = setting(problem, "districts");
    for (int64_t district = 0; district < districts; district++) {
        int tallies[MAX_CANDIDATES] = {0};
        int most = 0;
        for (int64_t voter = 0; voter < voters; voter++) {
            int tally = ++tallies[votes[voter * districts + district]];
            most = tally > most ? tally : most;
        }
        expected[0][district] = most;
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"voters", "districts", "candidates"},
    .shape = shape,
    .input_type = {ELEMENT_INT32},
    .output_type = {ELEMENT_INT32},
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .output_names = {"most"},
};
