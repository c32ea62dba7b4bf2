/* Make it fast.
 *
 * A model scores a row of FEATURES numbers: the sigmoid of its dot product with `device_weights`.
 * Each of `count` clients has left its row somewhere in the host's memory, and wants its score in
 * answers[client], also on the host. The card has room for ROOM rows in `device_rows`, and as many
 * scores in `device_scores`. The starter is right, but serves one client at a time.
 *
 * The budget, for 150 clients: 6 copies, none from or to pageable memory, 3 launches, and 2 calls
 * that pin memory. */
#include <string.h>

enum { FEATURES = 48, ROOM = 64, WARP = 32 };

/* A warp for each row. */
__global__ void score(const float *rows, const float *weights, float *scores)
{
    float sum = 0;
    for (int i = threadIdx.x; i < FEATURES; i += WARP) {
        sum += rows[blockIdx.x * FEATURES + i] * weights[i];
    }
    for (int distance = WARP / 2; distance >= 1; distance /= 2) {
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    }
    if (threadIdx.x == 0) {
        scores[blockIdx.x] = 1 / (1 + expf(-sum));
    }
}

extern "C" void serve_clients(const float *const *rows, float *answers, int count,
                              const float *device_weights, float *device_rows, float *device_scores)
{
    const size_t row_bytes = FEATURES * sizeof(float);
#ifdef STARTER
    for (int client = 0; client < count; client++) {
        cudaMemcpy(device_rows, rows[client], row_bytes, cudaMemcpyHostToDevice);
        score<<<1, WARP>>>(device_rows, device_weights, device_scores);
        cudaMemcpy(&answers[client], device_scores, sizeof(float), cudaMemcpyDeviceToHost);
    }
#else
    float *pinned = NULL; /* the rows go out through it, and then their scores come back */
    cudaMallocHost(&pinned, ROOM * row_bytes);
    for (int first = 0; first < count; first += ROOM) {
        int batch = count - first < ROOM ? count - first : ROOM;
        for (int i = 0; i < batch; i++) {
            memcpy(pinned + i * FEATURES, rows[first + i], row_bytes);
        }
        cudaMemcpyAsync(device_rows, pinned, batch * row_bytes, cudaMemcpyHostToDevice);
        score<<<batch, WARP>>>(device_rows, device_weights, device_scores);
        cudaMemcpyAsync(pinned, device_scores, batch * sizeof(float), cudaMemcpyDeviceToHost);
        cudaStreamSynchronize(0);
        memcpy(answers + first, pinned, batch * sizeof(float));
    }
    cudaFreeHost(pinned);
#endif
}
