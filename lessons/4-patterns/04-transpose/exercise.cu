/* Make it fast.
 *
 * Turn a picture a quarter turn clockwise: row r of `in` becomes column rows - 1 - r of `out`,
 * which has `columns` rows of `rows` elements. The starter is right, but its stores are scattered.
 *
 * The budget: coalesced loads and stores by full warps, and no bank conflicts. */
enum { TILE = 32, BLOCK_ROWS = 8 };

__global__ void rotate_tiles(const float *in, float *out, int rows, int columns)
{
    size_t top = (size_t)blockIdx.y * TILE;
    size_t left = (size_t)blockIdx.x * TILE;
#ifdef STARTER
#else
    __shared__ float tile[TILE][TILE + 1];
#endif
    for (unsigned y = threadIdx.y; y < TILE; y += BLOCK_ROWS) {
        size_t row = top + y;
        size_t column = left + threadIdx.x;
        if (row < rows && column < columns) {
#ifdef STARTER
            out[column * rows + (rows - 1 - row)] = in[row * columns + column];
#else
            tile[y][threadIdx.x] = in[row * columns + column];
#endif
        }
    }
#ifdef STARTER
#else
    __syncthreads();
    for (unsigned y = threadIdx.y; y < TILE; y += BLOCK_ROWS) {
        size_t row = top + threadIdx.x;
        size_t column = left + y;
        if (row < rows && column < columns) {
            out[column * rows + (rows - 1 - row)] = tile[threadIdx.x][y];
        }
    }
#endif
}

extern "C" void rotate(const float *in, float *out, int rows, int columns)
{
    dim3 grid((columns + TILE - 1) / TILE, (rows + TILE - 1) / TILE);
    rotate_tiles<<<grid, dim3(TILE, BLOCK_ROWS)>>>(in, out, rows, columns);
}
