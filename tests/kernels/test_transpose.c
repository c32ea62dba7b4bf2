#include "reference/reference.h"
#include "support.h"

#include <stdlib.h>

typedef struct Transpose {
    int64_t rows, columns;
    Array input, output;
} Transpose;

/* A shape for each way of doing it: a copy, wide, tall, vectors, skewed. */
static const int64_t paths[][2] = {{1, 500}, {3, 1500}, {1500, 6}, {144, 136}, {131, 133}};
enum { PATH_COUNT = sizeof paths / sizeof paths[0] };

static Transpose transpose_create(ww_type type, int64_t rows, int64_t columns, int64_t input_offset,
                                  int64_t output_offset)
{
    return (Transpose){rows, columns, array_random(type, rows * columns, input_offset),
                       array_of_nan(type, rows * columns, output_offset)};
}

static void enqueue(void *context, cudaStream_t stream)
{
    Transpose *job = context;
    assert_int_equal(ww_transpose(job->input.type, job->input.device, job->rows, job->columns,
                                  job->output.device, stream),
                     WW_SUCCESS);
}

static void check_and_free(Transpose *job)
{
    array_download(&job->output);
    double *expected = doubles(job->output.count);
    reference_transpose(job->input.host, expected, job->rows, job->columns);
    for (int64_t i = 0; i < job->output.count; i++) {
        if (!(job->output.host[i] == expected[i])) {
            fail_msg("%lld x %lld of type %d: element %lld is %g, not %g", (long long)job->rows,
                     (long long)job->columns, (int)job->input.type, (long long)i,
                     job->output.host[i], expected[i]);
        }
    }
    free(expected);
    free_each(&job->input, &job->output);
}

static void check_transpose(ww_type type, int64_t rows, int64_t columns, int64_t input_offset,
                            int64_t output_offset)
{
    Transpose job = transpose_create(type, rows, columns, input_offset, output_offset);
    enqueue(&job, NULL);
    check_and_free(&job);
}

static ww_type random_type(void)
{
    return (ww_type)random_between(WW_F32, WW_BF16);
}

static void transposes_at_the_edges_of_tiles_and_kernels(void **state)
{
    (void)state;
    const int64_t shapes[][2] = {{0, 0},     {0, 5},     {1, 1},     {1, 77},    {2, 2},
                                 {2, 4097},  {31, 31},   {32, 32},   {31, 300},  {32, 304},
                                 {127, 129}, {128, 128}, {129, 257}, {136, 272}, {40, 1040},
                                 {65, 1100}, {72, 1168}};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++) {
            check_transpose(type, shapes[i][0], shapes[i][1], 0, 0);
            check_transpose(type, shapes[i][1], shapes[i][0], 0, 0);
        }
    }
}

/* With 256 rows, the skew alone decides whether a last row of tiles has anything to write. */
static void transposes_at_every_offset_in_a_sector(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_F16; type++) {
        for (int64_t offset = 1; offset <= 16; offset++) {
            check_transpose(type, 256, 32, offset, 0);
            check_transpose(type, 256, 32, 0, offset);
        }
    }
}

/* Each depth has a span and reciprocals of its own. The length is for more than one block. */
static void transposes_every_thin_depth(void **state)
{
    (void)state;
    for (int64_t depth = 2; depth < 128; depth++) {
        int64_t length = 8192 / depth + random_between(64, 100);
        check_transpose(random_type(), depth, length, random_between(0, 7), random_between(0, 7));
        if (depth < 32) {
            check_transpose(random_type(), length, depth, random_between(0, 7),
                            random_between(0, 7));
        }
    }
}

static void transposes_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 20; trial++) {
        check_transpose(random_type(), random_between(0, 400), random_between(0, 300),
                        random_between(0, 15), random_between(0, 15));
        check_transpose(random_type(), 16 * random_between(1, 20), 8 * random_between(1, 30), 0, 0);
    }
}

