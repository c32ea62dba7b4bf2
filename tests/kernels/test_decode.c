#include "reference/generation.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_DEPTH = 3, MOST_ARRAYS = 12 * MOST_DEPTH + 4, MOST_ROWS = 20 };

typedef struct Case {
    ww_type type;
    int64_t batch, heads, head_size, hidden, depth, vocabulary;
    /* Row r starts with prompt - r % 3 tokens remembered, or all with the same `prompt` tokens. */
    int64_t prompt, steps;
    bool shares_prompt, has_no_biases, is_graph;
    int64_t offset;  /* of the parameters */
    float shift;     /* added to the residual stream */
    float sharpness; /* of the attention, beyond the usual */
} Case;

/* The same model twice: for the kernels, and for the reference. */
typedef struct Gpt {
    Case c;
    Array arrays[MOST_ARRAYS];
    int array_count;
    ww_decode_block blocks[MOST_DEPTH], host_blocks[MOST_DEPTH];
    ww_decode_args args, host;
    Array workspace, packed, cache, logits;
    int32_t *tokens, *positions;
} Gpt;

static void add_array(Gpt *gpt, int64_t count, float mean, float spread, const void **on_device,
                      const void **on_host)
{
    Array array = array_random(gpt->c.type, count, gpt->c.offset);
    for (int64_t i = 0; i < count; i++) {
        array.host[i] = mean + spread * array.host[i];
    }
    array_upload(&array);
    gpt->arrays[gpt->array_count++] = array;
    *on_device = array.device;
    *on_host = array.host;
}

/* With no inputs it is a layer norm. */
static void add_layer(Gpt *gpt, int64_t inputs, int64_t outputs, float gain, ww_decode_layer *layer,
                      ww_decode_layer *host)
{
    if (inputs == 0) {
        add_array(gpt, outputs, gain, gain / 2, &layer->weight, &host->weight);
    } else {
        add_array(gpt, inputs * outputs, 0, gain / sqrtf((float)inputs), &layer->weight,
                  &host->weight);
    }
    if (!gpt->c.has_no_biases) {
        add_array(gpt, outputs, 0, 0.3f, &layer->bias, &host->bias);
    }
}

static void add_parameters(Gpt *gpt)
{
    ww_decode_args *args = &gpt->args;
    ww_decode_args *host = &gpt->host;
    int64_t width = args->width;
    add_array(gpt, args->vocabulary * width, 0, 1, &args->token_table, &host->token_table);
    add_array(gpt, args->context * width, gpt->c.shift, 1, &args->position_table,
              &host->position_table);
    add_layer(gpt, 0, width, 1 / sqrtf((float)width), &args->final_norm, &host->final_norm);
    for (int64_t i = 0; i < args->depth; i++) {
        ww_decode_block *a = &gpt->blocks[i];
        ww_decode_block *b = &gpt->host_blocks[i];
        add_layer(gpt, 0, width, 1, &a->attention_norm, &b->attention_norm);
        add_layer(gpt, width, 3 * width, 2 + gpt->c.sharpness, &a->qkv, &b->qkv);
        add_layer(gpt, width, width, 2, &a->out, &b->out);
        add_layer(gpt, 0, width, 1, &a->mlp_norm, &b->mlp_norm);
        add_layer(gpt, width, args->hidden, 2, &a->up, &b->up);
        add_layer(gpt, args->hidden, width, 1, &a->down, &b->down);
    }
    args->blocks = gpt->blocks;
    host->blocks = gpt->host_blocks;
}

/* Aligned only for a float, and NaN in every type. */
static Array poisoned(size_t bytes)
{
    Array array = array_of_nan(WW_F16, (int64_t)bytes / 2, 2);
    assert_int_equal(cudaMemset(array.device, 0xff, bytes), cudaSuccess);
    return array;
}

static void create_gpt(Gpt *gpt, Case c)
{
    *gpt = (Gpt){c};
    gpt->args = (ww_decode_args){.type = c.type,
                                 .batch = c.batch,
                                 .vocabulary = c.vocabulary,
                                 .context = c.prompt + c.steps,
                                 .width = c.heads * c.head_size,
                                 .heads = c.heads,
                                 .hidden = c.hidden,
                                 .depth = c.depth,
                                 .epsilon = c.has_no_biases ? 0.1f : 0};
    gpt->host = gpt->args;
    add_parameters(gpt);
    gpt->packed = poisoned(ww_decode_packed_bytes(&gpt->args));
    gpt->cache = poisoned(ww_decode_cache_bytes(&gpt->args));
    gpt->workspace = poisoned(ww_decode_workspace_bytes(&gpt->args));
    gpt->logits = array_of_nan(WW_F32, c.batch * c.vocabulary, c.offset);
    assert_int_equal(cudaMalloc((void **)&gpt->tokens, MOST_ROWS * sizeof(int32_t)), 0);
    assert_int_equal(cudaMalloc((void **)&gpt->positions, MOST_ROWS * sizeof(int32_t)), 0);
    gpt->args.packed = gpt->packed.device;
    gpt->args.cache = gpt->cache.device;
    gpt->args.logits = gpt->logits.device;
    gpt->args.tokens = gpt->tokens;
    gpt->args.positions = gpt->positions;
    assert_int_equal(ww_decode_pack(&gpt->args, NULL), WW_SUCCESS);
}

