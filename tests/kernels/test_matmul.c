#include "kernels/matmul_tuning.h"
#include "reference/reference.h"
#include "support.h"

#include <math.h>
#include <string.h>

enum { A_TRANSPOSED = 1, B_TRANSPOSED = 2, LAYOUTS = 4 };

typedef struct Case {
    int64_t m, n, k;
    int layout;
    int64_t padding; /* elements between the stored rows of each matrix */
    int64_t offset;  /* elements from an aligned address to each buffer */
} Case;

typedef struct Matmul {
    Case shape;
    ww_matmul_args args;
    Array a, b, c, workspace;
} Matmul;

/* The last row has no padding, so that a read beyond it leaves the allocation. */
static int64_t span(int64_t rows, int64_t columns, int64_t stride)
{
    return rows && columns ? (rows - 1) * stride + columns : 0;
}

/* Its padding is NaN, which would spoil any sum that it reached. */
static Array operand_create(ww_matrix *matrix, int64_t rows, int64_t columns, Case shape)
{
    int64_t length = matrix->transposed ? rows : columns;
    matrix->stride = length + shape.padding;
    int64_t count = span(matrix->transposed ? columns : rows, length, matrix->stride);
    Array array = array_random(WW_F32, count, shape.offset);
    for (int64_t i = 0; i < count; i++) {
        array.host[i] = i % matrix->stride < length ? array.host[i] : NAN;
    }
    array_upload(&array);
    matrix->data = array.device;
    return array;
}

static Matmul matmul_create(Case shape)
{
    Matmul matmul = {shape, {.type = WW_F32, .m = shape.m, .n = shape.n, .k = shape.k}};
    ww_matmul_args *args = &matmul.args;
    args->a.transposed = shape.layout & A_TRANSPOSED;
    args->b.transposed = shape.layout & B_TRANSPOSED;
    args->c_stride = shape.n + shape.padding;
    matmul.a = operand_create(&args->a, shape.m, shape.k, shape);
    matmul.b = operand_create(&args->b, shape.k, shape.n, shape);
    matmul.c = array_of_nan(WW_F32, span(shape.m, shape.n, args->c_stride), shape.offset);
    args->c = matmul.c.device;
    matmul.workspace = workspace_of(ww_matmul_workspace_bytes(args), shape.offset);
    return matmul;
}

static void matmul_free(Matmul *matmul)
{
    free_each(&matmul->a, &matmul->b, &matmul->c, &matmul->workspace);
}

static void enqueue(void *context, cudaStream_t stream)
{
    Matmul *matmul = context;
    size_t bytes = array_bytes(&matmul->workspace);
    assert_int_equal(ww_matmul(&matmul->args, matmul->workspace.device, bytes, stream), WW_SUCCESS);
}

/* The products are multiples of 2^-14 and their sums are small, so fp32 adds them exactly. */
static void check_and_free(Matmul *matmul)
{
    Case shape = matmul->shape;
    ww_matmul_args on_host = matmul->args;
    on_host.a.data = matmul->a.host;
    on_host.b.data = matmul->b.host;
    array_download(&matmul->c);
    for (int64_t i = 0; i < matmul->c.count; i++) {
        long long row = i / on_host.c_stride;
        long long column = i % on_host.c_stride;
        float got = matmul->c.host[i];
        double expected = column < shape.n
                              ? reference_matmul_element(on_host.a, on_host.b, shape.k, row, column)
                              : NAN;
        if (column < shape.n ? !(got == expected) : !isnan(got)) {
            fail_msg("m=%lld n=%lld k=%lld layout=%d padding=%d offset=%d: C[%lld][%lld] is %g, "
                     "not %g",
                     (long long)shape.m, (long long)shape.n, (long long)shape.k, shape.layout,
                     (int)shape.padding, (int)shape.offset, row, column, got, expected);
        }
    }
    matmul_free(matmul);
}

static void check_matmul(Case shape)
{
    Matmul matmul = matmul_create(shape);
    enqueue(&matmul, NULL);
    check_and_free(&matmul);
}

static void check_layouts(Case shape)
{
    for (shape.layout = 0; shape.layout < LAYOUTS; shape.layout++) {
        check_matmul(shape);
    }
}

/* Both shapes have whole and partial tiles of every size, and whole and partial slabs. The first is
 * aligned for wide accesses, and the second is not. */
static void multiplies_with_every_tile(void **state)
{
    (void)state;
    const Case cases[] = {{259, 131, 71, 0, 1, 0}, {258, 130, 35, 0, 1, 1}};
    const ww_matmul_args any = {.m = 1, .n = 1, .k = 1};
    int tilings = ww_matmul_tiling_count(&any, (ww_matmul_choice){0});
    assert_true(tilings > 1);
    for (int tiling = 1; tiling <= tilings; tiling++) {
        for (int trial = 0; trial < 2 * LAYOUTS; trial++) {
            Case shape = cases[trial / LAYOUTS];
            shape.layout = trial % LAYOUTS;
            Matmul matmul = matmul_create(shape);
            ww_matmul_choice choice = {.tiling = tiling, .parts = 1};
            assert_int_equal(ww_matmul_with(&matmul.args, choice, NULL, 0, NULL), WW_SUCCESS);
            check_and_free(&matmul);
        }
    }
}

static void multiplies_thin_matrices(void **state)
{
    (void)state;
    const Case cases[] = {{1, 1, 1},   {1, 300, 70}, {300, 1, 70}, {3, 1000, 2},
                          {700, 4, 5}, {2, 33, 129}, {4, 4, 300}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        Case shape = cases[i];
        check_layouts(shape);
        shape.padding = 3;
        shape.offset = 1;
        check_layouts(shape);
    }
}

