/* Chooses the steps of a product: perhaps a repack of the operands, then an engine, and then
 * perhaps a kernel that adds up parts. The choice depends on the sizes, the strides and the card,
 * and not on where the pointers point, so that the workspace's size can be asked for before they
 * exist. */
#pragma once

#include "kernels/activation.cuh"
#include "kernels/matmul_engine.h"
#include "kernels/matmul_tuning.h"

typedef struct Route {
    ww_matmul_args args; /* as the engine sees them */
    Repack a, b;
    const Engine *engine;
    Plan plan;
    bool keeps_sums; /* in the workspace, for a second kernel */
} Route;

static int64_t repack_bytes(Repack repack, ww_type type)
{
    int64_t stored_rows = repack.to.transposed ? repack.columns : repack.rows;
    int64_t elements = repack.batches * stored_rows * repack.to.stride;
    return round_up(elements * (int64_t)ww_type_bytes(type), LINE_BYTES);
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
    Route route = {*given};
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

static Route tensor_route(const ww_matmul_args *args, ww_matmul_choice choice, bool aligns)
{
    const double launch_microseconds = 2.5;
    const double microseconds_per_byte = 0.8e-6; /* to read it and to write it */
    Route route = repacked_route(args, args->type, aligns);
    bool suits_tma = strides_are_aligned(route.args.a, args->type) &&
                     strides_are_aligned(route.args.b, args->type);
    bool uses_wgmma = suits_tma && !choice.avoids_wgmma && has_wgmma();
    plan_with(&route, uses_wgmma ? wgmma_engine() : mma_engine(), choice);
    double bytes = (double)(repack_bytes(route.a, args->type) + repack_bytes(route.b, args->type));
    route.plan.microseconds += bytes > 0 ? launch_microseconds + microseconds_per_byte * bytes : 0;
    return route;
}

static bool is_tiny(const ww_matmul_args *args, ww_matmul_choice choice)
{
    bool is_left_to_us = !choice.avoids_wgmma && !choice.tiling && !choice.parts && !choice.repack;
    double multiply_adds = (double)(args->batches * args->m * args->n) * (double)args->k;
    return is_left_to_us && multiply_adds <= 1 << 20 && args->k <= 1024;
}

static Route choose_route(const ww_matmul_args *args, ww_matmul_choice choice)
{
    if (args->k == 0) {
        return Route{.args = *args, .keeps_sums = true}; /* the epilogue of no parts */
    }
    /* The tensor-core kernels count each size in an int. */
    bool fits = ww_max(ww_max(args->m, args->n), args->k) < 1 << 29;
    bool wants_tensor_cores = args->type != WW_F32 || args->tf32;
    if (wants_tensor_cores && is_tiny(args, choice)) {
        Route route = {*args};
        plan_with(&route, tiny_engine(), choice);
        return route;
    }
    if (!wants_tensor_cores || !fits || (args->type != WW_F16 && !has_bf16_and_tf32())) {
        return fp32_route(args, choice);
    }
    bool is_aligned =
        strides_are_aligned(args->a, args->type) && strides_are_aligned(args->b, args->type);
    if (is_aligned || choice.repack != ww_matmul_choice::WW_REPACK_IF_FASTER) {
        return tensor_route(args, choice, choice.repack == ww_matmul_choice::WW_REPACK_ALWAYS);
    }
    Route direct = tensor_route(args, choice, false);
    Route aligned = tensor_route(args, choice, true);
    return direct.plan.microseconds <= aligned.plan.microseconds ? direct : aligned;
}
