/* The sums of a matrix's columns, in two launches: each block adds up a few columns over a band of
 * rows, and the same kernel then adds up the bands. The order of the additions depends only on the
 * sizes and the type, so the result repeats. */
#include "kernels/column_sum.cuh"

#include "kernels/activation_vector.cuh"
#include "kernels/launch.cuh"
#include "kernels/teams.cuh"

enum {
    LOADS_IN_FLIGHT = 4,
    BLOCKS_WANTED = 2048,
    MOST_NARROW_BLOCKS = 256,
    LEAST_STEPS =
        2, /* of a block in its band: with fewer, the second launch costs more than it saves */
};

/* A team of threads shares one vector's columns, and its members take the rows in turn. */
typedef struct Tiling {
    int members;
    int64_t column_tiles, bands, band_rows;
} Tiling;

template <typename T, bool HAS_SLOPE>
__device__ Floats<T> sum_rows(const ww_column_sum_args &args, const Slope &slope, int64_t column,
                              int64_t first_row, int64_t end_row, int members)
{
    Floats<T> sums = {};
    for (int64_t row = first_row; row < end_row; row += (int64_t)LOADS_IN_FLIGHT * members) {
        Packed<T> loaded[LOADS_IN_FLIGHT] = {};
        Packed<T> slope_at[LOADS_IN_FLIGHT] = {};
#pragma unroll
        for (int64_t load = 0; load < LOADS_IN_FLIGHT && row + load * members < end_row; load++) {
            int64_t i = (row + load * members) * args.stride + column;
            loaded[load] = load_up_to((const T *)args.input + i, args.columns - column);
            if (HAS_SLOPE) {
                slope_at[load] = load_up_to((const T *)slope.at + i, args.columns - column);
            }
        }
#pragma unroll
        for (int64_t load = 0; load < LOADS_IN_FLIGHT && row + load * members < end_row; load++) {
            Floats<T> terms = unpack(loaded[load]);
            if (HAS_SLOPE) {
                int64_t i = (row + load * members) * args.stride + column;
                terms = times(evaluate<SLOPE>(slope.activation, slope_at[load]), loaded[load]);
                store_up_to((T *)slope.products + i, args.columns - column, pack(terms));
            }
            for (int j = 0; j < VECTOR_ELEMENTS<T>; j++) {
                sums.elements[j] += terms.elements[j];
            }
        }
    }
    return sums;
}

/* Row blockIdx.y of the output gets the sums of that band. */
template <typename T, bool HAS_SLOPE>
__global__ void __launch_bounds__(TEAM_BLOCK_THREADS)
    sum_bands(ww_column_sum_args args, Slope slope, Tiling tiling)
{
    Seat seat = take_seat(tiling.members, false);
    int64_t column = ((int64_t)blockIdx.x * seat.teams + seat.team) * VECTOR_ELEMENTS<T>;
    int64_t top = blockIdx.y * tiling.band_rows;
    int64_t bottom = column < args.columns ? min(top + tiling.band_rows, args.rows) : top;
    wait_for_previous_kernel();
    Floats<T> sums =
        sum_rows<T, HAS_SLOPE>(args, slope, column, top + seat.member, bottom, seat.members);
    allow_next_kernel();
    if (!args.output) {
        return;
    }
    add_up_team<VECTOR_ELEMENTS<T>>(sums.elements, seat);
    float *to = args.output + blockIdx.y * args.columns + column;
#pragma unroll
    for (int j = 0; j < VECTOR_ELEMENTS<T>; j++) {
        if (seat.member == 0 && column + j < args.columns) {
            to[j] = args.accumulate ? to[j] + sums.elements[j] : sums.elements[j];
        }
    }
}

/* A block reads at least `row_bytes` of each row, unless the rows are shorter. */
static Tiling one_band(const ww_column_sum_args *args, int row_bytes)
{
    int64_t vectors = ww_ceil_div(args->columns * (int64_t)ww_type_bytes(args->type), VECTOR_BYTES);
    int teams = 1;
    while (teams < vectors && teams * VECTOR_BYTES < row_bytes) {
        teams *= 2;
    }
    /* With few rows, fewer members have work. */
    while (teams < TEAM_BLOCK_THREADS &&
           TEAM_BLOCK_THREADS / teams / 2 * LOADS_IN_FLIGHT >= args->rows) {
        teams *= 2;
    }
    return {TEAM_BLOCK_THREADS / teams, ww_ceil_div(vectors, teams), 1, args->rows};
}

