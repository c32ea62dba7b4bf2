/* The driver API: devices and contexts. */
#include "runtime/driver.h"

static _Thread_local LIST(Device *) context_stack;

static bool has_context(void)
{
    return context_stack.count > 0 || has_called_runtime;
}

bool check_context(void)
{
    if (!has_context()) {
        finding_end(finding_begin(FINDING_API, host_caller(),
                                  "%s is called by a thread that has no current context",
                                  runtime.call),
                    "get one with cuDevicePrimaryCtxRetain, and pass it to cuCtxSetCurrent in each "
                    "thread that uses it");
    }
    return has_context();
}

CUresult cuInit(unsigned Flags)
{
    return Flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = cudaGetErrorString((cudaError_t)error);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
#define DRIVER_ERROR(name) {name, #name},
    static const struct {
        CUresult error;
        const char *name;
    } names[] = {
#include "driver_errors.inc"
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].error == error) {
            *pStr = names[i].name;
            return CUDA_SUCCESS;
        }
    }
    *pStr = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    FORWARD(cudaDriverGetVersion(driverVersion));
}

CUresult cuDeviceGetCount(int *count)
{
    FORWARD(cudaGetDeviceCount(count));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    FORWARD(check_device_index(ordinal));
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    API_LOCK;
    struct cudaDeviceProp properties = {0};
    cudaError_t error = cudaGetDeviceProperties(&properties, dev);
    snprintf(name, (size_t)len, "%s", properties.name);
    return (CUresult)error;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    *bytes = device_memory_total();
    FORWARD(check_device_index(dev));
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    FORWARD(cudaDeviceGetAttribute(pi, (enum cudaDeviceAttr)attrib, dev));
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice dev)
{
    *major = runtime.card->arch / 10;
    *minor = runtime.card->arch % 10;
    FORWARD(check_device_index(dev));
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    FORWARD(cudaDeviceCanAccessPeer(canAccessPeer, dev, peerDev));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    if (check_device_index(dev) != cudaSuccess) {
        return CUDA_ERROR_INVALID_DEVICE;
    }
    *pctx = (CUcontext)&runtime.devices[dev];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    FORWARD(check_device_index(dev));
}

static bool is_context(CUcontext context)
{
    const Device *device = (const Device *)context;
    return device >= runtime.devices && device < runtime.devices + runtime.device_count;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    if (!is_context(ctx)) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    LIST_PUSH(context_stack, (Device *)ctx);
    current_device_index = ((Device *)ctx)->index;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    if (pctx) {
        *pctx = (CUcontext)current_device();
    }
    context_stack.count -= context_stack.count > 0;
    if (context_stack.count) {
        current_device_index = context_stack.items[context_stack.count - 1]->index;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    cuCtxPopCurrent(NULL);
    return ctx ? cuCtxPushCurrent(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = has_context() ? (CUcontext)current_device() : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    /* Programs probe for a context with this, so its absence is no finding. */
    FORWARD(has_context() ? (CUresult)cudaGetDevice(device) : CUDA_ERROR_INVALID_CONTEXT);
}

/* The number that every context has had since CUDA 3.2. */
CUresult cuCtxGetApiVersion(CUcontext ctx, unsigned *version)
{
    *version = 3020;
    return !ctx || is_context(ctx) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    FORWARD(cudaDeviceSetLimit((enum cudaLimit)limit, value));
}

CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit)
{
    FORWARD(cudaDeviceGetLimit(pvalue, (enum cudaLimit)limit));
}

CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                     CUdevice dev)
{
    (void)ctxCreateParams, (void)flags;
    CUresult result = cuDevicePrimaryCtxRetain(pctx, dev);
    return result == CUDA_SUCCESS ? cuCtxPushCurrent(*pctx) : result;
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    API_LOCK;
    if (!is_context(ctx)) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    int caller_device = current_device_index;
    current_device_index = ((Device *)ctx)->index;
    cudaDeviceReset();
    current_device_index = caller_device;
    return (Device *)ctx == current_device() ? cuCtxPopCurrent(NULL) : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    FORWARD_IN_CONTEXT(cudaDeviceSynchronize());
}
