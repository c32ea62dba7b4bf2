/* Write a kernel.
 *
 * `in` and `out` are stacks of `layers` images, each of `rows` by `columns` floats, stored as in
 * the lesson. Mirror each image from left to right, and adjust its brightness:
 *
 *     out[layer][row][column] = gains[layer] * in[layer][row][columns - 1 - column] + offsets[row]
 *
 * All four arrays are on the card. The budget: one launch, with full warps whose lanes touch
 * neighbouring elements. */
#ifdef STARTER
#else
__global__ void mirror_pixels(const float *in, const float *gains, const float *offsets, float *out,
                              int rows, int columns)
{
    unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
    size_t layer = blockIdx.z;
    if (row < rows && column < columns) {
        size_t start = (layer * rows + row) * columns;
        out[start + column] = gains[layer] * in[start + columns - 1 - column] + offsets[row];
    }
}

#endif
extern "C" void mirror_images(const float *in, const float *gains, const float *offsets, float *out,
                              int layers, int rows, int columns)
{
#ifdef STARTER
    /* Launch your kernel here. */
#else
    dim3 block(32, 8);
    dim3 grid((columns + block.x - 1) / block.x, (rows + block.y - 1) / block.y, layers);
    mirror_pixels<<<grid, block>>>(in, gains, offsets, out, rows, columns);
#endif
}
