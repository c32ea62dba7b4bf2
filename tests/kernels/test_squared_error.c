/* The loss of predicted numbers.
 * Library: squared_error sum
 */
#include "reference/rows.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

typedef struct Case {
    ww_type type;
    int64_t count, offset;
    bool is_in_place, is_scaled, is_graph;
} Case;

typedef struct Call {
    ww_squared_error_args args;
    Array workspace;
} Call;

static void enqueue(void *context, cudaStream_t stream)
{
    Call *call = context;
    assert_int_equal(ww_squared_error_backward(&call->args, call->workspace.device,
                                               array_bytes(&call->workspace), stream),
                     WW_SUCCESS);
}

static void check(Case c)
{
    Array prediction = array_random(c.type, c.count, c.offset);
    Array target = array_random(c.type, c.count, 0);
    Array other_grad = array_of_nan(c.type, c.count, c.offset);
    Array *grad = c.is_in_place ? &prediction : &other_grad;
    Array forward_loss = scalar_of(NAN);
    Array loss = scalar_of(NAN);
    Array scale = scalar_of(c.is_scaled ? 1024 : 1);
    double *expected = doubles(c.count);
    double mean =
        reference_squared_error(prediction.host, target.host, scale.host[0], expected, c.count);

    Call call = {.args = {.type = c.type,
                          .count = c.count,
                          .prediction = prediction.device,
                          .target = target.device,
                          .loss = forward_loss.device,
                          .grad_loss = c.is_scaled ? scale.device : NULL,
                          .grad_prediction = grad->device}};
    call.workspace = workspace_of(ww_squared_error_workspace_bytes(&call.args), 1);
    assert_int_equal(ww_squared_error_forward(&call.args, call.workspace.device,
                                              array_bytes(&call.workspace), NULL),
                     WW_SUCCESS);
    assert_array_close("loss", &forward_loss, &mean, 1e-6);
    call.args.loss = loss.device;
    run_as_graph_if(c.is_graph, enqueue, &call);
    assert_array_close("grad_prediction", grad, expected,
                       1e-6 * scale.host[0] / (double)(c.count + 1));
    array_download(&loss);
    assert_memory_equal(loss.host, forward_loss.host, sizeof(float));

    free_each(&prediction, &target, &other_grad, &forward_loss, &loss, &scale, &call.workspace);
    free(expected);
}

static void takes_any_size_at_any_alignment(void **state)
{
    (void)state;
    const int64_t counts[] = {0, 1, 9, 2048, 2049, 4096, 4097, random_between(5000, 30000)};
    for (ww_type type = WW_F32; type <= WW_BF16; type++) {
        for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
            check((Case){type, counts[i], .offset = random_between(0, 1),
                         .is_in_place = random_between(0, 1), .is_scaled = random_between(0, 1)});
        }
    }
}

static void runs_in_a_graph(void **state)
{
    (void)state;
    check((Case){WW_F16, 10000, .is_scaled = true, .is_graph = true});
}

enum { SMALL = 6 };

typedef struct Small {
    float prediction[SMALL], target[SMALL];
    double gradient[SMALL];
} Small;

static double small_loss(void *context)
{
    Small *small = context;
    return reference_squared_error(small->prediction, small->target, 1, small->gradient, SMALL);
}

static void has_the_gradient_of_finite_differences(void **state)
{
    (void)state;
    Small small = {{0.5f, -2, 1, 0.25f, 3, 0}, {1, 0, -1, 0.5f, 2, 4}};
    small_loss(&small);
    Small unnudged = small;
    assert_gradient("prediction", small_loss, &small, small.prediction, unnudged.gradient, SMALL);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    ww_squared_error_args args = {.count = -1};
    assert_refused(ww_squared_error_forward(&args, NULL, 0, NULL), "count");
    args.count = 1 << 20;
    assert_refused(ww_squared_error_forward(&args, NULL, 0, NULL), "loss is NULL");
    assert_refused(ww_squared_error_backward(&args, NULL, 0, NULL), "grad_prediction is NULL");
    args.loss = memory;
    assert_refused(ww_squared_error_forward(&args, NULL, 0, NULL), "prediction is NULL");
    args.prediction = memory;
    assert_refused(ww_squared_error_forward(&args, NULL, 0, NULL), "target is NULL");
    args.target = memory;
    assert_refused(ww_squared_error_forward(&args, memory, 8, NULL), "workspace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_any_size_at_any_alignment),
        cmocka_unit_test(runs_in_a_graph),
        cmocka_unit_test(has_the_gradient_of_finite_differences),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
