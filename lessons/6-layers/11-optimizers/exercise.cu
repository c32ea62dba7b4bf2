/* Make it fast.
 *
 * This is a step of Adagrad, which also keeps an average of the weights for use after training:
 *
 *     g = gradient / max(1, the largest |gradient|)
 *     history += g * g
 *     weight -= RATE * g / (sqrt(history) + EPSILON)
 *     average += SHARE * (weight - average)
 *
 * The starter is right, but it has a kernel for each line, and the host waits for the maximum.
 * `scratch` has room for one float.
 *
 * The budget: two launches, no copy to the host or wait by it, and only the gradient read twice. */
constexpr float RATE = 0.1f, EPSILON = 1e-6f, SHARE = 0.01f;
enum { THREADS = 256, MAX_BLOCKS = 1024 };

/* Floats that are not negative are in the same order as their bits. */
__global__ void find_largest(const float *gradient, float *largest, int n)
{
    float size = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        size = fmaxf(size, fabsf(gradient[i]));
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        size = fmaxf(size, __shfl_down_sync(0xffffffff, size, distance));
    }
    if (threadIdx.x % 32 == 0) {
        atomicMax((int *)largest, __float_as_int(size));
    }
}

#ifdef STARTER
__global__ void update_history(float *history, const float *gradient, float divisor, int n)
{
    int i = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < n) {
        float g = gradient[i] / divisor;
        history[i] += g * g;
    }
}

__global__ void update_weights(float *weights, const float *history, const float *gradient,
                               float divisor, int n)
{
    int i = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < n) {
        weights[i] -= RATE * (gradient[i] / divisor) / (sqrtf(history[i]) + EPSILON);
    }
}

__global__ void update_average(float *average, const float *weights, int n)
{
    int i = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < n) {
        average[i] += SHARE * (weights[i] - average[i]);
    }
}
#else
__global__ void update(float *weights, float *history, float *average, const float *gradient,
                       const float *largest, int n)
{
    int i = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < n) {
        float g = gradient[i] / fmaxf(1, *largest);
        float sum = history[i] + g * g;
        float weight = weights[i] - RATE * g / (sqrtf(sum) + EPSILON);
        average[i] += SHARE * (weight - average[i]);
        history[i] = sum;
        weights[i] = weight;
    }
}
#endif

extern "C" void adagrad_step(float *weights, float *history, float *average, const float *gradient,
                             float *scratch, int n)
{
    int blocks = (n + THREADS - 1) / THREADS;
    cudaMemsetAsync(scratch, 0, sizeof(float));
    int striding_blocks = blocks < MAX_BLOCKS ? blocks : MAX_BLOCKS;
    find_largest<<<striding_blocks, THREADS>>>(gradient, scratch, n);
#ifdef STARTER
    float largest = 0;
    cudaMemcpy(&largest, scratch, sizeof largest, cudaMemcpyDeviceToHost);
    float divisor = fmaxf(1, largest);
    update_history<<<blocks, THREADS>>>(history, gradient, divisor, n);
    update_weights<<<blocks, THREADS>>>(weights, history, gradient, divisor, n);
    update_average<<<blocks, THREADS>>>(average, weights, n);
#else
    update<<<blocks, THREADS>>>(weights, history, average, gradient, scratch, n);
#endif
}
