#include "kernels/host.h"

size_t ww_type_bytes(ww_type type)
{
    return type == WW_F32 ? 4 : 2;
}

ww_status ww_check_type(const char *operation, ww_type type)
{
    if (type != WW_F32 && type != WW_F16 && type != WW_BF16) {
        return ww_refuse(operation, "type is %d, which is no ww_type", (int)type);
    }
    return WW_SUCCESS;
}

ww_status ww_check_size(const char *operation, const char *name, int64_t size)
{
    /* More than any card holds, and small enough that sums of sizes cannot overflow. */
    const int64_t limit = (int64_t)1 << 40;
    if (size < 0 || size > limit) {
        return ww_refuse(operation, "%s is %lld, and must be from 0 to 2^40", name,
                         (long long)size);
    }
    return WW_SUCCESS;
}

ww_status ww_check_pointer(const char *operation, const char *name, const void *data,
                           size_t alignment, bool is_empty)
{
    if (!data && !is_empty) {
        return ww_refuse(operation, "%s is NULL", name);
    }
    if (!ww_is_aligned(data, alignment)) {
        return ww_refuse(operation, "%s is not aligned to %zu bytes", name, alignment);
    }
    return WW_SUCCESS;
}

ww_status ww_check_buffer(const char *operation, const char *name, const void *data, ww_type type,
                          bool is_empty)
{
    return ww_check_pointer(operation, name, data, ww_type_bytes(type), is_empty);
}

ww_status ww_check_workspace(const char *operation, const void *workspace, size_t given,
                             size_t needed)
{
    if (given < needed) {
        return ww_refuse(operation, "workspace has %zu bytes, and needs %zu", given, needed);
    }
    return ww_check_buffer(operation, "workspace", workspace, WW_F32, needed == 0);
}

ww_status ww_check_cuda(const char *operation, cudaError_t error)
{
    if (error == cudaSuccess) {
        return WW_SUCCESS;
    }
    ww_refuse(operation, "%s", cudaGetErrorString(error));
    return WW_CUDA_ERROR;
}

/* Planning one call may ask dozens of times, so each thread keeps the answer. */
ww_device ww_current_device(void)
{
    static _Thread_local int known_device = -1;
    static _Thread_local ww_device known;
    int device = 0;
    if (cudaGetDevice(&device) != cudaSuccess) {
        return (ww_device){1, 48 * 1024};
    }
    if (device != known_device) {
        known = (ww_device){1, 48 * 1024};
        cudaDeviceGetAttribute(&known.multiprocessors, cudaDevAttrMultiProcessorCount, device);
        cudaDeviceGetAttribute(&known.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                               device);
        known_device = device;
    }
    return known;
}
