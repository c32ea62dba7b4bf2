/* Make it fast.
 *
 * To keep any one person's data from swaying a model, private training shortens each example's
 * gradient to a length of at most `bound`, and only then takes the mean. For a dense layer, example
 * b's gradient is the matrix g[i][j] = x[b][i] grad_z[b][j]. Its length is the root of the sum of
 * its squares, and if that is above `bound`, it is multiplied by bound / length.
 *
 * `x` is batch x inputs, `grad_z` is batch x outputs, and `mean` is inputs x outputs. `scratch` has
 * room for inputs x outputs + batch floats. The starter is right, but it writes out the gradient of
 * every example, one after another.
 *
 * The budget: at most three launches, and little more than three loads for each term of one matrix
 * product. So no example's gradient can go to memory, or even be worked out twice. */
enum { WARP = 32, BLOCK = 256 };

/* Every lane of a warp gets it. */
__device__ float sum_of_squares(const float *values, int count)
{
    float sum = 0;
    for (int i = threadIdx.x; i < count; i += WARP) {
        sum += values[i] * values[i];
    }
    for (int distance = WARP / 2; distance >= 1; distance /= 2) {
        sum += __shfl_xor_sync(0xffffffff, sum, distance);
    }
    return sum;
}

#ifdef STARTER
__global__ void write_gradient(const float *x, const float *grad_z, float *gradient, int inputs,
                               int outputs)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < inputs * outputs) {
        gradient[index] = x[index / outputs] * grad_z[index % outputs];
    }
}

__global__ void find_factor(const float *gradient, float *factor, int count, float bound)
{
    float length = sqrtf(sum_of_squares(gradient, count));
    if (threadIdx.x == 0) {
        *factor = length > bound ? bound / length : 1;
    }
}

__global__ void add_share(const float *gradient, const float *factor, float *mean, int count,
                          int batch)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) {
        mean[index] += *factor * gradient[index] / batch;
    }
}
#else
/* The sum of (x[i] z[j])^2 over all pairs is the product of the two rows' sums of squares. */
__global__ void find_factors(const float *x, const float *grad_z, float *factors, int inputs,
                             int outputs, float bound)
{
    size_t b = blockIdx.x;
    float length = sqrtf(sum_of_squares(x + b * inputs, inputs) *
                         sum_of_squares(grad_z + b * outputs, outputs));
    if (threadIdx.x == 0) {
        factors[b] = length > bound ? bound / length : 1;
    }
}

/* X^T dZ, with a factor for each term. */
__global__ void weighted_product(const float *x, const float *grad_z, const float *factors,
                                 float *mean, int batch, int inputs, int outputs)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < inputs * outputs) {
        int i = index / outputs;
        int j = index % outputs;
        float sum = 0;
        for (size_t b = 0; b < batch; b++) {
            sum += factors[b] * x[b * inputs + i] * grad_z[b * outputs + j];
        }
        mean[index] = sum / batch;
    }
}
#endif

extern "C" void clipped_mean(const float *x, const float *grad_z, float *mean, float *scratch,
                             int batch, int inputs, int outputs, float bound)
{
    int count = inputs * outputs;
    int blocks = (count + BLOCK - 1) / BLOCK;
#ifdef STARTER
    float *factors = scratch + count;
    cudaMemset(mean, 0, count * sizeof(float));
    for (size_t b = 0; b < batch; b++) {
        write_gradient<<<blocks, BLOCK>>>(x + b * inputs, grad_z + b * outputs, scratch, inputs,
                                          outputs);
        find_factor<<<1, WARP>>>(scratch, factors + b, count, bound);
        add_share<<<blocks, BLOCK>>>(scratch, factors + b, mean, count, batch);
    }
#else
    find_factors<<<batch, WARP>>>(x, grad_z, scratch, inputs, outputs, bound);
    weighted_product<<<blocks, BLOCK>>>(x, grad_z, scratch, mean, batch, inputs, outputs);
#endif
}
