/* Running totals in one pass. A block holds a tile in shared memory, scans it, and adds the
 * total of the earlier tiles (see scan_tree.cuh) as it stores it. */
#include "kernels/clear.cuh"
#include "kernels/scan_tree.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <warpwise/scan.h>

/* A block loads nothing while it waits for earlier tiles. So the tiles fill all of the shared
 * memory, and a multiprocessor's other blocks keep the memory busy. */
enum {
    THREADS = 256,
    THREAD_VECTORS = 6,
    WARPS = THREADS / WARP_LANES,
    WARP_VECTORS = WARP_LANES * THREAD_VECTORS,
    TILE_VECTORS = THREADS * THREAD_VECTORS,
    PREFETCH_BYTES = 16 * 1024, /* how far ahead, for each multiprocessor */
};

/* Tiles start at a cache line of the output, so the first one may start before element 0. */
template <typename T> struct Arrays {
    const T *input;
    T *output;
    int64_t count;
    int lead;              /* the cells of the first tile that come before element 0 */
    int prefetch_distance; /* in elements */
    bool is_input_aligned;
};

template <typename T> constexpr int WIDTH = sizeof(Vector<T>) / sizeof(T);

/* Every tile waits for the slowest load of those before it. So each block has L2 fetch a later
 * tile, whose loads are then all quick. */
template <typename T> __device__ void prefetch_later_tile(Arrays<T> arrays)
{
    const int line_elements = LINE_BYTES / sizeof(T);
    int64_t first = (int64_t)blockIdx.x * TILE_VECTORS * WIDTH<T> + arrays.prefetch_distance;
    int within = (int)threadIdx.x * line_elements;
    if (within < TILE_VECTORS * WIDTH<T> && first + within < arrays.count) {
        prefetch_to_l2(&arrays.input[first + within]);
    }
}

/* A warp brings in its part of the tile, which starts at element `first`. Zeros pad the ends. */
template <typename T>
__device__ void load_part(Arrays<T> arrays, int64_t first, bool is_whole, Vector<T> *part)
{
    int lane = (int)threadIdx.x % WARP_LANES;
    if (is_whole && arrays.is_input_aligned) {
        const Vector<T> *vectors = (const Vector<T> *)&arrays.input[first];
        for (int v = 0; v < THREAD_VECTORS; v++) {
            copy_to_shared(&part[v * WARP_LANES + lane], &vectors[v * WARP_LANES + lane]);
        }
        wait_for_copies();
        return;
    }
    /* Counted from the part's start, the bounds fit 32 bits. */
    int begin = (int)max(-first, (int64_t)0);
    int end = (int)min(arrays.count - first, (int64_t)INT32_MAX);
#pragma unroll 24
    for (int step = 0; step < THREAD_VECTORS * WIDTH<T>; step++) {
        int i = step * WARP_LANES + lane;
        ((T *)part)[i] = i >= begin && i < end ? arrays.input[first + i] : T(0);
    }
    __syncwarp();
}

template <typename T>
__device__ void store_vector(Arrays<T> arrays, int64_t start, bool is_whole, Vector<T> vector)
{
    if (is_whole || (start >= 0 && start + WIDTH<T> <= arrays.count)) {
        store_global_bytes(&arrays.output[start], vector);
        return;
    }
#pragma unroll
    for (int e = 0; e < WIDTH<T>; e++) {
        if (start + e >= 0 && start + e < arrays.count) {
            arrays.output[start + e] = vector.elements[e];
        }
    }
}

/* Returns the total of the lanes before this one, and adds the whole warp's to `running`. */
template <typename Total> __device__ Total total_before_lane(Total value, Total *running)
{
    Total through = warp_scan(value);
    Total before = __shfl_up_sync(0xffffffff, through, 1);
    before = *running + (threadIdx.x % WARP_LANES ? before : Total(0));
    *running += __shfl_sync(0xffffffff, through, WARP_LANES - 1);
    return before;
}

template <typename Total, typename T>
__device__ Vector<T> scan_vector(Vector<T> vector, Total before, ww_scan_kind kind)
{
    Total within = 0;
#pragma unroll
    for (int e = 0; e < WIDTH<T>; e++) {
        Total through = within + (Total)vector.elements[e];
        vector.elements[e] = (T)(before + (kind == WW_INCLUSIVE ? through : within));
        within = through;
    }
    return vector;
}

