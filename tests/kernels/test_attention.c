#include "attention_problem.h"

#include <string.h>

static void takes_each_head_size_of_the_tensor_cores(void **state)
{
    (void)state;
    for (ww_type type = WW_F16; type <= WW_BF16; type++) {
        for (int size = 32; size <= 128; size *= 2) {
            check_attention((Case){type, 1, 2, 70, 45, size, .layout = HEAD_MAJOR});
            check_attention((Case){type, 1, 1, 131, 131, size, true, .layout = PACKED});
        }
    }
    check_attention((Case){WW_F16, 1, 1, 131, 131, 256, true, .layout = PACKED});
    check_attention((Case){WW_BF16, 1, 2, 20, 45, 136, .layout = HEAD_MAJOR});
}

/* Hopper goes back through these in one pass: the most queries that it takes, keys that are all
 * padding, and so many heads that its rings go round. */
static void takes_short_sequences(void **state)
{
    (void)state;
    check_attention((Case){WW_BF16, 1, 1, 320, 100, 16});
    check_attention((Case){WW_F16, 1, 1, 256, 256, 16, true, .layout = PACKED});
    check_attention((Case){WW_F16, 2, 1, 70, 300, 8, true, (const int32_t[]){70, 290}});
    check_attention((Case){WW_F16, 1, 133, 193, 20, 8});
}

static void cuts_many_keys_into_parts(void **state)
{
    (void)state;
    const int32_t lengths[] = {300, 0, 1100}; /* which leave some parts empty, all, and none */
    const Case cases[] = {
        {WW_F16, 1, 2, 1, 1030, 64, true, .layout = HEAD_MAJOR},
        {WW_BF16, 3, 1, 3, 1100, 8, true, lengths, .is_graph = true},
        {WW_F32, 3, 1, 3, 1100, 4, false, lengths},
        {WW_F16, 1, 1, 70, 1290, 8, true}, /* the first queries see nothing of the last part */
        {WW_F16, 1, 1, 2, 1024, 5, .unwanted = 1 << KEY},
        {WW_F16, 1, 1, 2, 1024, 8, .unwanted = 1 << QUERY},
        {WW_F16, 1, 1, 2, 1024, 8, .magnitude = 128},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        Case c = cases[i];
        c.forward_has_workspace = true;
        check_attention(c);
    }
}

static void leaves_the_workspace_alone_going_forward(void **state)
{
    (void)state;
    Problem p = problem_create((Case){WW_F16, 1, 1, 1, 1024, 5});
    size_t bytes = array_bytes(&p.workspace);
    assert_int_equal(ww_attention_forward(&p.args, p.workspace.device, bytes, NULL), WW_SUCCESS);
    array_download(&p.workspace);
    for (int64_t i = 0; i < p.workspace.count; i++) {
        assert_true(isnan(p.workspace.host[i]));
    }
    problem_free(&p);
}

/* Several blocks a head, and more tiles than any pipeline has stages. */
static void takes_long_sequences(void **state)
{
    (void)state;
    check_attention((Case){WW_F16, 1, 1, 400, 400, 64, true, .layout = PACKED});
    check_attention((Case){WW_F16, 1, 1, 20, 700, 64, true});
    check_attention((Case){WW_F16, 1, 1, 700, 20, 32});
    check_attention((Case){WW_F16, 2, 2, 128, 128, 64, true});
    check_attention((Case){WW_F32, 1, 1, 150, 150, 8, true});
}

static void takes_any_shape_at_any_alignment(void **state)
{
    (void)state;
    const int64_t sizes[] = {1, 8, 13, 24, 32, 40, 64, 64, 72, 96, 128, 130};
    for (int trial = 0; trial < 24; trial++) {
        Case c = {(ww_type)((trial + trial / 12) % 3), random_between(1, 2), random_between(1, 3)};
        c.head_size = sizes[trial % 12];
        c.queries = random_between(1, 120 / (c.batch * c.heads));
        c.keys = random_between(1, 120 / (c.batch * c.heads));
        c.is_causal = random_between(0, 1);
        const int32_t lengths[] = {(int32_t)random_between(0, c.keys), (int32_t)c.keys};
        c.key_lengths = trial % 5 < 2 ? lengths : NULL;
        c.layout = (Layout)random_between(0, LAYOUT_COUNT - 1);
        c.scale = trial % 4 ? 0 : 0.05f;
        c.offset = trial % 7 == 0;
        c.forward_has_workspace = trial >= 12;
        check_attention(c);
    }
}

