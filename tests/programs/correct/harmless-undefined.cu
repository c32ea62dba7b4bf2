/* Memory or a variable that nothing has written may be copied, masked away or passed over. */
#include "../common.h"

struct __align__(4) Padded {
    char tag;
    short value;
};

__global__ void set_members(Padded *items)
{
    items[threadIdx.x].tag = 1;
    items[threadIdx.x].value = 2;
}

__global__ void use_members(const Padded *items, Padded *copies, int *out)
{
    Padded item = items[threadIdx.x];
    copies[threadIdx.x] = item;
    if (item.tag == 1 && item.value == 2) {
        atomicAdd(out, 1);
    }
}

__global__ void pass_over(int *out, unsigned n)
{
    __shared__ int tile[32];
    if (threadIdx.x < n) {
        tile[threadIdx.x] = 3;
    }
    __syncthreads();
    int doubled = 2 * tile[threadIdx.x];
    int above = __shfl_down_sync(0xffffffff, doubled, 1);
    out[threadIdx.x] = threadIdx.x + 1 < n ? doubled + above : 0;
}

__global__ void set_where_used(int *out, unsigned n)
{
    int value;
    if (threadIdx.x < n) {
        value = out[threadIdx.x];
    }
    int first = __shfl_sync(0xffffffff, value, 0);
    out[threadIdx.x] = threadIdx.x < n ? first + value : 0;
}

int main(void)
{
    Padded *items = NULL;
    Padded host[64];
    int *out = device_zeros(32);
    OK(cudaMalloc(&items, sizeof host));
    set_members<<<1, 16>>>(items);
    use_members<<<1, 16>>>(items, items + 16, out);
    OK(cudaMemcpy(host, items, sizeof host, cudaMemcpyDeviceToHost));
    EXPECT(read_int(out) == 16 && host[20].value == 2);
    pass_over<<<1, 32>>>(out, 10);
    EXPECT(read_int(out) == 12 && read_int(out + 20) == 0);
    set_where_used<<<1, 32>>>(out, 5);
    EXPECT(read_int(out) == 24 && read_int(out + 5) == 0);
    puts("ok");
    return finish();
}
