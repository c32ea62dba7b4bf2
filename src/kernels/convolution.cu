/* The convolution's arguments. convolution_route.cuh chooses the kernels of each pass. */
#include "kernels/check_range.h"
#include "kernels/convolution_route.cuh"

#include <algorithm>
#include <initializer_list>

/* With these, a position in a padded image fits in an int, and one grid covers any result. */
static const int64_t MAX_SIDE = 1 << 24;
static const double MAX_ELEMENTS = 0x1p35;

static thread_local ww_convolution_choice chosen;

void ww_convolution_choose(ww_convolution_choice choice)
{
    chosen = choice;
}

/* A stride that leaves room for no second output is cut down to the least that does so. */
static Side side_of(int64_t size, int taps, int stride, int padding)
{
    int corners = size ? (int)size + 2 * padding - taps + 1 : 0;
    stride = std::max(std::min(stride, corners), 1);
    return {(int)size, (int)ww_ceil_div(corners, stride), taps, stride, padding};
}

static Convolution pass_of(const char *operation, const ww_convolution_args *args, Tensor result)
{
    return {operation,
            args->type,
            result,
            args->batch,
            (int)args->channels,
            (int)args->filters,
            side_of(args->height, args->filter_height, args->stride_height, args->padding_height),
            side_of(args->width, args->filter_width, args->stride_width, args->padding_width),
            {result == IMAGE ? args->grad_input : (void *)args->input,
             result == WEIGHT ? args->grad_weight : (void *)args->weight,
             result == OUTPUT ? args->output : (void *)args->grad_output,
             result == OUTPUT ? (void *)args->bias : NULL}};
}

static ww_column_sum_args bias_sum(const ww_convolution_args *args)
{
    Convolution c = pass_of(NULL, args, OUTPUT);
    return {.type = args->type,
            .rows = output_pixels(&c),
            .columns = args->filters,
            .input = args->grad_output,
            .output = args->grad_bias,
            .accumulate = args->accumulate};
}

static size_t workspace_for(const ww_convolution_args *args)
{
    ww_column_sum_args sum = bias_sum(args);
    size_t most = ww_column_sum_workspace_bytes(&sum);
    for (Tensor result : {IMAGE, WEIGHT, OUTPUT}) {
        Convolution c = pass_of(NULL, args, result);
        most = std::max(most, route_for(&c, chosen, NULL).workspace_bytes);
    }
    return most;
}

static ww_status check_side(const char *operation, const char *name, int64_t size, int taps,
                            int stride, int padding)
{
    WW_TRY(check_range(operation, "", name, size, 0, MAX_SIDE));
    WW_TRY(check_range(operation, "stride_", name, stride, 0, MAX_SIDE));
    WW_TRY(check_range(operation, "padding_", name, padding, 0, MAX_SIDE));
    int64_t room = size ? size + 2 * (int64_t)padding : MAX_SIDE;
    return check_range(operation, "filter_", name, taps, 1, room);
}

/* An empty axis counts as 1, so that the product of any of the others is bounded too. */
static ww_status check_elements(const char *operation, const char *name,
                                std::initializer_list<int64_t> sizes)
{
    double elements = 1;
    for (int64_t size : sizes) {
        elements *= (double)ww_max(size, 1);
    }
    return elements > MAX_ELEMENTS ? ww_refuse(operation, "%s has over 2^35 elements", name)
                                   : WW_SUCCESS;
}

static ww_status check_shape(const char *operation, const ww_convolution_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(ww_check_size(operation, "batch", args->batch));
    WW_TRY(check_range(operation, "", "channels", args->channels, 0, MAX_SIDE));
    WW_TRY(check_range(operation, "", "filters", args->filters, 0, MAX_SIDE));
    WW_TRY(check_side(operation, "height", args->height, args->filter_height, args->stride_height,
                      args->padding_height));
    WW_TRY(check_side(operation, "width", args->width, args->filter_width, args->stride_width,
                      args->padding_width));
    Convolution c = pass_of(operation, args, OUTPUT);
    Side y = c.down;
    Side x = c.across;
    WW_TRY(check_elements(operation, "the padded input",
                          {c.batch, y.size + 2 * y.padding, x.size + 2 * x.padding, c.channels}));
    WW_TRY(check_elements(operation, "weight", {c.filters, y.taps, x.taps, c.channels}));
    return check_elements(operation, "output", {c.batch, y.outputs, x.outputs, c.filters});
}

int64_t ww_convolution_output_height(const ww_convolution_args *args)
{
    return check_shape(__func__, args) ? 0 : pass_of(__func__, args, OUTPUT).down.outputs;
}

int64_t ww_convolution_output_width(const ww_convolution_args *args)
{
    return check_shape(__func__, args) ? 0 : pass_of(__func__, args, OUTPUT).across.outputs;
}

size_t ww_convolution_workspace_bytes(const ww_convolution_args *args)
{
    return check_shape(__func__, args) ? 0 : workspace_for(args);
}

ww_status ww_convolution_forward(const ww_convolution_args *args, void *workspace,
                                 size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    Convolution c = pass_of(__func__, args, OUTPUT);
    bool has_no_output = elements_of(&c, OUTPUT) == 0;
    bool has_no_terms = has_no_output || c.channels == 0;
    WW_TRY(ww_check_buffer(__func__, "input", args->input, c.type, has_no_terms));
    WW_TRY(ww_check_buffer(__func__, "weight", args->weight, c.type, has_no_terms));
    WW_TRY(ww_check_buffer(__func__, "bias", args->bias, c.type, true));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, c.type, has_no_output));
    Route route = route_for(&c, chosen, workspace);
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, route.workspace_bytes));
    return run_pass(&c, route, NULL, stream);
}

static ww_status check_backward(const char *operation, const ww_convolution_args *args)
{
    Convolution c = pass_of(operation, args, OUTPUT);
    bool has_no_output = elements_of(&c, OUTPUT) == 0;
    bool has_no_terms = has_no_output || c.channels == 0;
    WW_TRY(ww_check_buffer(operation, "grad_output", args->grad_output, c.type, has_no_output));
    WW_TRY(ww_check_buffer(operation, "input", args->input, c.type,
                           has_no_terms || !args->grad_weight));
    WW_TRY(ww_check_buffer(operation, "weight", args->weight, c.type,
                           has_no_terms || !args->grad_input));
    WW_TRY(ww_check_buffer(operation, "grad_input", args->grad_input, c.type, true));
    WW_TRY(ww_check_buffer(operation, "grad_weight", args->grad_weight, WW_F32, true));
    return ww_check_buffer(operation, "grad_bias", args->grad_bias, WW_F32, true);
}

ww_status ww_convolution_backward(const ww_convolution_args *args, void *workspace,
                                  size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(check_backward(__func__, args));
    Convolution to_input = pass_of(__func__, args, IMAGE);
    Convolution to_weight = pass_of(__func__, args, WEIGHT);
    Route of_input = route_for(&to_input, chosen, workspace);
    Route of_weight = route_for(&to_weight, chosen, workspace);
    ww_column_sum_args sum = bias_sum(args);
    size_t needed = std::max(
        {of_input.workspace_bytes, of_weight.workspace_bytes, ww_column_sum_workspace_bytes(&sum)});
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, needed));
    Gradients gradients = {args->accumulate, args->grad_bias};
    WW_TRY(run_pass(&to_input, of_input, NULL, stream));
    WW_TRY(run_pass(&to_weight, of_weight, &gradients, stream));
    if (!gradients.of_bias) {
        return WW_SUCCESS;
    }
    return launch_column_sum(__func__, sum, Slope{}, (float *)workspace, stream);
}