static void takes_lengths_of_one_and_zero(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_F16; type++) {
        check_attention((Case){type, 1, 1, 1, 1, 64, true});
        check_attention((Case){type, 1, 2, 1, 77, 64, true, .layout = HEAD_MAJOR});
        check_attention((Case){type, 1, 1, 9, 1, 32});
        check_attention((Case){type, 2, 1, 5, 0, 64});
        check_attention((Case){type, 2, 1, 0, 5, 64});
        check_attention((Case){type, 0, 1, 5, 5, 64});
        check_attention((Case){type, 1, 0, 5, 5, 64});
    }
}

static void gives_zeros_where_all_is_masked(void **state)
{
    (void)state;
    const int32_t lengths[] = {0, -3, 1, 1000};
    for (ww_type type = WW_F32; type <= WW_F16; type++) {
        check_attention((Case){type, 4, 1, 10, 20, 64, false, lengths});
        check_attention((Case){type, 1, 1, 150, 9, 64, true}); /* most queries precede all keys */
    }
    check_attention((Case){WW_F16, 2, 1, 140, 140, 64, true, (const int32_t[]){64, 129}});
    check_attention((Case){WW_F16, 1, 1, 30, 300, 128, false, (const int32_t[]){17}});
}

static void takes_huge_logits(void **state)
{
    (void)state;
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        check_attention((Case){type, 1, 1, 70, 70, 64, true, .magnitude = 128});
        /* Every score is far below zero, so a key of zeros in the padding would win. */
        check_attention((Case){type, 1, 1, 20, 70, 64, .magnitude = 1, .mean = 8});
        /* Scores of 10^9, whose last bit is worth more than exp can take. */
        check_attention((Case){type, 1, 1, 20, 70, 24, .magnitude = 32768, .unwanted = 3});
    }
    /* The same in Hopper's two passes. */
    check_attention((Case){WW_F16, 1, 1, 70, 70, 72, true, .magnitude = 128});
    check_attention((Case){WW_F16, 1, 1, 20, 70, 72, .magnitude = 32768, .unwanted = 3});
}

static void leaves_out_the_gradients_that_are_null(void **state)
{
    (void)state;
    for (unsigned unwanted = 1; unwanted < 8; unwanted++) {
        ww_type type = unwanted == 2 || unwanted == 5 ? WW_F32 : WW_F16;
        check_attention((Case){type, 1, 1, 9, 12, unwanted % 2 ? 32 : 64, .unwanted = unwanted});
        check_attention((Case){WW_F16, 1, 1, 9, 12, unwanted % 2 ? 72 : 136, .unwanted = unwanted});
    }
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    check_attention(
        (Case){WW_F16, 1, 2, 40, 40, 64, true, (const int32_t[]){33}, .is_graph = true});
}

static void repeats_to_the_bit(void **state)
{
    (void)state;
    Problem p = problem_create((Case){WW_F16, 1, 1, 130, 260, 64});
    Array *results[] = {&p.values[OUTPUT].array, &p.grads[QUERY].array, &p.grads[KEY].array,
                        &p.grads[VALUE].array};
    float *first[ROLES];
    enqueue_both(&p, NULL);
    for (int i = 0; i < ROLES; i++) {
        array_download(results[i]);
        first[i] = calloc((size_t)results[i]->count, sizeof(float));
        memcpy(first[i], results[i]->host, (size_t)results[i]->count * sizeof(float));
    }
    enqueue_both(&p, NULL);
    for (int i = 0; i < ROLES; i++) {
        array_download(results[i]);
        assert_memory_equal(first[i], results[i]->host, (size_t)results[i]->count * sizeof(float));
        free(first[i]);
    }
    problem_free(&p);
}

