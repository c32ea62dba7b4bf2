/* The ways in which one launch can share out the gradients of several layers, on Hopper.
 * Library: dense activation column_sum matmul
 */
#include "../skip.h"
#include "dense_layer.h"

static void check_plan(Group *group, GroupPlan plan)
{
    size_t bytes = group_workspace_bytes(group->args, group->count, plan);
    Array workspace = workspace_of(bytes, 1);
    assert_int_equal(launch_group(group->args, NULL, group->count, plan, workspace.device, NULL),
                     WW_SUCCESS);
    check_group(group, &workspace);
}

/* Left to itself, the library chooses these only for sizes that the simulator is too slow for. */
static void takes_every_plan_for_a_group(void **state)
{
    (void)state;
    ww_dense_args shape = {.type = WW_BF16, .rows = 300, .inputs = 200, .outputs = 72};
    const GroupPlan plans[] = {{2, 5}, {3, 5}, {4, 5}, {2, 3}, {3, 2}, {4, 3}, {1, 1}};
    for (size_t i = 0; i < sizeof plans / sizeof plans[0]; i++) {
        Group group = {0};
        if (plans[i].panels == 1) { /* a wave of whole tiles comes before the split ones */
            shape = (ww_dense_args){.type = WW_F16, .rows = 70, .inputs = 8, .outputs = 8600};
        }
        add_to_group(&group, shape, 0);
        add_to_group(&group, (ww_dense_args){shape.type, shape.rows, 16, 200}, 0);
        check_plan(&group, plans[i]);
    }
}

/* With 132 multiprocessors, 92 tiles leave 40 free for their last parts. The third round has 12. */
static void cuts_the_last_round_of_parts(void **state)
{
    (void)state;
    ww_dense_args shape = {.type = WW_BF16, .rows = 1030, .inputs = 8, .outputs = 5400};
    Group group = {0};
    add_to_group(&group, shape, 0);
    add_to_group(&group, (ww_dense_args){shape.type, shape.rows, 400, 8}, 0);
    check_plan(&group, (GroupPlan){1, 9});
}

static GroupPlan plan_of_shape(int number)
{
    ww_dense_args shape = {WW_BF16, 2000 + 3000 * (number % 7), 64 + 200 * (number / 7), 384};
    return cheapest_group_plan(&shape, 1, false);
}

/* There are more shapes than a thread keeps plans, so the way back finds some kept and some not. */
static void a_plan_does_not_depend_on_earlier_calls(void **state)
{
    (void)state;
    enum { SHAPES = 70 };
    GroupPlan plans[SHAPES];
    for (int i = 0; i < SHAPES; i++) {
        plans[i] = plan_of_shape(i);
    }
    assert_int_not_equal(plans[0].part_slabs, plans[SHAPES - 1].part_slabs);
    for (int i = SHAPES - 1; i >= 0; i--) {
        GroupPlan again = plan_of_shape(i);
        assert_memory_equal(&again, &plans[i], sizeof again);
    }
}

int main(void)
{
    const ww_dense_args shape = {.type = WW_BF16, .rows = 64, .inputs = 8, .outputs = 8};
    if (!shape_suits_group(&shape, &shape)) {
        return skip_this_file("only Hopper has these kernels");
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_every_plan_for_a_group),
        cmocka_unit_test(cuts_the_last_round_of_parts),
        cmocka_unit_test(a_plan_does_not_depend_on_earlier_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
