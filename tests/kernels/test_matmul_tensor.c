/* The product in every type, with batches and epilogues. test_matmul.c has the fp32 kernels.
 * Library: matmul
 */
#include "kernels/matmul_tuning.h"
#include "reference/reference.h"
#include "support.h"

#include <math.h>
#include <string.h>

typedef enum Other { NO_OTHER, RESIDUAL, ACCUMULATE, SLOPE } Other;

typedef struct Case {
    ww_matmul_args args; /* without pointers or strides */
    ww_matmul_choice choice;
    int64_t alignment; /* of the strides, in elements; unless it is zero, each row has a gap */
    int64_t offset;    /* of the pointers */
    bool shares_b, has_bias, keeps_before, is_in_graph;
    Other other;
} Case;

typedef struct Matmul {
    Case given;
    ww_matmul_args args;
    Array a, b, c, bias, before, other, workspace;
} Matmul;

static int64_t padded(int64_t length, int64_t alignment)
{
    return alignment ? (length / alignment + 1) * alignment : length;
}

/* Sets the strides, and returns how many elements lie from the first to the last. */
static int64_t lay_out(ww_matrix *matrix, int64_t rows, int64_t columns, int64_t batches,
                       int64_t alignment)
{
    int64_t stored_rows = matrix->transposed ? columns : rows;
    int64_t row_length = matrix->transposed ? rows : columns;
    matrix->stride = padded(row_length, alignment);
    matrix->batch_stride = batches > 1 ? stored_rows * matrix->stride + alignment : 0;
    int64_t last_row = (batches - 1) * matrix->batch_stride + (stored_rows - 1) * matrix->stride;
    return rows && columns ? last_row + row_length : 0;
}

/* A gap holds NaN, which would spoil any sum that it entered. */
static Array operand_create(ww_matrix *matrix, const Case *given, int64_t rows, int64_t columns,
                            int64_t batches)
{
    int64_t count = lay_out(matrix, rows, columns, batches, given->alignment);
    Array array = array_random(given->args.type, count, given->offset);
    for (int64_t i = 0; i < count; i++) {
        int64_t in_batch = batches > 1 ? i % matrix->batch_stride : i;
        if (in_batch % matrix->stride >= (matrix->transposed ? rows : columns)) {
            array.host[i] = NAN;
        }
    }
    array_upload(&array);
    matrix->data = array.device;
    return array;
}

static Matmul matmul_create(Case given)
{
    Matmul matmul = {given, given.args};
    ww_matmul_args *args = &matmul.args;
    args->batches = args->batches ? args->batches : 1;
    matmul.a = operand_create(&args->a, &given, args->m, args->k, args->batches);
    matmul.b =
        operand_create(&args->b, &given, args->k, args->n, given.shares_b ? 1 : args->batches);

    ww_matrix c = {0};
    int64_t count = lay_out(&c, args->m, args->n, args->batches, given.alignment);
    ww_type type = args->c_is_f32 ? WW_F32 : args->type;
    matmul.c = array_of_nan(type, count, given.offset);
    matmul.before = array_of_nan(type, given.keeps_before ? count : 0, given.offset);
    matmul.bias = array_random(type, given.has_bias ? args->n : 0, given.offset);
    matmul.other = array_random(type, given.other ? count : 0, given.offset);
    if (given.other == ACCUMULATE) {
        memcpy(matmul.c.host, matmul.other.host, (size_t)count * sizeof(float));
        array_upload(&matmul.c);
    }
    args->c = matmul.c.device;
    args->c_stride = c.stride;
    args->c_batch_stride = c.batch_stride;
    args->bias = given.has_bias ? matmul.bias.device : NULL;
    args->before_activation = given.keeps_before ? matmul.before.device : NULL;
    args->residual = given.other == RESIDUAL ? matmul.other.device : NULL;
    args->slope_at = given.other == SLOPE ? matmul.other.device : NULL;
    args->accumulate = given.other == ACCUMULATE;

    size_t bytes = ww_matmul_workspace_bytes_with(args, given.choice);
    matmul.workspace = array_of_nan(WW_F32, (int64_t)(bytes / sizeof(float)), given.offset);
    return matmul;
}

