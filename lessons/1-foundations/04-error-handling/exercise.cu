/* Make it report its errors.
 *
 * square_roots takes two arrays on the host, and sets roots[i] to the root of values[i]. The
 * starter is right so long as nothing fails. But it is meant for a library, so it may neither exit
 * nor keep quiet. Make it return:
 *
 *   - the code of the first thing that fails: too large an n, too large a block, or a value that
 *     makes the kernel trap;
 *   - cudaSuccess otherwise, even if the caller left an old error unfetched.
 *
 * It must do nothing with memory that it did not get, and free what it did. Leave the kernel be.
 * The judge asks for too large a block on purpose, so expect a note that the kernel never runs. */
__global__ void take_roots(float *values, size_t n)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        if (values[i] < 0) {
            __trap();
        }
        values[i] = sqrtf(values[i]);
    }
}

extern "C" cudaError_t square_roots(const float *values, float *roots, size_t n, unsigned block)
{
    size_t bytes = n * sizeof(float);
    unsigned blocks = (unsigned)((n + block - 1) / block);
    float *device_values = NULL;
#ifdef STARTER
    cudaMalloc(&device_values, bytes);
    cudaMemcpy(device_values, values, bytes, cudaMemcpyHostToDevice);
    take_roots<<<blocks, block>>>(device_values, n);
    cudaMemcpy(roots, device_values, bytes, cudaMemcpyDeviceToHost);
    cudaFree(device_values);
    return cudaSuccess;
#else
    cudaError_t error = cudaMalloc(&device_values, bytes);
    if (error != cudaSuccess) {
        return error;
    }
    error = cudaMemcpy(device_values, values, bytes, cudaMemcpyHostToDevice);
    if (error == cudaSuccess) {
        cudaGetLastError(); /* or an old error would be blamed on this launch */
        take_roots<<<blocks, block>>>(device_values, n);
        error = cudaGetLastError();
    }
    if (error == cudaSuccess) {
        /* This waits for the kernel, and so also reports a trap. */
        error = cudaMemcpy(roots, device_values, bytes, cudaMemcpyDeviceToHost);
    }
    cudaError_t freeing = cudaFree(device_values);
    return error != cudaSuccess ? error : freeing;
#endif
}