static Tiling tiling_for(const ww_column_sum_args *args)
{
    Tiling tiling = one_band(args, WARP_LANES * VECTOR_BYTES);
    if (!args->rows || !args->columns) {
        return tiling;
    }
    /* Narrower blocks take more rows at a step, and may do without a second launch. */
    Tiling narrow = one_band(args, SECTOR_BYTES);
    int64_t narrow_steps = ww_ceil_div(args->rows, (int64_t)narrow.members * LOADS_IN_FLIGHT);
    if (narrow_steps <= LEAST_STEPS && narrow.column_tiles <= MOST_NARROW_BLOCKS) {
        return narrow;
    }
    int64_t step_rows = (int64_t)tiling.members * LOADS_IN_FLIGHT;
    int64_t bands = ww_ceil_div(BLOCKS_WANTED, tiling.column_tiles);
    int64_t steps = ww_ceil_div(ww_ceil_div(args->rows, step_rows), bands);
    tiling.band_rows = (steps > LEAST_STEPS ? steps : (int64_t)LEAST_STEPS) * step_rows;
    tiling.bands = ww_ceil_div(args->rows, tiling.band_rows);
    return tiling;
}

template <typename T>
static ww_status launch_bands(Launch launch, ww_column_sum_args args, Slope slope, Tiling tiling)
{
    launch.grid = dim3((unsigned)tiling.column_tiles, (unsigned)tiling.bands);
    return launch_kernel(launch, slope.activation ? sum_bands<T, true> : sum_bands<T, false>, args,
                         slope, tiling);
}

ww_status launch_column_sum(const char *operation, ww_column_sum_args args, Slope slope,
                            float *workspace, ww_stream stream)
{
    if (args.columns == 0) {
        return WW_SUCCESS;
    }
    args.stride = args.stride ? args.stride : args.columns;
    Tiling tiling = tiling_for(&args);
    Launch launch = {operation, 1, TEAM_BLOCK_THREADS, 0, stream, true};
    if (tiling.bands == 1 || !args.output) {
        return CALL_FOR_TYPE(args.type, launch_bands, launch, args, slope, tiling);
    }
    ww_column_sum_args of_bands = {WW_F32,       tiling.bands, args.columns,   workspace,
                                   args.columns, args.output,  args.accumulate};
    args.output = workspace;
    args.accumulate = false;
    WW_TRY(CALL_FOR_TYPE(args.type, launch_bands, launch, args, slope, tiling));
    return launch_bands<float>(launch, of_bands, Slope{}, one_band(&of_bands, SECTOR_BYTES));
}

static ww_status check_shape(const char *operation, const ww_column_sum_args *args)
{
    if (!args) {
        return ww_refuse(operation, "args is NULL");
    }
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(check_matrix(operation, "rows", args->rows, "columns", args->columns));
    WW_TRY(check_matrix(operation, "rows", args->rows, "stride", args->stride));
    if (args->stride && args->stride < args->columns) {
        return ww_refuse(operation, "stride is %lld, and a row has %lld elements",
                         (long long)args->stride, (long long)args->columns);
    }
    return WW_SUCCESS;
}

size_t ww_column_sum_workspace_bytes(const ww_column_sum_args *args)
{
    int64_t bands = check_shape(__func__, args) == WW_SUCCESS ? tiling_for(args).bands : 1;
    return bands > 1 ? (size_t)(bands * args->columns) * sizeof(float) : 0;
}

ww_status ww_column_sum(const ww_column_sum_args *args, void *workspace, size_t workspace_bytes,
                        ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(
        ww_check_buffer(__func__, "input", args->input, args->type, !args->rows || !args->columns));
    WW_TRY(ww_check_buffer(__func__, "output", args->output, WW_F32, !args->columns));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_column_sum_workspace_bytes(args)));
    return launch_column_sum(__func__, *args, Slope{}, (float *)workspace, stream);
}
