/* The fp32 product with a very thin operand. */
#pragma once

#include "kernels/matmul_product.cuh"
#include "kernels/ptx.cuh"
#include "kernels/teams.cuh"

enum { MAX_THIN = 4, THIN_LOADS_IN_FLIGHT = 8 };

/* One member's share of the dot products of a line of the wide operand with each of the thin one.
 */
template <int THIN>
__device__ void add_dot_products(float *sums, Operand wide, Operand thin, int depth, Seat seat)
{
    const float *from_wide = wide.data + seat.member * k_stride(wide);
    const float *from_thin = thin.data + seat.member * k_stride(thin);
    int64_t wide_step = seat.members * k_stride(wide);
    int64_t thin_step = seat.members * k_stride(thin);
    for (int k = seat.member; k < depth; k += THIN_LOADS_IN_FLIGHT * seat.members) {
        float values[THIN_LOADS_IN_FLIGHT];
        float factors[THIN_LOADS_IN_FLIGHT][THIN];
#pragma unroll
        for (int load = 0; load < THIN_LOADS_IN_FLIGHT; load++) {
            bool is_inside = k + load * seat.members < depth;
            values[load] = is_inside ? *from_wide : 0.0f;
            for (int i = 0; i < THIN; i++) {
                bool exists = is_inside && (i == 0 || i < thin.outer);
                factors[load][i] = exists ? from_thin[i * outer_stride(thin)] : 0.0f;
            }
            from_wide += wide_step;
            from_thin += thin_step;
        }
#pragma unroll
        for (int load = 0; load < THIN_LOADS_IN_FLIGHT; load++) {
            for (int i = 0; i < THIN; i++) {
                sums[i] = fmaf(values[load], factors[load][i], sums[i]);
            }
        }
    }
}

/* For a product with at most THIN rows or columns. No element of the wide operand is needed by two
 * threads, so it goes straight to registers, and the thin one comes from the cache. */
template <int THIN>
__global__ void __launch_bounds__(TEAM_BLOCK_THREADS) multiply_thin(Product product, int members)
{
    select_batch(&product);
    bool a_is_thin = product.a.outer <= product.b.outer;
    Operand thin = a_is_thin ? product.a : product.b;
    Operand wide = a_is_thin ? product.b : product.a;
    Seat seat = take_seat(members, wide.runs_along_k);
    int64_t line = (int64_t)blockIdx.x * seat.teams + seat.team;
    int64_t first_k = (int64_t)blockIdx.y * product.part_depth;
    int depth = line < wide.outer ? at_most(product.k - first_k, product.part_depth) : 0;
    wide.data += line * outer_stride(wide) + first_k * k_stride(wide);
    thin.data += first_k * k_stride(thin);

    float sums[THIN] = {};
    add_dot_products<THIN>(sums, wide, thin, depth, seat);
    allow_next_kernel();
    add_up_team<THIN>(sums, seat);

    Output c = product.c;
    float *part = part_start(c);
    for (int i = 0; i < THIN; i++) {
        if (seat.member == 0 && line < wide.outer && i < thin.outer) {
            part[a_is_thin ? i * c.row_stride + line : line * c.row_stride + i] = sums[i];
        }
    }
}
