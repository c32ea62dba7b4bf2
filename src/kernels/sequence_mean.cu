/* The mean along a sequence. Each element of the output has a team, whose members share out the
 * tokens. Neighbouring threads have neighbouring columns. */
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"
#include "kernels/teams.cuh"
#include "kernels/vectors.cuh"

#include <warpwise/sequence_mean.h>

enum {
    MOST_MEMBERS = TEAM_BLOCK_THREADS / WARP_LANES, /* so that a warp has one token */
    LOADS_IN_FLIGHT = 8,
};

/* One column of one sequence. A team beyond the last has none. */
typedef struct Column {
    bool exists;
    int64_t index; /* in the output */
    int64_t first; /* in the input */
    int64_t length;
} Column;

__device__ Column column_of_team(const ww_sequence_mean_args *args, Seat seat)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t index = (int64_t)blockIdx.x * seat.teams + seat.team;
    int64_t sequence = index / args->width;
    if (sequence >= args->batch) {
        return Column{};
    }
    int64_t length = args->lengths ? args->lengths[sequence] : args->tokens;
    return {true, index, index + sequence * (args->tokens - 1) * args->width,
            max((int64_t)0, min(length, args->tokens))};
}

template <typename T> __global__ void average_tokens(ww_sequence_mean_args args, int members)
{
    Seat seat = take_seat(members, false);
    Column column = column_of_team(&args, seat);
    const T *input = (const T *)args.input + column.first;
    float sum = 0;
    for (int64_t first = seat.member; first < column.length; first += LOADS_IN_FLIGHT * members) {
        T loaded[LOADS_IN_FLIGHT];
        for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            int64_t token = first + load * members;
            loaded[load] = token < column.length ? input[token * args.width] : T{};
        }
        for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            sum += (float)loaded[load];
        }
    }
    add_up_team<1>(&sum, seat);
    if (seat.member == 0 && column.exists) {
        ((T *)args.output)[column.index] = (T)(sum / (float)max(column.length, (int64_t)1));
    }
}

template <typename T> __global__ void spread_gradient(ww_sequence_mean_args args, int members)
{
    Seat seat = take_seat(members, false);
    Column column = column_of_team(&args, seat);
    if (!column.exists) {
        return;
    }
    float whole = (float)((const T *)args.grad_output)[column.index];
    T share = (T)(whole / (float)max(column.length, (int64_t)1));
    T *grad_input = (T *)args.grad_input + column.first;
    for (int64_t token = seat.member; token < args.tokens; token += members) {
        grad_input[token * args.width] = token < column.length ? share : T{};
    }
}

/* Teams are as large as it takes to fill the card. */
template <typename T>
static ww_status launch_teams(const char *operation, const ww_sequence_mean_args *args,
                              bool is_forward, ww_stream stream)
{
    const int64_t threads_to_fill = 2048; /* on a multiprocessor */
    int64_t teams = args->batch * args->width;
    if (!teams) {
        return WW_SUCCESS;
    }
    int64_t wanted = ww_current_device().multiprocessors * threads_to_fill / teams;
    int members = power_of_two_for(ww_min(wanted, args->tokens / LOADS_IN_FLIGHT), MOST_MEMBERS);
    int64_t blocks = ww_ceil_div(teams, TEAM_BLOCK_THREADS / members);
    Launch launch = {operation, (unsigned)blocks, TEAM_BLOCK_THREADS, 0, stream, true};
    return launch_kernel(launch, is_forward ? average_tokens<T> : spread_gradient<T>, *args,
                         members);
}

static ww_status check_shape(const char *operation, const ww_sequence_mean_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(ww_check_size(operation, "batch", args->batch));
    WW_TRY(ww_check_size(operation, "tokens", args->tokens));
    WW_TRY(ww_check_size(operation, "width", args->width));
    if ((double)args->batch * (double)args->width > 0x1p36) {
        return ww_refuse(operation, "batch x width is too large for one launch");
    }
    return ww_check_pointer(operation, "lengths", args->lengths, sizeof(int32_t), true);
}

ww_status ww_sequence_mean_forward(const ww_sequence_mean_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool is_empty = !args->batch || !args->width;
    WW_TRY(ww_check_buffer(__func__, "input", args->input, args->type, is_empty || !args->tokens));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, args->type, is_empty));
    return CALL_FOR_TYPE(args->type, launch_teams, __func__, args, true, stream);
}

ww_status ww_sequence_mean_backward(const ww_sequence_mean_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    bool is_empty = !args->batch || !args->width;
    WW_TRY(ww_check_buffer(__func__, "grad_output", args->grad_output, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "grad_input", args->grad_input, args->type,
                           is_empty || !args->tokens));
    return CALL_FOR_TYPE(args->type, launch_teams, __func__, args, false, stream);
}
