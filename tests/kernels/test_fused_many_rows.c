/* Enough strips for the public calls to choose Hopper's kernels, and for a block to take two tiles.
 *
 * Library: fused cross_entropy dense layer_norm activation column_sum matmul optimizer
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for RTLD_DEFAULT */
#endif
#include "../skip.h"
#include "fused_chains.h"
#include "fused_groups.h"
#include "fused_layers.h"
#include "kernels/matmul_abilities.h"
#include "sim/control.h"

#include <dlfcn.h>

static void two_layers_get_their_kernels(void **state)
{
    (void)state;
    check_norm_forward((Shape){WW_BF16, 8001, 512, 136});
    check_norm_backward((Shape){WW_BF16, 8001, 512, 136});
    check_norm_backward((Shape){WW_BF16, 16000, 256, 8});
    check_norm_group((Shape){WW_BF16, 16001, 384, 1536}, (GroupPlan){0});
    check_pair((Shape){WW_BF16, 8001, 136, 760});
    check_classifier((Shape){WW_BF16, 2001, 136, 4500});
    check_narrow((Shape){WW_BF16, 15001, 568, 200}, WW_GELU);
}

static void chains_get_their_kernels(void **state)
{
    (void)state;
    check_chain_forward((Shape){WW_BF16, 6401, 384, 1536}, 1152, false);
    check_chain_forward((Shape){WW_BF16, 6501, 256, 520}, 264, true);
    check_chain_forward((Shape){WW_BF16, 17001, 128, 512}, 0, true);
    check_between_backward((Between){{WW_BF16, 12701, 256, 264}, 8, 136});
    check_between_backward((Between){{WW_BF16, 12701, 256, 264}, 8, 136, .middle = MIDDLE_IS_NULL});
    check_between_backward((Between){{WW_BF16, 17001, 384, 520}, 384, 264});
}

int main(void)
{
    if (!has_wgmma() || dlsym(RTLD_DEFAULT, SIM_CONTROL_SYMBOL)) {
        return skip_this_file("it needs sm_90a, and would take the simulator too long");
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_layers_get_their_kernels),
        cmocka_unit_test(chains_get_their_kernels),
    };
    return cmocka_run_group_tests(tests, make_workspace, free_workspace);
}
