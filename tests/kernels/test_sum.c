#include "reference/reference.h"
#include "support.h"

typedef struct Sum {
    Array input, result, workspace;
} Sum;

static Sum sum_create(ww_type type, int64_t count, int64_t offset)
{
    return (Sum){array_random(type, count, offset), array_of_nan(WW_F32, 1, 1),
                 workspace_of(ww_sum_workspace_bytes(count), offset)};
}

static void enqueue(void *context, cudaStream_t stream)
{
    Sum *sum = context;
    size_t bytes = array_bytes(&sum->workspace);
    assert_int_equal(ww_sum(sum->input.type, sum->input.device, sum->input.count,
                            sum->result.device, sum->workspace.device, bytes, stream),
                     WW_SUCCESS);
}

/* The values are multiples of 1/128 and their sums are small, so fp32 adds them exactly. */
static void check_and_free(Sum *sum)
{
    array_download(&sum->result);
    double expected = reference_sum(sum->input.host, sum->input.count);
    if (!(sum->result.host[0] == expected)) {
        fail_msg("%lld elements of type %d add up to %g, not %g", (long long)sum->input.count,
                 (int)sum->input.type, expected, sum->result.host[0]);
    }
    free_each(&sum->input, &sum->result, &sum->workspace);
}

static void check_sum(ww_type type, int64_t count, int64_t offset)
{
    Sum sum = sum_create(type, count, offset);
    enqueue(&sum, NULL);
    check_and_free(&sum);
}

static void sums_at_the_edges_of_vectors_and_tiles(void **state)
{
    (void)state;
    const int64_t counts[] = {0, 1, 3, 7, 8, 9, 8191, 8192, 16384, 16385, 24577};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
            check_sum(type, counts[i], 0);
            check_sum(type, counts[i], 1);
        }
    }
}

static void sums_any_size_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 40; trial++) {
        int64_t count = random_between(0, trial % 4 ? 3000 : 400000);
        check_sum((ww_type)random_between(WW_F32, WW_BF16), count, random_between(0, 7));
    }
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    Sum sum = sum_create(WW_F32, 100000, 0);
    run_as_graph(enqueue, &sum);
    check_and_free(&sum);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    assert_refused(ww_sum((ww_type)9, memory, 1, memory, NULL, 0, NULL), "type");
    assert_refused(ww_sum(WW_F32, memory, -1, memory, NULL, 0, NULL), "count");
    assert_refused(ww_sum(WW_F32, NULL, 1, memory, NULL, 0, NULL), "input is NULL");
    assert_refused(ww_sum(WW_F32, (char *)memory + 2, 1, memory, NULL, 0, NULL), "aligned");
    assert_refused(ww_sum(WW_F32, memory, 1, NULL, NULL, 0, NULL), "result");
    assert_refused(ww_sum(WW_F32, memory, 1 << 20, memory, memory, 8, NULL), "workspace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_at_the_edges_of_vectors_and_tiles),
        cmocka_unit_test(sums_any_size_at_any_alignment),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
