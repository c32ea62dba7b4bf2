/* options: --arch sm_90 */
#include "../bulk.cuh"

#include <cooperative_groups.h>

enum { THREADS = 32 };

typedef enum Mistake { NONE, NO_WAIT, TOO_MANY_BYTES } Mistake;

/* Each of two blocks sends the other a word for each thread, with st.async. */
__global__ void __cluster_dims__(2) swap(int *out, Mistake mistake)
{
    __shared__ int inbox[THREADS];
    __shared__ uint64_t full;
    cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
    int partner = (int)cluster.block_rank() ^ 1;
    inbox[threadIdx.x] = 0;
    if (threadIdx.x == 0) {
        INIT(&full, 1);
        ANNOUNCE(&full, sizeof inbox + (mistake == TOO_MANY_BYTES ? sizeof(int) : 0));
    }
    cluster.sync();
    int *to = cluster.map_shared_rank(&inbox[threadIdx.x], partner);
    ptx::st_async(to, (int)(blockIdx.x + threadIdx.x), cluster.map_shared_rank(&full, partner));
    if (mistake == NO_WAIT && blockIdx.x == 1) {
        out[0] = inbox[0]; /* finding: race in no-wait */
    }
    WAIT(&full, 0) /* finding: deadlock in bytes */
    atomicAdd(&out[1 + blockIdx.x], inbox[threadIdx.x]);
    cluster.sync();
}

int main(int argc, char **argv)
{
    int *out = device_zeros(3);
    Mistake mistake = CASE("no-wait") ? NO_WAIT : CASE("bytes") ? TOO_MANY_BYTES : NONE;
    swap<<<2, THREADS>>>(out, NONE);
    EXPECT(read_int(&out[1]) == THREADS * (THREADS + 1) / 2);
    EXPECT(read_int(&out[2]) == THREADS * (THREADS - 1) / 2);
    swap<<<2, THREADS>>>(out, mistake);
    return finish();
}