static void splits_a_long_k(void **state)
{
    (void)state;
    const Case cases[] = {{1, 1, 70001},  {3, 9, 5000, 0, 1, 1},  {40, 1, 3000},
                          {32, 32, 2048}, {7, 13, 3001, 0, 2, 3}, {70, 37, 500, 0, 3, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        Case shape = cases[i];
        for (shape.layout = 0; shape.layout < LAYOUTS; shape.layout++) {
            Matmul matmul = matmul_create(shape);
            assert_true(matmul.workspace.count > 0);
            enqueue(&matmul, NULL);
            check_and_free(&matmul);
        }
    }
}

/* Half of the shapes have everything aligned, which chance alone would seldom give. */
static void multiplies_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        int64_t unit = trial % 2 ? 4 : 1;
        Case shape = {.layout = (int)random_between(0, LAYOUTS - 1)};
        shape.m = unit * random_between(1, (trial % 3 ? 140 : 16) / unit);
        shape.n = unit * random_between(1, (trial % 5 ? 140 : 16) / unit);
        shape.k = unit * random_between(1, 100 / unit);
        shape.padding = unit * random_between(0, 3);
        shape.offset = unit * random_between(0, 3);
        check_matmul(shape);
    }
}

static void takes_empty_matrices(void **state)
{
    (void)state;
    const Case cases[] = {{0, 0, 0}, {0, 5, 7}, {5, 0, 7}, {1, 9, 0}, {70, 33, 0, 0, 2, 1}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        check_layouts(cases[i]);
    }
}

/* A's values need every bit of a float, which TF32 would round away. */
static void keeps_every_bit_of_its_inputs(void **state)
{
    (void)state;
    enum { SIDE = 40 };
    Matmul matmul = matmul_create((Case){SIDE, SIDE, SIDE});
    for (int i = 0; i < SIDE * SIDE; i++) {
        matmul.a.host[i] /= 3;
        matmul.b.host[i] = i / SIDE == i % SIDE ? 1 : 0;
    }
    array_upload(&matmul.a);
    array_upload(&matmul.b);
    enqueue(&matmul, NULL);
    check_and_free(&matmul);
}

/* These sums do round, so any change in their order would show. */
static void repeats_to_the_bit(void **state)
{
    (void)state;
    enum { SIDE = 20 };
    Matmul matmul = matmul_create((Case){SIDE, SIDE, 3000});
    for (int64_t i = 0; i < matmul.a.count; i++) {
        matmul.a.host[i] /= 3;
    }
    array_upload(&matmul.a);
    float results[2][SIDE * SIDE];
    for (int run = 0; run < 2; run++) {
        enqueue(&matmul, NULL);
        array_download(&matmul.c);
        memcpy(results[run], matmul.c.host, sizeof results[run]);
    }
    assert_memory_equal(results[0], results[1], sizeof results[0]);
    matmul_free(&matmul);
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    Matmul matmul = matmul_create((Case){33, 20, 2000});
    assert_true(matmul.workspace.count > 0);
    run_as_graph(enqueue, &matmul);
    check_and_free(&matmul);
}

/* Spoils one member of `good`, and expects a refusal that has the text in it. */
#define ASSERT_REFUSED_WITH(member, value, text)                                                   \
    do {                                                                                           \
        ww_matmul_args bad = good;                                                                 \
        bad.member = (value);                                                                      \
        assert_refused(ww_matmul(&bad, NULL, 0, NULL), text);                                      \
    } while (0)

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    const ww_matmul_args good = {WW_F32, 9, 8, 7, {memory, 7}, {memory, 8}, memory, 8};
    assert_refused(ww_matmul(NULL, NULL, 0, NULL), "args is NULL");
    assert_int_equal(ww_matmul_workspace_bytes(NULL), 0);
    ASSERT_REFUSED_WITH(type, (ww_type)9, "type");
    ASSERT_REFUSED_WITH(m, -1, "m is -1");
    ASSERT_REFUSED_WITH(n, -1, "n is -1");
    ASSERT_REFUSED_WITH(k, INT64_MAX, "k is");
    ASSERT_REFUSED_WITH(a.stride, 6, "a.stride");
    ASSERT_REFUSED_WITH(a.transposed, true, "a.stride");
    ASSERT_REFUSED_WITH(b.stride, -8, "b.stride");
    ASSERT_REFUSED_WITH(c_stride, 7, "c_stride");
    ASSERT_REFUSED_WITH(c_stride, (int64_t)1 << 39, "c_stride");
    ASSERT_REFUSED_WITH(a.data, NULL, "a.data is NULL");
    ASSERT_REFUSED_WITH(b.data, (char *)memory + 2, "b.data is not aligned");
    ASSERT_REFUSED_WITH(c, NULL, "c is NULL");

    const ww_matmul_args split = {WW_F32, 8, 8, 1 << 16, {memory, 1 << 16}, {memory, 8}, memory, 8};
    size_t needed = ww_matmul_workspace_bytes(&split);
    assert_refused(ww_matmul(&split, memory, needed - 1, NULL), "workspace has");
    assert_refused(ww_matmul(&split, NULL, needed, NULL), "workspace is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(multiplies_with_every_tile),
        cmocka_unit_test(multiplies_thin_matrices),
        cmocka_unit_test(splits_a_long_k),
        cmocka_unit_test(multiplies_any_shape_at_any_alignment),
        cmocka_unit_test(takes_empty_matrices),
        cmocka_unit_test(keeps_every_bit_of_its_inputs),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
