#include "reference/parameters.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

/* What a step can keep in device memory. */
typedef struct Scalars {
    ww_optimizer_progress progress;
    float loss_scale, learning_rate;
} Scalars;

typedef struct Model {
    ww_optimizer_args host, device;
    Array parameters, gradient, first, second, copy, workspace;
    Scalars *device_scalars;
} Model;

static Model model_create(ww_optimizer_args args, int64_t offset)
{
    Model model = {
        args,
        args,
        array_random(WW_F32, args.count, random_between(0, offset)),
        array_random(WW_F32, args.count, random_between(0, offset)),
        array_random(WW_F32, args.count, random_between(0, offset)),
        array_random(WW_F32, args.count, random_between(0, offset)),
        array_of_nan(args.type, args.count, random_between(0, offset)),
        workspace_of(ww_optimizer_step_workspace_bytes(&args), offset),
        NULL,
    };
    for (int64_t i = 0; i < args.count; i++) {
        model.second.host[i] = fabsf(model.second.host[i]) + 0.125f;
    }
    array_upload(&model.second);
    assert_int_equal(cudaMalloc((void **)&model.device_scalars, sizeof(Scalars)), cudaSuccess);
    bool has_first = args.kind != WW_SGD || args.beta1 > 0;
    model.host.parameters = model.parameters.host;
    model.host.gradient = model.gradient.host;
    model.host.first_moment = has_first ? model.first.host : NULL;
    model.host.second_moment = model.second.host;
    model.device.parameters = model.parameters.device;
    model.device.gradient = model.gradient.device;
    model.device.first_moment = has_first ? model.first.device : NULL;
    model.device.second_moment = args.kind == WW_SGD ? NULL : model.second.device;
    model.device.copy = model.copy.device;
    return model;
}

static void model_free(Model *model)
{
    free_each(&model->parameters, &model->gradient, &model->first, &model->second, &model->copy,
              &model->workspace);
    assert_int_equal(cudaFree(model->device_scalars), cudaSuccess);
}

/* The reference reads `scalars`, and the kernels a copy of them. */
static void use_scalars(Model *model, Scalars *scalars)
{
    cudaMemcpy(model->device_scalars, scalars, sizeof *scalars, cudaMemcpyHostToDevice);
    model->host.loss_scale = &scalars->loss_scale;
    model->host.device_learning_rate = &scalars->learning_rate;
    model->host.step = scalars->progress.steps + 1;
    model->device.loss_scale = &model->device_scalars->loss_scale;
    model->device.device_learning_rate = &model->device_scalars->learning_rate;
    model->device.progress = &model->device_scalars->progress;
}

static Scalars download_scalars(const Model *model)
{
    Scalars scalars = {0};
    cudaMemcpy(&scalars, model->device_scalars, sizeof scalars, cudaMemcpyDeviceToHost);
    return scalars;
}

static void enqueue(void *context, cudaStream_t stream)
{
    Model *model = context;
    size_t bytes = array_bytes(&model->workspace);
    assert_int_equal(ww_optimizer_step(&model->device, model->workspace.device, bytes, stream),
                     WW_SUCCESS);
}

/* It leaves the device's results in the host's arrays, ready for the next step. */
static void check_step(Model *model, bool is_skipped)
{
    const ww_optimizer_args *args = &model->host;
    double *weights = doubles(3 * args->count);
    double *first = weights + args->count;
    double *second = first + args->count;
    double norm = reference_gradient_norm(args);
    for (int64_t i = 0; i < args->count; i++) {
        ReferenceParameter next = reference_optimizer_step(args, norm, i);
        weights[i] = is_skipped ? model->parameters.host[i] : next.weight;
        first[i] = is_skipped || !args->first_moment ? model->first.host[i] : next.first_moment;
        second[i] = is_skipped || args->kind == WW_SGD ? model->second.host[i] : next.second_moment;
    }
    double error = is_skipped ? 0 : 2e-6;
    assert_array_close("parameters", &model->parameters, weights, error);
    assert_array_close("first_moment", &model->first, first, error);
    assert_array_close("second_moment", &model->second, second, error);
    if (model->device.copy) {
        assert_array_close("copy", &model->copy, weights, 2e-6);
    }
    free(weights);
}

