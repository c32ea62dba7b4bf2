#include "kernels/embedding_tuning.h"
#include "reference/parameters.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum Spread { EVEN, SKEWED, WITH_BAD_IDS, SPREAD_COUNT } Spread;

typedef struct Embedding {
    ww_embedding_args host, device;
    Array table, position_table, output, grad_output, grad_table, grad_position_table, workspace;
    int32_t *ids, *device_ids; /* after the last comes room for a device_position */
    bool must_sort;
} Embedding;

static int32_t random_id(int64_t vocabulary, Spread spread)
{
    const int32_t bad[] = {-1, (int32_t)vocabulary, INT32_MAX, INT32_MIN};
    if (vocabulary == 0 || (spread == WITH_BAD_IDS && random_between(0, 2) == 0)) {
        return bad[random_between(0, 3)];
    }
    int64_t id = random_between(0, vocabulary - 1);
    return (int32_t)(spread == SKEWED ? id >> random_between(0, 10) : id);
}

static void upload_ids(const Embedding *embedding)
{
    size_t bytes = (size_t)(embedding->host.tokens + 1) * sizeof(int32_t);
    assert_int_equal(
        cudaMemcpy(embedding->device_ids, embedding->ids, bytes, cudaMemcpyHostToDevice),
        cudaSuccess);
}

static Embedding embedding_create(ww_embedding_args args, Spread spread, int64_t offset)
{
    Array (*gradient)(ww_type, int64_t, int64_t) = args.accumulate ? array_random : array_of_nan;
    Array (*table_gradient)(ww_type, int64_t, int64_t) =
        args.accumulate_table ? array_random : gradient;
    Embedding made = {
        args,
        args,
        array_random(args.type, args.vocabulary * args.width, random_between(0, offset)),
        array_random(args.type, args.position_rows * args.width, random_between(0, offset)),
        array_of_nan(args.type, args.tokens * args.width, random_between(0, offset)),
        array_random(args.type, args.tokens * args.width, random_between(0, offset)),
        table_gradient(WW_F32, args.vocabulary * args.width, random_between(0, offset)),
        gradient(WW_F32, args.position_rows * args.width, random_between(0, offset)),
        workspace_of(ww_embedding_workspace_bytes(&args), random_between(0, 3)),
        calloc((size_t)args.tokens + 1, sizeof(int32_t)),
        NULL,
    };
    for (int64_t token = 0; token < args.tokens; token++) {
        made.ids[token] = random_id(args.vocabulary, spread);
    }
    size_t id_bytes = (size_t)(args.tokens + 1) * sizeof(int32_t);
    assert_int_equal(cudaMalloc((void **)&made.device_ids, id_bytes), cudaSuccess);
    upload_ids(&made);
    made.host.ids = made.ids;
    made.host.table = made.table.host;
    made.host.position_table = made.position_table.host;
    made.host.grad_output = made.grad_output.host;
    made.device.ids = made.device_ids;
    made.device.table = made.table.device;
    made.device.position_table = made.position_table.device;
    made.device.output = made.output.device;
    made.device.grad_output = made.grad_output.device;
    made.device.grad_table = made.grad_table.device;
    made.device.grad_position_table = args.position_rows ? made.grad_position_table.device : NULL;
    return made;
}

static void embedding_free(Embedding *embedding)
{
    free_each(&embedding->table, &embedding->position_table, &embedding->output,
              &embedding->grad_output, &embedding->grad_table, &embedding->grad_position_table,
              &embedding->workspace);
    assert_int_equal(cudaFree(embedding->device_ids), cudaSuccess);
    free(embedding->ids);
}

static void enqueue(void *context, cudaStream_t stream)
{
    Embedding *embedding = context;
    size_t bytes = array_bytes(&embedding->workspace);
    assert_int_equal(ww_embedding_forward(&embedding->device, NULL, 0, stream), WW_SUCCESS);
    const ww_embedding_args *args = &embedding->device;
    void *workspace = embedding->workspace.device;
    assert_int_equal(embedding->must_sort
                         ? embedding_backward(args, false, workspace, bytes, stream)
                         : ww_embedding_backward(args, workspace, bytes, stream),
                     WW_SUCCESS);
}

static double *doubles_of(const Array *array)
{
    double *values = doubles(array->count);
    for (int64_t i = 0; i < array->count; i++) {
        values[i] = array->host[i];
    }
    return values;
}

