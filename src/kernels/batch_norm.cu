/* Batch norm's arguments and launches. */
#include "kernels/batch_norm_pooling.cuh"
#include "kernels/check_range.h"
#include "kernels/launch.cuh"

#include <algorithm>

enum {
    MAX_CHANNELS = 1 << 27, /* a line's columns then fit in an int */
    MAX_SIDE = 1 << 28,
    MAX_GRID_HEIGHT = 65535,
    FILLING_BLOCKS = 264, /* an H100 holds that many at once, of any of the kernels */
};

/* How a pass is cut up. A thread takes enough vectors to pay for looking up its channels, and more
 * where there would otherwise be over `most_blocks`. */
typedef struct Grain {
    int64_t least_turns, most_blocks;
} Grain;

static const Grain MEASURING = {8, 528}; /* an H100 holds that many blocks at once */
static const Grain SUMMING = {8, 1056};
static const Grain WRITING = {8, 1 << 20};

typedef struct Plan {
    Walk walk;
    dim3 grid, block;
    int copies; /* of each channel in a line */
} Plan;

static bool pools(const ww_batch_norm_args *args)
{
    return args->image_height || args->image_width;
}

static Windows windows_of(const ww_batch_norm_args *args)
{
    int64_t images = args->rows / (args->image_height * args->image_width);
    int64_t down = ww_ceil_div(args->image_height, 2);
    int64_t across = ww_ceil_div(args->image_width, 2);
    return {images * down * across, divisor_of(down), divisor_of(across)};
}

/* With `by_windows`, it is the plan of a kernel that pools. */
static Plan plan_for(const ww_batch_norm_args *args, Grain grain, bool by_windows = false)
{
    int width = VECTOR_BYTES / (int)ww_type_bytes(args->type);
    int channels = (int)args->channels;
    int copies = 1;
    while (!by_windows && channels * copies % width) {
        copies *= 2;
    }
    int64_t vectors = ww_ceil_div((int64_t)channels * copies, width);
    int64_t strips = ww_ceil_div(vectors, MAX_ACROSS);
    int64_t across = ww_ceil_div(vectors, strips);
    int64_t down = THREADS / across;

    int64_t lines = by_windows ? windows_of(args).count : ww_ceil_div(args->rows, copies);
    int64_t most_parts = std::min(ww_ceil_div(grain.most_blocks, strips), (int64_t)MAX_GRID_HEIGHT);
    /* Fewer turns will do where that fills the card. */
    int64_t filling_turns = ww_max(ww_ceil_div(lines * strips, FILLING_BLOCKS * down), 1);
    int64_t least_turns = ww_min(grain.least_turns, filling_turns);
    int64_t turns = std::max(ww_ceil_div(lines, most_parts * down), least_turns);
    int64_t at_once = by_windows || turns == 1 ? 1 : LOADS_IN_FLIGHT;
    int64_t part_lines = ww_ceil_div(turns, at_once) * at_once * down;
    return {
        .walk = {args->rows * channels, channels, channels * copies, part_lines},
        .grid = {(unsigned)strips, (unsigned)ww_ceil_div(lines, part_lines)},
        .block = {(unsigned)across, (unsigned)down},
        .copies = copies,
    };
}

/* Whether each line of these matrices starts at a multiple of 16 bytes. */
template <typename T>
static bool are_aligned(const Plan *plan, const void *first, const void *second = NULL,
                        const void *third = NULL)
{
    return plan->walk.columns % VECTOR_ELEMENTS<T> == 0 && ww_is_aligned(first, VECTOR_BYTES) &&
           ww_is_aligned(second, VECTOR_BYTES) && ww_is_aligned(third, VECTOR_BYTES);
}

static Launch finishing_launch(const char *operation, const Plan *plan, ww_stream stream)
{
    int64_t partials = (int64_t)plan->grid.y * plan->copies;
    int64_t team = team_for(partials, 1);
    Launch launch = launch_of_teams(operation, plan->walk.channels, team, stream);
    launch.starts_early = partials > 0;
    return launch;
}