static void matmul_free(Matmul *matmul)
{
    Array *arrays[] = {&matmul->a,      &matmul->b,     &matmul->c,        &matmul->bias,
                       &matmul->before, &matmul->other, &matmul->workspace};
    for (size_t i = 0; i < sizeof arrays / sizeof arrays[0]; i++) {
        array_free(arrays[i]);
    }
}

static void enqueue(void *context, cudaStream_t stream)
{
    Matmul *matmul = context;
    size_t bytes = (size_t)matmul->workspace.count * sizeof(float);
    ww_status status = ww_matmul_with(&matmul->args, matmul->given.choice, matmul->workspace.device,
                                      bytes, stream);
    if (status != WW_SUCCESS) {
        fail_msg("%s", ww_last_error());
    }
}

/* The sums are exact, so the error is that of one rounding, and of GELU, whose slope multiplies the
 * sum. */
static void expect(const Matmul *matmul, const Array *array, int64_t index, double expected,
                   double sum)
{
    const double rounding[] = {[WW_F32] = 0x1p-20, [WW_F16] = 0x1p-11, [WW_BF16] = 0x1p-8};
    double got = array->host[index];
    bool is_right = isnan(expected)
                        ? isnan(got)
                        : fabs(got - expected) <=
                              rounding[array->type] * fabs(expected) + 1e-4 * (1 + fabs(sum));
    if (!is_right) {
        const ww_matmul_args *args = &matmul->args;
        ww_matmul_choice choice = matmul->given.choice;
        fail_msg("%lld x %lld x %lld of type %d, transposed %d %d, tiling %d, without wgmma %d: "
                 "element %lld is %g, not %g",
                 (long long)args->m, (long long)args->n, (long long)args->k, (int)args->type,
                 args->a.transposed, args->b.transposed, choice.tiling, choice.avoids_wgmma,
                 (long long)index, got, expected);
    }
}

static void check_element(const Matmul *matmul, int64_t batch, int64_t row, int64_t column,
                          int64_t index)
{
    const ww_matmul_args *args = &matmul->args;
    ww_matrix a = args->a;
    ww_matrix b = args->b;
    a.data = matmul->a.host + batch * a.batch_stride;
    b.data = matmul->b.host + batch * b.batch_stride;
    double sum = reference_matmul_element(a, b, args->k, row, column);
    double value = sum + (args->bias ? matmul->bias.host[column] : 0);
    if (args->before_activation) {
        expect(matmul, &matmul->before, index, value, sum);
    }
    double other = matmul->given.other ? matmul->other.host[index] : 0;
    value = args->slope_at ? value * reference_activation_slope(args->activation, other)
                           : reference_activation(args->activation, value) + other;
    expect(matmul, &matmul->c, index, value, sum);
}

static void check_matmul(Case given)
{
    Matmul matmul = matmul_create(given);
    const ww_matmul_args *args = &matmul.args;
    if (given.is_in_graph) {
        run_as_graph(enqueue, &matmul);
    } else {
        enqueue(&matmul, NULL);
    }
    array_download(&matmul.c);
    array_download(&matmul.before);
    for (int64_t i = 0; i < matmul.c.count; i++) {
        int64_t batch = args->batches > 1 ? i / args->c_batch_stride : 0;
        int64_t row = (i - batch * args->c_batch_stride) / args->c_stride;
        int64_t column = (i - batch * args->c_batch_stride) % args->c_stride;
        if (row < args->m && column < args->n) {
            check_element(&matmul, batch, row, column, i);
        } else {
            expect(&matmul, &matmul.c, i, args->accumulate ? matmul.other.host[i] : NAN, 0);
        }
    }
    matmul_free(&matmul);
}

