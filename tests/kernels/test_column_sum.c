#include "reference/reference.h"
#include "support.h"

#include <stdlib.h>

typedef struct Sums {
    ww_column_sum_args args;
    Array input, output, workspace;
} Sums;

static void enqueue(void *context, cudaStream_t stream)
{
    Sums *sums = context;
    size_t bytes = array_bytes(&sums->workspace);
    assert_int_equal(ww_column_sum(&sums->args, sums->workspace.device, bytes, stream), WW_SUCCESS);
}

/* The values are multiples of 1/128 and their sums are small, so fp32 adds them exactly. */
static void check_sums(ww_column_sum_args args, int64_t offset, bool is_in_graph)
{
    int64_t stride = args.stride ? args.stride : args.columns;
    int64_t span = args.rows ? (args.rows - 1) * stride + args.columns : 0;
    Sums sums = {args, array_random(args.type, span, offset),
                 (args.accumulate ? array_random : array_of_nan)(WW_F32, args.columns, offset),
                 workspace_of(ww_column_sum_workspace_bytes(&args), offset)};
    sums.args.input = sums.input.device;
    sums.args.output = sums.output.device;
    double *expected = doubles(args.columns);
    for (int64_t column = 0; column < args.columns; column++) {
        expected[column] = reference_column_sum(sums.input.host, args.rows, stride, column) +
                           (args.accumulate ? sums.output.host[column] : 0);
    }
    run_as_graph_if(is_in_graph, enqueue, &sums);
    assert_array_close("output", &sums.output, expected, 0);
    free(expected);
    free_each(&sums.input, &sums.output, &sums.workspace);
}

static void sums_empty_thin_and_wide_matrices(void **state)
{
    (void)state;
    const int64_t shapes[][2] = {{0, 0},     {0, 9},    {9, 0},     {1, 1},     {1, 5000},
                                 {20000, 1}, {9000, 8}, {300, 264}, {257, 131}, {3, 4096}};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++) {
            ww_column_sum_args args = {.type = type, .rows = shapes[i][0], .columns = shapes[i][1]};
            args.accumulate = type == WW_F16;
            check_sums(args, 0, type == WW_BF16);
        }
    }
}

static void sums_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        ww_column_sum_args args = {.type = (ww_type)random_between(WW_F32, WW_BF16),
                                   .rows = random_between(1, trial % 3 ? 60 : 900),
                                   .columns = random_between(1, 200),
                                   .accumulate = random_between(0, 1)};
        args.stride = trial % 2 ? 0 : (args.columns / 8 + 1) * 8;
        check_sums(args, trial % 4 ? random_between(0, 7) : 0, false);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    const ww_column_sum_args good = {
        .rows = 9000, .columns = 64, .input = memory, .output = memory};
    assert_refused(ww_column_sum(NULL, NULL, 0, NULL), "args");
    assert_refused(ww_column_sum(&good, memory, 8, NULL), "workspace");
    ww_column_sum_args bad[] = {good, good, good, good, good, good};
    const char *texts[] = {"type", "rows", "stride is 63", "2^38", "input", "output"};
    bad[0].type = (ww_type)9;
    bad[1].rows = -1;
    bad[2].stride = 63;
    bad[3].rows = bad[3].columns = (int64_t)1 << 39;
    bad[4].input = NULL;
    bad[5].output = NULL;
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        assert_refused(ww_column_sum(&bad[i], NULL, 0, NULL), texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_empty_thin_and_wide_matrices),
        cmocka_unit_test(sums_any_shape_at_any_alignment),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
