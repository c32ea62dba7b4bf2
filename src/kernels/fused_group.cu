/* Dense layers' gradients when their inputs, the outputs of layer norms, were not kept. Chooses
 * between dense_group_norm.cuh and working those outputs out again. */
#include "kernels/column_sum.cuh"
#include "kernels/dense_group.h"
#include "kernels/fused.h"
#include "kernels/launch.cuh"
#include "kernels/reduce.cuh"
#include "kernels/square_sum.cuh"

/* Each layer's `input` is its norm's, where it has one. */
typedef struct NormedLayers {
    ww_dense_args dense[MAX_GROUP_LAYERS];
    GroupExtra extras[MAX_GROUP_LAYERS];
} NormedLayers;

static bool has_norm(const ww_layer_norm_args *norm)
{
    return norm->columns != 0;
}

static ww_status take_apart(const char *operation, const ww_dense_norm_gradient_args *layers,
                            int count, NormedLayers *apart)
{
    if (count < 0 || count > MAX_GROUP_LAYERS) {
        return ww_refuse(operation, "count is %d, and must be from 0 to %d", count,
                         MAX_GROUP_LAYERS);
    }
    WW_TRY(ww_check_pointer(operation, "layers", layers, 1, count == 0));
    *apart = {};
    for (int i = 0; i < count; i++) {
        ww_dense_args *dense = &apart->dense[i];
        const ww_layer_norm_args *norm = &layers[i].norm;
        *dense = layers[i].dense;
        apart->extras[i].squares = layers[i].squares;
        WW_TRY(ww_check_pointer(operation, "squares", layers[i].squares, sizeof(uint64_t), true));
        if (!has_norm(norm)) {
            continue;
        }
        if (norm->type != dense->type || norm->rows != dense->rows ||
            norm->columns != dense->inputs) {
            return ww_refuse(operation,
                             "layer %d and its norm must have the same type, rows and width", i);
        }
        WW_TRY(ww_check_type(operation, norm->type));
        WW_TRY(check_matrix(operation, "rows", norm->rows, "inputs", norm->columns));
        apart->extras[i].norm = as_repeated(*norm);
        apart->extras[i].norm.statistics = norm->statistics;
        dense->input = apart->extras[i].norm.input;
    }
    return WW_SUCCESS;
}

static bool suits_kernel(const ww_dense_args *dense, const ww_dense_args *first)
{
    return dense->type == WW_BF16 && dense->rows > 0 && dense->inputs > 0 && dense->outputs > 0 &&
           !needs_slope(dense) && shape_suits_group(dense, first);
}

bool ww_dense_norm_gradients_is_fused(const ww_dense_args *layer)
{
    return layer && suits_kernel(layer, layer);
}

static bool has_plain_buffers(const ww_dense_args *dense, const ww_layer_norm_args *norm)
{
    bool norm_suits = norm->statistics && ww_is_aligned(norm->statistics, 2 * sizeof(float)) &&
                      are_vectors(norm->weight, norm->bias);
    return are_vectors(dense->input, dense->grad_output) && dense->grad_weight &&
           ww_is_aligned(dense->grad_weight, sizeof(float)) &&
           ww_is_aligned(dense->grad_bias, sizeof(float)) && (norm_suits || !has_norm(norm));
}

static bool takes_kernel(const NormedLayers *layers, int count)
{
    for (int i = 0; i < count; i++) {
        if (!suits_kernel(&layers->dense[i], &layers->dense[0]) ||
            !has_plain_buffers(&layers->dense[i], &layers->extras[i].norm)) {
            return false;
        }
    }
    return count > 0;
}

static size_t norm_bytes(const ww_layer_norm_args *norm)
{
    return matrix_bytes(norm->type, norm->rows, norm->columns);
}

/* With no panels, it stands for the plain calls. */
static GroupPlan plan_for(const NormedLayers *layers, int count)
{
    return takes_kernel(layers, count) ? cheapest_group_plan(layers->dense, count, true)
                                       : GroupPlan{};
}

static size_t workspace_for(const NormedLayers *layers, int count, GroupPlan plan)
{
    if (plan.panels) {
        return group_workspace_bytes(layers->dense, count, plan);
    }
    size_t bytes = ww_dense_gradients_workspace_bytes(layers->dense, count);
    for (int i = 0; i < count; i++) {
        bytes += norm_bytes(&layers->extras[i].norm);
    }
    return bytes;
}

size_t ww_dense_norm_gradients_workspace_bytes(const ww_dense_norm_gradient_args *layers, int count)
{
    NormedLayers apart;
    if (take_apart(__func__, layers, count, &apart) != WW_SUCCESS) {
        return 0;
    }
    return workspace_for(&apart, count, plan_for(&apart, count));
}

enum { SQUARING_THREADS = 256, SQUARED_BY_BLOCK = 32 * SQUARING_THREADS };

static __global__ void square_gradient(const float *gradient, int64_t count, ww_square_sum *sum)
{
    int64_t first = (int64_t)blockIdx.x * SQUARED_BY_BLOCK;
    int64_t end = min(first + SQUARED_BY_BLOCK, count);
    float squares = 0;
    for (int64_t i = first + threadIdx.x; i < end; i += SQUARING_THREADS) {
        squares += gradient[i] * gradient[i];
    }
    squares = block_sum(squares);
    if (threadIdx.x == 0) {
        add_squares(sum, squares);
    }
}

static ww_status launch_squares(const ww_dense_args *dense, ww_square_sum *sum, ww_stream stream)
{
    int64_t count = dense->inputs * dense->outputs;
    if (!sum || !dense->grad_weight || count == 0) {
        return WW_SUCCESS;
    }
    unsigned blocks = (unsigned)ww_ceil_div(count, SQUARED_BY_BLOCK);
    Launch launch = {"ww_dense_norm_gradients", blocks, SQUARING_THREADS, 0, stream};
    return launch_kernel(launch, square_gradient, dense->grad_weight, count, sum);
}

/* The norms' outputs pass through the start of the workspace. */
static ww_status make_plain_calls(NormedLayers *layers, int count, char *workspace, size_t bytes,
                                  ww_stream stream)
{
    for (int i = 0; i < count; i++) {
        ww_layer_norm_args norm = as_repeated(layers->extras[i].norm);
        if (norm_bytes(&norm) > 0) {
            layers->dense[i].input = norm.output = workspace;
            WW_TRY(ww_layer_norm_forward(&norm, NULL, 0, stream));
            workspace += norm_bytes(&norm);
            bytes -= norm_bytes(&norm);
        }
    }
    WW_TRY(ww_dense_gradients(layers->dense, count, workspace, bytes, stream));
    for (int i = 0; i < count; i++) {
        WW_TRY(launch_squares(&layers->dense[i], layers->extras[i].squares, stream));
    }
    return WW_SUCCESS;
}

ww_status ww_dense_norm_gradients(const ww_dense_norm_gradient_args *layers, int count,
                                  void *workspace, size_t workspace_bytes, ww_stream stream)
{
    NormedLayers apart;
    WW_TRY(take_apart(__func__, layers, count, &apart));
    GroupPlan plan = plan_for(&apart, count);
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              workspace_for(&apart, count, plan)));
    if (plan.panels) {
        return launch_group(apart.dense, apart.extras, count, plan, workspace, stream);
    }
    return make_plain_calls(&apart, count, (char *)workspace, workspace_bytes, stream);
}
