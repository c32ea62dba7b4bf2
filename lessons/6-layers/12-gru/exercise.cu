/* Make it fast.
 *
 * The simplest recurrent layer has no gates: h[t] = tanh(u[t] + W h[t - 1]), where W is 32 x 32.
 * Given every state h and its gradient dy, back-propagate through time to find the gradient of u:
 *
 *     du[t][j] = (dy[t][j] + sum over k of du[t + 1][k] * W[k][j]) * (1 - h[t][j] * h[t][j])
 *
 * The last step has no sum. The sequences are steps x batch x 32. The starter is right, but it
 * launches a kernel for each step, which reads all of W and the later step's du again.
 *
 * The budget: one launch, in which a sequence reads W only once, and never reads du back. */
enum { WIDTH = 32 };

#ifdef STARTER
/* A block is one warp, and has one sequence. */
__global__ void one_step_back(const float *weight, const float *h, const float *dy, float *du,
                              int step, int steps, int batch)
{
    size_t row = ((size_t)step * batch + blockIdx.x) * WIDTH;
    size_t later_row = row + (size_t)batch * WIDTH;
    size_t i = row + threadIdx.x;
    float grad_state = dy[i];
    for (int k = 0; k < WIDTH && step < steps - 1; k++) {
        grad_state += du[later_row + k] * weight[k * WIDTH + threadIdx.x];
    }
    du[i] = grad_state * (1 - h[i] * h[i]);
}
#else
/* A block is one warp, and has one sequence. A lane keeps its column of W, and its latest du. */
__global__ void all_steps_back(const float *weight, const float *h, const float *dy, float *du,
                               int steps, int batch)
{
    float column[WIDTH];
#pragma unroll
    for (int k = 0; k < WIDTH; k++) {
        column[k] = weight[k * WIDTH + threadIdx.x];
    }
    float later = 0;
    for (int step = steps - 1; step >= 0; step--) {
        size_t i = ((size_t)step * batch + blockIdx.x) * WIDTH + threadIdx.x;
        float grad_state = dy[i];
#pragma unroll
        for (int k = 0; k < WIDTH; k++) {
            grad_state += __shfl_sync(0xffffffff, later, k) * column[k];
        }
        later = grad_state * (1 - h[i] * h[i]);
        du[i] = later;
    }
}
#endif

extern "C" void back_through_time(const float *weight, const float *h, const float *dy, float *du,
                                  int steps, int batch)
{
#ifdef STARTER
    for (int step = steps - 1; step >= 0; step--) {
        one_step_back<<<batch, WIDTH>>>(weight, h, dy, du, step, steps, batch);
    }
#else
    all_steps_back<<<batch, WIDTH>>>(weight, h, dy, du, steps, batch);
#endif
}
