/* The fused calls on shapes that no kernel of theirs takes, and on bad arguments.
 *
 * Library: fused cross_entropy dense layer_norm activation column_sum matmul optimizer
 */
#include "fused_chains.h"
#include "fused_groups.h"
#include "fused_layers.h"

static void any_shape_works_through_the_plain_calls(void **state)
{
    (void)state;
    for (int trial = 0; trial < 6; trial++) {
        Shape shape = {(ww_type)(trial % 3), trial ? random_between(1, 40) : 0,
                       random_between(1, 50), random_between(1, 50)};
        check_norm_forward(shape);
        check_norm_backward(shape);
        check_pair(shape);
        check_classifier(shape);
        check_chain_forward(shape, trial == 3 ? 0 : random_between(1, 50), trial % 2);
    }
}

static void any_shape_goes_back_between_attentions(void **state)
{
    (void)state;
    for (int trial = 0; trial < 4; trial++) {
        Shape shape = {(ww_type)(trial % 3), trial ? random_between(1, 40) : 0,
                       random_between(8, 50), random_between(1, 50)};
        check_between_backward((Between){shape, random_between(1, 50), trial % 2 * 9, trial == 3});
    }
    check_between_backward((Between){{WW_F32, 5, 12, 7}, 3, 9, .middle = MIDDLE_WAS_KEPT});
    check_between_backward((Between){{WW_F32, 5, 12, 7}, 3, 9, .middle = MIDDLE_ADDED_IN_PLACE});
    check_between_backward((Between){{WW_F32, 5, 12, 7}, 3, 9, .middle = MIDDLE_IS_NULL});
}

static void any_group_does_without_its_norms_outputs(void **state)
{
    (void)state;
    for (int trial = 0; trial < 9; trial++) {
        int64_t unit = trial < 3 ? 1 : 8;
        Shape shape = {trial < 6 ? (ww_type)(trial % 3) : WW_BF16,
                       trial ? random_between(1, 150) : 0, unit * random_between(2, 12),
                       unit * random_between(1, 12)};
        check_norm_group(shape, (GroupPlan){0});
    }
}

static void names_a_bad_argument_of_a_group(void **state)
{
    (void)state;
    ww_dense_norm_gradient_args layer = {{WW_BF16, 4, 8, 16}, {WW_BF16, 4, 16}};
    assert_refused(ww_dense_norm_gradients(NULL, 1, NULL, 0, NULL), "layers");
    assert_refused(ww_dense_norm_gradients(&layer, 9, NULL, 0, NULL), "count");
    assert_refused(ww_dense_norm_gradients(&layer, 1, NULL, 0, NULL), "same type");
    layer.norm.columns = 8;
    assert_refused(ww_dense_norm_gradients(&layer, 1, NULL, 0, NULL), "workspace");
    assert_refused(ww_dense_norm_gradients(&layer, 1, workspace, WORKSPACE_BYTES, NULL), "input");
    assert_runs(ww_dense_norm_gradients(NULL, 0, NULL, 0, NULL));
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    ww_dense_norm_args norm = {{WW_BF16, 4, 8, 16}, {WW_BF16, 4, 8}};
    assert_refused(ww_dense_norm_forward(NULL, NULL, 0, NULL), "args");
    assert_refused(ww_dense_norm_forward(&norm, workspace, WORKSPACE_BYTES, NULL), "same type");
    assert_refused(ww_dense_norm_backward(&norm, NULL, 0, NULL), "workspace");
    assert_refused(ww_dense_norm_backward(&norm, workspace, WORKSPACE_BYTES, NULL), "grad_output");
    ww_dense_pair_args pair = {{WW_BF16, 4, 8, 16}, {WW_BF16, 4, 16, 8}};
    assert_refused(ww_dense_pair_backward(&pair, NULL, 0, NULL), "activation");
    pair.first.activation = WW_RELU;
    assert_refused(ww_dense_pair_backward(&pair, NULL, 0, NULL), "workspace");
    pair.second.inputs = 15;
    assert_refused(ww_dense_pair_backward(&pair, NULL, 0, NULL), "take its outputs");
    ww_between_attentions_args chain = {
        {WW_BF16, 4, 8, 8}, {WW_BF16, 4, 8}, {WW_BF16, 4, 8, 16}, {WW_BF16, 4, 16, 8}};
    assert_refused(ww_between_attentions_forward(&chain, NULL, 0, NULL), "same type and rows");
    chain.last_norm = chain.middle_norm;
    assert_refused(ww_between_attentions_forward(&chain, NULL, 0, NULL), "workspace");
    assert_refused(ww_between_attentions_forward(&chain, workspace, WORKSPACE_BYTES, NULL),
                   "input");
    assert_refused(ww_between_attentions_backward(&chain, NULL, 0, NULL), "activation");
    chain.wide.activation = WW_GELU;
    assert_refused(ww_between_attentions_backward(&chain, NULL, 0, NULL), "workspace");
    chain.middle_norm.grad_sum = workspace;
    assert_refused(ww_between_attentions_backward(&chain, NULL, 0, NULL), "grad_sum");
    chain.narrow.grad_output = workspace;
    assert_refused(ww_between_attentions_backward(&chain, NULL, 0, NULL), "layer before");
    ww_classifier_args classifier = {{WW_BF16, 4, 8, 16}, {WW_BF16, 4, 10}};
    assert_refused(ww_classifier_backward(&classifier, NULL, 0, NULL), "padded width");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_works_through_the_plain_calls),
        cmocka_unit_test(any_shape_goes_back_between_attentions),
        cmocka_unit_test(any_group_does_without_its_norms_outputs),
        cmocka_unit_test(names_a_bad_argument_of_a_group),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, make_workspace, free_workspace);
}
