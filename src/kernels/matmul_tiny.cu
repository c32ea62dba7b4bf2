/* A product so small that its time is that of a launch and of fetching the kernel's code. This
 * kernel is short, takes any layout and alignment, and gives each element of C to a team. */
#include "kernels/launch.cuh"
#include "kernels/matmul_epilogue.cuh"
#include "kernels/teams.cuh"

enum { LOADS_IN_FLIGHT = 8 };

/* A member's next elements of a row of A or a column of B. */
__device__ inline Walk walk_along_k(ww_matrix matrix, bool along_k, Origin origin, int outer, int k,
                                    int members, int left)
{
    int64_t outer_stride = along_k ? matrix.stride : 1;
    int64_t k_stride = along_k ? 1 : matrix.stride;
    return {origin.batch * matrix.batch_stride + outer * outer_stride + k * k_stride,
            members * k_stride, (left + members - 1) / members};
}

template <typename T>
__global__ void __launch_bounds__(TEAM_BLOCK_THREADS)
    multiply_tiny(ww_matrix a, ww_matrix b, int depth, int batches, int members,
                  const __grid_constant__ Epilogue epilogue)
{
    Seat seat = take_seat(members, true);
    int element = (int)blockIdx.x * seat.teams + seat.team;
    int rows = (int)epilogue.rows;
    int columns = (int)epilogue.columns;
    Origin origin = {element / columns / rows, element / columns % rows, element % columns};
    bool exists = origin.batch < batches;

    float sum[1][1] = {};
    wait_for_previous_kernel();
    allow_next_kernel();
#pragma unroll 1
    for (int k = seat.member; exists && k < depth; k += LOADS_IN_FLIGHT * members) {
        float from_a[LOADS_IN_FLIGHT][1];
        float from_b[LOADS_IN_FLIGHT][1];
        load_as<T>(a.data,
                   walk_along_k(a, !a.transposed, origin, (int)origin.row, k, members, depth - k),
                   from_a);
        load_as<T>(b.data,
                   walk_along_k(b, b.transposed, origin, (int)origin.column, k, members, depth - k),
                   from_b);
        for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            sum[0][0] += from_a[i][0] * from_b[i][0];
        }
    }
    for (int half = members / 2; half > 0; half /= 2) {
        sum[0][0] += __shfl_xor_sync(0xffffffff, sum[0][0], half);
    }
    if (exists && seat.member == 0) {
        finish<1>(epilogue, origin, sum);
    }
}

static Plan plan_tiny(const ww_matmul_args *args, int, int)
{
    return split(args, 0, 1, 1);
}

static ww_status launch_tiny(const ww_matmul_args *args, Plan, Epilogue epilogue, ww_stream stream)
{
    auto kernel = args->type == WW_F16 ? multiply_tiny<__half> : multiply_tiny<__nv_bfloat16>;
    int members = power_of_two_for(ww_ceil_div(args->k, LOADS_IN_FLIGHT), WARP_LANES);
    int64_t blocks = ww_ceil_div(args->batches * args->m * args->n, TEAM_BLOCK_THREADS / members);
    Launch launch = {"ww_matmul", (unsigned)blocks, TEAM_BLOCK_THREADS, 0, stream, true};
    return launch_kernel(launch, args->type == WW_F32 ? multiply_tiny<float> : kernel, args->a,
                         args->b, (int)args->k, (int)args->batches, members, epilogue);
}

const Engine *tiny_engine(void)
{
    static const Engine engine = {1, plan_tiny, launch_tiny};
    return &engine;
}
