/* Mbarriers, clusters and the copies between their blocks. The arguments are those of record.h. */
#include "hopper.cuh"
#include "record.h"

#include <cooperative_groups.h>

namespace cg = cooperative_groups;

enum { WORDS = 4096, THREADS = 64 };

__device__ uint64_t results[WORDS];
__device__ __align__(16) unsigned input[4 * THREADS];

#define ON_MBARRIER(text, value)                                                                   \
    asm volatile(text : "+l"(token) : "r"(shared_address(&mbarrier)), "r"(value) : "memory")

/* Takes one step, and notes the parity of the phase and whether the last token's has ended. */
#define STEP(text, value)                                                                          \
    ON_MBARRIER(text, value);                                                                      \
    *next++ = has_ended(&mbarrier, 0) + 2 * has_ended(&mbarrier, 1) +                              \
              4 * token_has_ended(&mbarrier, token)

__device__ bool token_has_ended(uint64_t *mbarrier, uint64_t token)
{
    unsigned result = 0;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.b64 p, [%1], %2, 100; selp.b32 %0, 1, 0, p; }"
                 : "=r"(result)
                 : "l"(mbarrier), "l"(token)
                 : "memory");
    return result;
}

__global__ void phases(void)
{
    __shared__ uint64_t mbarrier;
    uint64_t *next = results;
    uint64_t token = 0;
    unsigned pending = 0;
    init(&mbarrier, 5);
    STEP("mbarrier.arrive.shared.b64 %0, [%1];", 0);
    STEP("mbarrier.arrive.noComplete.shared.b64 %0, [%1], %2;", 2);
    asm volatile("mbarrier.pending_count.b64 %0, %1;" : "=r"(pending) : "l"(token));
    *next++ = pending;
    STEP("mbarrier.arrive.shared.b64 %0, [%1], %2;", 2);
    STEP("mbarrier.arrive_drop.shared.b64 %0, [%1], %2;", 3);
    STEP("mbarrier.arrive.expect_tx.shared.b64 %0, [%1], %2;", 48);
    STEP("mbarrier.expect_tx.shared.b64 [%1], %2;", 16);
    STEP("mbarrier.arrive.shared.b64 %0, [%1];", 0);
    STEP("mbarrier.complete_tx.shared.b64 [%1], %2;", 32);
    STEP("mbarrier.complete_tx.shared.b64 [%1], %2;", 32);
    STEP("mbarrier.arrive.relaxed.cta.shared.b64 %0, [%1];", 0);
    STEP("mbarrier.complete_tx.shared.b64 [%1], %2;", 16);
    STEP("mbarrier.arrive_drop.expect_tx.shared.b64 %0, [%1], %2;", 16);
    STEP("mbarrier.arrive.shared.b64 %0, [%1];", 0);
    ON_MBARRIER("mbarrier.inval.shared.b64 [%1];", 0);
    init(&mbarrier, 2);
    STEP("mbarrier.arrive.shared.b64 %0, [%1];", 0);
    STEP("mbarrier.arrive.shared.b64 %0, [%1];", 0);
}

/* Each thread copies fewer bytes than the last, and reads what another has copied. */
__global__ void copies_that_arrive(bool counts_as_arrival)
{
    __shared__ __align__(16) unsigned tile[4 * THREADS];
    __shared__ uint64_t mbarrier;
    uint64_t token = 0;
    if (threadIdx.x == 0) {
        init(&mbarrier, THREADS);
    }
    __syncthreads();
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(shared_address(&tile[4 * threadIdx.x])),
                   "l"(__cvta_generic_to_global(&input[4 * threadIdx.x])), "r"(threadIdx.x % 17)
                 : "memory");
    if (counts_as_arrival) {
        ON_MBARRIER("cp.async.mbarrier.arrive.noinc.shared.b64 [%1];", 0);
    } else {
        ON_MBARRIER("cp.async.mbarrier.arrive.shared.b64 [%1];"
                    "mbarrier.arrive.shared.b64 %0, [%1];",
                    0);
    }
    for (int i = 0; i < 4 && wait_briefly(&mbarrier, 0); i++) {
        results[i * THREADS + threadIdx.x] = tile[i * THREADS + threadIdx.x];
    }
}

