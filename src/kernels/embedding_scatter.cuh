/* The gradients of the tables. Sorted, the tokens of one id form a run. The list is cut into
 * chunks, so that no warp has much work however the ids fall. A run that lies within two chunks is
 * added up with the first, and goes straight to its row. A longer one leaves a part for each of its
 * chunks, and those are then joined. */
#pragma once

#include "kernels/embedding_sort.cuh"
#include "kernels/pieces.cuh"
#include "kernels/ptx_beside.cuh"

enum { CHUNK = WARP_LANES / 2, CHUNK_THREADS = 128, CHUNK_WARPS = CHUNK_THREADS / WARP_LANES };
enum { ROWS_IN_FLIGHT = 8, SUM_WARPS = 8, SUM_THREADS = SUM_WARPS * WARP_LANES };
enum { CLEAR_THREADS = 512, MAX_CLEAR_WORDS = 8192 };

typedef struct Scatter {
    const Key *keys;
    int tokens, width;
    int slices; /* of a row, each a piece for every lane of a warp */
    /* A row for each chunk: its part of a long run that began earlier, and of one that begins
     * in it. */
    float *heads, *tails;
    float *grad_table;
    float scale;
    bool accumulate;
} Scatter;

/* Through L2, since join_chunks has not waited for the sort itself. */
__device__ inline unsigned id_at(Scatter scatter, int64_t i)
{
    return i >= 0 && i < scatter.tokens ? id_of(__ldcg(&scatter.keys[i])) : NO_ID;
}

template <int N> __device__ Values<N> old_values(const float *from, bool accumulate)
{
    return accumulate ? widen(load_piece<N>(from)) : Values<N>{};
}

/* What a warp does with the keys of its chunk and of the next. Bit j of each tells of key j. */
typedef struct Duties {
    unsigned adds;
    unsigned ends_row, ends_head, ends_tail; /* where the sum goes after that key */
} Duties;

/* Lane j gives the id of key j. */
__device__ inline Duties duties_for(Scatter scatter, int64_t chunk, unsigned id)
{
    int64_t start = chunk * CHUNK;
    unsigned following = id_at(scatter, start + threadIdx.x + 1);
    unsigned before_previous = id_at(scatter, start - CHUNK - 1);
    unsigned before = id_at(scatter, start - 1);
    unsigned last = __shfl_sync(0xffffffff, id, CHUNK - 1);
    unsigned after = __shfl_sync(0xffffffff, id, CHUNK);
    unsigned after_next = __shfl_sync(0xffffffff, following, 2 * CHUNK - 1);

    bool is_head = id == before;
    bool is_long = is_head ? id == before_previous || id == after : id == after_next;
    bool is_inside = threadIdx.x < CHUNK;
    bool adds = id != NO_ID && (is_long ? is_inside : !is_head && (is_inside || id == last));
    bool ends = adds && (id != following || (is_long && threadIdx.x == CHUNK - 1));
    return {__ballot_sync(0xffffffff, adds), __ballot_sync(0xffffffff, ends && !is_long),
            __ballot_sync(0xffffffff, ends && is_long && is_head),
            __ballot_sync(0xffffffff, ends && is_long && !is_head)};
}

/* A warp takes one slice of one chunk. Here and below, the launch bounds leave the compiler enough
 * registers to keep the loads in flight together. */
