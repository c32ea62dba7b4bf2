/* Each example's label or token is its own number here, so a batch shows where it came from. */
#include "support.h"

#include <string.h>

enum { MOST = 4096 };

/* Managed, so that both sides read it in place. */
typedef struct Memory {
    int64_t step, starts[MOST];
    int32_t numbers[MOST], tokens[MOST], labels[MOST], lengths[MOST];
    float floats[MOST], mean[3], scale[3];
    uint8_t bytes[MOST];
} Memory;

static Memory *memory;

static int set_up(void **state)
{
    (void)state;
    cudaMallocManaged((void **)&memory, sizeof *memory, cudaMemAttachGlobal);
    *memory = (Memory){.mean = {1, 20, 300}, .scale = {0.5f, 0.25f, -2}};
    for (int i = 0; i < MOST; i++) {
        memory->numbers[i] = i;
        memory->floats[i] = memory->bytes[i] = (uint8_t)random_between(0, 255);
        memory->starts[i] = i ? memory->starts[i - 1] + i % 7 : 0;
    }
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    return cudaFree(memory);
}

static void enqueue(void *args, cudaStream_t stream)
{
    assert_int_equal(ww_examples_gather(args, stream), WW_SUCCESS);
}

static void gather(ww_examples_args args)
{
    args.values = args.values ? args.values : memory->numbers;
    args.labels = memory->numbers;
    args.starts = memory->starts;
    args.batch_values = args.batch_values ? args.batch_values : memory->tokens;
    args.batch_labels = memory->labels;
    args.batch_lengths = memory->lengths;
    run_as_graph(enqueue, &args);
    cudaDeviceSynchronize();
}

static void each_epoch_is_a_permutation_of_its_own(void **state)
{
    (void)state;
    const int counts[] = {1, 2, 5, 64, 65, 150};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        int count = counts[i];
        gather((ww_examples_args){WW_TOKEN_TEXTS, count, 1, .batch = 2 * count, .shuffle = true});
        int seen[MOST] = {0};
        int unmoved = 0;
        for (int place = 0; place < 2 * count; place++) {
            assert_in_range(memory->labels[place], 0, count - 1);
            assert_int_equal(seen[memory->labels[place]]++, place / count);
            unmoved +=
                memory->labels[place] == (place < count ? place : memory->labels[place - count]);
        }
        assert_in_range(unmoved, 0, 10);
    }
}

static void a_batch_depends_on_its_place_and_seed_alone(void **state)
{
    (void)state;
    ww_examples_args args = {WW_TOKEN_TEXTS, 50, 1, .batch = 70, .shuffle = true, .seed = 9};
    int32_t list[70];
    gather(args);
    memcpy(list, memory->labels, sizeof list);
    memory->step = 3;
    args.device_step = &memory->step;
    args.step_stride = 14;
    args.first = args.batch = 7;
    gather(args);
    assert_memory_equal(memory->labels, &list[49], 7 * sizeof *list);
    args.seed++;
    gather(args);
    assert_memory_not_equal(memory->labels, &list[49], 7 * sizeof *list);
}

static void features_are_standardised_and_blanks_follow(void **state)
{
    (void)state;
    static double expected[MOST];
    for (int trial = 0; trial < 18; trial++) {
        bool has_bytes = trial % 2;
        ww_examples_args args = {has_bytes ? WW_BYTE_FEATURES : WW_FLOAT_FEATURES,
                                 3,
                                 random_between(3, 1300),
                                 has_bytes ? (void *)memory->bytes : memory->floats,
                                 .channels = trial / 6 * 2 - 1,
                                 .batch = 3,
                                 .first = 1,
                                 .type = (ww_type)(trial % 3)};
        args.mean = args.channels > 0 ? memory->mean : NULL;
        args.scale = args.channels > 0 ? memory->scale : NULL;
        Array batch = array_of_nan(args.type, args.batch * args.length, trial % 4);
        args.batch_values = batch.device;
        gather(args);
        for (int64_t i = 0; i < batch.count; i++) {
            double value = memory->floats[args.length + i];
            int64_t channel = i % args.length % args.channels;
            value = args.mean ? (value - args.mean[channel]) * args.scale[channel] : value;
            expected[i] = i < 2 * args.length ? value : 0;
        }
        assert_array_close("batch", &batch, expected, 0);
        assert_memory_equal(memory->labels, ((int32_t[]){1, 2, -1}), 3 * sizeof(int32_t));
        array_free(&batch);
    }
}

static void a_stream_in_order_labels_each_token_once(void **state)
{
    (void)state;
    for (int trial = 0; trial < 12; trial++) {
        ww_examples_args args = {WW_TOKEN_STREAM, trial < 3 ? trial : random_between(2, 1500),
                                 random_between(30, 1100)};
        args.batch = ww_examples_in_epoch(&args) + 1;
        gather(args);
        for (int i = 0; i < args.batch * args.length; i++) {
            assert_int_equal(memory->tokens[i], i < args.count - 1 ? i : -1);
            assert_int_equal(memory->labels[i], i < args.count - 1 ? i + 1 : -1);
        }
    }
}

static void shuffled_windows_start_anywhere_and_stay_inside(void **state)
{
    (void)state;
    enum { TOKENS = 12, LENGTH = 4, WINDOWS = 120 };
    gather((ww_examples_args){WW_TOKEN_STREAM, TOKENS, LENGTH, .batch = WINDOWS, .shuffle = true});
    unsigned starts = 0;
    for (int i = 0; i < WINDOWS * LENGTH; i++) {
        int start = memory->tokens[i - i % LENGTH];
        assert_in_range(start, 0, TOKENS - LENGTH - 1);
        assert_int_equal(memory->labels[i], start + i % LENGTH + 1);
        starts |= 1u << start;
    }
    assert_int_equal(starts, (1u << (TOKENS - LENGTH)) - 1);
}

static void texts_are_cut_off_or_padded(void **state)
{
    (void)state;
    gather((ww_examples_args){WW_TOKEN_TEXTS, 9, 4, .batch = 10});
    for (int text = 0; text < 10; text++) {
        int64_t length = text < 9 ? memory->starts[text + 1] - memory->starts[text] : 0;
        assert_int_equal(memory->lengths[text], length < 4 ? length : 4);
        for (int i = 0; i < 4; i++) {
            assert_int_equal(memory->tokens[text * 4 + i],
                             i < length ? memory->starts[text] + i : -1);
        }
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    const ww_examples_args good = {WW_FLOAT_FEATURES,
                                   2,
                                   2,
                                   memory->floats,
                                   .batch = 1,
                                   .batch_values = memory->tokens,
                                   .batch_labels = memory->labels};
    ww_examples_args bad[] = {good, good, good, good, good, good};
    const char *texts[] = {"kind", "length", "starts", "scale", "batch is -1", "batch_labels"};
    bad[0].kind = (ww_examples_kind)4;
    bad[1].length = 0;
    bad[2].kind = WW_TOKEN_TEXTS;
    bad[3].mean = memory->mean;
    bad[4].batch = -1;
    bad[5].batch_labels = NULL;
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        assert_refused(ww_examples_gather(&bad[i], NULL), texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_epoch_is_a_permutation_of_its_own),
        cmocka_unit_test(a_batch_depends_on_its_place_and_seed_alone),
        cmocka_unit_test(features_are_standardised_and_blanks_follow),
        cmocka_unit_test(a_stream_in_order_labels_each_token_once),
        cmocka_unit_test(shuffled_windows_start_anywhere_and_stay_inside),
        cmocka_unit_test(texts_are_cut_off_or_padded),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
