/* Find the bugs.
 *
 * A ring of values is cut into equal parts, one for each rank. Square each value, and then set each
 * output to its square less the square before it. The one before a rank's first is the last of the
 * rank on its left, and rank 0 has the last rank on its left.
 *
 * The starter has three bugs, two of which do not show on one card. The judge simulates four,
 * with no peer access enabled. It waits for the streams after you return. On a GPU, the time that
 * `check` shows is mostly the judge's own setting up.
 *
 * The budget: the host never waits for a card, and no value passes through the host. */
typedef struct Rank {
    int card;
    cudaStream_t stream;
    cudaEvent_t event; /* yours to use */
    const float *device_input;
    float *device_squares; /* n + 1 cells: the last is spare */
    float *device_output;
} Rank;

enum { BLOCK = 256 };

__global__ void square(const float *input, float *squares, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        squares[i] = input[i] * input[i];
    }
}

__global__ void subtract(const float *squares, const float *before_first, float *output, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        output[i] = squares[i] - (i > 0 ? squares[i - 1] : *before_first);
    }
}

extern "C" void rise_of_squares(const Rank *ranks, int rank_count, int n)
{
    int blocks = (n + BLOCK - 1) / BLOCK;
    for (int r = 0; r < rank_count; r++) {
        const Rank *rank = &ranks[r];
        cudaSetDevice(rank->card);
        square<<<blocks, BLOCK, 0, rank->stream>>>(rank->device_input, rank->device_squares, n);
#ifdef STARTER
#else
        cudaEventRecord(rank->event, rank->stream);
#endif
    }
    for (int r = 0; r < rank_count; r++) {
        const Rank *rank = &ranks[r];
        const Rank *left = &ranks[(r + rank_count - 1) % rank_count];
#ifdef STARTER
        float *device_before = left->device_squares + n - 1;
#else
        float *device_before = rank->device_squares + n;
        cudaSetDevice(rank->card);
        cudaStreamWaitEvent(rank->stream, left->event);
        cudaMemcpyPeerAsync(device_before, rank->card, left->device_squares + n - 1, left->card,
                            sizeof(float), rank->stream);
#endif
        subtract<<<blocks, BLOCK, 0, rank->stream>>>(rank->device_squares, device_before,
                                                     rank->device_output, n);
    }
}