template <typename T, int N>
__global__ void __launch_bounds__(CHUNK_THREADS, 5)
    sum_chunks(Scatter scatter, const T *grad_output)
{
    unsigned warp = blockIdx.x * CHUNK_WARPS + threadIdx.y;
    int64_t chunk = warp / scatter.slices;
    int column = (int)(warp % scatter.slices * WARP_LANES + threadIdx.x) * N;
    wait_for_previous_kernel();
    allow_next_kernel(); /* only now, so that join_chunks can rely on the keys */
    int64_t i = chunk * CHUNK + threadIdx.x;
    Key key = i < scatter.tokens ? scatter.keys[i] : LAST_KEY;
    Duties duties = duties_for(scatter, chunk, id_of(key));
    int begin = max(__ffs((int)duties.adds) - 1, 0);
    int end = begin + __popc(duties.adds);
    if (column >= scatter.width) {
        duties = {};
    }

    uint64_t width = (unsigned)scatter.width;
    const T *from = grad_output + column;
    float *table = scatter.grad_table + column;
    Values<N> sum = {};
#pragma unroll 1
    for (int first = begin; first < end; first += ROWS_IN_FLIGHT) {
        Piece<T, N> loaded[ROWS_IN_FLIGHT];
        Values<N> old[ROWS_IN_FLIGHT];
        unsigned ids[ROWS_IN_FLIGHT];
#pragma unroll
        for (int r = 0; r < ROWS_IN_FLIGHT; r++) {
            unsigned token = __shfl_sync(0xffffffff, token_of(key), first + r);
            ids[r] = __shfl_sync(0xffffffff, id_of(key), first + r);
            bool adds = duties.adds >> first & 1 << r;
            bool ends_row = duties.ends_row >> first & 1 << r;
            loaded[r] = adds ? load_piece<N>(&from[token * width]) : Piece<T, N>{};
            old[r] = old_values<N>(&table[ids[r] * width], scatter.accumulate && ends_row);
        }
#pragma unroll
        for (int r = 0; r < ROWS_IN_FLIGHT; r++) {
            sum = add_scaled(sum, widen(loaded[r]), scatter.scale);
            if (duties.ends_row >> first & 1 << r) {
                store_piece(&table[ids[r] * width], add_scaled(old[r], sum));
                sum = {};
            } else if (duties.ends_head >> first & 1 << r) {
                store_piece(&scatter.heads[chunk * width + column], sum);
                sum = {};
            }
        }
    }
    if (duties.ends_tail) {
        store_piece(&scatter.tails[chunk * width + column], sum);
    }
}

/* A block looks through all the ids for its own `words`, and zeroes the rows of those that it does
 * not find. That takes few blocks, and lets it run beside the sort. */
template <int N>
__global__ void __launch_bounds__(CLEAR_THREADS, 1)
    clear_unused_rows(ww_embedding_args args, unsigned words)
{
    __shared__ bool is_used[MAX_CLEAR_WORDS];
    allow_next_kernel();
    unsigned first = blockIdx.x * words;
    words = min(words, (unsigned)args.vocabulary - first);
    for (unsigned word = threadIdx.x; word < words; word += CLEAR_THREADS) {
        is_used[word] = false;
    }
    __syncthreads();
    const int ids_in_flight = 16;
#pragma unroll 1
    for (int start = (int)threadIdx.x; start < args.tokens;
         start += ids_in_flight * CLEAR_THREADS) {
        unsigned found[ids_in_flight];
        for (int i = 0; i < ids_in_flight; i++) {
            int token = min(start + i * CLEAR_THREADS, (int)args.tokens - 1);
            found[i] = (unsigned)args.ids[token] - first;
        }
        for (int i = 0; i < ids_in_flight; i++) {
            if (found[i] < words) {
                is_used[found[i]] = true;
            }
        }
    }
    __syncthreads();
    int lane = (int)threadIdx.x % WARP_LANES;
    for (unsigned word = threadIdx.x / WARP_LANES; word < words;
         word += CLEAR_THREADS / WARP_LANES) {
        float *row = &args.grad_table[(first + word) * args.width];
        int end = is_used[word] ? 0 : (int)args.width;
#pragma unroll 1
        for (int column = lane * N; column < end; column += WARP_LANES * N) {
            store_piece(&row[column], Values<N>{});
        }
    }
    end_after_previous_kernel();
}

/* The block's warps share out `count` rows. Warp 0 gets the sum. */
template <int N, typename T>
__device__ Values<N> sum_rows(const T *first, int64_t stride, int count)
{
    __shared__ Piece<float, N> warp_sums[SUM_WARPS][WARP_LANES];
    int warps = (int)blockDim.y;
    Values<N> sum = {};
#pragma unroll 1
    for (int start = (int)threadIdx.y; start < count; start += warps * ROWS_IN_FLIGHT) {
        Piece<T, N> loaded[ROWS_IN_FLIGHT];
        for (int r = 0; r < ROWS_IN_FLIGHT; r++) {
            int row = start + r * warps;
            loaded[r] = row < count ? load_piece<N>(&first[row * stride]) : Piece<T, N>{};
        }
        for (int r = 0; r < ROWS_IN_FLIGHT; r++) {
            sum = add_scaled(sum, widen(loaded[r]));
        }
    }
    store_piece((float *)&warp_sums[threadIdx.y][threadIdx.x], sum);
    __syncthreads();
#pragma unroll 1
    for (int warp = 1; warp < warps && threadIdx.y == 0; warp++) {
        sum = add_scaled(sum, widen(warp_sums[warp][threadIdx.x]));
    }
    return sum;
}

