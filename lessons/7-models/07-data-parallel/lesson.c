/* Data-parallel training. mpirun starts this program once for each rank, and all of them run all
 * of it. The rungs are in steps.h, and this file checks and times them. */
#include "steps.h"

enum { CHECKED_STEPS = 2, TIMED_STEPS = 4 };

typedef struct Job {
    Trainer trainer;
    long repeats;
    float *expected; /* the last checked step's gradient, as one rank gets it from all examples */
} Job;

static float *download(const float *device_floats, long count)
{
    CHECK(cudaDeviceSynchronize());
    return host_copy_of(device_floats, count, sizeof(float));
}

static bool holds_on_all_ranks(bool holds)
{
    MPI_Allreduce(MPI_IN_PLACE, &holds, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
    return holds;
}

/* To the bit, since a difference would never be mended. */
static bool copies_are_equal(const Network *network)
{
    float *own = download(network->weights, network->floats);
    float *first = download(network->weights, network->floats);
    MPI_Bcast(first, (int)network->floats, MPI_FLOAT, 0, MPI_COMM_WORLD);
    bool is_equal = memcmp(own, first, (size_t)network->floats * sizeof(float)) == 0;
    free(own);
    free(first);
    return holds_on_all_ranks(is_equal);
}

/* The second step's gradient is right only if the first step's update was. */
static bool gradient_is_right(const Job *job)
{
    const Network *network = &job->trainer.network;
    float *sums = download(network->gradient, network->floats);
    double largest = 0;
    for (long i = 0; i < network->floats; i++) {
        largest = fmax(largest, fabsf(job->expected[i]));
    }
    bool is_right = largest > 0;
    for (long i = 0; i < network->floats && is_right; i++) {
        double mean = (double)sums[i] / job->trainer.ranks->count;
        is_right = is_close(mean, job->expected[i], 1e-4 * largest, (size_t)i);
    }
    free(sums);
    return holds_on_all_ranks(is_right);
}

static void take_steps(Trainer *trainer, Step *step, int count)
{
    for (int i = 0; i < count; i++) {
        step(trainer);
    }
    CHECK(cudaStreamSynchronize(trainer->compute));
}

/* The best of some rounds, each as long as its slowest rank. Their number is fixed beforehand:
 * ranks that each watched a clock would not stop together. */
static double step_ms(Job *job, Step *step, MPI_Comm team)
{
    double best = INFINITY;
    for (long round = 0; round < job->repeats; round++) {
        MPI_Barrier(team);
        double start = now_ms();
        take_steps(&job->trainer, step, TIMED_STEPS);
        double ms = (now_ms() - start) / TIMED_STEPS;
        MPI_Allreduce(MPI_IN_PLACE, &ms, 1, MPI_DOUBLE, MPI_MAX, team);
        best = fmin(best, ms);
    }
    return best;
}

static bool is_first(const Job *job)
{
    return job->trainer.ranks->rank == 0;
}

static bool report(const Job *job, const char *name, bool is_right, double ms)
{
    return is_first(job) ? report_rung((Row){name, is_right, ms}) : is_right;
}

static float loss_of_step(Trainer *trainer)
{
    take_steps(trainer, step_alone, 1);
    float *loss = download(trainer->network.loss, 1);
    float value = *loss;
    free(loss);
    return value;
}

/* Rank 0 takes all the examples, and tells the others what gradient to expect. */
static bool try_one_rank(Job *job)
{
    Trainer *trainer = &job->trainer;
    Network own = trainer->network;
    bool has_learned = true;
    double ms = 0;
    if (is_first(job)) {
        trainer->network =
            network_create(own.layers, own.width, 0, own.rows * trainer->ranks->count);
        reset_weights(&trainer->network);
        float first_loss = loss_of_step(trainer);
        has_learned = loss_of_step(trainer) < first_loss;
        job->expected = download(trainer->network.gradient, own.floats);
        ms = step_ms(job, step_alone, MPI_COMM_SELF);
        network_destroy(&trainer->network);
        trainer->network = own;
    } else {
        job->expected = host_allocate((size_t)own.floats, sizeof(float));
    }
    MPI_Bcast(job->expected, (int)own.floats, MPI_FLOAT, 0, MPI_COMM_WORLD);
    return report(job, "one-rank", holds_on_all_ranks(has_learned), ms);
}

/* With no sum the copies must drift apart, or the other rungs would prove nothing. */
static bool try_apart(Job *job)
{
    Trainer *trainer = &job->trainer;
    reset_weights(&trainer->network);
    take_steps(trainer, step_alone, CHECKED_STEPS);
    bool are_equal = copies_are_equal(&trainer->network);
    if (is_first(job)) {
        printf("%-10s  sums a step:  0  copies: %s\n", "apart", are_equal ? "equal" : "different");
    }
    return report(job, "apart", are_equal == (trainer->ranks->count == 1),
                  step_ms(job, step_alone, MPI_COMM_WORLD));
}

static bool try_together(Job *job, const char *name, Step *step)
{
    Trainer *trainer = &job->trainer;
    reset_weights(&trainer->network);
    trainer->sums = 0;
    take_steps(trainer, step, 1);
    long sums = trainer->sums;
    take_steps(trainer, step, CHECKED_STEPS - 1);
    bool are_equal = copies_are_equal(&trainer->network);
    bool is_right = gradient_is_right(job) && are_equal;
    if (is_first(job)) {
        printf("%-10s  sums a step: %2ld  copies: %s\n", name, sums,
               are_equal ? "equal" : "different");
    }
    double ms = step_ms(job, step, MPI_COMM_WORLD);
    if (trainer->graph) {
        CHECK(cudaGraphExecDestroy(trainer->graph));
        trainer->graph = NULL;
    }
    return report(job, name, is_right, ms);
}

static bool try_nccl(Job *job)
{
    ww_ranks *by_mpi = job->trainer.ranks;
    ww_ranks *by_nccl = NULL;
    ww_status status = ww_ranks_join(WW_NCCL, &by_nccl);
    if (status == WW_INVALID_ARGUMENT) {
        if (is_first(job)) {
            report_skipped("NCCL", ww_last_error());
        }
        return true;
    }
    LIBRARY(status);
    job->trainer.ranks = by_nccl;
    bool is_right = try_together(job, "NCCL", step_as_graph);
    job->trainer.ranks = by_mpi;
    ww_ranks_leave(by_nccl);
    return is_right;
}

static bool try_all(Job *job)
{
    bool is_right = try_one_rank(job);
    is_right &= try_apart(job);
    is_right &= try_together(job, "at-end", step_and_sum_at_end);
    is_right &= try_together(job, "by-layers", step_by_layers);
    is_right &= try_together(job, "overlapped", step_overlapped);
    is_right &= try_together(job, "buckets", step_in_buckets);
    is_right &= try_together(job, "graph", step_as_graph);
    is_right &= try_nccl(job);
    free(job->expected);
    return is_right;
}

static void trainer_open(Trainer *trainer, long layers, long width, long batch)
{
    if (layers * width * width > INT32_MAX) {
        fprintf(stderr, "MPI counts in an int, so layers * width^2 must be under 2^31\n");
        exit(EXIT_BAD_INPUT);
    }
    trainer->network = network_create(layers, width, trainer->ranks->rank * batch, batch);
    size_t bytes = (size_t)trainer->network.floats * sizeof(float);
    CHECK(cudaMallocHost((void **)&trainer->staging, bytes));
    CHECK(cudaStreamCreateWithFlags(&trainer->compute, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&trainer->exchange, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&trainer->event, cudaEventDisableTiming));
}

static void trainer_close(const Trainer *trainer)
{
    CHECK(cudaEventDestroy(trainer->event));
    CHECK(cudaStreamDestroy(trainer->exchange));
    CHECK(cudaStreamDestroy(trainer->compute));
    CHECK(cudaFreeHost(trainer->staging));
    network_destroy(&trainer->network);
}

int main(int argc, char **argv)
{
    Job job = {.repeats = 5};
    LIBRARY(ww_ranks_join(WW_MPI, &job.trainer.ranks));
    long ranks = 0; /* mpirun has already acted on this one */
    long layers = is_simulated() ? 7 : 24;
    long width = is_simulated() ? 16 : 512;
    long batch = is_simulated() ? 8 : 4096;
    job.trainer.bucket_floats = is_simulated() ? 600 : 1 << 20;
    const Setting settings[] = {{"ranks", &ranks, 1, 16},
                                {"layers", &layers, 1, 256},
                                {"width", &width, 8, 4096},
                                {"batch", &batch, 1, 1 << 16},
                                {"bucket", &job.trainer.bucket_floats, 1, 1 << 30},
                                {"repeats", &job.repeats, 1, MAX_REPEATS}};
    read_settings(argc, argv, settings, COUNT_OF(settings));
    if (is_first(&job)) {
        int cards = 0;
        CHECK(cudaGetDeviceCount(&cards));
        printf("Ranks: %d. Cards: %d.\n", job.trainer.ranks->count, cards);
    }

    trainer_open(&job.trainer, layers, width, batch);
    bool is_right = try_all(&job);
    trainer_close(&job.trainer);
    ww_ranks_leave(job.trainer.ranks);
    return is_right ? EXIT_SUCCESS : EXIT_WRONG;
}