static Case plain_case(ww_type type, int64_t m, int64_t n, int64_t k, int layout)
{
    ww_matmul_args args = {.type = type, .m = m, .n = n, .k = k, .tf32 = true};
    args.a.transposed = layout & 1;
    args.b.transposed = layout & 2;
    return (Case){.args = args, .alignment = 8};
}

/* Whole and partial tiles of every size, and for each type more slabs than some rings have stages.
 */
static void multiplies_with_every_tile_and_layout(void **state)
{
    (void)state;
    for (int avoids_wgmma = 0; avoids_wgmma <= 1; avoids_wgmma++) {
        Case probe = plain_case(WW_F16, 8, 8, 8, 0);
        probe.choice.avoids_wgmma = avoids_wgmma;
        int tilings = ww_matmul_tiling_count(&probe.args, probe.choice);
        for (probe.choice.tiling = 1; probe.choice.tiling <= tilings; probe.choice.tiling++) {
            for (int trial = 0; trial < 9; trial++) {
                ww_type type = trial < 4 ? WW_F16 : trial < 8 ? WW_BF16 : WW_F32;
                Case given = plain_case(type, 131 + trial, 264 - trial % 2, 330 - trial, trial % 4);
                given.choice = probe.choice;
                given.choice.parts = 1;
                check_matmul(given);
            }
        }
    }
}

static Case random_case(int64_t most)
{
    ww_type type = (ww_type)random_between(WW_F32, WW_BF16);
    int64_t m = random_between(1, random_between(0, 3) ? most : 4);
    int64_t n = random_between(1, random_between(0, 3) ? most : 4);
    int64_t k = random_between(0, 7) ? random_between(1, 3 * most) : 0;
    Case given = plain_case(type, m, n, k, (int)random_between(0, 3));
    given.args.tf32 = random_between(0, 1);
    given.args.c_is_f32 = random_between(0, 3) == 0;
    given.args.batches = random_between(0, 3);
    given.shares_b = random_between(0, 2) == 0;
    given.alignment = random_between(0, 1) ? 8 : 1;
    given.offset = random_between(0, 3) ? 0 : random_between(1, 7);
    given.choice.avoids_wgmma = random_between(0, 2) == 0;
    given.choice.parts = (int)random_between(0, 3);
    given.choice.repack = random_between(WW_REPACK_IF_FASTER, WW_REPACK_NEVER);
    given.choice.is_direct = random_between(0, 3) == 0;
    if (random_between(0, 3) == 0) {
        given.choice = (ww_matmul_choice){0};
    }
    return given;
}

static void multiplies_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 80; trial++) {
        check_matmul(random_case(150));
    }
}

static void applies_any_epilogue(void **state)
{
    (void)state;
    for (int trial = 0; trial < 120; trial++) {
        Case given = random_case(trial % 8 ? 90 : 280);
        given.args.k /= 4;
        given.args.n = trial % 2 ? given.args.n : padded(given.args.n, 8);
        int tilings = ww_matmul_tiling_count(&given.args, given.choice);
        given.choice.tiling = (int)random_between(0, tilings);
        given.has_bias = random_between(0, 1);
        given.keeps_before = random_between(0, 1);
        given.other = (Other)random_between(NO_OTHER, SLOPE);
        given.args.activation = (ww_activation)random_between(given.other == SLOPE, WW_TANH);
        given.is_in_graph = trial % 10 == 0;
        check_matmul(given);
    }
}

/* Aligned and of 16 bits, as in training, for which Hopper has an epilogue of its own. */
static void applies_each_step_with_every_tile(void **state)
{
    (void)state;
    /* The tiles are counted for fp16: before sm_80, bf16 takes the fp32 kernels, which have more.
     */
    Case given = plain_case(WW_F16, 140, 328, 24, 2);
    int tilings = ww_matmul_tiling_count(&given.args, given.choice);
    for (given.choice.tiling = 1; given.choice.tiling <= tilings; given.choice.tiling++) {
        for (given.other = NO_OTHER; given.other <= SLOPE; given.other++) {
            given.args.type = (ww_type)random_between(WW_F16, WW_BF16);
            given.args.activation = (ww_activation)random_between(WW_RELU, WW_GELU);
            given.args.batches = random_between(1, 2);
            given.has_bias = given.keeps_before = given.other != ACCUMULATE;
            check_matmul(given);
        }
    }
}