/* The block adds up one slice of the long run that begins in this chunk. */
template <int N> __device__ void join_run(Scatter scatter, int64_t chunk, int column)
{
    int64_t next = (chunk + 1) * CHUNK;
    unsigned id = id_at(scatter, next);
    int heads = 0;
    /* This barrier also keeps one run's sum_rows apart from the next one's. */
    for (int found = SUM_THREADS; found == SUM_THREADS; heads += found) {
        int64_t later = heads + threadIdx.y * WARP_LANES + threadIdx.x;
        found = __syncthreads_count(id_at(scatter, next + later * CHUNK) == id);
    }
    wait_for_previous_kernel();
    bool is_inside = column < scatter.width;
    bool writes = is_inside && threadIdx.y == 0;
    int64_t place = chunk * scatter.width + column;
    float *to = &scatter.grad_table[(int64_t)id * scatter.width + column];
    Values<N> tail = old_values<N>(&scatter.tails[place], writes);
    Values<N> old = old_values<N>(to, writes && scatter.accumulate);
    Values<N> sum =
        sum_rows<N>(&scatter.heads[place + scatter.width], scatter.width, is_inside ? heads : 0);
    if (writes) {
        store_piece(to, add_scaled(old, add_scaled(tail, sum)));
    }
}

/* Few chunks begin a long run, so a block looks at many, one with each lane. */
template <int N> __global__ void __launch_bounds__(SUM_THREADS, 4) join_chunks(Scatter scatter)
{
    int64_t stride = gridDim.x / scatter.slices;
    int column = (int)(blockIdx.x % scatter.slices * WARP_LANES + threadIdx.x) * N;
    for (int64_t first = blockIdx.x / scatter.slices; first * CHUNK < scatter.tokens;
         first += WARP_LANES * stride) {
        int64_t start = (first + threadIdx.x * stride) * CHUNK;
        unsigned before = id_at(scatter, start - 1);
        unsigned last = id_at(scatter, start + CHUNK - 1);
        unsigned after_next = id_at(scatter, start + 2 * CHUNK);
        bool begins = last != NO_ID && last != before && last == after_next;
        for (unsigned lanes = __ballot_sync(0xffffffff, begins); lanes; lanes &= lanes - 1) {
            join_run<N>(scatter, first + (__ffs((int)lanes) - 1) * stride, column);
        }
    }
    end_after_previous_kernel();
}

/* A block for each slice of each row of the position table. It needs nothing of the sort, and so
 * runs beside it. */
template <typename T, int N>
__global__ void __launch_bounds__(SUM_THREADS, 4) sum_positions(ww_embedding_args args, int slices)
{
    allow_next_kernel();
    int64_t row = blockIdx.x / slices;
    int column = (int)(blockIdx.x % slices * WARP_LANES + threadIdx.x) * N;
    int64_t token = row - args.first_position - (args.device_position ? *args.device_position : 0);
    int count = 0;
    if (token >= 0 && token < min(args.sequence, args.tokens) && column < args.width) {
        count = (int)(args.tokens - 1 - token) / (int)args.sequence + 1;
    }
    bool writes = threadIdx.y == 0 && column < args.width && (count || !args.accumulate);
    float *to = &args.grad_position_table[row * args.width + column];
    Values<N> old = old_values<N>(to, writes && args.accumulate);
    const T *from = (const T *)args.grad_output + token * args.width + column;
    Values<N> sum = sum_rows<N>(from, args.sequence * args.width, count);
    if (writes) {
        store_piece(to, add_scaled(old, sum));
    }
    end_after_previous_kernel();
}
