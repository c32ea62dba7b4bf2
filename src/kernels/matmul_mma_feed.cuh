/* How the threads of the mma.sync product bring slabs to shared memory. */
#pragma once

#include "kernels/matmul_tensor.cuh"

/* An operand in global memory. The strides are in bytes. */
typedef struct Source {
    const char *data;
    int64_t stride, batch_stride;
    int outer; /* m or n */
    bool is_aligned;
} Source;

/* A thread's place in an operand: one piece of a row, and the same in rows further down. */
typedef struct Cursor {
    const char *next;
    int64_t stride;
    int rows_left, bytes_left; /* from that piece to the ends of the unit's part of the matrix */
    bool is_aligned;
} Cursor;

template <bool ALONG_K>
__device__ Cursor start_cursor(Source source, Unit unit, int first_outer, int outer_size,
                               int element_bytes)
{
    int row = (int)threadIdx.x / 8;
    int byte = (int)threadIdx.x % 8 * VECTOR_BYTES;
    int outer_left = min(source.outer - first_outer, outer_size);
    int64_t first_row = ALONG_K ? first_outer : unit.first_k;
    int64_t first_column = ALONG_K ? unit.first_k : first_outer;
    const char *corner = source.data + unit.batch * source.batch_stride +
                         first_row * source.stride + first_column * element_bytes;
    return {corner + row * source.stride + byte, source.stride,
            (ALONG_K ? outer_left : unit.depth) - row,
            (ALONG_K ? unit.depth : outer_left) * element_bytes - byte, source.is_aligned};
}

/* For an address that is no multiple of 16. What lies beyond `bytes` reads as zero. */
__device__ inline uint4 gather_piece(const char *from, int bytes)
{
    unsigned words[4] = {};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        unsigned half = 2 * i < bytes ? ((const uint16_t *)from)[i] : 0;
        words[i / 2] |= half << (i % 2 * 16);
    }
    return make_uint4(words[0], words[1], words[2], words[3]);
}

/* What lies beyond `bytes` becomes zeros. */
__device__ inline void copy_piece(uint4 *to, const char *from, int bytes)
{
#if __CUDA_ARCH__ >= 800
    copy_some_to_shared(to, from, bytes);
#else
    *to = bytes == VECTOR_BYTES ? *(const uint4 *)from : gather_piece(from, bytes);
#endif
}

/* One of the copies that a thread makes for a slab, counted from the cursor. */
typedef struct Copy {
    int to, down, across;
} Copy;

template <int THREADS, bool ALONG_K> __device__ Copy copy_at(int number)
{
    int row = number * (THREADS / 8);
    return {row * SLAB_BYTES / VECTOR_BYTES, ALONG_K ? row : row % PANEL_ROWS,
            ALONG_K ? 0 : row / PANEL_ROWS * SLAB_BYTES};
}

__device__ inline int bytes_of(Copy copy, const Cursor &cursor)
{
    int bytes = max(min(cursor.bytes_left - copy.across, (int)VECTOR_BYTES), 0);
    return copy.down < cursor.rows_left ? bytes : 0;
}

__device__ inline const char *address_of(Copy copy, const Cursor &cursor)
{
    return cursor.next + copy.down * cursor.stride + copy.across;
}

/* Only a kernel that TAKES_UNALIGNED may be given such rows. */
template <int THREADS, bool TAKES_UNALIGNED, bool ALONG_K, int PANELS>
__device__ void copy_slab(Cursor &cursor, Panel (&panels)[PANELS])
{
    const int copies = PANELS * PANEL_BYTES / VECTOR_BYTES / THREADS;
    uint4 *own = &panels[0].pieces[threadIdx.x / 8][(threadIdx.x ^ threadIdx.x / 8) % 8];
    /* An allocation may end inside a piece of the last row. cp.async reads only the bytes that it
     * is told to, but compute-sanitizer counts all 16. */
    Copy last = copy_at<THREADS, ALONG_K>(copies - 1);
    bool has_last_piece = cursor.bytes_left % VECTOR_BYTES != 0 &&
                          cursor.rows_left <= last.down + 1 &&
                          (unsigned)cursor.bytes_left < last.across + VECTOR_BYTES;
    if (TAKES_UNALIGNED && !cursor.is_aligned) {
#pragma unroll
        for (int number = 0; number < copies; number++) {
            Copy copy = copy_at<THREADS, ALONG_K>(number);
            own[copy.to] = gather_piece(address_of(copy, cursor), bytes_of(copy, cursor));
        }
    } else if (last.down < cursor.rows_left && last.across + VECTOR_BYTES <= cursor.bytes_left) {
#pragma unroll
        for (int number = 0; number < copies; number++) {
            Copy copy = copy_at<THREADS, ALONG_K>(number);
            copy_to_shared((Vector<char> *)&own[copy.to],
                           (const Vector<char> *)address_of(copy, cursor));
        }
    } else if (!has_last_piece) {
#pragma unroll
        for (int number = 0; number < copies; number++) {
            Copy copy = copy_at<THREADS, ALONG_K>(number);
            copy_piece(&own[copy.to], address_of(copy, cursor), bytes_of(copy, cursor));
        }
    } else {
#pragma unroll 1
        for (int number = 0; number < copies; number++) {
            Copy copy = copy_at<THREADS, ALONG_K>(number);
            if (copy.down == cursor.rows_left - 1) {
                own[copy.to] = gather_piece(address_of(copy, cursor), bytes_of(copy, cursor));
            } else {
                copy_piece(&own[copy.to], address_of(copy, cursor), bytes_of(copy, cursor));
            }
        }
    }
    cursor.next += ALONG_K ? SLAB_BYTES : PANEL_ROWS * cursor.stride;
    cursor.bytes_left -= ALONG_K ? SLAB_BYTES : 0;
    cursor.rows_left -= ALONG_K ? 0 : PANEL_ROWS;
}