static void destroy_gpt(Gpt *gpt)
{
    for (int i = 0; i < gpt->array_count; i++) {
        array_free(&gpt->arrays[i]);
    }
    free_each(&gpt->workspace, &gpt->packed, &gpt->cache, &gpt->logits);
    cudaFree(gpt->tokens);
    cudaFree(gpt->positions);
}

static void upload_rows(int32_t *to, const int32_t from[MOST_ROWS])
{
    assert_int_equal(cudaMemcpy(to, from, MOST_ROWS * sizeof *from, cudaMemcpyHostToDevice), 0);
}

static void enqueue_step(void *context, cudaStream_t stream)
{
    Gpt *gpt = context;
    size_t bytes = array_bytes(&gpt->workspace);
    assert_int_equal(ww_decode_step(&gpt->args, gpt->workspace.device, bytes, stream), WW_SUCCESS);
}

/* A row's tokens, some of them out of range, and the reference's logits after each. */
typedef struct Text {
    int32_t *tokens;
    double *logits;
    int32_t prompt;
} Text;

static void remember(Gpt *gpt, int64_t row, const double *qkv, int64_t count)
{
    int64_t row_elements = 3 * gpt->args.width;
    Array array = array_of_nan(gpt->c.type, count * row_elements, gpt->c.offset);
    for (int64_t block = 0; block < gpt->c.depth; block++) {
        for (int64_t i = 0; i < array.count; i++) {
            array.host[i] = (float)qkv[block * gpt->args.context * row_elements + i];
        }
        array_upload(&array);
        assert_int_equal(ww_decode_remember(&gpt->args, block, row, array.device, count, NULL), 0);
    }
    array_free(&array);
}

static Text start_text(Gpt *gpt, int64_t row, const Text *first)
{
    Case c = gpt->c;
    size_t length = (size_t)gpt->args.context;
    Text text = {calloc(length, sizeof(int32_t)),
                 calloc(length * (size_t)c.vocabulary, sizeof(double)),
                 (int32_t)(c.shares_prompt || c.prompt < 2 ? c.prompt : c.prompt - row % 3)};
    for (int64_t i = 0; i < gpt->args.context; i++) {
        bool is_shared = c.shares_prompt && row > 0 && i < c.prompt;
        text.tokens[i] = is_shared ? first->tokens[i] : (int32_t)random_between(-1, c.vocabulary);
    }
    double *qkv = calloc(length * (size_t)(3 * gpt->args.width * c.depth) + 1, sizeof *qkv);
    assert_true(reference_gpt(&gpt->host, text.tokens, gpt->args.context, text.logits, qkv));
    if (!c.shares_prompt || row == 0) {
        remember(gpt, c.shares_prompt ? WW_DECODE_ALL_ROWS : row, qkv, text.prompt);
    }
    free(qkv);
    return text;
}

static void check_step(Gpt *gpt, Case c, const Text *texts, int64_t step)
{
    int32_t tokens[MOST_ROWS] = {0};
    double *expected = doubles(gpt->logits.count);
    for (int64_t row = 0; row < c.batch; row++) {
        int64_t position = texts[row].prompt + step;
        tokens[row] = texts[row].tokens[position];
        for (int64_t i = 0; i < c.vocabulary; i++) {
            expected[row * c.vocabulary + i] = texts[row].logits[position * c.vocabulary + i];
        }
    }
    upload_rows(gpt->tokens, tokens);
    run_as_graph_if(c.is_graph, enqueue_step, gpt);
    /* The logits' deviation is about 1, and a dozen roundings lie on the way to them. */
    const double errors[] = {[WW_F32] = 2e-5, [WW_F16] = 5e-3, [WW_BF16] = 4e-2};
    double harder = 1 + c.shift * c.shift / 10 + c.sharpness * c.sharpness;
    assert_array_close("logits", &gpt->logits, expected, errors[c.type] * harder);
    free(expected);
}

/* A position beyond the context counts as the last, so this takes row 0's last step again. */
static void check_repeat(Gpt *gpt, const Text *texts)
{
    int32_t positions[MOST_ROWS] = {0};
    for (int64_t row = 0; row < gpt->c.batch; row++) {
        positions[row] = row == 0 ? 1 << 30 : texts[row].prompt + (int32_t)gpt->c.steps - 1;
    }
    upload_rows(gpt->positions, positions);
    Array again = array_of_nan(WW_F32, gpt->logits.count, 0);
    gpt->args.logits = again.device;
    enqueue_step(gpt, NULL);
    array_download(&again);
    assert_memory_equal(again.host, gpt->logits.host, (size_t)again.count * sizeof(float));
    array_free(&again);
}

