/* The many forms of cudaMemcpy and cudaMemset. */
#include "runtime/images.h"
#include "runtime/work.h"

/* Stands for "the default stream, and not asynchronously". */
#define BLOCKING ((cudaStream_t) - 1)

static cudaError_t submit_to(Work *work, cudaStream_t stream)
{
    return submit_copy(work, stream == BLOCKING ? NULL : stream, stream != BLOCKING);
}

static cudaError_t copy(Box to, Box from, size_t width, size_t height, enum cudaMemcpyKind kind,
                        cudaStream_t stream)
{
    Work work;
    RETURN_IF_ERROR(describe_copy(&work, to, from, (struct cudaExtent){width, height, 1}, kind));
    return submit_to(&work, stream);
}

static cudaError_t fill(Box to, int value, struct cudaExtent extent, cudaStream_t stream)
{
    Work work;
    RETURN_IF_ERROR(describe_fill(&work, to, extent, (uint32_t)value, 1));
    return submit_to(&work, stream);
}

static Box rows(const void *pointer, size_t pitch)
{
    return (Box){(uint64_t)pointer, pitch, 0};
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    API_CALL;
    return copy(flat_box(dst), flat_box(src), count, 1, kind, stream);
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    API_CALL;
    return cudaMemcpyAsync(dst, src, count, kind, BLOCKING);
}

cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    API_CALL;
    return copy(rows(dst, dpitch), rows(src, spitch), width, height, kind, stream);
}

cudaError_t cudaMemcpy2D(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind)
{
    API_CALL;
    return cudaMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kind, BLOCKING);
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *p, cudaStream_t stream)
{
    API_CALL;
    Work work;
    RETURN_IF_ERROR(describe_copy_3d(&work, p));
    return submit_to(&work, stream);
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *p)
{
    API_CALL;
    return cudaMemcpy3DAsync(p, BLOCKING);
}

cudaError_t cudaMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice,
                                size_t count, cudaStream_t stream)
{
    API_CALL;
    RETURN_IF_ERROR(check_device_index(dstDevice));
    RETURN_IF_ERROR(check_device_index(srcDevice));
    return cudaMemcpyAsync(dst, src, count, cudaMemcpyDeviceToDevice, stream);
}

/* It is ordered with all work on the two devices, before it and after it. */
cudaError_t cudaMemcpyPeer(void *dst, int dstDevice, const void *src, int srcDevice, size_t count)
{
    API_CALL;
    RETURN_IF_ERROR(check_device_index(dstDevice));
    RETURN_IF_ERROR(check_device_index(srcDevice));
    RETURN_IF_ERROR(device_synchronize(&runtime.devices[srcDevice]));
    RETURN_IF_ERROR(device_synchronize(&runtime.devices[dstDevice]));
    RETURN_IF_ERROR(cudaMemcpy(dst, src, count, cudaMemcpyDeviceToDevice));
    return device_synchronize(current_device());
}

static cudaError_t symbol_box(const void *symbol, size_t offset, Box *box)
{
    Region *region = NULL;
    RETURN_IF_ERROR(find_symbol_region(symbol, &region));
    *box = (Box){region->address + offset, 0, 0};
    return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *src, size_t count,
                                    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    API_CALL;
    Box to;
    RETURN_IF_ERROR(symbol_box(symbol, offset, &to));
    return copy(to, flat_box(src), count, 1, kind, stream);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *src, size_t count, size_t offset,
                               enum cudaMemcpyKind kind)
{
    API_CALL;
    return cudaMemcpyToSymbolAsync(symbol, src, count, offset, kind, BLOCKING);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *dst, const void *symbol, size_t count, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream)
{
    API_CALL;
    Box from;
    RETURN_IF_ERROR(symbol_box(symbol, offset, &from));
    return copy(flat_box(dst), from, count, 1, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void *dst, const void *symbol, size_t count, size_t offset,
                                 enum cudaMemcpyKind kind)
{
    API_CALL;
    return cudaMemcpyFromSymbolAsync(dst, symbol, count, offset, kind, BLOCKING);
}

/* These calls give an array's column in bytes. */
static cudaError_t array_rows(cudaArray_const_t array, size_t column, size_t row, Box *box)
{
    size_t element_bytes = 0;
    RETURN_IF_ERROR(array_box(array, (struct cudaPos){0, row, 0}, box, &element_bytes));
    box->address += column;
    return cudaSuccess;
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t dst, size_t wOffset, size_t hOffset, const void *src,
                                size_t spitch, size_t width, size_t height,
                                enum cudaMemcpyKind kind)
{
    API_CALL;
    Box to;
    RETURN_IF_ERROR(array_rows(dst, wOffset, hOffset, &to));
    return copy(to, rows(src, spitch), width, height, kind, BLOCKING);
}

cudaError_t cudaMemcpyToArray(cudaArray_t dst, size_t wOffset, size_t hOffset, const void *src,
                              size_t count, enum cudaMemcpyKind kind)
{
    API_CALL;
    return cudaMemcpy2DToArray(dst, wOffset, hOffset, src, count, count, 1, kind);
}

cudaError_t cudaMemcpy2DFromArray(void *dst, size_t dpitch, cudaArray_const_t src, size_t wOffset,
                                  size_t hOffset, size_t width, size_t height,
                                  enum cudaMemcpyKind kind)
{
    API_CALL;
    Box from;
    RETURN_IF_ERROR(array_rows(src, wOffset, hOffset, &from));
    return copy(rows(dst, dpitch), from, width, height, kind, BLOCKING);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    API_CALL;
    return fill(flat_box(devPtr), value, (struct cudaExtent){count, 1, 1}, stream);
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    API_CALL;
    return cudaMemsetAsync(devPtr, value, count, BLOCKING);
}

cudaError_t cudaMemset2DAsync(void *devPtr, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream)
{
    API_CALL;
    return fill(rows(devPtr, pitch), value, (struct cudaExtent){width, height, 1}, stream);
}

cudaError_t cudaMemset2D(void *devPtr, size_t pitch, int value, size_t width, size_t height)
{
    API_CALL;
    return cudaMemset2DAsync(devPtr, pitch, value, width, height, BLOCKING);
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr pitchedDevPtr, int value,
                              struct cudaExtent extent, cudaStream_t stream)
{
    API_CALL;
    return fill(pitched_box(pitchedDevPtr, (struct cudaPos){0, 0, 0}), value, extent, stream);
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr pitchedDevPtr, int value, struct cudaExtent extent)
{
    API_CALL;
    return cudaMemset3DAsync(pitchedDevPtr, value, extent, BLOCKING);
}