/* Inference keeps no log_sum_exp, and may give every head the same keys by a stride of zero. */
static void shares_keys_among_heads_in_inference(void **state)
{
    (void)state;
    Case c = {WW_F16, 1, 3, 5, 50, 64, true};
    Problem p = problem_create(c);
    p.args.log_sum_exp = NULL;
    p.args.key_strides = (ww_attention_strides){0, c.heads * c.head_size, 0};
    float *keys = p.values[KEY].dense;
    for (int64_t i = 0; i < p.values[KEY].count; i++) {
        keys[i] = keys[i - i / c.head_size % c.heads * c.head_size];
    }
    AttentionInputs inputs = {p.values[QUERY].dense, keys, p.values[VALUE].dense};
    reference_attention_forward(&p.args, inputs, p.values[OUTPUT].expected, NULL);
    assert_int_equal(ww_attention_forward(&p.args, NULL, 0, NULL), WW_SUCCESS);
    assert_tensor_close(c, "output", &p.values[OUTPUT], 5e-4);
    problem_free(&p);
}

/* So many keys that the heads are taken in groups, here of 3 and 2. A stride of zero makes them all
 * one, and the length masks all but the first. */
static void takes_uneven_groups_of_heads(void **state)
{
    (void)state;
    Case c = {WW_F32, 1, 5, 70, 1, 8, false, (const int32_t[]){1}, HEAD_MAJOR};
    Problem p = problem_create(c);
    AttentionInputs inputs = {p.values[QUERY].dense, p.values[KEY].dense, p.values[VALUE].dense};
    reference_attention_forward(&p.args, inputs, p.values[OUTPUT].expected, NULL);
    p.args.keys = 1 << 17;
    p.args.key_strides.token = p.args.value_strides.token = 0;
    assert_int_equal(ww_attention_forward(&p.args, NULL, 0, NULL), WW_SUCCESS);
    assert_tensor_close(c, "output", &p.values[OUTPUT], 3e-6);
    problem_free(&p);
}

/* Hopper's blocks then take several groups of tiles each, first in pairs and then singly. A head
 * has three groups in the forward pass, so that two heads share a pair. */
static void takes_more_tiles_than_the_card_has_blocks(void **state)
{
    (void)state;
    check_attention((Case){WW_F16, 1, 156, 385, 2, 8, true, .unwanted = 1 << QUERY});
    /* Here they take whole heads in the backward pass, and the first have no keys. */
    check_attention((Case){WW_F16, 2, 70, 3, 5, 8, false, (const int32_t[]){0, 4}});
    check_attention((Case){WW_F16, 2, 70, 3, 5, 72, false, (const int32_t[]){0, 4}});
}

/* Each tile of keys outweighs the one before, in whichever order they are taken: a little, or by
 * more than fp16 can hold. */
static void follows_scores_that_rise_from_tile_to_tile(void **state)
{
    (void)state;
    const float rises[] = {2, -2, 9, -9};
    for (int trial = 0; trial < 4; trial++) {
        Case c = {WW_F16, 1, 1, 20, 256, 8, .magnitude = 1};
        Problem p = problem_create(c);
        for (int role = QUERY; role <= KEY; role++) {
            Tensor *tensor = &p.values[role];
            for (int64_t token = 0; token < tensor->tokens; token++) {
                int64_t tile = token / 64;
                float first = role == QUERY ? 3 : rises[trial] * (float)(tile - 2);
                tensor->dense[token * c.head_size] = tensor->array.host[token * c.head_size] =
                    first;
            }
            array_upload(&tensor->array);
        }
        enqueue_both(&p, NULL);
        c.magnitude = 18;
        compare_with_reference(c, &p);
        problem_free(&p);
    }
}

typedef struct Small {
    Problem problem;
    AttentionInputs inputs;
} Small;

static double loss_of(void *context)
{
    Small *small = context;
    Tensor *output = &small->problem.values[OUTPUT];
    reference_attention_forward(&small->problem.args, small->inputs, output->expected, NULL);
    return weighted_loss(output->expected, small->problem.grads[OUTPUT].dense, output->count);
}