/* The values are multiples of 1/128 and the scales are short, so fp32 adds them exactly. */
static void check_and_free(Embedding *embedding)
{
    const ww_embedding_args *args = &embedding->host;
    double *output = doubles_of(&embedding->output);
    double *grad_table = doubles_of(&embedding->grad_table);
    double *grad_position_table = doubles_of(&embedding->grad_position_table);
    reference_embedding_forward(args, output);
    reference_embedding_backward(args, grad_table, grad_position_table);
    int64_t last = args->first_position + (args->sequence ? args->sequence : args->tokens);
    double error = args->positions == WW_SINUSOIDAL_POSITIONS ? 0x1p-21 * (double)(last + 1) : 0;
    assert_array_close("output", &embedding->output, output, error);
    if (embedding->device.grad_table) {
        assert_array_close("grad_table", &embedding->grad_table, grad_table, 0);
    }
    assert_array_close("grad_position_table", &embedding->grad_position_table, grad_position_table,
                       0);
    free(output);
    free(grad_table);
    free(grad_position_table);
    embedding_free(embedding);
}

static void check_embedding(ww_embedding_args args, Spread spread, int64_t offset)
{
    for (int must_sort = 0; must_sort < 2; must_sort++) {
        Embedding embedding = embedding_create(args, spread, offset);
        embedding.must_sort = must_sort;
        enqueue(&embedding, NULL);
        check_and_free(&embedding);
    }
}

static ww_embedding_args random_args(int trial)
{
    ww_embedding_args args = {
        .type = (ww_type)(trial % 3),
        .positions = (ww_positions)(trial / 3 % 3),
        .tokens = random_between(1, 200),
        .vocabulary = random_between(1, trial % 5 ? 20 : 300),
        .width = trial % 2 ? random_between(1, 70) : 8 * random_between(1, 36),
        .scale = (float)random_between(0, 3) / 2,
        .sequence = random_between(0, 30),
        .first_position = random_between(0, 3),
        .accumulate = random_between(0, 1),
        .accumulate_table = random_between(0, 1),
    };
    if (args.positions == WW_LEARNED_POSITIONS) {
        args.position_rows = (args.sequence ? args.sequence : args.tokens) + random_between(3, 5);
    }
    return args;
}

static void embeds_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 54; trial++) {
        check_embedding(random_args(trial), (Spread)random_between(0, SPREAD_COUNT - 1),
                        trial < 36 ? 0 : 7);
    }
}

static void embeds_at_the_edges_of_chunks_tiles_and_rows(void **state)
{
    (void)state;
    const int64_t shapes[][3] = {{0, 5, 8},      {5, 0, 8},    {5, 5, 0},      {1, 1, 1},
                                 {16, 1, 4},     {17, 1, 4},   {32, 40, 4},    {33, 2, 4},
                                 {1024, 90, 4},  {1025, 3, 4}, {3, 2, 4104},   {2, 2, 601},
                                 {4096, 900, 4}, {4500, 1, 4}, {16500, 700, 4}};
    for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++) {
        ww_embedding_args args = {.type = (ww_type)(i % 3),
                                  .tokens = shapes[i][0],
                                  .vocabulary = shapes[i][1],
                                  .width = shapes[i][2],
                                  .positions = WW_LEARNED_POSITIONS,
                                  .sequence = 7,
                                  .position_rows = 7};
        check_embedding(args, i % 2 ? SKEWED : EVEN, 0);
    }
}

/* With so many ranges and slices, a block has to take several tiles of tokens. */
static void tallies_tile_after_tile(void **state)
{
    (void)state;
    ww_embedding_args args = {.type = WW_BF16, .tokens = 1030, .vocabulary = 520, .width = 1348};
    Embedding embedding = embedding_create(args, SKEWED, 0);
    enqueue(&embedding, NULL);
    check_and_free(&embedding);
}

static void sinusoids_keep_their_promise_far_into_a_text(void **state)
{
    (void)state;
    ww_embedding_args args = {
        .tokens = 20, .vocabulary = 3, .width = 768, .positions = WW_SINUSOIDAL_POSITIONS};
    for (args.first_position = 1; args.first_position < 200000; args.first_position *= 50) {
        check_embedding(args, EVEN, 0);
    }
}

