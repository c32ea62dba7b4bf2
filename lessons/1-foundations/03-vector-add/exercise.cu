/* Write a kernel.
 *
 * Set out[i] = x[i] + 2 * y[n - 1 - i] for every i below n. The three arrays are on the card
 * already, and n can be anything from 1 to hundreds of millions.
 *
 * The budget: many blocks, full warps, and neighbouring threads on neighbouring elements. */
#ifdef STARTER
#else
__global__ void blend_elements(const float *x, const float *y, float *out, int n)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        out[i] = x[i] + 2 * y[n - 1 - i];
    }
}

#endif
extern "C" void blend(const float *x, const float *y, float *out, int n)
{
#ifdef STARTER
    /* Launch your kernel here. */
#else
    blend_elements<<<(n + 255) / 256, 256>>>(x, y, out, n);
#endif
}
