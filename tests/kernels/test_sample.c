#include "reference/generation.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

typedef struct Case {
    ww_type type;
    int64_t rows, columns;
    float temperature;
    int64_t top_k;
    bool is_hard;
    int64_t gap, offset;
} Case;

static void *allocate(size_t bytes)
{
    void *memory = NULL;
    assert_int_equal(cudaMalloc(&memory, bytes), cudaSuccess);
    return memory;
}

static void download(void *to, const void *from, size_t bytes)
{
    assert_int_equal(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost), cudaSuccess);
}

/* Draws twice, which must give the same. The workspace is aligned only for a float. */
static int32_t *draw(ww_sample_args args)
{
    size_t bytes = (size_t)args.rows * sizeof(int32_t);
    size_t workspace_bytes = ww_sample_workspace_bytes(&args);
    float *workspace = allocate(workspace_bytes + sizeof(float));
    int32_t *tokens = calloc(2 * (size_t)args.rows + 1, sizeof *tokens);
    args.tokens = allocate(bytes);
    for (int turn = 0; turn < 2; turn++) {
        assert_int_equal(ww_sample(&args, workspace + 1, workspace_bytes, NULL), WW_SUCCESS);
        download(tokens + turn * args.rows, args.tokens, bytes);
    }
    assert_memory_equal(tokens, tokens + args.rows, bytes);
    cudaFree(args.tokens);
    cudaFree(workspace);
    return tokens;
}

/* Noise in fp32 may swap two scores that all but tie. `args` has its buffers on the host. */
static void assert_drawn(const ww_sample_args *args, int64_t row, int32_t token)
{
    double *scores = doubles(args->columns);
    assert_true(reference_sample_scores(args, row, scores));
    int64_t best = 0;
    for (int64_t column = 1; column < args->columns; column++) {
        best = scores[column] > scores[best] ? column : best;
    }
    assert_in_range(token, 0, args->columns - 1);
    double slack = args->temperature > 0 ? 1e-5 + 1e-6 * fabs(scores[best]) : 0;
    if (token != best && !(scores[best] - scores[token] < slack)) {
        fail_msg("row %lld of %lld columns gave %d, and should give %lld", (long long)row,
                 (long long)args->columns, token, (long long)best);
    }
    free(scores);
}

/* Each of the first seven rows is hard in its own way. */
static float hard_logit(Case c, int64_t row, int64_t column, float ordinary)
{
    const float logits[] = {
        ordinary * (c.type == WW_F16 ? 7000 : 1e37f),
        column == c.columns - 1 ? ordinary : -INFINITY,
        -INFINITY,
        column % 3 ? NAN : ordinary,
        column % 2 ? 0.0f : -0.0f,
        (float)column / 64, /* the best all lie in one group */
        column == c.columns / 2 ? INFINITY : ordinary,
    };
    return row < 7 ? logits[row] : ordinary;
}

static void check_sample(Case c)
{
    int64_t stride = c.columns + c.gap;
    Array logits = array_random(c.type, c.rows * stride, c.offset);
    for (int64_t i = 0; i < logits.count; i++) {
        float logit = (float)random_between(-4000, 4000) / 1000;
        logit = c.is_hard ? hard_logit(c, i / stride, i % stride, logit) : logit;
        logits.host[i] = i % stride < c.columns ? logit : INFINITY;
    }
    array_upload(&logits);
    ww_sample_args args = {.type = c.type,
                           .rows = c.rows,
                           .columns = c.columns,
                           .stride = c.gap ? stride : 0,
                           .logits = logits.device,
                           .temperature = c.temperature,
                           .top_k = c.top_k,
                           .seed = (uint64_t)random_between(0, 1LL << 40),
                           .offset = (uint64_t)random_between(0, 1LL << 40)};
    int32_t *tokens = draw(args);
    args.logits = logits.host;
    for (int64_t row = 0; row < c.rows; row++) {
        assert_drawn(&args, row, tokens[row]);
    }
    free(tokens);
    array_free(&logits);
}

static void takes_any_shape_and_setting(void **state)
{
    (void)state;
    const float temperatures[] = {0, 1, 0.3f, 20};
    check_sample((Case){WW_F32, 0, 5});
    check_sample((Case){WW_F32, 2, 1, 1, 1});
    for (int trial = 0; trial < 48; trial++) {
        int64_t columns = random_between(1, trial % 5 ? 200 : 3000);
        check_sample((Case){(ww_type)(trial % 3), random_between(1, 4), columns,
                            temperatures[trial % 4],
                            trial < 12 ? 0 : random_between(1, trial % 7 ? 8 : 2 * columns),
                            .gap = random_between(0, 1) * 3, .offset = random_between(0, 3)});
    }
}

static void takes_gpt2s_vocabulary(void **state)
{
    (void)state;
    check_sample((Case){WW_F32, 2, 50257});
    check_sample((Case){WW_F32, 1, 50257, 0.8f});
    check_sample((Case){WW_F32, 2, 50257, 5, 40});
    check_sample((Case){WW_BF16, 1, 50257, 5, 2000});
}

