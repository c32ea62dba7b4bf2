/* The transpose of a matrix. A block reads a piece along the input's rows into shared memory, and
 * writes it along the output's. Only bits move, so T is an unsigned integer of the element's size.
 *
 *   rows aligned               transpose_vectors: 16 bytes an instruction
 *   few rows, or few columns   transpose_wide and transpose_tall: a piece spans the short side
 *   anything else              transpose_skewed: it still writes whole sectors
 */
#include "kernels/transpose_thin.cuh"
#include "kernels/transpose_tiled.cuh"

#include <warpwise/transpose.h>

/* Below these sizes too much of a tile is empty, and the kernels for thin matrices are faster. */
enum { TILED_SIDE = 32, SKEWED_ROWS = 128 };

template <typename T>
static ww_status transpose(Launch launch, const T *input, int64_t rows, int64_t columns, T *output)
{
    bool reads_vectors =
        ww_is_aligned(input, VECTOR_BYTES) && columns * sizeof(T) % VECTOR_BYTES == 0;
    bool writes_sectors =
        ww_is_aligned(output, SECTOR_BYTES) && rows * sizeof(T) % SECTOR_BYTES == 0;
    if (reads_vectors && writes_sectors && rows >= TILED_SIDE && columns >= TILED_SIDE) {
        return launch_vectors(launch, input, rows, columns, output);
    }
    if (rows < columns ? rows < SKEWED_ROWS : columns < TILED_SIDE) {
        return launch_thin(launch, input, rows, columns, output);
    }
    return launch_skewed(launch, input, rows, columns, output);
}

ww_status ww_transpose(ww_type type, const void *input, int64_t rows, int64_t columns, void *output,
                       ww_stream stream)
{
    WW_TRY(ww_check_type(__func__, type));
    WW_TRY(ww_check_size(__func__, "rows", rows));
    WW_TRY(ww_check_size(__func__, "columns", columns));
    int64_t count = 0;
    if (__builtin_mul_overflow(rows, columns, &count)) {
        return ww_refuse(__func__, "rows x columns does not fit in 64 bits");
    }
    WW_TRY(ww_check_size(__func__, "rows x columns", count));
    WW_TRY(ww_check_buffer(__func__, "input", input, type, count == 0));
    WW_TRY(ww_check_buffer(__func__, "output", output, type, count == 0));
    if (count == 0) {
        return WW_SUCCESS;
    }
    size_t bytes = (size_t)count * ww_type_bytes(type);
    uintptr_t from = (uintptr_t)input;
    uintptr_t to = (uintptr_t)output;
    if ((from < to ? to - from : from - to) < bytes) {
        return ww_refuse(__func__, "input and output overlap");
    }

    /* A single row lies in memory just as a single column does. */
    if (rows == 1 || columns == 1) {
        return ww_check_cuda(
            __func__, cudaMemcpyAsync(output, input, bytes, cudaMemcpyDeviceToDevice, stream));
    }
    Launch launch = {.operation = __func__, .stream = stream};
    if (type == WW_F32) {
        return transpose(launch, (const uint32_t *)input, rows, columns, (uint32_t *)output);
    }
    return transpose(launch, (const uint16_t *)input, rows, columns, (uint16_t *)output);
}
