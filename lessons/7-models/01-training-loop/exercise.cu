/* Find the bugs, and then make it fast.
 *
 * This loop fits a curve to n points (x, y), with one hidden layer of 32 units:
 *
 *     guess = the sum over j of v[j] tanh(w[j] x)
 *     loss  = the mean over the points of (guess - y)^2
 *
 * `parameters` holds the 32 of w and then the 32 of v. A step finds the whole gradient, and then
 * takes RATE times that from each parameter. losses[s] is the loss before step s. All the pointers
 * are to the card, and `scratch` has room for 65 floats, which hold anything at first.
 *
 * The starter has three mistakes of the kind with which a loss can still fall.
 *
 * The budget: no copy between the host and the card, no wait inside the loop, and at most three
 * launches for each step. */
enum { UNITS = 32, LOSS = 2 * UNITS }; /* scratch holds the gradient, and then the loss */
#define RATE 0.03f

/* A warp for each point, and a lane for each unit. */
__global__ void add_gradient(const float *x, const float *y, const float *parameters,
                             float *scratch, int n)
{
    int i = blockIdx.x;
    int j = threadIdx.x;
    float hidden = tanhf(parameters[j] * x[i]);
    float guess = parameters[UNITS + j] * hidden;
    for (int distance = UNITS / 2; distance >= 1; distance /= 2) {
        guess += __shfl_xor_sync(0xffffffff, guess, distance);
    }
    float error = guess - y[i];
#ifdef STARTER
    float grad_guess = 2 * error;
    float grad_z = grad_guess * parameters[UNITS + j];
#else
    float grad_guess = 2 * error / n;
    float grad_z = grad_guess * parameters[UNITS + j] * (1 - hidden * hidden);
#endif
    atomicAdd(&scratch[j], grad_z * x[i]);
    atomicAdd(&scratch[UNITS + j], grad_guess * hidden);
    if (j == 0) {
        atomicAdd(&scratch[LOSS], error * error / n);
    }
}

#ifdef STARTER
__global__ void descend(float *parameters, const float *scratch)
{
    parameters[threadIdx.x] -= RATE * scratch[threadIdx.x];
}
#else
__global__ void descend(float *parameters, const float *scratch, float *loss)
{
    parameters[threadIdx.x] -= RATE * scratch[threadIdx.x];
    if (threadIdx.x == 0) {
        *loss = scratch[LOSS];
    }
}
#endif

extern "C" void fit_curve(const float *x, const float *y, float *parameters, float *losses,
                          float *scratch, int n, int steps)
{
#ifdef STARTER
    cudaMemset(scratch, 0, (LOSS + 1) * sizeof(float));
    for (int step = 0; step < steps; step++) {
        add_gradient<<<n, UNITS>>>(x, y, parameters, scratch, n);
        descend<<<1, 2 * UNITS>>>(parameters, scratch);
        float loss;
        cudaMemcpy(&loss, &scratch[LOSS], sizeof loss, cudaMemcpyDeviceToHost);
        cudaMemcpy(&losses[step], &loss, sizeof loss, cudaMemcpyHostToDevice);
    }
#else
    for (int step = 0; step < steps; step++) {
        cudaMemsetAsync(scratch, 0, (LOSS + 1) * sizeof(float));
        add_gradient<<<n, UNITS>>>(x, y, parameters, scratch, n);
        descend<<<1, 2 * UNITS>>>(parameters, scratch, &losses[step]);
    }
#endif
}
