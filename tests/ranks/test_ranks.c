/* Data-parallel training through the C API. Both of two ranks run all of this. */
#include "../models/support.h"

#include <cuda_runtime_api.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Adam would blow the rounding errors of a gradient near zero up to whole steps. */
#define PLAIN "steps=2 layers=2 precision=fp32 optimizer=sgd learning_rate=0.3 "

static ww_ranks *ranks;

static ww_status train(ww_model *model, ww_train_options options, ww_progress *result)
{
    options.ranks = ranks;
    return ww_model_train(model, tiny_data(ww_model_config(model)->model), &options, result);
}

static ww_model *trained_together(ww_model_kind kind, const char *settings, ww_progress *result)
{
    ww_model *model = tiny_model(kind, settings);
    assert_done(train(model, (ww_train_options){0}, result));
    return model;
}

static void assert_same_on_both_ranks(const ww_model *model)
{
    const ww_parameter *parameter = NULL;
    for (int index = 0; (parameter = ww_model_parameter(model, index)); index++) {
        size_t count = (size_t)parameter->count;
        float *own = calloc(3 * count, sizeof *own);
        assert_done(ww_model_read(model, parameter->name, own, parameter->count));
        assert_done(ranks->gather(ranks, own, count * sizeof *own, own + count));
        assert_memory_equal(own + count, own + 2 * count, count * sizeof *own);
        free(own);
    }
}

/* A path that both ranks share. It lasts until the next call. */
static const char *shared_path(const char *name)
{
    static char paths[2][320];
    char own[sizeof paths[0]] = "";
    snprintf(own, sizeof own, "%s", scratch_path(name));
    assert_done(ranks->gather(ranks, own, sizeof own, paths));
    return paths[0];
}

static void each_rank_takes_its_own_card(void **state)
{
    (void)state;
    int card = -1;
    int cards = 0;
    cudaGetDevice(&card);
    cudaGetDeviceCount(&cards);
    assert_int_equal(ranks->count, 2);
    assert_int_equal(card, ranks->rank % cards);
}

static void a_sum_may_be_larger_than_the_staging_buffer(void **state)
{
    (void)state;
    enum { COUNT = (1 << 22) + 3 };
    float *values = malloc(COUNT * sizeof *values);
    float *device_values = NULL;
    for (int i = 0; i < COUNT; i++) {
        values[i] = (float)(i % 1021 * (ranks->rank + 1));
    }
    cudaMalloc((void **)&device_values, COUNT * sizeof *values);
    cudaMemcpy(device_values, values, COUNT * sizeof *values, cudaMemcpyHostToDevice);
    assert_done(ranks->sum(ranks, device_values, COUNT, NULL));
    assert_done(ranks->sum(ranks, device_values, 0, NULL));
    cudaMemcpy(values, device_values, COUNT * sizeof *values, cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        wrong += values[i] != (float)(i % 1021 * 3);
    }
    assert_int_equal(wrong, 0);
    cudaFree(device_values);
    free(values);
}

/* Batch norm and dropout see only a rank's own examples, just as they see only a micro-batch's. */
static void two_ranks_equal_one_with_twice_the_batch(void **state)
{
    (void)state;
    for (ww_model_kind kind = 0; kind < KINDS; kind++) {
        ww_progress together;
        ww_progress alone;
        ww_model *half = trained_together(kind, PLAIN "batch=2", &together);
        ww_model *whole = trained_model(
            kind, kind == WW_CNN ? PLAIN "batch=4 micro_batches=2" : PLAIN "batch=4", &alone);
        assert_same_on_both_ranks(half);
        assert_near(together.loss, alone.loss, 1e-5);
        assert_int_equal(together.held_out.labels, alone.held_out.labels);
        /* The cnn's running statistics are rank 0's, and so differ. */
        if (kind != WW_CNN) {
            assert_true(model_distance(half, whole) < 1e-5);
            assert_near(together.held_out.loss, alone.held_out.loss, 1e-5);
        }
        ww_model_destroy(half);
        ww_model_destroy(whole);
    }
}

static void each_rank_has_its_own_dropout_masks(void **state)
{
    (void)state;
    ww_model *half = trained_together(WW_MLP, PLAIN "dropout=0.3 batch=4 micro_batches=2", NULL);
    ww_model *whole = trained_model(WW_MLP, PLAIN "dropout=0.3 batch=8 micro_batches=4", NULL);
    assert_true(model_distance(half, whole) < 1e-5);
    ww_model_destroy(half);
    ww_model_destroy(whole);
}