/* Some of these positions fall outside of the table, which the host cannot know. */
static void a_graph_reads_the_position_from_the_device(void **state)
{
    (void)state;
    const int32_t positions[] = {2, 9, -3, INT32_MAX, INT32_MIN};
    ww_embedding_args args = {.tokens = 50, .vocabulary = 9, .width = 16, .sequence = 6};
    args.positions = WW_LEARNED_POSITIONS;
    args.position_rows = 12;
    for (size_t i = 0; i < sizeof positions / sizeof positions[0]; i++) {
        Embedding embedding = embedding_create(args, EVEN, 0);
        embedding.ids[args.tokens] = positions[i];
        upload_ids(&embedding);
        embedding.host.device_position = &embedding.ids[args.tokens];
        embedding.device.device_position = &embedding.device_ids[args.tokens];
        embedding.device.grad_table = i == 1 ? NULL : embedding.device.grad_table;
        run_as_graph(enqueue, &embedding);
        check_and_free(&embedding);
    }
}

static void repeats_to_the_bit(void **state)
{
    (void)state;
    enum { WORDS = 5, WIDTH = 32 };
    ww_embedding_args args = {.tokens = 2000, .vocabulary = WORDS, .width = WIDTH};
    Embedding embedding = embedding_create(args, SKEWED, 0);
    for (int64_t i = 0; i < embedding.grad_output.count; i++) {
        embedding.grad_output.host[i] /= 3; /* so that the order of the additions shows */
    }
    array_upload(&embedding.grad_output);
    float results[4][WORDS * WIDTH];
    for (int run = 0; run < 4; run++) {
        embedding.must_sort = run >= 2;
        enqueue(&embedding, NULL);
        array_download(&embedding.grad_table);
        memcpy(results[run], embedding.grad_table.host, sizeof results[run]);
    }
    assert_memory_equal(results[0], results[1], sizeof results[0]);
    assert_memory_equal(results[2], results[3], sizeof results[0]);
    embedding_free(&embedding);
}

enum { TOKENS = 11, ROWS = 5, COLUMNS = 3, TABLE = ROWS * COLUMNS, OUTPUT = TOKENS * COLUMNS };

static double loss(void *context)
{
    const ww_embedding_args *args = context;
    double output[OUTPUT];
    reference_embedding_forward(args, output);
    return weighted_loss(output, args->grad_output, OUTPUT);
}

static void the_gradients_match_finite_differences(void **state)
{
    (void)state;
    ww_embedding_args args = {.tokens = TOKENS, .vocabulary = ROWS, .width = COLUMNS, .scale = 3};
    args.positions = WW_LEARNED_POSITIONS;
    args.position_rows = ROWS;
    args.sequence = 3;
    args.first_position = 1;
    Embedding embedding = embedding_create(args, WITH_BAD_IDS, 0);
    double words[TABLE];
    double positions[TABLE];
    reference_embedding_backward(&embedding.host, words, positions);
    assert_gradient("table", loss, &embedding.host, embedding.table.host, words, TABLE);
    assert_gradient("position_table", loss, &embedding.host, embedding.position_table.host,
                    positions, TABLE);
    embedding_free(&embedding);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    int32_t id = 0;
    const struct {
        ww_embedding_args args;
        const char *forward, *backward;
    } cases[] = {
        {{.type = (ww_type)9}, "type", "type"},
        {{.tokens = -1}, "tokens", "tokens"},
        {{.vocabulary = INT32_MAX}, "vocabulary", "vocabulary"},
        {{.tokens = 1 << 30, .width = 1 << 30}, "tokens x width", "tokens x width"},
        {{.positions = (ww_positions)3}, "positions", "positions"},
        {{.tokens = 1}, "ids is NULL", "ids is NULL"},
        {{.tokens = 1, .ids = &id, .positions = WW_LEARNED_POSITIONS}, "needs 1", "position_rows"},
        {{.tokens = 1, .ids = &id, .width = 1, .vocabulary = 1}, "table is", "grad_output is"},
        {{.tokens = 1, .ids = &id, .width = 1, .grad_output = memory}, "output is", "workspace"},
        {{.table = (char *)memory + 1, .grad_position_table = memory}, "aligned", "LEARNED"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_refused(ww_embedding_forward(&cases[i].args, NULL, 0, NULL), cases[i].forward);
        assert_refused(ww_embedding_backward(&cases[i].args, NULL, 0, NULL), cases[i].backward);
    }
    assert_refused(ww_embedding_forward(NULL, NULL, 0, NULL), "args is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(embeds_any_shape_at_any_alignment),
        cmocka_unit_test(embeds_at_the_edges_of_chunks_tiles_and_rows),
        cmocka_unit_test(tallies_tile_after_tile),
        cmocka_unit_test(sinusoids_keep_their_promise_far_into_a_text),
        cmocka_unit_test(a_graph_reads_the_position_from_the_device),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(the_gradients_match_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
