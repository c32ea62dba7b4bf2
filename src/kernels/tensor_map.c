#include "kernels/tensor_map.h"

typedef __typeof__(&cuTensorMapEncodeTiled) Encoder;

/* Asked of the runtime, since a library that is linked to the driver cannot load without one. */
static cudaError_t find_encoder(Encoder *encoder)
{
    const char *name = "cuTensorMapEncodeTiled";
#if CUDART_VERSION >= 12050
    return cudaGetDriverEntryPointByVersion(name, (void **)encoder, 12000, cudaEnableDefault, NULL);
#else
    return cudaGetDriverEntryPoint(name, (void **)encoder, cudaEnableDefault, NULL);
#endif
}

static ww_status map_axes(const char *operation, ww_grid grid, int axes, CUtensorMap *map)
{
    static const CUtensorMapDataType types[] = {[WW_F32] = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
                                                [WW_F16] = CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
                                                [WW_BF16] = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16};
    static _Thread_local Encoder encode;
    if (!encode) {
        WW_TRY(ww_check_cuda(operation, find_encoder(&encode)));
    }
    size_t element = ww_type_bytes(grid.type);
    cuuint64_t sizes[WW_GRID_AXES] = {grid.sizes[0]};
    cuuint64_t strides[WW_GRID_AXES - 1] = {0};
    cuuint32_t box[WW_GRID_AXES] = {128 / element};
    cuuint32_t steps[WW_GRID_AXES] = {1};
    for (int axis = 1; axis < axes; axis++) {
        sizes[axis] = grid.sizes[axis];
        strides[axis - 1] = grid.strides[axis - 1] * element;
        steps[axis] = ww_max(grid.steps[axis - 1], 1);
        box[axis] = grid.box[axis - 1] * steps[axis];
    }
    /* L2 fetches this much around each row of a box. Where rows do not start lines, the larger size
     * slows a product down on an H100. */
    CUtensorMapL2promotion promotion = strides[0] % LINE_BYTES ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B
                                                               : CU_TENSOR_MAP_L2_PROMOTION_L2_256B;
    CUresult result =
        encode ? encode(map, types[grid.type], axes, (void *)grid.data, sizes, strides, box, steps,
                        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, promotion,
                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)
               : CUDA_ERROR_NOT_FOUND;
    if (result != CUDA_SUCCESS) {
        ww_refuse(operation, "the driver gave error %d for a tensor map", (int)result);
        return WW_CUDA_ERROR;
    }
    return WW_SUCCESS;
}

ww_status ww_map_tensor(const char *operation, ww_tensor tensor, CUtensorMap *map)
{
    ww_grid grid = {
        .data = tensor.data,
        .type = tensor.type,
        .sizes = {tensor.columns, tensor.rows, tensor.batches},
        .strides = {tensor.stride, tensor.batches > 1 ? tensor.batch_stride : tensor.stride},
        .box = {tensor.box_rows, 1}};
    return map_axes(operation, grid, 3, map);
}

ww_status ww_map_grid(const char *operation, ww_grid grid, CUtensorMap *map)
{
    return map_axes(operation, grid, WW_GRID_AXES, map);
}