static ww_optimizer_args adamw(int64_t count)
{
    return (ww_optimizer_args){.kind = WW_ADAMW,
                               .type = WW_BF16,
                               .count = count,
                               .beta1 = 0.9f,
                               .beta2 = 0.999f,
                               .epsilon = 1e-3f,
                               .weight_decay = 0.25f,
                               .learning_rate = 0.1f,
                               .step = 1};
}

static void catches_up_with_what_a_step_deferred(void **state)
{
    (void)state;
    for (int trial = 0; trial < 6; trial++) {
        ww_optimizer_args args = adamw(random_between(1, 12000));
        args.kind = (ww_optimizer_kind)(trial % 3);
        args.max_norm = (float)(trial % 2 * 15);
        args.undecayed_count = random_between(0, args.count);
        args.deferred_count = random_between(0, args.count - 1);
        Model model = model_create(args, 0);
        enqueue(&model, NULL);
        void *workspace = model.workspace.device;
        int64_t first = args.count - args.deferred_count;
        int64_t middle = random_between(first, args.count);
        assert_int_equal(
            ww_optimizer_catch_up(&model.device, middle, args.count - middle, workspace, NULL),
            WW_SUCCESS);
        assert_int_equal(
            ww_optimizer_catch_up(&model.device, first, middle - first, workspace, NULL),
            WW_SUCCESS);
        check_step(&model, false);
        assert_refused(ww_optimizer_catch_up(&model.device, first - 1, 1, workspace, NULL),
                       "first");
        assert_refused(ww_optimizer_catch_up(&model.device, args.count, 1, workspace, NULL),
                       "first");
        model.device.deferred_count = args.count;
        assert_refused(ww_optimizer_step(&model.device, NULL, 0, NULL), "deferred_count");
        model_free(&model);
    }
}

static void steps_by_each_rule_at_any_size_and_alignment(void **state)
{
    (void)state;
    const int64_t edges[] = {0, 1, 3, 2047, 2048, 2049, 8192, 8193};
    for (int trial = 0; trial < 60; trial++) {
        ww_optimizer_args args = adamw(trial < 24 ? edges[trial / 3] : random_between(1, 12000));
        args.kind = (ww_optimizer_kind)(trial % 3);
        args.type = (ww_type)random_between(WW_F32, WW_BF16);
        args.beta1 = trial % 4 ? 0.9f : 0;
        args.step = random_between(1, trial % 2 ? 5 : 100000);
        args.undecayed_first = random_between(0, args.count);
        args.undecayed_count = random_between(0, args.count - args.undecayed_first);
        args.gradient_scale = (float)random_between(0, 2) / 2;
        args.max_norm = (float)(random_between(0, 2) * 15);
        Model model = model_create(args, trial < 42 ? 0 : 3);
        model.device.copy = trial % 5 ? model.device.copy : NULL;
        enqueue(&model, NULL);
        check_step(&model, false);
        model_free(&model);
    }
}

static void clips_by_the_norm_of_many_tiles_and_repeats_it(void **state)
{
    (void)state;
    ww_optimizer_args args = {.count = 300001, .max_norm = 100, .gradient_scale = 1.0f / 3};
    Scalars scalars = {.loss_scale = 1, .learning_rate = 1};
    Model model = model_create(args, 0);
    use_scalars(&model, &scalars);
    float norms[2];
    for (int run = 0; run < 2; run++) {
        enqueue(&model, NULL);
        check_step(&model, false);
        norms[run] = download_scalars(&model).progress.gradient_norm;
    }
    assert_true(is_close_in(WW_F32, norms[0], reference_gradient_norm(&model.host), 1e-6));
    assert_true(norms[0] > args.max_norm && norms[0] == norms[1]);
    model_free(&model);
}

static void the_device_counts_the_steps_and_follows_the_schedule(void **state)
{
    (void)state;
    const double rates[] = {0.25, 0.5, 0.4, 0.2, 0.1, 0.1};
    ww_optimizer_args args = adamw(2500);
    args.warmup_steps = 2;
    args.total_steps = 5;
    args.final_learning_rate = 0.1f;
    Scalars scalars = {.loss_scale = 4, .learning_rate = 0.5f};
    Model model = model_create(args, 0);
    use_scalars(&model, &scalars);
    for (int step = 1; step <= 6; step++) {
        model.host.step = step;
        run_as_graph(enqueue, &model);
        check_step(&model, false);
        ww_optimizer_progress progress = download_scalars(&model).progress;
        assert_int_equal(progress.steps, step);
        assert_true(is_close_in(WW_F32, progress.learning_rate, rates[step - 1], 1e-7));
    }
    model_free(&model);
}