static void the_reference_agrees_with_finite_differences(void **state)
{
    (void)state;
    for (int is_causal = 0; is_causal <= 1; is_causal++) {
        Case c = {WW_F32, 2, 2, 5, 4, 3, is_causal, (const int32_t[]){4, 2}};
        Small small = {problem_create(c)};
        Tensor *values = small.problem.values;
        Tensor *grads = small.problem.grads;
        small.inputs = (AttentionInputs){values[QUERY].dense, values[KEY].dense,
                                         values[VALUE].dense, c.key_lengths};
        AttentionGradients gradients = {grads[QUERY].expected, grads[KEY].expected,
                                        grads[VALUE].expected};
        reference_attention_backward(&small.problem.args, small.inputs, grads[OUTPUT].dense,
                                     gradients);
        const char *names[] = {"query", "key", "value"};
        for (int role = QUERY; role <= VALUE; role++) {
            assert_gradient(names[role], loss_of, &small, values[role].dense, grads[role].expected,
                            values[role].count);
        }
        problem_free(&small.problem);
    }
}

static void needs_memory_linear_in_the_length(void **state)
{
    (void)state;
    ww_attention_args args = {WW_BF16, 1, 1, 1 << 20, 1 << 20, 64};
    assert_in_range(ww_attention_workspace_bytes(&args), 1, (size_t)512 << 20);
}

static ww_status forward(ww_attention_args args)
{
    return ww_attention_forward(&args, NULL, 0, NULL);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    assert_refused(ww_attention_forward(NULL, NULL, 0, NULL), "args is NULL");
    assert_refused(forward((ww_attention_args){(ww_type)9}), "type");
    assert_refused(forward((ww_attention_args){.batch = -1}), "batch");
    assert_refused(forward((ww_attention_args){.heads = -1}), "heads");
    assert_refused(forward((ww_attention_args){.queries = 1LL << 31}), "queries");
    assert_refused(forward((ww_attention_args){.keys = -1}), "keys");
    assert_refused(forward((ww_attention_args){.head_size = -1}), "head_size");
    assert_refused(forward((ww_attention_args){.scale = -1}), "scale");
    assert_refused(forward((ww_attention_args){.scale = NAN}), "scale");
    assert_refused(forward((ww_attention_args){WW_F16, 1 << 30, 1 << 30, 9, 9, 8}), "elements");

    float memory[2];
    ww_attention_args args = {WW_F32, 1, 2, 3, 3, 4};
    assert_refused(forward(args), "query is NULL");
    args.query = args.key = memory;
    assert_refused(forward(args), "value is NULL");
    args.value = memory;
    args.output = (char *)memory + 2;
    assert_refused(forward(args), "output is not aligned");
    args.output = memory;
    args.output_strides = (ww_attention_strides){24, 8, 2};
    assert_refused(forward(args), "rows of output overlap");
    args.output_strides.head = -4;
    assert_refused(forward(args), "output_strides");
    args.output_strides.head = 4;
    assert_refused(ww_attention_backward(&args, NULL, 0, NULL), "grad_output is NULL");
    args.grad_output = memory;
    assert_refused(ww_attention_backward(&args, NULL, 0, NULL), "log_sum_exp is NULL");
    args.log_sum_exp = memory;
    assert_refused(ww_attention_backward(&args, memory, 8, NULL), "workspace");
    args.forward_has_workspace = true;
    assert_refused(forward(args), "workspace");
    args.grad_key = memory;
    args.key_strides = (ww_attention_strides){12, 4, 0};
    assert_refused(ww_attention_backward(&args, NULL, 0, NULL), "rows of grad_key overlap");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_each_head_size_of_the_tensor_cores),
        cmocka_unit_test(takes_short_sequences),
        cmocka_unit_test(cuts_many_keys_into_parts),
        cmocka_unit_test(leaves_the_workspace_alone_going_forward),
        cmocka_unit_test(takes_long_sequences),
        cmocka_unit_test(takes_any_shape_at_any_alignment),
        cmocka_unit_test(takes_lengths_of_one_and_zero),
        cmocka_unit_test(gives_zeros_where_all_is_masked),
        cmocka_unit_test(takes_huge_logits),
        cmocka_unit_test(leaves_out_the_gradients_that_are_null),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(repeats_to_the_bit),
        cmocka_unit_test(shares_keys_among_heads_in_inference),
        cmocka_unit_test(takes_uneven_groups_of_heads),
        cmocka_unit_test(takes_more_tiles_than_the_card_has_blocks),
        cmocka_unit_test(follows_scores_that_rise_from_tile_to_tile),
        cmocka_unit_test(the_reference_agrees_with_finite_differences),
        cmocka_unit_test(needs_memory_linear_in_the_length),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