/* More tiles than a card has multiprocessors, so that a Hopper block takes several in turn. */
static void takes_many_tiles(void **state)
{
    (void)state;
    for (int trial = 0; trial < 4; trial++) {
        Case given = plain_case(WW_BF16, 9, trial == 1 ? 200 : 16, trial == 1 ? 130 : 30, 2);
        given.args.batches = trial ? 70 : 280;
        given.args.c_is_f32 = trial == 3;
        given.other = trial >= 2 ? RESIDUAL : NO_OTHER;
        int tilings = ww_matmul_tiling_count(&given.args, given.choice);
        given.choice.tiling = trial ? (tilings < 5 ? tilings : 5) : 1;
        check_matmul(given);
    }
}

/* Hopper's last tiling, in which a block's two warpgroups take its tiles by turns. */
static void takes_tiles_by_turns(void **state)
{
    (void)state;
    for (int trial = 0; trial < 7; trial++) {
        Case given = trial < 6 ? plain_case((ww_type)(WW_F16 + trial % 2), 70 + 30 * trial, 216,
                                            40 + 70 * trial, trial / 2 % 2 * 2)
                               : plain_case(WW_F16, 2, 8, 8, 0);
        given.args.batches = trial < 6 ? 1 : 280;
        given.other = (const Other[]){SLOPE, NO_OTHER, RESIDUAL}[trial % 3];
        given.args.activation = given.other == RESIDUAL ? WW_IDENTITY : WW_GELU;
        given.has_bias = trial != 3;
        given.keeps_before = trial == 1;
        given.choice.parts = 1;
        given.choice.tiling = ww_matmul_tiling_count(&given.args, given.choice);
        check_matmul(given);
    }
}

/* As attention's heads do. They also share A, and C is its own residual. */
static void takes_batches_that_lie_side_by_side(void **state)
{
    (void)state;
    enum { HEADS = 3, ROWS = 70, WIDTH = 40, STRIDE = HEADS * WIDTH };
    for (int trial = 0; trial < 6; trial++) {
        ww_type type = (ww_type)(trial / 2);
        Matmul matmul = {.given = {.other = RESIDUAL, .choice = {trial % 2, .parts = 1}},
                         .a = array_random(type, ROWS * WIDTH, 0),
                         .b = array_random(type, WIDTH * STRIDE, 0),
                         .c = array_of_nan(type, ROWS * STRIDE, 0),
                         .other = array_random(type, ROWS * STRIDE, 0),
                         .workspace = array_of_nan(WW_F32, 1 << 15, 0)};
        matmul.args = (ww_matmul_args){.type = type,
                                       .m = ROWS,
                                       .n = WIDTH,
                                       .k = WIDTH,
                                       .a = {matmul.a.device, WIDTH},
                                       .b = {matmul.b.device, STRIDE, false, WIDTH},
                                       .c = matmul.c.device,
                                       .c_stride = STRIDE,
                                       .tf32 = true,
                                       .batches = HEADS,
                                       .c_batch_stride = WIDTH,
                                       .residual = matmul.c.device};
        memcpy(matmul.c.host, matmul.other.host, sizeof(float) * ROWS * STRIDE);
        array_upload(&matmul.c);
        enqueue(&matmul, NULL);
        array_download(&matmul.c);
        for (int i = 0; i < ROWS * STRIDE; i++) {
            check_element(&matmul, i % STRIDE / WIDTH, i / STRIDE, i % WIDTH, i);
        }
        matmul_free(&matmul);
    }
}

