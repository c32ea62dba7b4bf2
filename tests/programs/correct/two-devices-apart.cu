/* options: --devices 2 -l cuda */
/* What is done to one device leaves the other alone: each has its own heap for kernels, which a
 * reset empties, and its own context. */
#include "../common.h"

#include <cuda.h>

__device__ void *kept;

__global__ void take_most_of_the_heap(int *succeeded)
{
    kept = malloc(6 << 20);
    *succeeded = kept != NULL;
}

static bool heap_has_room(void)
{
    int *succeeded = device_zeros(1);
    take_most_of_the_heap<<<1, 1>>>(succeeded);
    return read_int(succeeded);
}

int main(void)
{
    EXPECT(heap_has_room());
    EXPECT(!heap_has_room());
    OK(cudaSetDevice(1));
    EXPECT(heap_has_room());
    OK(cudaDeviceReset());
    EXPECT(heap_has_room());

    CUcontext contexts[2];
    CUcontext current = NULL;
    EXPECT(cuCtxCreate(&contexts[0], NULL, 0, 0) == CUDA_SUCCESS);
    EXPECT(cuCtxCreate(&contexts[1], NULL, 0, 1) == CUDA_SUCCESS);
    EXPECT(cuCtxDestroy(contexts[0]) == CUDA_SUCCESS);
    EXPECT(cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == contexts[1]);
    puts("ok");
    return finish();
}