template <typename T>
static ww_status measure(const char *operation, const ww_batch_norm_args *args, Moments *partials,
                         ww_stream stream)
{
    Plan plan = plan_for(args, MEASURING);
    plan.walk.is_aligned = are_aligned<T>(&plan, args->input);
    if (args->rows > 0) {
        WW_TRY(launch_kernel({operation, plan.grid, plan.block, 0, stream, true}, measure_parts<T>,
                             plan.walk, (const T *)args->input, partials));
    }
    return launch_kernel(finishing_launch(operation, &plan, stream), finish_statistics<T>, *args,
                         Partials<Moments>{partials, (int)plan.grid.y, plan.copies});
}

template <typename T>
static ww_status forward(const char *operation, const ww_batch_norm_args *args, void *workspace,
                         ww_stream stream)
{
    if (args->training) {
        WW_TRY(measure<T>(operation, args, (Moments *)workspace, stream));
    }
    if (args->rows == 0) {
        return WW_SUCCESS;
    }
    Plan plan = plan_for(args, WRITING, pools(args));
    plan.walk.is_aligned = are_aligned<T>(&plan, args->input, args->output);
    plan.walk.starts_at_the_end = true;
    Launch launch = {operation, plan.grid, plan.block, 0, stream, true};
    return pools(args)
               ? launch_kernel(launch, normalize_and_pool<T>, plan.walk, windows_of(args), *args)
               : launch_kernel(launch, normalize<T>, plan.walk, *args);
}

/* The corrections are at the start of the workspace, and the partials follow. */
template <typename T>
static ww_status sum_gradients(const char *operation, const ww_batch_norm_args *args,
                               Correction *corrections, ww_stream stream)
{
    Sums *partials = (Sums *)(corrections + args->channels);
    Plan plan = plan_for(args, SUMMING, pools(args));
    plan.walk.is_aligned = are_aligned<T>(&plan, args->input, args->grad_output);
    if (args->rows > 0) {
        Launch launch = {operation, plan.grid, plan.block, 0, stream, true};
        WW_TRY(pools(args)
                   ? launch_kernel(launch, sum_pooled_gradients<T>, plan.walk, windows_of(args),
                                   *args, partials)
                   : launch_kernel(launch, sum_gradient_parts<T>, plan.walk, *args, partials));
    }
    return launch_kernel(finishing_launch(operation, &plan, stream), finish_gradients, *args,
                         Partials<Sums>{partials, (int)plan.grid.y, plan.copies}, corrections);
}

template <typename T>
static ww_status backward(const char *operation, const ww_batch_norm_args *args,
                          Correction *corrections, ww_stream stream)
{
    bool needs_sums = args->grad_weight || args->grad_bias || (args->training && args->grad_input);
    if (needs_sums) {
        WW_TRY(sum_gradients<T>(operation, args, corrections, stream));
    }
    if (args->rows == 0 || !args->grad_input) {
        return WW_SUCCESS;
    }
    Plan plan = plan_for(args, WRITING, pools(args));
    plan.walk.is_aligned = are_aligned<T>(&plan, args->input, args->grad_output, args->grad_input);
    plan.walk.starts_at_the_end = true;
    Launch launch = {operation, plan.grid, plan.block, 0, stream, true};
    return pools(args) ? launch_kernel(launch, correct_pooled_gradients<T>, plan.walk,
                                       windows_of(args), *args, corrections)
                       : launch_kernel(launch, correct_gradients<T>, plan.walk, *args, corrections);
}

static ww_status check_images(const char *operation, const ww_batch_norm_args *args)
{
    WW_TRY(check_range(operation, "image_", "height", args->image_height, 2, MAX_SIDE));
    WW_TRY(check_range(operation, "image_", "width", args->image_width, 2, MAX_SIDE));
    if (args->rows % (args->image_height * args->image_width)) {
        return ww_refuse(operation,
                         "rows is %lld, which is no multiple of image_height x image_width",
                         (long long)args->rows);
    }
    return WW_SUCCESS;
}

static ww_status check_shape(const char *operation, const ww_batch_norm_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(ww_check_size(operation, "rows", args->rows));
    if (args->channels < 0 || args->channels > MAX_CHANNELS) {
        return ww_refuse(operation, "channels is %lld, and must be from 0 to 2^27",
                         (long long)args->channels);
    }
    if ((double)args->rows * (double)args->channels > 0x1p40) {
        return ww_refuse(operation, "rows x channels is over 2^40");
    }
    return pools(args) ? check_images(operation, args) : WW_SUCCESS;
}

