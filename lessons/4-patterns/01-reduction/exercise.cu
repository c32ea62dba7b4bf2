/* Make it fast.
 *
 * `matrix` is stored row after row. Set out[r] to the sum of the squares of row r. The starter is
 * right, but one thread walks along each row, so a warp reads 32 different rows at once.
 *
 * The budget: coalesced reads by full warps, no bank conflicts, and at most a few atomics a row. */
#ifdef STARTER
__global__ void sum_rows(const float *matrix, float *out, int rows, int columns)
{
    size_t row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        float sum = 0;
        for (int column = 0; column < columns; column++) {
            float value = matrix[row * columns + column];
            sum += value * value;
        }
        out[row] = sum;
    }
}
#else
__global__ void sum_rows(const float *matrix, float *out, int rows, int columns)
{
    /* A warp takes a row, so its lanes leave together or stay together. */
    size_t row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
    int lane = (int)threadIdx.x % 32;
    if (row >= rows) {
        return;
    }
    float sum = 0;
    for (int column = lane; column < columns; column += 32) {
        float value = matrix[row * columns + column];
        sum += value * value;
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    }
    if (lane == 0) {
        out[row] = sum;
    }
}
#endif

extern "C" void row_squares(const float *matrix, float *out, int rows, int columns)
{
#ifdef STARTER
    sum_rows<<<(rows + 255) / 256, 256>>>(matrix, out, rows, columns);
#else
    sum_rows<<<(rows + 7) / 8, 256>>>(matrix, out, rows, columns);
#endif
}
