/* The product of two matrices: takes the steps that matmul_route.cuh chooses. The engines are
 * matmul_fp32.cu, matmul_tiny.cu, matmul_direct.cu, matmul_mma.cu and matmul_wgmma.cu. */
#include "kernels/matmul_checks.cuh"
#include "kernels/matmul_route.cuh"
#include "kernels/workspace.h"

/* A vector is one stored row, whichever way it was given. That row's stride is never used, and so
 * may as well be one that the fast kernels take. */
static void tidy_vector(ww_matrix *matrix, int64_t rows, int64_t columns)
{
    if (matrix->stride == 1 && (matrix->transposed ? rows : columns) == 1) {
        matrix->transposed = !matrix->transposed;
    }
    if ((matrix->transposed ? columns : rows) == 1) {
        matrix->stride = round_up(matrix->transposed ? rows : columns, LINE_BYTES);
    }
}

/* One batch, and a vector, are each said in one way. */
static ww_matmul_args tidied(ww_matmul_args args)
{
    if (args.batches <= 1) {
        args.batches = 1;
        args.a.batch_stride = args.b.batch_stride = args.c_batch_stride = 0;
        tidy_vector(&args.a, args.m, args.k);
        tidy_vector(&args.b, args.k, args.n);
    }
    return args;
}

static Epilogue epilogue_of(const ww_matmul_args *args)
{
    Epilogue epilogue = {.c = args->c,
                         .rows = args->m,
                         .columns = args->n,
                         .stride = args->c_stride,
                         .batch_stride = args->c_batch_stride,
                         .type = c_type_of(args),
                         .bias = args->bias,
                         .before_activation = args->before_activation,
                         .activation = args->activation,
                         .other = args->accumulate ? args->c : args->residual};
    if (args->slope_at) {
        epilogue.other = args->slope_at;
        epilogue.is_gradient = true;
    }
    size_t piece = 4 * ww_type_bytes(epilogue.type);
    epilogue.is_aligned = (epilogue.stride | epilogue.batch_stride) % 4 == 0 &&
                          ww_is_aligned(epilogue.c, piece) && ww_is_aligned(epilogue.bias, piece) &&
                          ww_is_aligned(epilogue.before_activation, piece) &&
                          ww_is_aligned(epilogue.other, piece);
    return epilogue;
}

static Epilogue plain_sums(const ww_matmul_args *args, void *room)
{
    int64_t stride = round_up(args->n, 4);
    return {room, args->m, args->n, stride, args->m * stride, WW_F32, true};
}

/* Gives the repacked operands their places, and returns that of the sums. */
static void *lay_out(Route *route, Carver *carver)
{
    if (route->a.batches) {
        route->args.a.data = route->a.to.data =
            carve(carver, repack_bytes(route->a, route->args.type));
    }
    if (route->b.batches) {
        route->args.b.data = route->b.to.data =
            carve(carver, repack_bytes(route->b, route->args.type));
    }
    int64_t sums = route->keeps_sums ? route->plan.parts * part_elements(&route->args) : 0;
    return carve(carver, (size_t)sums * sizeof(float));
}

Route route_for(const ww_matmul_args *given, ww_matmul_choice choice)
{
    if (given->m == 0 || given->n == 0) {
        return Route{};
    }
    ww_matmul_args args = tidied(*given);
    Route route = choose_route(&args, choice);
    Carver counter = {};
    lay_out(&route, &counter);
    route.workspace_bytes = carved_bytes(&counter);
    return route;
}

static ww_status multiply(const Route *route, Epilogue epilogue, ww_stream stream)
{
    const ww_matmul_args *args = &route->args;
    if (!route->engine) {
        return WW_SUCCESS;
    }
    /* The route knows the strides, but only now is it clear whether TMA can take the pointers. */
    bool are_aligned = ww_is_aligned(args->a.data, 16) && ww_is_aligned(args->b.data, 16);
    bool needs_mma = route->engine == wgmma_engine() && !are_aligned;
    return (needs_mma ? mma_engine() : route->engine)->launch(args, route->plan, epilogue, stream);
}

ww_status follow_route(Route route, void *workspace, ww_stream stream)
{
    const ww_matmul_args *given = &route.given;
    Carver carver = {workspace};
    void *room = lay_out(&route, &carver);
    if (route.a.batches || route.b.batches) {
        WW_TRY(launch_repack(given->type, route.args.type, route.a, route.b, stream));
    }
    if (!route.keeps_sums) {
        return multiply(&route, epilogue_of(given), stream);
    }
    Epilogue sums = plain_sums(given, room);
    WW_TRY(multiply(&route, sums, stream));
    return launch_add_parts(sums, route.plan.parts, given->batches, epilogue_of(given), stream);
}

size_t ww_matmul_workspace_bytes_with(const ww_matmul_args *args, ww_matmul_choice choice)
{
    bool is_valid = check_shape("ww_matmul_workspace_bytes", args) == WW_SUCCESS;
    return is_valid ? route_for(args, choice).workspace_bytes : 0;
}

ww_status ww_matmul_with(const ww_matmul_args *args, ww_matmul_choice choice, void *workspace,
                         size_t workspace_bytes, ww_stream stream)
{
    const char *operation = "ww_matmul";
    WW_TRY(check_shape(operation, args));
    WW_TRY(check_pointers(operation, args));
    Route route = route_for(args, choice);
    if (route.engine && route.plan.parts == 0) {
        return ww_refuse(operation, "there is no tiling %d for this product", choice.tiling);
    }
    WW_TRY(ww_check_workspace(operation, workspace, workspace_bytes, route.workspace_bytes));
    return follow_route(route, workspace, stream);
}

int ww_matmul_tiling_count(const ww_matmul_args *args, ww_matmul_choice choice)
{
    choice.tiling = 1; /* the count is for a caller who will choose one */
    const Engine *engine = route_for(args, choice).engine;
    return engine ? engine->tiling_count : 0;
}

size_t ww_matmul_workspace_bytes(const ww_matmul_args *args)
{
    return ww_matmul_workspace_bytes_with(args, ww_matmul_choice{});
}

ww_status ww_matmul(const ww_matmul_args *args, void *workspace, size_t workspace_bytes,
                    ww_stream stream)
{
    return ww_matmul_with(args, ww_matmul_choice{}, workspace, workspace_bytes, stream);
}
