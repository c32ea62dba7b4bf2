#include "models/model.h"
#include "sim/control.h"

#include <dlfcn.h>
#include <time.h>

ww_status check_cuda(const char *action, cudaError_t error)
{
    if (error == cudaSuccess) {
        return WW_SUCCESS;
    }
    ww_status status = error == cudaErrorMemoryAllocation ? WW_OUT_OF_MEMORY : WW_CUDA_ERROR;
    return ww_fail(status, "%s: %s", action, cudaGetErrorString(error));
}

ww_status device_allocate(void *pointer_to_pointer, size_t bytes, const char *what)
{
    cudaError_t error = cudaMalloc(pointer_to_pointer, bytes);
    if (error != cudaErrorMemoryAllocation) {
        return check_cuda("allocating memory", error);
    }
    cudaGetLastError(); /* it is reported here, and the device is still usable */
    *(void **)pointer_to_pointer = NULL;
    size_t free_bytes = 0;
    size_t all_bytes = 0;
    cudaMemGetInfo(&free_bytes, &all_bytes);
    return ww_fail(WW_OUT_OF_MEMORY, "the device has %zu MiB free, and no room for %s (%zu MiB)",
                   free_bytes >> 20, what, (bytes >> 20) + 1);
}

/* The default stream may still be writing to the device when the call that asked has returned. */
static ww_status finish(const char *action, cudaError_t error)
{
    return check_cuda(action, error ? error : cudaStreamSynchronize(NULL));
}

ww_status device_allocate_zeros(void *pointer_to_pointer, size_t bytes, const char *what)
{
    WW_TRY(device_allocate(pointer_to_pointer, bytes, what));
    return finish("clearing memory", cudaMemset(*(void **)pointer_to_pointer, 0, bytes));
}

ww_status upload(void *device, const void *host, size_t bytes)
{
    return finish("copying to the device", cudaMemcpy(device, host, bytes, cudaMemcpyDefault));
}

ww_status download(void *host, const void *device, size_t bytes)
{
    return check_cuda("copying from the device",
                      cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
}

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

bool is_simulated(void)
{
    return dlsym(RTLD_DEFAULT, SIM_CONTROL_SYMBOL) != NULL;
}
