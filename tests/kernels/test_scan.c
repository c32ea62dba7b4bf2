#include "reference/reference.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Scan {
    ww_scan_kind kind;
    Array input, output, workspace;
    bool is_in_place;
} Scan;

static Scan scan_create(ww_type type, ww_scan_kind kind, int64_t count, int64_t input_offset,
                        int64_t output_offset)
{
    return (Scan){kind, array_random(type, count, input_offset),
                  array_of_nan(type, count, output_offset),
                  workspace_of(ww_scan_workspace_bytes(count), input_offset)};
}

static void enqueue(void *context, cudaStream_t stream)
{
    Scan *scan = context;
    void *output = scan->is_in_place ? scan->input.device : scan->output.device;
    size_t bytes = array_bytes(&scan->workspace);
    assert_int_equal(ww_scan(scan->input.type, scan->kind, scan->input.device, output,
                             scan->input.count, scan->workspace.device, bytes, stream),
                     WW_SUCCESS);
}

static void scan_free(Scan *scan)
{
    free_each(&scan->input, &scan->output, &scan->workspace);
}

/* The values are multiples of 1/128, which fp32 adds exactly. Only the store rounds. */
static void check_and_free(Scan *scan)
{
    const double rounding[] = {[WW_F32] = 0, [WW_F16] = 0x1p-11, [WW_BF16] = 0x1p-8};
    int64_t count = scan->input.count;
    double *expected = doubles(count);
    reference_scan(scan->kind, scan->input.host, expected, count);
    Array *output = scan->is_in_place ? &scan->input : &scan->output;
    array_download(output);
    for (int64_t i = 0; i < count; i++) {
        if (!(fabs(output->host[i] - expected[i]) <= rounding[output->type] * fabs(expected[i]))) {
            fail_msg("total %lld of %lld, of type %d and kind %d, is %g and not %g", (long long)i,
                     (long long)count, (int)output->type, (int)scan->kind, output->host[i],
                     expected[i]);
        }
    }
    free(expected);
    scan_free(scan);
}

static void scans_at_the_edges_of_vectors_and_tiles(void **state)
{
    (void)state;
    const int64_t counts[] = {0, 1, 3, 8, 9, 768, 6113, 6114, 6144, 6145, 12288, 12289};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
            for (int64_t offset = 0; offset <= 31; offset += 31) {
                Scan scan = scan_create(type, (ww_scan_kind)(i % 2), counts[i], offset, offset);
                enqueue(&scan, NULL);
                check_and_free(&scan);
            }
        }
    }
}

static void scans_any_size_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 40; trial++) {
        ww_type type = (ww_type)random_between(WW_F32, WW_BF16);
        ww_scan_kind kind = (ww_scan_kind)random_between(WW_INCLUSIVE, WW_EXCLUSIVE);
        int64_t count = random_between(0, trial % 8 ? 30000 : 700000);
        int64_t input_offset = random_between(0, 8);
        Scan scan = scan_create(type, kind, count, input_offset, random_between(0, 70));
        scan.is_in_place = trial % 3 == 0;
        enqueue(&scan, NULL);
        check_and_free(&scan);
    }
}

/* Over 1,024 tiles, so that their tree has three levels. */
static void scans_a_long_array_in_a_graph(void **state)
{
    (void)state;
    Scan scan = scan_create(WW_F32, WW_EXCLUSIVE, 6500000, 0, 0);
    run_as_graph(enqueue, &scan);
    check_and_free(&scan);
}

/* Thirds do not add exactly, so any change in the order of the additions would show. */
static void repeats_to_the_bit(void **state)
{
    (void)state;
    Scan scan = scan_create(WW_F32, WW_INCLUSIVE, 600000, 0, 0);
    for (int64_t i = 0; i < scan.input.count; i++) {
        scan.input.host[i] /= 3;
    }
    array_upload(&scan.input);
    size_t bytes = (size_t)scan.input.count * sizeof(float);
    for (int run = 0; run < 3; run++) {
        enqueue(&scan, NULL);
        array_download(&scan.output);
        if (run == 0) {
            memcpy(scan.input.host, scan.output.host, bytes);
        }
        assert_memory_equal(scan.input.host, scan.output.host, bytes);
    }
    scan_free(&scan);
}

static void a_nan_spoils_only_the_totals_that_include_it(void **state)
{
    (void)state;
    const int64_t place = 9002;
    Scan scan = scan_create(WW_F32, WW_EXCLUSIVE, 20000, 0, 0);
    scan.input.host[place] = NAN;
    array_upload(&scan.input);
    enqueue(&scan, NULL);
    array_download(&scan.output);
    for (int64_t i = 0; i < scan.output.count; i++) {
        assert_int_equal(isnan(scan.output.host[i]) != 0, i > place);
    }
    scan_free(&scan);
}

static void integers_wrap_around(void **state)
{
    (void)state;
    enum { COUNT = 50001 };
    static uint32_t values[COUNT];
    static uint32_t totals[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = (uint32_t)random_between(0, UINT32_MAX);
    }
    Array array = array_of_nan(WW_F32, COUNT, 1);
    Array workspace = workspace_of(ww_scan_workspace_bytes(COUNT), 0);
    cudaMemcpy(array.device, values, sizeof values, cudaMemcpyHostToDevice);
    assert_int_equal(ww_scan_i32(WW_EXCLUSIVE, array.device, array.device, COUNT, workspace.device,
                                 ww_scan_workspace_bytes(COUNT), NULL),
                     WW_SUCCESS);
    cudaMemcpy(totals, array.device, sizeof totals, cudaMemcpyDeviceToHost);
    uint32_t total = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(totals[i], total);
        total += values[i];
    }
    free_each(&array, &workspace);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[4];
    ww_scan_kind kind = WW_INCLUSIVE;
    assert_refused(ww_scan((ww_type)9, kind, memory, memory, 1, NULL, 0, NULL), "type");
    assert_refused(ww_scan(WW_F32, (ww_scan_kind)2, memory, memory, 1, NULL, 0, NULL), "kind");
    assert_refused(ww_scan(WW_F32, kind, memory, memory, -1, NULL, 0, NULL), "count");
    assert_refused(ww_scan(WW_F32, kind, NULL, memory, 1, NULL, 0, NULL), "input is NULL");
    assert_refused(ww_scan(WW_F16, kind, memory, (char *)memory + 1, 1, NULL, 0, NULL), "aligned");
    assert_refused(ww_scan(WW_F32, kind, memory, memory + 1, 2, NULL, 0, NULL), "overlaps");
    assert_refused(ww_scan(WW_F32, kind, memory, memory, 1 << 20, memory, 8, NULL), "workspace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scans_at_the_edges_of_vectors_and_tiles),
        cmocka_unit_test(scans_any_size_at_any_alignment),
        cmocka_unit_test(scans_a_long_array_in_a_graph),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(a_nan_spoils_only_the_totals_that_include_it),
        cmocka_unit_test(integers_wrap_around),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
