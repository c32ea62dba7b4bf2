/* Write it.
 *
 * A layer scales and shifts each column of a matrix, which is stored row after row:
 *
 *     y[r][c] = x[r][c] * scale[c] + shift[c]
 *
 * Derive its backward pass. From grad_y, work out grad_x, grad_scale and grad_shift. Their memory
 * starts with anything in it. `scratch` has room for 2 x 64 x columns floats, if you want it.
 *
 * The budget: coalesced accesses, x and grad_y read only once, `scale` not read again for every
 * row, and no atomics, so that the result is the same on every run. */
#ifdef STARTER
__global__ void gradients(const float *x, const float *scale, const float *grad_y, float *grad_x,
                          float *grad_scale, float *grad_shift, int rows, int columns)
{
    /* Which elements of y does each of x, scale and shift change, and by how much? */
}
#else
enum { BANDS = 64 };

/* A thread takes one column in one band of rows, and leaves its two sums in row blockIdx.y. */
__global__ void gradients(const float *x, const float *scale, const float *grad_y, float *grad_x,
                          float *scale_sums, float *shift_sums, int rows, int columns)
{
    size_t column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= columns) {
        return;
    }
    float factor = scale[column];
    float scale_sum = 0;
    float shift_sum = 0;
    for (size_t row = blockIdx.y; row < rows; row += BANDS) {
        size_t i = row * columns + column;
        float upstream = grad_y[i];
        scale_sum += upstream * x[i];
        shift_sum += upstream;
        grad_x[i] = upstream * factor;
    }
    size_t in_sums = (size_t)blockIdx.y * columns + column;
    scale_sums[in_sums] = scale_sum;
    shift_sums[in_sums] = shift_sum;
}

__global__ void add_bands(const float *sums, float *totals, int columns)
{
    size_t column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column < columns) {
        float total = 0;
        for (size_t band = 0; band < BANDS; band++) {
            total += sums[band * columns + column];
        }
        totals[column] = total;
    }
}
#endif

extern "C" void scale_shift_backward(const float *x, const float *scale, const float *grad_y,
                                     float *grad_x, float *grad_scale, float *grad_shift,
                                     float *scratch, int rows, int columns)
{
    int blocks = (columns + 127) / 128;
#ifdef STARTER
    gradients<<<blocks, 128>>>(x, scale, grad_y, grad_x, grad_scale, grad_shift, rows, columns);
#else
    float *shift_sums = scratch + (size_t)BANDS * columns;
    gradients<<<dim3(blocks, BANDS), 128>>>(x, scale, grad_y, grad_x, scratch, shift_sums, rows,
                                            columns);
    add_bands<<<blocks, 128>>>(scratch, grad_scale, columns);
    add_bands<<<blocks, 128>>>(shift_sums, grad_shift, columns);
#endif
}