static ww_status (*real_sum)(ww_ranks *ranks, float *values, int64_t count, ww_stream stream);
static int sums;

static ww_status counted_sum(ww_ranks *link, float *values, int64_t count, ww_stream stream)
{
    sums++;
    return real_sum(link, values, count, stream);
}

static void buckets_graphs_and_streams_change_no_bit(void **state)
{
    (void)state;
    real_sum = ranks->sum;
    ranks->sum = counted_sum;
    ranks->bucket_floats = 0;
    ww_model *plain = trained_together(WW_GPT, "steps=2 layers=2 graph=false overlap=false", NULL);
    int whole_sums = sums;
    ranks->bucket_floats = 1;
    ww_model *layered = trained_together(WW_GPT, "steps=2 layers=2 graph=false", NULL);
    assert_true(sums - whole_sums >= whole_sums + 2 * 2); /* one more for each block and step */
    ranks->sum = real_sum;
    ww_model *replayed = trained_together(WW_GPT, "steps=2 layers=2", NULL);
    assert_true(model_distance(plain, layered) == 0 && model_distance(plain, replayed) == 0);
    ww_model_destroy(plain);
    ww_model_destroy(layered);
    ww_model_destroy(replayed);
}

/* Trains for one step, since rank 1 has been told to stop. Only rank 0 may write. */
static const char *checkpoint_of_one_step(ww_model_kind kind, const char *settings)
{
    const char *path = shared_path(ww_model_kind_name(kind));
    volatile sig_atomic_t stop = ranks->rank == 1;
    ww_model *model = tiny_model(kind, settings);
    ww_progress result;
    assert_done(train(model, (ww_train_options){path, &stop}, &result));
    assert_true(result.was_stopped && result.step == 1);
    assert_int_equal(result.has_saved, ranks->rank == 0);
    assert_same_on_both_ranks(model);
    ww_model_destroy(model);
    return path;
}

static void one_rank_stops_both_and_they_resume_to_the_bit(void **state)
{
    (void)state;
    const char *settings = "steps=3 dropout=0.1";
    ww_model *model = NULL;
    assert_done(ww_model_load(checkpoint_of_one_step(WW_CNN, settings), WW_FOR_RESUMING, &model));
    assert_done(train(model, (ww_train_options){0}, NULL));
    ww_model *unbroken = trained_together(WW_CNN, settings, NULL);
    assert_true(model_distance(model, unbroken) == 0);
    ww_model_destroy(model);
    ww_model_destroy(unbroken);
}

static void another_number_of_ranks_takes_the_same_examples(void **state)
{
    (void)state;
    const char *settings = PLAIN "steps=0 least_steps=0 epochs=0.3 batch=2";
    ww_model *model = NULL;
    ww_progress result;
    assert_done(ww_model_load(checkpoint_of_one_step(WW_MLP, settings), WW_FOR_RESUMING, &model));
    assert_done(ww_model_train(model, tiny_data(WW_MLP), NULL, &result));
    assert_int_equal(ww_model_config(model)->batch, 4);
    ww_model *unbroken = trained_together(WW_MLP, settings, NULL);
    assert_true(result.step > 1 && model_distance(model, unbroken) < 1e-5);
    ww_model_destroy(model);
    ww_model_destroy(unbroken);

    model = trained_model(WW_MLP, "steps=1 batch=3", NULL);
    assert_status(train(model, (ww_train_options){0}, NULL), WW_INVALID_ARGUMENT,
                  "3 examples a step, which 2 ranks cannot share");
    ww_model_destroy(model);
}

/* Makes the first sum see an overflow on rank 1 alone. */
static ww_status overflowing_sum(ww_ranks *link, float *values, int64_t count, ww_stream stream)
{
    static const float INFINITE = INFINITY;
    if (sums++ == 0 && link->rank == 1) {
        cudaMemcpyAsync(values, &INFINITE, sizeof INFINITE, cudaMemcpyHostToDevice, stream);
    }
    return real_sum(link, values, count, stream);
}

static void an_overflow_on_one_rank_is_that_of_both(void **state)
{
    (void)state;
    real_sum = ranks->sum;
    ranks->sum = overflowing_sum;
    sums = 0;
    ww_progress result;
    ww_model *model = trained_together(WW_MLP, "steps=1 precision=fp16 graph=false", &result);
    assert_int_equal(result.skipped_steps, 1);
    assert_same_on_both_ranks(model);
    ww_model_destroy(model);

    sums = 0;
    const char *path = shared_path("diverged");
    model = tiny_model(WW_MLP, PLAIN "steps=3 graph=false");
    assert_status(train(model, (ww_train_options){path}, NULL), WW_DIVERGED, "");
    assert_true(access(path, F_OK) != 0 && !ranks->is_cut_off);
    ranks->sum = real_sum;
    ww_model_destroy(model);
}