/* Each size of team, in each layout, with rows aligned to 16 bytes, to 8, and to neither. */
static void multiplies_without_staging(void **state)
{
    (void)state;
    for (int trial = 0; trial < 20; trial++) {
        ww_type type = trial % 3 ? WW_F16 : WW_BF16;
        Case given = plain_case(type, random_between(1, 70), random_between(1, 70),
                                random_between(1, 700), trial % 4);
        given.alignment = (const int[]){8, 4, 1}[random_between(0, 2)];
        given.args.batches = random_between(1, 3);
        given.choice = (ww_matmul_choice){.is_direct = true};
        given.choice.tiling = 1 + trial % 5;
        check_matmul(given);
    }
}

/* With no gaps, so that a column is as dense as a row. */
static void takes_vectors_either_way_round(void **state)
{
    (void)state;
    for (int trial = 0; trial < 24; trial++) {
        int64_t sizes[] = {37, 45, 1100};
        sizes[trial / 4 % 3] = 1;
        Case given = plain_case((ww_type)random_between(WW_F32, WW_BF16), sizes[0], sizes[1],
                                sizes[2], trial % 4);
        given.alignment = 0;
        given.args.tf32 = trial < 12;
        given.choice.parts = trial / 12;
        check_matmul(given);
    }
}

static void splits_a_long_k(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        Case given = plain_case(type, 20, 12, 9001, 1);
        given.args.c_is_f32 = true;
        given.other = ACCUMULATE;
        check_matmul(given);
    }
}

/* 1 + 3 x 2^-12 lies between two TF32 numbers, and nearer to the upper one. */
static void rounds_to_tf32_and_does_not_cut(void **state)
{
    (void)state;
    for (int avoids_wgmma = 0; avoids_wgmma <= 1; avoids_wgmma++) {
        Array x = array_random(WW_F32, 1, 0);
        Array c = array_of_nan(WW_F32, 1, 0);
        x.host[0] = 1 + 0x3p-12f;
        array_upload(&x);
        ww_matmul_args args = {WW_F32, 1, 1, 1, {x.device, 4}, {x.device, 4, true}, c.device, 4};
        args.tf32 = true;
        ww_matmul_choice choice = {.avoids_wgmma = avoids_wgmma, .parts = 1};
        assert_int_equal(ww_matmul_with(&args, choice, NULL, 0, NULL), WW_SUCCESS);
        array_download(&c);
        assert_true(c.host[0] >= x.host[0] * x.host[0] && c.host[0] < 1 + 0x9p-12f);
        array_free(&x);
        array_free(&c);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[4];
    const ww_matmul_args good = {WW_BF16, 2, 2, 2, {memory, 2}, {memory, 2}, memory, 2};
    ww_matmul_args args = good;
    args.activation = (ww_activation)7;
    assert_refused(ww_matmul(&args, NULL, 0, NULL), "activation");
    args = good;
    args.slope_at = memory;
    assert_refused(ww_matmul(&args, NULL, 0, NULL), "no activation");
    args = good;
    args.residual = memory;
    args.accumulate = true;
    assert_refused(ww_matmul(&args, NULL, 0, NULL), "only one");
    args = good;
    args.bias = (char *)memory + 1;
    assert_refused(ww_matmul(&args, NULL, 0, NULL), "bias is not aligned");
    args = good;
    args.batches = 2;
    assert_refused(ww_matmul(&args, NULL, 0, NULL), "overlap");
    args.batches = -1;
    assert_refused(ww_matmul(&args, NULL, 0, NULL), "batches");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(multiplies_with_every_tile_and_layout),
        cmocka_unit_test(multiplies_any_shape_at_any_alignment),
        cmocka_unit_test(applies_any_epilogue),
        cmocka_unit_test(applies_each_step_with_every_tile),
        cmocka_unit_test(takes_many_tiles),
        cmocka_unit_test(takes_tiles_by_turns),
        cmocka_unit_test(takes_batches_that_lie_side_by_side),
        cmocka_unit_test(multiplies_without_staging),
        cmocka_unit_test(takes_vectors_either_way_round),
        cmocka_unit_test(splits_a_long_k),
        cmocka_unit_test(rounds_to_tf32_and_does_not_cut),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
