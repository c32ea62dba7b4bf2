/* SGD, Adam and AdamW: the checks and the launches. optimizer_plan.cuh works out what is the same
 * for every parameter, and optimizer_update.cuh the rest. */
#include "kernels/launch.cuh"
#include "kernels/optimizer_update.cuh"

static bool needs_norm(const ww_optimizer_args *args)
{
    return args->max_norm > 0 || args->skip_nonfinite || args->squares;
}

static bool plans_on_device(const ww_optimizer_args *args)
{
    return needs_norm(args) || args->progress || args->loss_scale || args->device_learning_rate ||
           args->deferred_count;
}

/* The same for any arguments, so that it cannot depend on which pointers are set yet. */
size_t ww_optimizer_step_workspace_bytes(const ww_optimizer_args *)
{
    return sizeof(Plan) + MAX_NORM_TILES * sizeof(float);
}

static ww_status check_number(const char *operation, const char *name, float value, float limit)
{
    if (!(value >= 0 && value < limit)) {
        return ww_refuse(operation, "%s is %g, and must be at least 0 and below %g", name, value,
                         limit);
    }
    return WW_SUCCESS;
}

static ww_status check_rule(const char *operation, const ww_optimizer_args *args)
{
    if (args->kind != WW_SGD && args->kind != WW_ADAM && args->kind != WW_ADAMW) {
        return ww_refuse(operation, "kind is %d, which is no ww_optimizer_kind", (int)args->kind);
    }
    WW_TRY(check_number(operation, "beta1", args->beta1, 1));
    WW_TRY(check_number(operation, "beta2", args->beta2, 1));
    WW_TRY(check_number(operation, "epsilon", args->epsilon, INFINITY));
    if (args->kind != WW_SGD && args->epsilon == 0) {
        return ww_refuse(operation, "epsilon is 0, so a gradient of 0 would give NaN");
    }
    WW_TRY(check_number(operation, "weight_decay", args->weight_decay, INFINITY));
    WW_TRY(ww_check_size(operation, "undecayed_first", args->undecayed_first));
    WW_TRY(ww_check_size(operation, "undecayed_count", args->undecayed_count));
    if (args->undecayed_first + args->undecayed_count > args->count) {
        return ww_refuse(operation, "undecayed_first + undecayed_count is beyond count");
    }
    return WW_SUCCESS;
}

static ww_status check_schedule(const char *operation, const ww_optimizer_args *args)
{
    WW_TRY(check_number(operation, "learning_rate", args->learning_rate, INFINITY));
    WW_TRY(check_number(operation, "final_learning_rate", args->final_learning_rate, INFINITY));
    WW_TRY(ww_check_buffer(operation, "device_learning_rate", args->device_learning_rate, WW_F32,
                           true));
    WW_TRY(ww_check_size(operation, "warmup_steps", args->warmup_steps));
    WW_TRY(ww_check_size(operation, "total_steps", args->total_steps));
    if (args->total_steps && args->total_steps <= args->warmup_steps) {
        return ww_refuse(operation, "total_steps must be 0, or more than warmup_steps");
    }
    WW_TRY(ww_check_size(operation, "step", args->step));
    bool needs_step = args->kind != WW_SGD || args->warmup_steps || args->total_steps;
    if (needs_step && !args->step && !args->progress) {
        return ww_refuse(operation, "step is 0 and progress is NULL: steps count from 1");
    }
    return ww_check_pointer(operation, "progress", args->progress, sizeof(int64_t), true);
}

static ww_status check_scaling(const char *operation, const ww_optimizer_args *args)
{
    WW_TRY(check_number(operation, "gradient_scale", args->gradient_scale, INFINITY));
    WW_TRY(check_number(operation, "max_norm", args->max_norm, INFINITY));
    WW_TRY(ww_check_buffer(operation, "loss_scale", args->loss_scale, WW_F32, true));
    WW_TRY(ww_check_size(operation, "squared_count", args->squared_count));
    if (args->squared_count > args->count) {
        return ww_refuse(operation, "squared_count is more than count");
    }
    if (args->squares && args->count > 0 && args->squared_count == 0) {
        return ww_refuse(
            operation,
            "squares is given and squared_count is 0, so the norm would count some elements twice");
    }
    WW_TRY(ww_check_pointer(operation, "squares", args->squares, sizeof(uint64_t),
                            args->squared_count == 0));
    WW_TRY(ww_check_size(operation, "growth_interval", args->growth_interval));
    if (args->growth_interval && !(args->loss_scale && args->skip_nonfinite && args->progress)) {
        return ww_refuse(operation,
                         "growth_interval needs loss_scale, skip_nonfinite and progress");
    }
    return WW_SUCCESS;
}