static void remove_folder(const ww_progress *progress, void *folder)
{
    (void)progress;
    rmdir(folder);
}

static void one_rank_fails_and_both_know_why(void **state)
{
    (void)state;
    ww_model *model = NULL;
    ww_status status = ranks->rank ? ww_model_load("/no/such/file", 0, &model) : WW_SUCCESS;
    assert_status(ww_ranks_agree(ranks, status), WW_FILE_ERROR, "rank 1: /no/such/file");

    model = tiny_model(WW_MLP, "");
    assert_status(train(model, (ww_train_options){"/no/such/folder/model"}, NULL), WW_FILE_ERROR,
                  "rank 0: /no/such/folder/model");
    /* The checkpoint's folder goes while they train. */
    char folder[320];
    char path[400];
    snprintf(folder, sizeof folder, "%s.XXXXXX", scratch_path("folder"));
    snprintf(path, sizeof path, "%s/model", mkdtemp(folder));
    ww_train_options options = {path, NULL, remove_folder, folder};
    assert_status(train(model, options, NULL), WW_FILE_ERROR, "rank 0: ");
    assert_false(ranks->is_cut_off);
    ww_model_destroy(model);
}

static void ranks_that_differ_are_refused(void **state)
{
    (void)state;
    ww_train_options options = {.ranks = ranks};
    ww_model *model = tiny_model(WW_MLP, ranks->rank ? "batch=8" : "batch=4");
    assert_status(train(model, options, NULL), WW_INVALID_ARGUMENT,
                  "rank 1 has the setting 'batch: 8', and rank 0 has 'batch: 4'");
    ww_model_destroy(model);

    model = tiny_model(WW_MLP, "");
    ww_dataset data = *tiny_data(WW_MLP);
    data.training.count -= ranks->rank;
    assert_status(ww_model_train(model, &data, &options, NULL), WW_INVALID_ARGUMENT, "other data");
    if (ranks->rank == 1) {
        assert_done(ww_model_write(model, "head.bias", (float[CLASSES]){1, 2, 3}, CLASSES));
    }
    assert_status(train(model, options, NULL), WW_INVALID_ARGUMENT, "another model");

    options.ranks = &(ww_ranks){.rank = 2, .count = 2};
    assert_status(ww_model_train(model, &data, &options, NULL), WW_INVALID_ARGUMENT, "rank is 2");
    ww_model_destroy(model);
}

/* The caller has started MPI here, so there can be a second link. */
static void a_transport_is_given_or_refused(void **state)
{
    (void)state;
    ww_ranks *other = NULL;
    assert_done(ww_ranks_join(WW_MPI, &other));
    assert_string_equal(other->description, "MPI");
    ww_ranks_leave(other);
    if (strcmp(ranks->description, "NCCL") != 0) {
        assert_status(ww_ranks_join(WW_NCCL, &other), WW_INVALID_ARGUMENT, ranks->description);
    }
    assert_status(ww_ranks_join(3, &other), WW_INVALID_ARGUMENT, "no transport");
}

int main(void)
{
    int threading = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading);
    assert_done(ww_ranks_join(WW_BEST_TRANSPORT, &ranks));
    ranks->bucket_floats = 1; /* or these tiny models would fit in one */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rank_takes_its_own_card),
        cmocka_unit_test(a_sum_may_be_larger_than_the_staging_buffer),
        cmocka_unit_test(two_ranks_equal_one_with_twice_the_batch),
        cmocka_unit_test(each_rank_has_its_own_dropout_masks),
        cmocka_unit_test(buckets_graphs_and_streams_change_no_bit),
        cmocka_unit_test(one_rank_stops_both_and_they_resume_to_the_bit),
        cmocka_unit_test(another_number_of_ranks_takes_the_same_examples),
        cmocka_unit_test(an_overflow_on_one_rank_is_that_of_both),
        cmocka_unit_test(one_rank_fails_and_both_know_why),
        cmocka_unit_test(ranks_that_differ_are_refused),
        cmocka_unit_test(a_transport_is_given_or_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ww_ranks_leave(ranks);
    MPI_Finalize();
    return failures;
}
