/* The second kernel of a product whose first leaves its sums in the workspace. */
#include "kernels/launch.cuh"
#include "kernels/matmul_epilogue.cuh"
#include "kernels/matmul_product.cuh"
#include "kernels/teams.cuh"

/* A team adds up four neighbouring elements over all the parts, in an order that never changes. The
 * parts' rows are aligned and padded to whole vectors, and the padding is not read. */
__global__ void __launch_bounds__(TEAM_BLOCK_THREADS)
    add_parts(const float *parts, int64_t stride, int part_count, int64_t batches, int members,
              const __grid_constant__ Epilogue epilogue)
{
    Seat seat = take_seat(members, false);
    int64_t matrix_elements = epilogue.rows * stride;
    int64_t first = 4 * ((int64_t)blockIdx.x * seat.teams + seat.team);
    int64_t batch = first / matrix_elements;
    int64_t in_matrix = first % matrix_elements;
    int64_t row = in_matrix / stride;
    int64_t column = in_matrix % stride;
    int count = batch < batches ? at_most(epilogue.columns - column, 4) : 0;

    float sums[1][4] = {};
    wait_for_previous_kernel();
    allow_next_kernel();
#pragma unroll 4
    for (int part = seat.member; part < part_count; part += members) {
        const float *from = parts + (batch * part_count + part) * matrix_elements + in_matrix;
        float4 vector = count == 4 ? *(const float4 *)from : load_some(from, count);
        sums[0][0] += vector.x;
        sums[0][1] += vector.y;
        sums[0][2] += vector.z;
        sums[0][3] += vector.w;
    }
    add_up_team<4>(sums[0], seat);
    if (seat.member > 0) {
        return;
    }
    if (count == 4 && epilogue.is_aligned) {
        finish<1, true>(epilogue, {batch, row, column}, sums);
        return;
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        float one[1][1] = {{sums[0][i]}};
        if (i < count) {
            finish<1, true>(epilogue, {batch, row, column + i}, one);
        }
    }
}

ww_status launch_add_parts(Epilogue sums, int parts, int64_t batches, Epilogue epilogue,
                           ww_stream stream)
{
    /* Each member of a team adds about eight parts. */
    int members = power_of_two_for(parts / 8, TEAM_BLOCK_THREADS / 4);
    int64_t blocks = ww_ceil_div(batches * sums.batch_stride / 4, TEAM_BLOCK_THREADS / members);
    Launch launch = {"ww_matmul", (unsigned)blocks, TEAM_BLOCK_THREADS, 0, stream, true};
    return launch_kernel(launch, add_parts, (const float *)sums.c, sums.stride, parts, batches,
                         members, epilogue);
}
