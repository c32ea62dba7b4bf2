/* Find the bugs.
 *
 * A small block adds a branch to its input, and a text's vector is the mean over its real tokens:
 *
 *     h[text][t][c]   = x[text][t][c] + gain[c] * tanh(x[text][t][c])
 *     pooled[text][c] = the mean of h[text][t][c] over t < lengths[text]
 *
 * Given the gradient of `pooled`, find those of `x` and `gain`. Every text has at least one token.
 * The padding of `x` may hold any finite number, and its gradient must be set to zero. The kernel
 * has four mistakes, none of which would stop a model's loss from falling.
 *
 * The budget: coalesced reads and writes, and no atomics. */
enum { COLUMNS = 32, WARPS = 8 };

/* A block takes 32 columns of all the texts, and its warps take the tokens by turns. */
__global__ void backward(const float *x, const float *gain, const int *lengths,
                         const float *grad_pooled, float *grad_x, float *grad_gain, int texts,
                         int tokens, int width)
{
    __shared__ float sums[WARPS][COLUMNS];
    int column = (int)(blockIdx.x * COLUMNS + threadIdx.x);
    float sum = 0;
    for (int text = 0; column < width && text < texts; text++) {
#ifdef STARTER
        float share = grad_pooled[(size_t)text * width + column] / (float)tokens;
        sum = 0;
        for (int t = (int)threadIdx.y; t < tokens; t += WARPS) {
            size_t i = ((size_t)text * tokens + t) * width + column;
            float branch = tanhf(x[i]);
            grad_x[i] = t < lengths[text] ? share * gain[column] * (1 - branch * branch) : 0;
            sum += share * branch;
        }
#else
        float share = grad_pooled[(size_t)text * width + column] / (float)lengths[text];
        for (int t = (int)threadIdx.y; t < tokens; t += WARPS) {
            size_t i = ((size_t)text * tokens + t) * width + column;
            float branch = tanhf(x[i]);
            float grad_h = t < lengths[text] ? share : 0;
            grad_x[i] = grad_h + grad_h * gain[column] * (1 - branch * branch);
            sum += grad_h * branch;
        }
#endif
    }
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y == 0 && column < width) {
        for (int warp = 1; warp < WARPS; warp++) {
            sum += sums[warp][threadIdx.x];
        }
        grad_gain[column] = sum;
    }
}

extern "C" void block_backward(const float *x, const float *gain, const int *lengths,
                               const float *grad_pooled, float *grad_x, float *grad_gain, int texts,
                               int tokens, int width)
{
    backward<<<(width + COLUMNS - 1) / COLUMNS, dim3(COLUMNS, WARPS)>>>(
        x, gain, lengths, grad_pooled, grad_x, grad_gain, texts, tokens, width);
}
