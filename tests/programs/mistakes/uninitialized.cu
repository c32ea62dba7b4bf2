#include "../common.h"

__global__ void partial_tile(int *out, unsigned n)
{
    __shared__ int tile[64];
    if (threadIdx.x < n) {
        tile[threadIdx.x] = 1;
    }
    __syncthreads();
    int other = tile[threadIdx.x ^ 32]; /* finding: uninitialized in shared */
    out[threadIdx.x] = other + 1;
}

__global__ void branch_on(const int *in, int *out)
{
    if (in[0] > 0) { /* finding: uninitialized in branch */
        atomicAdd(out, 1);
    }
}

__global__ void index_with(const int *in, int *out)
{
    out[in[0] & 7] = 1; /* finding: uninitialized in address */
}

__global__ void print(const int *in)
{
    printf("%d\n", in[0]); /* finding: uninitialized in printed */
}

__global__ void count(int *counter)
{
    atomicAdd(counter, 1); /* finding: uninitialized in atomic */
}

__global__ void count_managed(int *counter)
{
    atomicAdd(counter, 1); /* finding: uninitialized in managed */
}

__global__ void copy(const int *in, int *out)
{
    out[threadIdx.x] = in[threadIdx.x]; /* finding: uninitialized in two-kernels */
}

__global__ void twice(int *values)
{
    values[threadIdx.x] *= 2;
}

__global__ void total(const int *in, int *out, int n)
{
    int sum;
    for (int i = 0; i < n; i++) {
        sum += in[i]; /* finding: uninitialized in sum */
    }
    out[0] = sum;
}

__global__ void set_in_some_lanes(const int *in, int *out, unsigned n)
{
    int value;
    if (threadIdx.x < n) {
        value = in[threadIdx.x];
    }
    out[threadIdx.x] = __shfl_xor_sync(~0u, value, 16) + 1; /* finding: uninitialized in lanes */
}

int main(int argc, char **argv)
{
    int *out = device_zeros(64);
    int *fresh = NULL;
    cudaMalloc(&fresh, 64 * sizeof(int));
    if (CASE("shared")) {
        partial_tile<<<1, 64>>>(out, 20);
    } else if (CASE("branch")) {
        branch_on<<<1, 1>>>(fresh, out);
    } else if (CASE("address")) {
        index_with<<<1, 1>>>(fresh, out);
    } else if (CASE("printed")) {
        print<<<1, 1>>>(fresh);
    } else if (CASE("atomic")) {
        count<<<2, 32>>>(fresh);
        read_int(fresh);
    } else if (CASE("managed")) {
        cudaMallocManaged(&fresh, sizeof(int));
        count_managed<<<2, 32>>>(fresh);
    } else if (CASE("two-kernels")) {
        copy<<<1, 32>>>(fresh, out);
        twice<<<1, 32>>>(out);
    } else if (CASE("sum")) {
        total<<<1, 1>>>(out, out, 10);
    } else if (CASE("lanes")) {
        set_in_some_lanes<<<1, 32>>>(out + 32, out, 10);
    }
    read_int(out);
    return finish();
}
