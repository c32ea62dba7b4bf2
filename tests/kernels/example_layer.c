/* The second example in docs/library.md: both passes of a dense layer with a ReLU. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <warpwise/warpwise.h>

enum { ROWS = 2, INPUTS = 2, OUTPUTS = 1 };

/* A real program would allocate each of these with cudaMalloc. */
typedef struct Buffers {
    float x[ROWS * INPUTS], w[INPUTS * OUTPUTS], grad_y[ROWS * OUTPUTS];
    float before_relu[ROWS * OUTPUTS], y[ROWS * OUTPUTS], grad_w[INPUTS * OUTPUTS];
} Buffers;

static ww_status run_layer(Buffers *device)
{
    ww_dense_args layer = {.type = WW_F32,
                           .rows = ROWS,
                           .inputs = INPUTS,
                           .outputs = OUTPUTS,
                           .input = device->x,
                           .weight = device->w,
                           .activation = WW_RELU,
                           .before_activation = device->before_relu,
                           .output = device->y,
                           .grad_output = device->grad_y,
                           .grad_weight = device->grad_w};
    size_t bytes = ww_dense_workspace_bytes(&layer);
    void *workspace = NULL;
    cudaMalloc(&workspace, bytes);

    ww_status status = ww_dense_forward(&layer, workspace, bytes, NULL);
    if (status == WW_SUCCESS) {
        status = ww_dense_backward(&layer, workspace, bytes, NULL);
    }
    cudaDeviceSynchronize();
    cudaFree(workspace);
    return status;
}

int main(void)
{
    Buffers host = {.x = {1, 2, 4, 1}, .w = {-1, 2}, .grad_y = {1, 1}};
    void *device = NULL;
    cudaMalloc(&device, sizeof host);
    cudaMemcpy(device, &host, sizeof host, cudaMemcpyHostToDevice);
    if (run_layer(device) != WW_SUCCESS) {
        fprintf(stderr, "%s\n", ww_last_error());
        return 1;
    }
    cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost);
    printf("y is %g %g, and grad_w is %g %g\n", host.y[0], host.y[1], host.grad_w[0],
           host.grad_w[1]);
    cudaFree(device);
    return 0;
}