__device__ uint64_t packed(dim3 value)
{
    return value.x | value.y << 8 | value.z << 16;
}

__global__ void registers(void)
{
    __shared__ int variable;
    unsigned is_explicit = 0;
    asm("{ .reg .pred p; mov.pred p, %%is_explicit_cluster; selp.b32 %0, 1, 0, p; }"
        : "=r"(is_explicit));
    uint64_t *next = &results[8 * cg::this_grid().block_rank()];
    *next++ = packed(__clusterIdx());
    *next++ = packed(__clusterGridDimInClusters());
    *next++ = packed(__clusterRelativeBlockIdx());
    *next++ = packed(__clusterDim());
    *next++ = packed(dim3(__clusterRelativeBlockRank(), __clusterSizeInBlocks(), is_explicit));
    const void *last = __cluster_map_shared_rank(&variable, __clusterSizeInBlocks() - 1);
    *next++ = packed(dim3(__cluster_query_shared_rank(last), __isShared(last), last == &variable));
    *next++ = __isClusterShared(last);
}

__global__ void __cluster_dims__(4) distributed_memory(void)
{
    __shared__ unsigned own[THREADS], received[THREADS], sum;
    cg::cluster_group cluster = cg::this_cluster();
    unsigned rank = cluster.block_rank();
    own[threadIdx.x] = input[rank * THREADS + threadIdx.x];
    sum = 0;
    cluster.sync();
    unsigned value = cluster.map_shared_rank(own, (int)(rank + 1) % 4)[threadIdx.x];
    cluster.map_shared_rank(received, (int)(rank + 2) % 4)[THREADS - 1 - threadIdx.x] = value;
    atomicAdd(cluster.map_shared_rank(&sum, (int)threadIdx.x % 4), value);
    cluster.barrier_wait(cluster.barrier_arrive());
    results[blockIdx.x * THREADS + threadIdx.x] = received[threadIdx.x] | (uint64_t)sum << 32;
}

__device__ unsigned address_in(const void *pointer, unsigned rank)
{
    unsigned address = shared_address(pointer);
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

/* Block 1 multicasts to blocks 0, 1 and 3. Each block copies to the next, and adds to the one
 * before. */
__global__ void __cluster_dims__(4) copies_between_blocks(void)
{
    __shared__ __align__(16) unsigned own[THREADS], tiles[3][THREADS];
    __shared__ uint64_t mbarrier;
    const unsigned bytes = sizeof own;
    unsigned rank = __clusterRelativeBlockRank();
    own[threadIdx.x] = input[rank * THREADS + threadIdx.x];
    for (int i = 0; i < 3; i++) {
        tiles[i][threadIdx.x] = i;
    }
    if (threadIdx.x == 0) {
        init(&mbarrier, 2);
        arrive_expecting(&mbarrier, (rank == 2 ? 2 : 3) * bytes);
    }
    asm volatile("fence.proxy.async;" ::: "memory");
    cg::this_cluster().sync();
    if (threadIdx.x == 0 && rank == 1) {
        asm volatile("cp.async.bulk" LOAD_COUNTED ".multicast::cluster [%0], [%1], %2, [%3], %4;"
                     :
                     : "r"(shared_address(tiles[0])), "l"(__cvta_generic_to_global(input + 4)),
                       "r"(bytes), "r"(shared_address(&mbarrier)), "h"((uint16_t)0b1011)
                     : "memory");
    }
#define TO_BLOCK(text, tile, target)                                                               \
    asm volatile(text " [%0], [%1], %2, [%3];"                                                     \
                 :                                                                                 \
                 : "r"(address_in(tile, target)), "r"(shared_address(own)), "r"(bytes),            \
                   "r"(address_in(&mbarrier, target))                                              \
                 : "memory")
    if (threadIdx.x == 0) {
        TO_BLOCK("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes", tiles[1],
                 (rank + 1) % 4);
        TO_BLOCK("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes"
                 ".add.u32",
                 tiles[2], (rank + 3) % 4);
        asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];"
                     :
                     : "r"(address_in(&mbarrier, rank ^ 2))
                     : "memory");
    }
    for (int i = 0; i < 3 && wait_briefly(&mbarrier, 0); i++) {
        results[(3 * blockIdx.x + i) * THREADS + threadIdx.x] = tiles[i][threadIdx.x];
    }
    cg::this_cluster().sync();
}