static void skips_a_bad_gradient_and_adjusts_the_loss_scale(void **state)
{
    (void)state;
    const float last_elements[] = {1, INFINITY, NAN, 1, 1, 1, -INFINITY};
    const float scales_after[] = {8, 4, 2, 2, 4, 4, 2};
    ww_optimizer_args args = adamw(9001);
    args.skip_nonfinite = true;
    args.growth_interval = 2;
    args.max_norm = 1;
    Scalars scalars = {.loss_scale = 8, .learning_rate = 0.1f};
    Model model = model_create(args, 0);
    use_scalars(&model, &scalars);
    for (int call = 0; call < 7; call++) {
        bool is_bad = !isfinite(last_elements[call]);
        model.gradient.host[args.count - 1] = last_elements[call];
        array_upload(&model.gradient);
        run_as_graph(enqueue, &model);
        check_step(&model, is_bad);
        model.host.step += !is_bad;
        scalars = download_scalars(&model);
        assert_int_equal(scalars.progress.calls, call + 1);
        assert_int_equal(scalars.progress.steps, model.host.step - 1);
        assert_true(scalars.loss_scale == scales_after[call]);
    }
    model_free(&model);
}

/* Zero is the gradient of an unused word, and the square of the other would overflow. */
static void takes_a_zero_gradient_and_a_hugely_scaled_one(void **state)
{
    (void)state;
    ww_optimizer_args args = adamw(3000);
    args.epsilon = 1e-8f;
    args.skip_nonfinite = true;
    Scalars scalars = {.loss_scale = 0x1p64f, .learning_rate = 0.1f};
    Model model = model_create(args, 0);
    use_scalars(&model, &scalars);
    for (int64_t i = 0; i < args.count; i++) {
        model.gradient.host[i] *= i % 2 ? 0x1p66f : 0;
        model.first.host[i] = model.second.host[i] = 0;
    }
    array_upload(&model.gradient);
    array_upload(&model.first);
    array_upload(&model.second);
    enqueue(&model, NULL);
    check_step(&model, false);
    model_free(&model);
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    float memory[2];
    ww_square_sum squares;
    const struct {
        ww_optimizer_args args;
        const char *text;
    } cases[] = {
        {{.kind = (ww_optimizer_kind)3}, "kind"},
        {{.type = (ww_type)9}, "type"},
        {{.count = -1}, "count"},
        {{.beta1 = 1}, "beta1"},
        {{.learning_rate = NAN}, "learning_rate"},
        {{.max_norm = -1}, "max_norm"},
        {{.kind = WW_ADAM, .step = 1}, "epsilon"},
        {{.kind = WW_ADAM, .epsilon = 1}, "step is 0"},
        {{.warmup_steps = 5, .total_steps = 5}, "total_steps"},
        {{.undecayed_count = 1}, "undecayed_count"},
        {{.squared_count = 1}, "squared_count"},
        {{.count = 1, .squared_count = 1}, "squares is NULL"},
        {{.count = 1, .squares = &squares}, "twice"},
        {{.growth_interval = 1}, "needs loss_scale"},
        {{.count = 1}, "parameters is NULL"},
        {{.count = 1, .parameters = memory}, "gradient is NULL"},
        {{.count = 1, .parameters = memory, .gradient = memory, .beta1 = 0.5f}, "first_moment"},
        {{.copy = (char *)memory + 1}, "copy is not aligned"},
        {{.count = 0}, "workspace"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_refused(ww_optimizer_step(&cases[i].args, NULL, 0, NULL), cases[i].text);
    }
    assert_refused(ww_optimizer_step(NULL, NULL, 0, NULL), "args is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(catches_up_with_what_a_step_deferred),
        cmocka_unit_test(steps_by_each_rule_at_any_size_and_alignment),
        cmocka_unit_test(clips_by_the_norm_of_many_tiles_and_repeats_it),
        cmocka_unit_test(the_device_counts_the_steps_and_follows_the_schedule),
        cmocka_unit_test(skips_a_bad_gradient_and_adjusts_the_loss_scale),
        cmocka_unit_test(takes_a_zero_gradient_and_a_hugely_scaled_one),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