static void check_decode(Case c)
{
    Gpt gpt;
    create_gpt(&gpt, c);
    Text texts[MOST_ROWS] = {0};
    int32_t positions[MOST_ROWS] = {0};
    for (int64_t row = 0; row < c.batch; row++) {
        texts[row] = start_text(&gpt, row, &texts[0]);
        positions[row] = texts[row].prompt;
    }
    upload_rows(gpt.positions, positions);
    for (int64_t step = 0; step < c.steps; step++) {
        check_step(&gpt, c, texts, step);
    }
    check_repeat(&gpt, texts);
    for (int64_t row = 0; row < c.batch; row++) {
        free(texts[row].tokens);
        free(texts[row].logits);
    }
    destroy_gpt(&gpt);
}

static void steps_through_a_text_from_its_start(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        check_decode((Case){type, 1, 2, 32, 256, 2, 100, .steps = 4});
        check_decode((Case){type, 0, 1, 8, 8, 1, 8, .steps = 1});
        check_decode((Case){type, 2, 1, 8, 8, 0, 1, .steps = 2});
    }
    check_decode((Case){WW_F32, 1, 1, 1, 1, 1, 2, .steps = 2, .has_no_biases = true});
}

static void takes_any_shape_at_any_alignment(void **state)
{
    (void)state;
    for (int trial = 0; trial < 15; trial++) {
        check_decode((Case){(ww_type)(trial % 3), random_between(1, trial % 5 ? 4 : MOST_ROWS),
                            random_between(1, trial % 5 ? 3 : 1), random_between(6, 70),
                            random_between(1, 150), random_between(1, 2), random_between(1, 90),
                            random_between(0, 40), 2, .shares_prompt = trial % 4 == 0,
                            .has_no_biases = trial % 4 == 1, .offset = random_between(0, 3)});
    }
}

static void splits_a_long_cache(void **state)
{
    (void)state;
    check_decode((Case){WW_F32, 2, 1, 72, 8, 2, 9, 400, 2});
    check_decode((Case){WW_BF16, 1, 1, 64, 8, 1, 9, 1100, 2});
    check_decode((Case){WW_F16, 3, 1, 136, 8, 1, 9, 129, 3});
}

static void takes_wide_heads_and_long_rows(void **state)
{
    (void)state;
    check_decode((Case){WW_F32, 2, 1, 261, 2100, 1, 9, 140, 2});
    check_decode((Case){WW_BF16, 1, 1, 264, 8, 1, 9, 5, 2});
    check_decode((Case){WW_F16, 8, 1, 16, 4200, 1, 9, 0, 1});
    check_decode((Case){WW_BF16, 3, 1, 1600, 1, 0, 40, 0, 1});
}

static void takes_a_large_mean_and_huge_scores(void **state)
{
    (void)state;
    check_decode((Case){WW_F32, 2, 2, 16, 40, 2, 30, 9, 2, .shift = 20});
    check_decode((Case){WW_F32, 2, 2, 16, 40, 1, 30, 90, 2, .sharpness = 20});
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    check_decode((Case){WW_BF16, 8, 2, 64, 512, 2, 300, 20, 2, .is_graph = true});
}

static void assert_names(ww_decode_args args, const char *text)
{
    assert_refused(ww_decode_step(&args, NULL, 0, NULL), text);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    assert_refused(ww_decode_step(NULL, NULL, 0, NULL), "args is NULL");
    assert_int_equal(ww_decode_packed_bytes(&(ww_decode_args){0}), 0);
    assert_names((ww_decode_args){(ww_type)9}, "type");
    assert_names((ww_decode_args){WW_F32, -1}, "batch");
    assert_names((ww_decode_args){WW_F32, 1, 1, 0}, "context");
    assert_names((ww_decode_args){WW_F32, 1, 1, 1, 8, 3, 1}, "must divide");
    assert_names((ww_decode_args){WW_F32, 1, 1, 1, 1 << 24, 1, 1, 1 << 24}, "fit no card");
    assert_names((ww_decode_args){WW_F32, 1, 1, 1, 1, 1, 1, 1, NAN}, "epsilon");

    Gpt gpt;
    create_gpt(&gpt, (Case){WW_F32, 1, 1, 8, 8, 1, 8, .steps = 4});
    assert_names(gpt.args, "workspace");
    assert_refused(ww_decode_remember(&gpt.args, 1, 0, NULL, 1, NULL), "block");
    assert_refused(ww_decode_remember(&gpt.args, 0, 1, NULL, 1, NULL), "row");
    assert_refused(ww_decode_remember(&gpt.args, 0, 0, NULL, 5, NULL), "count");
    assert_refused(ww_decode_remember(&gpt.args, 0, 0, NULL, 4, NULL), "qkv is NULL");
    gpt.blocks[0].up.weight = NULL;
    assert_refused(ww_decode_pack(&gpt.args, NULL), "up.weight is NULL");
    gpt.args.positions = NULL;
    assert_names(gpt.args, "positions is NULL");
    destroy_gpt(&gpt);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_through_a_text_from_its_start),
        cmocka_unit_test(takes_any_shape_at_any_alignment),
        cmocka_unit_test(splits_a_long_cache),
        cmocka_unit_test(takes_wide_heads_and_long_rows),
        cmocka_unit_test(takes_a_large_mean_and_huge_scores),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
