#include "harness/lesson.h"

#include <cuda_runtime_api.h>

enum { RANKS = 4 };

/* As the exercise declares it. */
typedef struct Rank {
    int card;
    cudaStream_t stream;
    cudaEvent_t event;
    float *device_input, *device_squares, *device_output;
} Rank;

void rise_of_squares(const Rank *ranks, int rank_count, int n);

/* A call that fails here leaves its error for the harness to find. */
static Rank rank_create(int card, const float *device_part, int home, size_t bytes)
{
    Rank rank = {.card = card};
    cudaSetDevice(card);
    cudaStreamCreate(&rank.stream);
    cudaEventCreateWithFlags(&rank.event, cudaEventDisableTiming);
    cudaMalloc((void **)&rank.device_input, bytes);
    cudaMalloc((void **)&rank.device_squares, bytes + sizeof(float));
    cudaMalloc((void **)&rank.device_output, bytes);
    cudaMemcpyPeer(rank.device_input, card, device_part, home, bytes);
    cudaDeviceSynchronize();
    return rank;
}

static void rank_destroy(const Rank *rank)
{
    cudaSetDevice(rank->card);
    cudaFree(rank->device_input);
    cudaFree(rank->device_squares);
    cudaFree(rank->device_output);
    cudaEventDestroy(rank->event);
    cudaStreamDestroy(rank->stream);
}

/* The harness keeps the whole ring on its own card, so the parts go out and come back. */
static void launch(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    size_t bytes = (size_t)n * sizeof(float);
    int home = 0;
    int cards = 1;
    cudaGetDevice(&home);
    cudaGetDeviceCount(&cards);
    Rank ranks[RANKS];
    for (int r = 0; r < RANKS; r++) {
        ranks[r] = rank_create((home + r) % cards, problem->input[0] + r * n, home, bytes);
    }
    rise_of_squares(ranks, RANKS, (int)n);
    for (int r = 0; r < RANKS; r++) {
        cudaStreamSynchronize(ranks[r].stream);
    }
    cudaSetDevice(home);
    for (int r = 0; r < RANKS; r++) {
        cudaMemcpyPeer(problem->output[0] + r * n, home, ranks[r].device_output, ranks[r].card,
                       bytes);
    }
    cudaDeviceSynchronize();
    for (int r = 0; r < RANKS; r++) {
        rank_destroy(&ranks[r]);
    }
    cudaSetDevice(home);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {RANKS * n},
        .output = {RANKS * n},
        .output_columns = n,
        .terms = 2,
        .bytes = 2.0 * RANKS * (double)n * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t count = RANKS * setting(problem, "n");
    for (int64_t i = 0; i < count; i++) {
        double value = problem->input[0][i];
        double before = problem->input[0][(i + count - 1) % count];
        expected[0][i] = value * value - before * before;
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"the outputs (a row for each rank)"},
};