static void takes_huge_masked_tied_and_nan_logits(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        check_sample((Case){type, 7, 300, .is_hard = true});
        check_sample((Case){type, 7, 300, 1, .is_hard = true});
        check_sample((Case){type, 7, 300, 9, 3, .is_hard = true});
    }
}

/* This holds the method itself against softmax: each count must be within four deviations. */
static void draws_each_column_with_its_probability(void **state)
{
    (void)state;
    enum { ROWS = 2000, COLUMNS = 6 };
    const float row[COLUMNS] = {1, -1, 0.5f, 2, 0, 0.5f};
    Array logits = array_random(WW_F32, (int64_t)ROWS * COLUMNS, 0);
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        logits.host[i] = row[i % COLUMNS];
    }
    array_upload(&logits);
    for (int top_k = 0; top_k <= 3; top_k += 3) {
        int32_t *tokens = draw((ww_sample_args){WW_F32, ROWS, COLUMNS, .logits = logits.device,
                                                .temperature = 1.5f, .top_k = top_k, .seed = 7});
        double weights[COLUMNS];
        double total = 0;
        for (int column = 0; column < COLUMNS; column++) {
            weights[column] = top_k && row[column] < 0.5f ? 0 : exp(row[column] / 1.5);
            total += weights[column];
        }
        for (int column = 0; column < COLUMNS; column++) {
            double p = weights[column] / total;
            int count = 0;
            for (int i = 0; i < ROWS; i++) {
                count += tokens[i] == column;
            }
            assert_true(fabs(count - ROWS * p) <= 4 * sqrt(ROWS * p * (1 - p)));
        }
        free(tokens);
    }
    array_free(&logits);
}

enum { DRAWS = 5, KEPT = 3, PAIR = 2, WORKSPACE_BYTES = 4096 };

typedef struct Replay {
    ww_sample_args args;
    void *workspace;
} Replay;

static void enqueue_draws(void *context, cudaStream_t stream)
{
    Replay *replay = context;
    for (int i = 0; i < DRAWS; i++) {
        assert_int_equal(ww_sample(&replay->args, replay->workspace, WORKSPACE_BYTES, stream),
                         WW_SUCCESS);
    }
}

static void counts_its_draws_and_keeps_a_history_in_a_graph(void **state)
{
    (void)state;
    Array logits = array_random(WW_F32, (int64_t)PAIR * 100, 0);
    int64_t draws[PAIR];
    int32_t history[KEPT][PAIR];
    Replay replay = {{WW_F32, PAIR, 100, .logits = logits.device, .temperature = 2, .offset = 9,
                      .draws = allocate(sizeof draws), .tokens = allocate(sizeof history[0]),
                      .history = allocate(sizeof history), .history_length = KEPT},
                     allocate(WORKSPACE_BYTES)};
    cudaMemset(replay.args.draws, 0, sizeof draws);
    run_as_graph(enqueue_draws, &replay);
    download(draws, replay.args.draws, sizeof draws);
    download(history, replay.args.history, sizeof history);
    for (int row = 0; row < PAIR; row++) {
        assert_int_equal(draws[row], DRAWS);
        for (int i = DRAWS - KEPT; i < DRAWS; i++) {
            ww_sample_args on_host = {WW_F32,
                                      PAIR,
                                      100,
                                      .logits = logits.host,
                                      .temperature = 2,
                                      .offset = 9 + (uint64_t)i};
            assert_drawn(&on_host, row, history[i % KEPT][row]);
        }
    }
    cudaFree(replay.args.draws);
    cudaFree(replay.args.tokens);
    cudaFree(replay.args.history);
    cudaFree(replay.workspace);
    array_free(&logits);
}

static void assert_names(ww_sample_args args, const char *text)
{
    assert_refused(ww_sample(&args, NULL, 0, NULL), text);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    int32_t memory[2];
    assert_refused(ww_sample(NULL, NULL, 0, NULL), "args is NULL");
    assert_names((ww_sample_args){(ww_type)9, 1, 1}, "type");
    assert_names((ww_sample_args){WW_F32, -1, 1}, "rows");
    assert_names((ww_sample_args){WW_F32, 1, 0}, "columns");
    assert_names((ww_sample_args){WW_F32, 1, 4, 3}, "stride");
    assert_names((ww_sample_args){WW_F32, 1, 4, .temperature = -1}, "temperature");
    assert_names((ww_sample_args){WW_F32, 1, 4, .temperature = NAN}, "temperature");
    assert_names((ww_sample_args){WW_F32, 1, 4, .top_k = -1}, "top_k");
    ww_sample_args args = {WW_F32, 1, 1};
    assert_names(args, "logits is NULL");
    args.logits = memory;
    assert_names(args, "tokens is NULL");
    args.tokens = memory;
    assert_names(args, "workspace");
    args.history = memory;
    assert_names(args, "history_length");
    args.history_length = 1;
    assert_names(args, "draws is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_any_shape_and_setting),
        cmocka_unit_test(takes_gpt2s_vocabulary),
        cmocka_unit_test(takes_huge_masked_tied_and_nan_logits),
        cmocka_unit_test(draws_each_column_with_its_probability),
        cmocka_unit_test(counts_its_draws_and_keeps_a_history_in_a_graph),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