static ww_status check_floats(const char *operation, const char *name, const float *values,
                              bool is_optional)
{
    return ww_check_buffer(operation, name, values, WW_F32, is_optional);
}

/* What both passes take. */
static ww_status check_layer(const char *operation, const ww_batch_norm_args *args)
{
    WW_TRY(check_shape(operation, args));
    if (!(args->epsilon > 0)) {
        return ww_refuse(operation, "epsilon is %g, and must be above zero", args->epsilon);
    }
    if (!(args->momentum >= 0 && args->momentum <= 1)) {
        return ww_refuse(operation, "momentum is %g, and must be from 0 to 1", args->momentum);
    }
    bool is_empty = args->rows * args->channels == 0;
    bool reads_batch = args->training && args->channels > 0;
    bool reads_running = !args->training && args->channels > 0;
    WW_TRY(ww_check_buffer(operation, "input", args->input, args->type, is_empty));
    WW_TRY(ww_check_buffer(operation, "weight", args->weight, args->type, true));
    WW_TRY(ww_check_buffer(operation, "bias", args->bias, args->type, true));
    WW_TRY(check_floats(operation, "running_mean", args->running_mean, !reads_running));
    WW_TRY(check_floats(operation, "running_variance", args->running_variance, !reads_running));
    WW_TRY(check_floats(operation, "mean", args->mean, !reads_batch));
    return check_floats(operation, "inverse_deviation", args->inverse_deviation, !reads_batch);
}

/* A bound that never falls as the rows grow, so that a full batch's workspace serves a short one.
 */
static size_t partials_in(const ww_batch_norm_args *args, Grain grain, bool by_windows)
{
    Plan plan = plan_for(args, grain, by_windows);
    int64_t lines = by_windows ? windows_of(args).count : ww_ceil_div(args->rows, plan.copies);
    int64_t parts =
        std::min(ww_ceil_div(grain.most_blocks, plan.grid.x), ww_ceil_div(lines, plan.block.y));
    return (size_t)(plan.walk.columns * parts);
}

size_t ww_batch_norm_workspace_bytes(const ww_batch_norm_args *args)
{
    if (check_shape(__func__, args) != WW_SUCCESS || args->channels == 0) {
        return 0;
    }
    size_t forward_bytes = partials_in(args, MEASURING, false) * sizeof(Moments);
    size_t backward_bytes = (size_t)args->channels * sizeof(Correction) +
                            partials_in(args, SUMMING, pools(args)) * sizeof(Sums);
    return std::max(forward_bytes, backward_bytes);
}

ww_status ww_batch_norm_forward(const ww_batch_norm_args *args, void *workspace,
                                size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_layer(__func__, args));
    bool is_empty = args->rows * args->channels == 0;
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, is_empty));
    if (pools(args) && !is_empty && args->output == args->input) {
        return ww_refuse(__func__, "output is input, and a pass that pools cannot work in place");
    }
    size_t needed = args->training ? ww_batch_norm_workspace_bytes(args) : 0;
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, needed));
    if (args->channels == 0) {
        return WW_SUCCESS;
    }
    return CALL_FOR_TYPE(args->type, forward, __func__, args, workspace, stream);
}

ww_status ww_batch_norm_backward(const ww_batch_norm_args *args, void *workspace,
                                 size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_layer(__func__, args));
    bool is_empty = args->rows * args->channels == 0;
    WW_TRY(ww_check_buffer(__func__, "grad_output", args->grad_output, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_input", args->grad_input, args->type, true));
    if (pools(args) && !is_empty && args->grad_input == args->grad_output) {
        return ww_refuse(__func__,
                         "grad_input is grad_output, and a pass that pools cannot work in place");
    }
    WW_TRY(check_floats(__func__, "grad_weight", args->grad_weight, true));
    WW_TRY(check_floats(__func__, "grad_bias", args->grad_bias, true));
    size_t needed = ww_batch_norm_workspace_bytes(args);
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, needed));
    if (args->channels == 0) {
        return WW_SUCCESS;
    }
    return CALL_FOR_TYPE(args->type, backward, __func__, args, (Correction *)workspace, stream);
}