template <typename T, typename Total>
__global__ void __launch_bounds__(THREADS)
    scan_tiles(Arrays<T> arrays, ww_scan_kind kind, Node *tree)
{
    __shared__ Vector<T> tile[WARPS][WARP_VECTORS];
    __shared__ Total warp_totals[WARPS];
    const int warp_elements = WARP_VECTORS * WIDTH<T>;
    unsigned warp = threadIdx.x / WARP_LANES;
    unsigned lane = threadIdx.x % WARP_LANES;
    int64_t first = ((int64_t)blockIdx.x * WARPS + warp) * warp_elements - arrays.lead;
    bool is_whole = first >= 0 && first + warp_elements <= arrays.count;

    prefetch_later_tile(arrays);
    load_part(arrays, first, is_whole, tile[warp]);
    Total sum = 0;
    for (int v = 0; v < THREAD_VECTORS; v++) {
        sum += vector_sum<Total>(tile[warp][v * WARP_LANES + lane]);
    }
    sum = warp_sum(sum);
    if (lane == 0) {
        warp_totals[warp] = sum;
    }
    __syncthreads();

    Total before_warp = 0;
    Total tile_total = 0;
    for (unsigned other = 0; other < WARPS; other++) {
        before_warp = other == warp ? tile_total : before_warp;
        tile_total += warp_totals[other];
    }
    Total before_tile = 0;
    if (gridDim.x > 1) {
        wait_for_previous_kernel(); /* which clears the tree */
        before_tile = total_before_tile(tree, tile_total);
    }
    for (int v = 0; v < THREAD_VECTORS; v++) {
        unsigned place = v * WARP_LANES + lane;
        Vector<T> vector = tile[warp][place];
        Total before = total_before_lane(vector_sum<Total>(vector), &before_warp);
        store_vector(arrays, first + place * WIDTH<T>, is_whole,
                     scan_vector(vector, before_tile + before, kind));
    }
}

template <typename T> static int64_t tiles_for(int64_t cells)
{
    return ww_ceil_div(cells, TILE_VECTORS * WIDTH<T>);
}

/* Counted for the widest type and the longest lead, with room to align the nodes. */
size_t ww_scan_workspace_bytes(int64_t count)
{
    if (ww_check_size(__func__, "count", count) != WW_SUCCESS) {
        return 0;
    }
    int64_t tiles = tiles_for<float>(count + LINE_BYTES / sizeof(float) - 1);
    return tiles > 1 ? (size_t)(level_start(tiles, MAX_LEVELS) + 1) * sizeof(Node) : 0;
}

template <typename T, typename Total>
static ww_status scan_of(const char *operation, ww_scan_kind kind, const void *input, void *output,
                         int64_t count, void *workspace, size_t workspace_bytes, ww_stream stream)
{
    if (kind != WW_INCLUSIVE && kind != WW_EXCLUSIVE) {
        return ww_refuse(operation, "kind is %d, which is no ww_scan_kind", (int)kind);
    }
    WW_TRY(ww_check_size(operation, "count", count));
    WW_TRY(ww_check_pointer(operation, "input", input, sizeof(T), count == 0));
    WW_TRY(ww_check_pointer(operation, "output", output, sizeof(T), count == 0));
    WW_TRY(
        ww_check_workspace(operation, workspace, workspace_bytes, ww_scan_workspace_bytes(count)));
    uintptr_t from = (uintptr_t)input;
    uintptr_t to = (uintptr_t)output;
    if (from != to && (from < to ? to - from : from - to) < (size_t)count * sizeof(T)) {
        return ww_refuse(operation, "output overlaps input, and is not the same array");
    }
    if (count == 0) {
        return WW_SUCCESS;
    }

    int prefetch_bytes = PREFETCH_BYTES * ww_current_device().multiprocessors;
    Arrays<T> arrays = {(const T *)input,
                        (T *)output,
                        count,
                        (int)(to % LINE_BYTES / sizeof(T)),
                        prefetch_bytes / (int)sizeof(T),
                        (to - from) % VECTOR_BYTES == 0};
    int64_t tiles = tiles_for<T>(arrays.lead + count);
    Node *tree = (Node *)((uintptr_t)workspace + -(uintptr_t)workspace % sizeof(Node));
    if (tiles > 1) {
        WW_TRY(launch_clear(operation, tree, level_start(tiles, MAX_LEVELS), stream));
    }
    Launch launch = {operation, (unsigned)tiles, THREADS, 0, stream, tiles > 1};
    return launch_kernel(launch, scan_tiles<T, Total>, arrays, kind, tree);
}

ww_status ww_scan(ww_type type, ww_scan_kind kind, const void *input, void *output, int64_t count,
                  void *workspace, size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(ww_check_type(__func__, type));
    auto scan = scan_of<float, float>;
    if (type == WW_F16) {
        scan = scan_of<__half, float>;
    } else if (type == WW_BF16) {
        scan = scan_of<__nv_bfloat16, float>;
    }
    return scan(__func__, kind, input, output, count, workspace, workspace_bytes, stream);
}

ww_status ww_scan_i32(ww_scan_kind kind, const int32_t *input, int32_t *output, int64_t count,
                      void *workspace, size_t workspace_bytes, ww_stream stream)
{
    return scan_of<unsigned, unsigned>(__func__, kind, input, output, count, workspace,
                                       workspace_bytes, stream);
}