static ww_status check_arrays(const char *operation, const ww_optimizer_args *args)
{
    bool is_empty = args->count == 0;
    bool is_sgd = args->kind == WW_SGD;
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(ww_check_buffer(operation, "parameters", args->parameters, WW_F32, is_empty));
    WW_TRY(ww_check_buffer(operation, "gradient", args->gradient, WW_F32, is_empty));
    WW_TRY(ww_check_buffer(operation, "first_moment", args->first_moment, WW_F32,
                           is_empty || (is_sgd && args->beta1 == 0)));
    WW_TRY(ww_check_buffer(operation, "second_moment", args->second_moment, WW_F32,
                           is_empty || is_sgd));
    return ww_check_buffer(operation, "copy", args->copy, args->type, true);
}

static ww_status launch_plan(const char *operation, ww_optimizer_args args, Plan *plan,
                             ww_stream stream)
{
    float *sums = (float *)(plan + 1);
    int tiles = 0;
    int64_t count = args.count - args.squared_count;
    if (needs_norm(&args) && count) {
        int64_t tile_elements = ww_ceil_div(count, NORM_STEP * MAX_NORM_TILES) * NORM_STEP;
        tiles = (int)ww_ceil_div(count, tile_elements);
        Launch squares = {operation, (unsigned)tiles, NORM_THREADS, 0, stream, true};
        WW_TRY(launch_kernel(squares, square_tiles, args, tile_elements, sums));
    }
    unsigned threads = tiles > WARP_LANES ? (unsigned)NORM_THREADS : (unsigned)WARP_LANES;
    Launch launch = {operation, 1, threads, 0, stream, true};
    return launch_kernel(launch, make_plan, args, sums, tiles, plan);
}

static bool are_arrays_aligned(const ww_optimizer_args *args)
{
    return ww_is_aligned(args->parameters, VECTOR_BYTES) &&
           ww_is_aligned(args->gradient, VECTOR_BYTES) &&
           ww_is_aligned(args->first_moment, VECTOR_BYTES) &&
           ww_is_aligned(args->second_moment, VECTOR_BYTES) &&
           ww_is_aligned(args->copy, PIECE * ww_type_bytes(args->type));
}

static ww_status check_step(const char *operation, const ww_optimizer_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_size(operation, "count", args->count));
    WW_TRY(ww_check_size(operation, "deferred_count", args->deferred_count));
    if (args->deferred_count && args->deferred_count >= args->count) {
        return ww_refuse(operation, "deferred_count must be less than count");
    }
    WW_TRY(check_rule(operation, args));
    WW_TRY(check_schedule(operation, args));
    WW_TRY(check_scaling(operation, args));
    return check_arrays(operation, args);
}

static ww_optimizer_args with_defaults(ww_optimizer_args args)
{
    args.gradient_scale = args.gradient_scale ? args.gradient_scale : 1;
    args.second_moment = args.kind == WW_SGD ? NULL : args.second_moment;
    return args;
}

template <bool CATCHES_UP>
static ww_status launch_update(const char *operation, const ww_optimizer_args *args, Update update,
                               ww_stream stream)
{
    update.is_aligned = are_arrays_aligned(args) && update.first % PIECE == 0;
    unsigned tiles = (unsigned)ww_ceil_div(update.end - update.first, TILE);
    Launch launch = {operation, tiles, THREADS, 0, stream, true};
    auto kernel = args->kind == WW_SGD    ? update_parameters<WW_SGD, CATCHES_UP>
                  : args->kind == WW_ADAM ? update_parameters<WW_ADAM, CATCHES_UP>
                                          : update_parameters<WW_ADAMW, CATCHES_UP>;
    return tiles ? launch_kernel(launch, kernel, *args, update) : WW_SUCCESS;
}

ww_status ww_optimizer_step(const ww_optimizer_args *args, void *workspace, size_t workspace_bytes,
                            ww_stream stream)
{
    WW_TRY(check_step(__func__, args));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_optimizer_step_workspace_bytes(args)));
    ww_optimizer_args step = with_defaults(*args);
    Update update = {0, args->count - args->deferred_count};
    if (plans_on_device(args)) {
        update.device_plan = (Plan *)workspace;
        WW_TRY(launch_plan(__func__, step, (Plan *)workspace, stream));
    } else {
        update.plan = plan_for(&step, step.learning_rate, step.step, step.gradient_scale);
    }
    return launch_update<false>(__func__, &step, update, stream);
}

ww_status ww_optimizer_catch_up(const ww_optimizer_args *args, int64_t first, int64_t count,
                                const void *workspace, ww_stream stream)
{
    WW_TRY(check_step(__func__, args));
    WW_TRY(ww_check_size(__func__, "count", count));
    if (first < args->count - args->deferred_count || first > args->count - count) {
        return ww_refuse(__func__, "first and count must lie within the last deferred_count");
    }
    WW_TRY(ww_check_pointer(__func__, "workspace", workspace, sizeof(float), false));
    ww_optimizer_args step = with_defaults(*args);
    Update update = {first, first + count, {}, (const Plan *)workspace};
    return launch_update<true>(__func__, &step, update, stream);
}
