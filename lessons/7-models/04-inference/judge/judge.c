#include "harness/lesson.h"

#include <cuda_runtime_api.h>
#include <math.h>

enum { ROWS, WEIGHTS };
enum { FEATURES = 48, ROOM = 64, MAX_CLIENTS = 1024 };

void serve_clients(const float *const *rows, float *answers, int count, const float *device_weights,
                   float *device_rows, float *device_scores);

/* The rows lie backwards and with gaps, so that no one copy can take two of them. */
static void launch(const Problem *problem)
{
    static float places[MAX_CLIENTS][FEATURES + 1];
    const float *rows[MAX_CLIENTS];
    float answers[MAX_CLIENTS];
    int count = (int)setting(problem, "clients");
    for (int client = 0; client < count; client++) {
        float *place = places[count - 1 - client];
        cudaMemcpy(place, problem->input[ROWS] + client * FEATURES, FEATURES * sizeof(float),
                   cudaMemcpyDeviceToHost);
        rows[client] = place;
        answers[client] = NAN;
    }
    float *device_rows = problem->workspace;
    serve_clients(rows, answers, count, problem->input[WEIGHTS], device_rows,
                  device_rows + ROOM * FEATURES);
    cudaMemcpy(problem->output[0], answers, (size_t)count * sizeof(float), cudaMemcpyHostToDevice);
}

static Shape shape(const Problem *problem)
{
    int64_t count = setting(problem, "clients");
    return (Shape){
        .input = {count * FEATURES, FEATURES},
        .output = {count},
        .workspace_bytes = ROOM * (FEATURES + 1) * sizeof(float),
        .terms = FEATURES,
        .bytes = (double)count * (FEATURES + 1) * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    for (int64_t client = 0; client < setting(problem, "clients"); client++) {
        const float *row = problem->input[ROWS] + client * FEATURES;
        double sum = 0;
        for (int i = 0; i < FEATURES; i++) {
            sum += (double)row[i] * problem->input[WEIGHTS][i];
        }
        expected[0][client] = 1 / (1 + exp(-sum));
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"clients"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .awkward_sizes = {{1}, {33}, {ROOM}, {ROOM + 1}, {200}},
    .output_names = {"answers"},
};