/* Each thread sends the next block a word and a pair, which that block's mbarrier counts. */
__global__ void __cluster_dims__(4) counted_stores(void)
{
    __shared__ __align__(8) unsigned words[THREADS], pairs[THREADS][2];
    __shared__ uint64_t mbarrier;
    unsigned rank = __clusterRelativeBlockRank();
    unsigned next = (rank + 1) % 4;
    unsigned value = input[rank * THREADS + threadIdx.x];
    if (threadIdx.x == 0) {
        init(&mbarrier, 1);
        arrive_expecting(&mbarrier, sizeof words + sizeof pairs);
    }
    cg::this_cluster().sync();
    asm volatile(
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %2, [%4];\n"
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.u32 [%1], {%2, %3}, [%4];"
        :
        : "r"(address_in(&words[THREADS - 1 - threadIdx.x], next)),
          "r"(address_in(pairs[threadIdx.x], next)), "r"(value), "r"(~value),
          "r"(address_in(&mbarrier, next))
        : "memory");
    if (wait_briefly(&mbarrier, 0)) {
        uint64_t *own = &results[2 * (blockIdx.x * THREADS + threadIdx.x)];
        own[0] = words[threadIdx.x];
        own[1] = pairs[threadIdx.x][0] | (uint64_t)pairs[threadIdx.x][1] << 32;
    }
    cg::this_cluster().sync();
}

static void record_results(const char *name)
{
    static const uint64_t zeros[WORDS] = {0};
    static uint64_t values[WORDS];
    MUST(cudaGetLastError());
    MUST(cudaMemcpyFromSymbol(values, results, sizeof values));
    MUST(cudaMemcpyToSymbol(results, zeros, sizeof zeros));
    Outcome outcome = {name, WORDS, WORDS, 0, 1, NULL, values};
    record_outcome(&outcome);
}

int main(int argc, char **argv)
{
    record_begin(argc, argv);
    unsigned words[4 * THREADS];
    for (int i = 0; i < 4 * THREADS; i++) {
        words[i] = (unsigned)random_bits(0, i);
    }
    MUST(cudaMemcpyToSymbol(input, words, sizeof words));
    phases<<<1, 1>>>();
    record_results("phases");
    copies_that_arrive<<<1, THREADS>>>(false);
    record_results("cp.async holds a phase open");
    copies_that_arrive<<<1, THREADS>>>(true);
    record_results("cp.async arrives");
    registers<<<dim3(3, 2, 2), 1>>>();
    record_results("registers without clusters");
    MUST(launch_clusters(registers, dim3(3, 2, 2), dim3(1), 1));
    record_results("registers in clusters of one");
    MUST(launch_clusters(registers, dim3(4, 6, 4), dim3(2, 2, 2), 1));
    record_results("registers in clusters of eight");
    distributed_memory<<<8, THREADS>>>();
    record_results("distributed shared memory");
    copies_between_blocks<<<8, THREADS>>>();
    record_results("copies between blocks");
    counted_stores<<<8, THREADS>>>();
    record_results("st.async");
    return record_end();
}
