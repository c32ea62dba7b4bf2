/* Hopper's fused kernels, launched directly on a few rows.
 *
 * Library: fused cross_entropy dense layer_norm activation column_sum matmul optimizer
 */
#include "../skip.h"
#include "fused_chains.h"
#include "fused_groups.h"
#include "fused_layers.h"
#include "kernels/matmul_abilities.h"

static void two_layers_take_every_width(void **state)
{
    (void)state;
    const Shape norms[] = {{WW_BF16, 131, 384, 264, true},
                           {WW_BF16, 1, 256, 8, true},
                           {WW_BF16, 70, 768, 72, true},
                           {WW_BF16, 21, 1024, 64, true},
                           {WW_BF16, 9, 1152, 16, true}};
    for (size_t i = 0; i < sizeof norms / sizeof *norms; i++) {
        check_norm_forward(norms[i]);
        check_norm_backward(norms[i]);
    }
    check_pair((Shape){WW_BF16, 150, 136, 200, true});
    check_pair((Shape){WW_BF16, 3, 328, 8, true});
    check_classifier((Shape){WW_BF16, 140, 136, 397, true});
    check_classifier((Shape){WW_BF16, 3, 328, 192, true});
    check_narrow((Shape){WW_BF16, 133, 392, 384, true}, WW_GELU);
    check_narrow((Shape){WW_BF16, 5, 200, 72, true}, WW_IDENTITY);
}

static void the_chain_goes_forward(void **state)
{
    (void)state;
    check_chain_forward((Shape){WW_BF16, 131, 384, 136, true}, 456, true);
    check_chain_forward((Shape){WW_BF16, 5, 256, 64, true}, 0, true);
    check_chain_forward((Shape){WW_BF16, 260, 128, 328, true}, 200, false);
}

static void the_chain_goes_back(void **state)
{
    (void)state;
    check_between_backward((Between){{WW_BF16, 131, 384, 392, true}, 136, 264});
    check_between_backward((Between){{WW_BF16, 3, 384, 8, true}, 8, 8, .has_no_sum = true});
    check_between_backward((Between){{WW_BF16, 20, 384, 136, true}, 256, 0});
    check_between_backward((Between){{WW_BF16, 150, 256, 264, true}, 136, 392});
    check_between_backward((Between){{WW_BF16, 9, 256, 8, true}, 8, 8, .middle = MIDDLE_WAS_KEPT});
    check_between_backward((Between){{WW_BF16, 9, 384, 8, true}, 8, 8, .middle = MIDDLE_IS_NULL});
}

/* 330 rows take the ring round more than once, and end within a slab. */
static void a_group_with_norms_takes_every_plan(void **state)
{
    (void)state;
    const GroupPlan plans[] = {{1, 6}, {2, 6}, {3, 6}, {1, 1}, {2, 4}, {3, 2}};
    for (size_t i = 0; i < sizeof plans / sizeof plans[0]; i++) {
        check_norm_group((Shape){WW_BF16, 330, 200, 200}, plans[i]);
    }
    check_norm_group((Shape){WW_BF16, 70, 24, 40}, (GroupPlan){0});
    assert_true(ww_dense_norm_gradients_is_fused(&(ww_dense_args){WW_BF16, 330, 200, 200}));
    assert_false(ww_dense_norm_gradients_is_fused(&(ww_dense_args){WW_F16, 330, 200, 200}));
}

int main(void)
{
    if (!has_wgmma()) {
        return skip_this_file("only Hopper has these kernels");
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_layers_take_every_width),
        cmocka_unit_test(the_chain_goes_forward),
        cmocka_unit_test(the_chain_goes_back),
        cmocka_unit_test(a_group_with_norms_takes_every_plan),
    };
    return cmocka_run_group_tests(tests, make_workspace, free_workspace);
}