/* Random bits include NaNs and subnormal numbers, which arithmetic would change. */
static void check_round_trip(ww_type type, int64_t rows, int64_t columns)
{
    size_t bytes = (size_t)(rows * columns) * (type == WW_F32 ? 4 : 2);
    unsigned char *before = malloc(bytes);
    unsigned char *after = malloc(bytes);
    for (size_t i = 0; i < bytes; i++) {
        before[i] = (unsigned char)random_between(0, 255);
    }
    Transpose job = transpose_create(type, rows, columns, 0, 0);
    void *matrix = job.input.device;
    assert_int_equal(cudaMemcpy(matrix, before, bytes, cudaMemcpyHostToDevice), cudaSuccess);
    enqueue(&job, NULL);
    assert_int_equal(cudaMemset(matrix, 0, bytes), cudaSuccess);
    assert_int_equal(ww_transpose(type, job.output.device, columns, rows, matrix, NULL),
                     WW_SUCCESS);
    assert_int_equal(cudaMemcpy(after, matrix, bytes, cudaMemcpyDeviceToHost), cudaSuccess);
    assert_memory_equal(before, after, bytes);
    free_each(&job.input, &job.output);
    free(before);
    free(after);
}

static void twice_gives_back_the_same_bits(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (size_t i = 0; i < PATH_COUNT; i++) {
            check_round_trip(type, paths[i][0], paths[i][1]);
        }
    }
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    for (size_t i = 0; i < PATH_COUNT; i++) {
        Transpose job = transpose_create(random_type(), paths[i][0], paths[i][1], 0, 0);
        run_as_graph(enqueue, &job);
        check_and_free(&job);
    }
}

static void takes_buffers_that_only_touch(void **state)
{
    (void)state;
    Array both = array_random(WW_F32, 12, 0);
    float *first = both.device;
    assert_int_equal(ww_transpose(WW_F32, first, 2, 3, first + 6, NULL), WW_SUCCESS);
    assert_int_equal(ww_transpose(WW_F32, first + 6, 3, 2, first, NULL), WW_SUCCESS);
    array_free(&both);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float in[12];
    float out[12];
    const int64_t huge = (int64_t)1 << 32;
    assert_refused(ww_transpose((ww_type)9, in, 2, 3, out, NULL), "type");
    assert_refused(ww_transpose(WW_F32, in, -1, 3, out, NULL), "rows is -1");
    assert_refused(ww_transpose(WW_F32, in, 2, -1, out, NULL), "columns is -1");
    assert_refused(ww_transpose(WW_F32, in, huge, 1024, out, NULL), "rows x columns");
    assert_refused(ww_transpose(WW_F32, in, huge, huge, out, NULL), "rows x columns");
    assert_refused(ww_transpose(WW_F32, NULL, 2, 3, out, NULL), "input is NULL");
    assert_refused(ww_transpose(WW_F32, in, 2, 3, NULL, NULL), "output is NULL");
    assert_refused(ww_transpose(WW_F32, (char *)in + 2, 2, 3, out, NULL), "input is not aligned");
    assert_refused(ww_transpose(WW_F16, in, 2, 3, (char *)out + 1, NULL), "output is not aligned");
    assert_refused(ww_transpose(WW_F32, in, 2, 3, in, NULL), "overlap");
    assert_refused(ww_transpose(WW_F32, in, 2, 3, in + 5, NULL), "overlap");
    assert_refused(ww_transpose(WW_F32, in + 5, 2, 3, in, NULL), "overlap");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transposes_at_the_edges_of_tiles_and_kernels),
        cmocka_unit_test(transposes_at_every_offset_in_a_sector),
        cmocka_unit_test(transposes_every_thin_depth),
        cmocka_unit_test(transposes_any_shape_at_any_alignment),
        cmocka_unit_test(twice_gives_back_the_same_bits),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(takes_buffers_that_only_touch),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
