/* A histogram of bytes. A block counts in shared memory, where each lane of a warp has a copy of
 * every bin in a bank of its own. No data can cause a conflict, so all data run at one speed. */
#include "kernels/clear.cuh"
#include "kernels/units.cuh"

#include <warpwise/histogram.h>

enum {
    BINS = WW_HISTOGRAM_BINS,
    THREADS = 1024,
    BLOCKS_AT_ONCE = 2,
    LOADS_IN_FLIGHT = 2,
    STEP_VECTORS = THREADS * LOADS_IN_FLIGHT,
};

typedef unsigned Copies[BINS][WARP_LANES];

__device__ inline void count_byte(Copies copies, unsigned byte)
{
    atomicAdd(&copies[byte][threadIdx.x % WARP_LANES], 1);
}

__device__ inline void count_vector(Copies copies, Vector<unsigned> vector)
{
    for (int word = 0; word < VECTOR_BYTES / WORD_BYTES; word++) {
        for (int byte = 0; byte < WORD_BYTES; byte++) {
            count_byte(copies, __byte_perm(vector.elements[word], 0, 0x4440 + byte));
        }
    }
}

/* The loads come before the counting, so that all of them are in flight together. */
__device__ inline void count_vectors(Copies copies, const Vector<unsigned> *vectors, int64_t count)
{
    int64_t i = (int64_t)blockIdx.x * STEP_VECTORS + threadIdx.x;
    for (; i + STEP_VECTORS - THREADS < count; i += (int64_t)gridDim.x * STEP_VECTORS) {
        Vector<unsigned> loaded[LOADS_IN_FLIGHT];
        for (int64_t load = 0; load < LOADS_IN_FLIGHT; load++) {
            loaded[load] = vectors[i + load * THREADS];
        }
        for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            count_vector(copies, loaded[load]);
        }
    }
    for (; i < count; i += THREADS) {
        count_vector(copies, vectors[i]);
    }
}

/* Each lane starts at another copy, or all of them would read the same bank. */
__device__ inline unsigned bin_total(const Copies copies, unsigned bin)
{
    unsigned total = 0;
    for (unsigned copy = 0; copy < WARP_LANES; copy++) {
        total += copies[bin][(bin + copy) % WARP_LANES];
    }
    return total;
}

/* `head` bytes come before the first aligned vector. Block 0 takes them, and the last few. */
template <typename Count>
__global__ void __launch_bounds__(THREADS)
    histogram_blocks(const uint8_t *input, int64_t count, int head, Count *bins)
{
    __shared__ Copies copies;
    for (unsigned bin = threadIdx.x / WARP_LANES; bin < BINS; bin += THREADS / WARP_LANES) {
        copies[bin][threadIdx.x % WARP_LANES] = 0;
    }
    __syncthreads();

    int64_t vector_count = (count - head) / VECTOR_BYTES;
    count_vectors(copies, (const Vector<unsigned> *)(input + head), vector_count);
    int64_t in_tail = head + vector_count * VECTOR_BYTES + threadIdx.x;
    if (blockIdx.x == 0 && (int)threadIdx.x < head) {
        count_byte(copies, input[threadIdx.x]);
    }
    if (blockIdx.x == 0 && in_tail < count) {
        count_byte(copies, input[in_tail]);
    }
    __syncthreads();

    if (threadIdx.x < BINS) {
        Count total = bin_total(copies, threadIdx.x);
        if (gridDim.x == 1) {
            bins[threadIdx.x] = total;
        } else if (total) {
            wait_for_previous_kernel(); /* which clears the bins */
            atomicAdd(&bins[threadIdx.x], total);
        }
    }
}

/* Enough to fill the card, and to keep each block's counts within 32 bits. */
static int64_t blocks_for_bytes(int64_t count)
{
    int64_t steps = ww_ceil_div(count, STEP_VECTORS * VECTOR_BYTES);
    if (steps <= 1) {
        return 1;
    }
    int64_t blocks = ww_current_device().multiprocessors * BLOCKS_AT_ONCE + (count >> 31);
    return ww_ceil_div(steps, ww_ceil_div(steps, blocks));
}

template <typename Count>
static ww_status histogram_of(const char *operation, const uint8_t *input, int64_t count,
                              Count *bins, ww_stream stream)
{
    WW_TRY(ww_check_size(operation, "count", count));
    WW_TRY(ww_check_pointer(operation, "input", input, 1, count == 0));
    WW_TRY(ww_check_pointer(operation, "bins", bins, sizeof(Count), false));
    int64_t to_boundary = (int64_t)(-(uintptr_t)input % VECTOR_BYTES);
    int head = (int)(to_boundary < count ? to_boundary : count);
    int64_t blocks = blocks_for_bytes(count);
    if (blocks > 1) {
        WW_TRY(launch_clear(operation, bins, BINS, stream));
    }
    Launch launch = {operation, (unsigned)blocks, THREADS, 0, stream, blocks > 1};
    return launch_kernel(launch, histogram_blocks<Count>, input, count, head, bins);
}

ww_status ww_histogram(const uint8_t *input, int64_t count, uint64_t *bins, ww_stream stream)
{
    return histogram_of(__func__, input, count, (unsigned long long *)bins, stream);
}

ww_status ww_histogram_u32(const uint8_t *input, int64_t count, uint32_t *bins, ww_stream stream)
{
    if (count > UINT32_MAX) {
        return ww_refuse(__func__, "count is %lld, which 32-bit bins cannot hold: use ww_histogram",
                         (long long)count);
    }
    return histogram_of(__func__, input, count, bins, stream);
}
