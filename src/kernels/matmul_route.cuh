/* Chooses the steps of a product. The choice depends on the sizes, the strides and the card, and
 * not on where the pointers point, so that the workspace's size can be asked for before they exist.
 */
#pragma once

#include "kernels/activation.cuh"
#include "kernels/matmul_route.h"

static size_t repack_bytes(Repack repack, ww_type type)
{
    int64_t stored_rows = repack.to.transposed ? repack.columns : repack.rows;
    int64_t elements = repack.batches * stored_rows * repack.to.stride;
    return (size_t)elements * ww_type_bytes(type);
}

/* Changes `matrix` to describe the copy, whose data have no place yet. */
static Repack plan_repack(ww_matrix *matrix, int64_t rows, int64_t columns, int64_t batches,
                          ww_type type, bool transposed)
{
    Repack repack = {*matrix, {}, rows, columns, matrix->batch_stride ? batches : 1};
    int64_t element = (int64_t)ww_type_bytes(type);
    int64_t length = transposed ? rows : columns;
    int64_t stride = round_up(length, (length * element < LINE_BYTES ? 16 : LINE_BYTES) / element);
    int64_t batch_stride = repack.batches > 1 ? stride * (transposed ? columns : rows) : 0;
    *matrix = repack.to = ww_matrix{NULL, stride, transposed, batch_stride};
    return repack;
}

/* Repacks the operands that must be, and with `aligns` also those whose rows are not aligned.
 * For TF32 the tensor cores need k to run along the rows. */
static Route repacked_route(const ww_matmul_args *given, ww_type type, bool aligns)
{
    Route route = {*given, *given};
    ww_matmul_args *args = &route.args;
    args->type = type;
    bool is_tf32 = type == WW_F32 && args->tf32;
    bool a_turned = args->a.transposed && !is_tf32;
    bool b_turned = args->b.transposed || is_tf32;
    bool widens = type != given->type;
    if (widens || a_turned != args->a.transposed ||
        (aligns && !strides_are_aligned(args->a, type))) {
        route.a = plan_repack(&args->a, args->m, args->k, args->batches, type, a_turned);
    }
    if (widens || b_turned != args->b.transposed ||
        (aligns && !strides_are_aligned(args->b, type))) {
        route.b = plan_repack(&args->b, args->k, args->n, args->batches, type, b_turned);
    }
    return route;
}

static void plan_with(Route *route, const Engine *engine, ww_matmul_choice choice)
{
    route->engine = engine;
    route->plan = engine->plan(&route->args, choice.tiling ? choice.tiling - 1 : ANY,
                               choice.parts ? choice.parts : ANY);
    route->keeps_sums = route->plan.parts > 1 || is_bounded(route->args.activation);
}

static Route fp32_route(const ww_matmul_args *given, ww_matmul_choice choice)
{
    ww_matmul_args args = *given;
    args.tf32 = false;
    Route route = repacked_route(&args, WW_F32, false);
    plan_with(&route, fp32_engine(), choice);
    bool rounds = args.type != WW_F32 && !args.c_is_f32;
    route.keeps_sums |= rounds || args.bias || args.activation || args.before_activation ||
                        args.residual || args.accumulate;
    return route;
}

static bool has_aligned_strides(const ww_matmul_args *args)
{
    return strides_are_aligned(args->a, args->type) && strides_are_aligned(args->b, args->type);
}

/* By an engine that stages its operands in shared memory. */
static Route staged_route(const ww_matmul_args *args, ww_matmul_choice choice, bool aligns)
{
    const double launch_microseconds = 2.5;
    const double microseconds_per_byte = 0.8e-6; /* to read it and to write it */
    Route route = repacked_route(args, args->type, aligns);
    bool uses_wgmma = has_aligned_strides(&route.args) && !choice.avoids_wgmma && has_wgmma();
    plan_with(&route, uses_wgmma ? wgmma_engine() : mma_engine(), choice);
    double bytes = (double)(repack_bytes(route.a, args->type) + repack_bytes(route.b, args->type));
    route.plan.microseconds += bytes > 0 ? launch_microseconds + microseconds_per_byte * bytes : 0;
    return route;
}

static Route route_by(const Engine *engine, const ww_matmul_args *args, ww_matmul_choice choice)
{
    Route route = {*args, *args};
    plan_with(&route, engine, choice);
    return route;
}

static bool is_left_to_us(ww_matmul_choice choice)
{
    return !choice.tiling && !choice.parts && !choice.repack && !choice.is_direct;
}

static void keep_faster(Route *best, const Route &other)
{
    if (other.plan.microseconds < best->plan.microseconds) {
        *best = other;
    }
}

static Route tensor_route(const ww_matmul_args *args, ww_matmul_choice choice)
{
    bool has_16_bits = args->type != WW_F32;
    if (choice.is_direct && has_16_bits) {
        return route_by(direct_engine(), args, choice);
    }
    Route best = staged_route(args, choice, choice.repack == ww_matmul_choice::WW_REPACK_ALWAYS);
    if (choice.repack == ww_matmul_choice::WW_REPACK_IF_FASTER && !has_aligned_strides(args)) {
        keep_faster(&best, staged_route(args, choice, true));
    }
    if (is_left_to_us(choice) && has_16_bits) {
        keep_faster(&best, route_by(direct_engine(), args, choice));
    }
    return best;
}

/* Each of its batches is far smaller than any tile. Or it is small, and the direct engine cannot
 * take it, or would load it an element at a time. */
static bool is_tiny(const ww_matmul_args *args, bool has_tensor_cores)
{
    double multiply_adds = (double)(args->m * args->n) * (double)args->k;
    if (multiply_adds <= 256) {
        return args->batches * args->m * args->n <= 1 << 26; /* it counts them in an int */
    }
    if (multiply_adds * (double)args->batches > 1 << 20 || args->k > 1024) {
        return false;
    }
    if (args->type == WW_F32) {
        return args->tf32;
    }
    return !has_tensor_cores || (!has_aligned_strides(args) && args->k <= 256);
}

static Route choose_route(const ww_matmul_args *args, ww_matmul_choice choice)
{
    if (args->k == 0) {
        /* The epilogue of no parts. */
        return Route{.given = *args, .args = *args, .keeps_sums = true};
    }
    bool wants_tensor_cores = args->type != WW_F32 || args->tf32;
    bool has_tensor_cores = wants_tensor_cores && (args->type == WW_F16 || has_bf16_and_tf32());
    if (is_left_to_us(choice) && is_tiny(args, has_tensor_cores)) {
        return route_by(tiny_engine(), args, choice);
    }
    /* The tensor-core kernels count each size in an int. */
    bool fits = ww_max(ww_max(args->m, args->n), args->k) < 1 << 29;
    return has_tensor_cores && fits ? tensor_route(args, choice) : fp32_route(args, choice);
}
