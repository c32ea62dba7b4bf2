/* Pooling's kernels. A thread has one vector of channels: forward of one output pixel, and backward
 * of a patch of input pixels, into which it gathers from every window that touches the patch. */
#pragma once

#include "kernels/divisor.cuh"
#include "kernels/pooling_indices.cuh"

#include <math.h>

enum {
    THREADS = 128,
    LOADS_IN_FLIGHT = 4,
    PATCH = 2, /* pixels on each side, which share the loads of a window's gradient and index */
};

typedef struct Axis {
    int size, pooled; /* of the input and of the output */
    int window, padding;
    Divisor stride;
    Divisor places; /* that threads take along it: output pixels, or patches */
} Axis;

typedef struct Pooling {
    Axis down, across;
    int channels;
    Divisor vectors; /* in a pixel; the last may be short */
    int64_t threads;
    Indices indices;
    bool excludes_padding;
} Pooling;

typedef struct Place {
    int64_t image;
    int y, x, vector;
} Place;

typedef struct Span {
    int first, end;
} Span;

__device__ inline int64_t thread_number(void)
{
    return (int64_t)blockIdx.x * THREADS + threadIdx.x;
}

__device__ inline Place place_of(const Pooling &pooling, int64_t thread)
{
    Division pixel = divide(thread, pooling.vectors);
    Division row = divide(pixel.quotient, pooling.across.places);
    Division image = divide(row.quotient, pooling.down.places);
    return {image.quotient, image.remainder, row.remainder, pixel.remainder};
}

__device__ inline int64_t output_pixel(const Pooling &pooling, Place window)
{
    return (window.image * pooling.down.pooled + window.y) * pooling.across.pooled + window.x;
}

__device__ inline int64_t slot_of(const Pooling &pooling, Place window)
{
    return output_pixel(pooling, window) * pooling.vectors.value + window.vector;
}

template <typename T> __device__ Floats<T> times(Floats<T> values, float factor)
{
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        values.elements[i] *= factor;
    }
    return values;
}

/* Negative if the window starts in the padding. */
__device__ inline int window_start(const Axis &axis, int window)
{
    return window * (int)axis.stride.value - axis.padding;
}

/* The part of a window that lies in the image, which is never empty. */
__device__ inline Span window_span(const Axis &axis, int window)
{
    int start = window_start(axis, window);
    return {max(start, 0), min(start + axis.window, axis.size)};
}

__device__ inline float share_of_a_cell(const Pooling &pooling, int y, int x)
{
    Span rows = window_span(pooling.down, y);
    Span columns = window_span(pooling.across, x);
    int inside = (rows.end - rows.first) * (columns.end - columns.first);
    int whole = pooling.down.window * pooling.across.window;
    return 1.0f / (float)(pooling.excludes_padding ? inside : whole);
}

/* Goes through the cells of a window that lie in the image, in reading order. */
template <typename T> struct Cursor {
    const T *address;
    int cell;
    int columns, left_in_row;
};

template <typename T> __device__ void step(const Pooling &pooling, Cursor<T> *cursor)
{
    int pixels = 1;
    cursor->cell++;
    if (--cursor->left_in_row == 0) {
        cursor->left_in_row = cursor->columns;
        cursor->cell += pooling.across.window - cursor->columns;
        pixels += pooling.across.size - cursor->columns;
    }
    cursor->address += (int64_t)pixels * pooling.channels;
}

/* Each element may come from a cell of its own. */
template <typename T, bool IS_MAX>
__device__ void take_cells(Floats<T> values, Winners<T> from, Floats<T> *result,
                           Winners<T> *winners)
{
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        float value = values.elements[i];
        if (!IS_MAX) {
            result->elements[i] += value;
        } else if (value > result->elements[i] || isnan(value)) {
            result->elements[i] = value;
            winners->cells[i] = from.cells[i];
        }
    }
}

template <typename T, bool IS_MAX>
__device__ void take_cell(Floats<T> values, int cell, Floats<T> *result, Winners<T> *winners)
{
    Winners<T> from;
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        from.cells[i] = cell;
    }
    take_cells<T, IS_MAX>(values, from, result, winners);
}

/* What a thread keeps of the cells that it has seen. */
template <typename T> struct Pooled {
    Floats<T> result;
    Winners<T> winners;
};

/* Takes these of a window's rows. There is at least one. */
template <typename T, bool IS_MAX>
__device__ Pooled<T> pool_rows(const Pooling &pooling, const T *input, Place place, Span rows)
{
    const Axis &down = pooling.down;
    const Axis &across = pooling.across;
    int channel = place.vector * VECTOR_ELEMENTS<T>;
    Span columns = window_span(across, place.x);
    int64_t corner = (place.image * down.size + rows.first) * across.size + columns.first;
    int first_cell = (rows.first - window_start(down, place.y)) * across.window +
                     (columns.first - window_start(across, place.x));
    int width = columns.end - columns.first;
    Cursor<T> cursor = {input + corner * pooling.channels + channel, first_cell, width, width};

    Floats<T> result;
    Winners<T> winners;
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        result.elements[i] = IS_MAX ? -INFINITY : 0;
        winners.cells[i] = first_cell;
    }
#pragma unroll 1
    for (int left = (rows.end - rows.first) * width; left > 0; left -= LOADS_IN_FLIGHT) {
        Packed<T> loaded[LOADS_IN_FLIGHT];
        int cells[LOADS_IN_FLIGHT];
#pragma unroll
        for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            if (load < left) {
                loaded[load] = load_up_to(cursor.address, pooling.channels - channel);
            }
            cells[load] = cursor.cell;
            step(pooling, &cursor);
        }
#pragma unroll
        for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            if (load < left) {
                take_cell<T, IS_MAX>(unpack(loaded[load]), cells[load], &result, &winners);
            }
        }
    }
    return {result, winners};
}

template <typename T, bool IS_MAX>
__device__ void store_pooled(const Pooling &pooling, T *output, int64_t slot, Place place,
                             Pooled<T> pooled)
{
    int channel = place.vector * VECTOR_ELEMENTS<T>;
    if (!IS_MAX) {
        pooled.result = times(pooled.result, share_of_a_cell(pooling, place.y, place.x));
    } else if (pooling.indices.slots) {
        store_winners(pooling.indices, slot, pooled.winners);
    }
    store_up_to(output + output_pixel(pooling, place) * pooling.channels + channel,
                pooling.channels - channel, pack(pooled.result));
}

template <typename T, bool IS_MAX>
__global__ void __launch_bounds__(THREADS) pool(Pooling pooling, const T *input, T *output)
{
    if (thread_number() < pooling.threads) {
        Place place = place_of(pooling, thread_number());
        Span rows = window_span(pooling.down, place.y);
        store_pooled<T, IS_MAX>(pooling, output, thread_number(), place,
                                pool_rows<T, IS_MAX>(pooling, input, place, rows));
    }
}

/* For large windows that are too few to fill the card. A block has one vector of the output, and
 * each thread a band of the window's rows. They are merged in order, so the same cell wins. */
template <typename T, bool IS_MAX>
__global__ void __launch_bounds__(THREADS) pool_in_bands(Pooling pooling, const T *input, T *output)
{
    __shared__ Pooled<T> bands[THREADS];
    Place place = place_of(pooling, blockIdx.x);
    Span rows = window_span(pooling.down, place.y);
    int height = (rows.end - rows.first + THREADS - 1) / THREADS;
    int top = rows.first + (int)threadIdx.x * height;
    if (top < rows.end) {
        Span band = {top, min(top + height, rows.end)};
        bands[threadIdx.x] = pool_rows<T, IS_MAX>(pooling, input, place, band);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        Pooled<T> all = bands[0];
        for (int band = 1; rows.first + band * height < rows.end; band++) {
            take_cells<T, IS_MAX>(bands[band].result, bands[band].winners, &all.result,
                                  &all.winners);
        }
        store_pooled<T, IS_MAX>(pooling, output, blockIdx.x, place, all);
    }
}

/* Where a patch starts in the input, and how far on each of its pixels is. */
template <typename T> __device__ int64_t corner_of(const Pooling &pooling, Place patch)
{
    int64_t row = patch.image * pooling.down.size + patch.y * PATCH;
    int64_t pixel = row * pooling.across.size + patch.x * PATCH;
    return pixel * pooling.channels + patch.vector * VECTOR_ELEMENTS<T>;
}

__device__ inline int64_t cell_offset(const Pooling &pooling, int cell)
{
    return (int64_t)(cell / PATCH * pooling.across.size + cell % PATCH) * pooling.channels;
}

__device__ inline bool is_in_image(const Pooling &pooling, Place patch, int cell)
{
    return patch.y * PATCH + cell / PATCH < pooling.down.size &&
           patch.x * PATCH + cell % PATCH < pooling.across.size;
}

/* A backward pass is mostly stores, and a pixel that is out of line is often so by half a vector.
 */
template <typename T> __device__ void store_widely(T *to, int count, Packed<T> packed)
{
    const int half = VECTOR_ELEMENTS<T> / 2;
    if (is_whole_vector(to, count)) {
        store_vector(to, packed);
    } else if ((uintptr_t)to % sizeof(uint2) == 0 && count % half == 0) {
        *(uint2 *)to = make_uint2(packed.words[0], packed.words[1]);
        if (count > half) {
            *(uint2 *)(to + half) = make_uint2(packed.words[2], packed.words[3]);
        }
    } else {
        store_elements(to, count, packed);
    }
}

/* The windows that touch a patch which starts at this pixel. */
__device__ inline Span windows_over(const Axis &axis, int pixel)
{
    int padded = pixel + axis.padding;
    int past_the_first = max(padded - axis.window + (int)axis.stride.value, 0);
    int last = (int)divide(padded + PATCH - 1, axis.stride).quotient;
    return {(int)divide(past_the_first, axis.stride).quotient, min(last + 1, axis.pooled)};
}

/* Adds what one window owes to a patch, whose first pixel is at that row and column of the window.
 */
template <typename T, bool IS_MAX>
__device__ void pay_patch(const Pooling &pooling, int first_row, int first_column,
                          Floats<T> gradient, Winners<T> winners, Floats<T> *sums)
{
#pragma unroll
    for (int pixel = 0; pixel < PATCH * PATCH; pixel++) {
        unsigned row = first_row + pixel / PATCH; /* a negative one becomes huge */
        unsigned column = first_column + pixel % PATCH;
        if (row < (unsigned)pooling.down.window && column < (unsigned)pooling.across.window) {
            int cell = (int)(row * pooling.across.window + column);
            for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
                if (!IS_MAX || winners.cells[i] == cell) {
                    sums[pixel].elements[i] += gradient.elements[i];
                }
            }
        }
    }
}

template <typename T, bool IS_MAX>
__global__ void __launch_bounds__(THREADS, 6)
    gather_gradients(Pooling pooling, const T *grad_output, T *grad_input)
{
    if (thread_number() >= pooling.threads) {
        return;
    }
    const Axis &down = pooling.down;
    const Axis &across = pooling.across;
    Place place = place_of(pooling, thread_number());
    int channel = place.vector * VECTOR_ELEMENTS<T>;
    int top = place.y * PATCH;
    int left = place.x * PATCH;
    Span rows = windows_over(down, top);
    Span columns = windows_over(across, left);

    Floats<T> sums[PATCH * PATCH] = {};
#pragma unroll 1
    for (int y = rows.first; y < rows.end; y++) {
#pragma unroll 1
        for (int x = columns.first; x < columns.end; x++) {
            Place window = {place.image, y, x, place.vector};
            const T *from = grad_output + output_pixel(pooling, window) * pooling.channels;
            Packed<T> loaded = load_up_to(from + channel, pooling.channels - channel);
            Winners<T> winners = {};
            if (IS_MAX) {
                winners = load_winners<T>(pooling.indices, slot_of(pooling, window));
            }
            Floats<T> gradient = times(unpack(loaded), IS_MAX ? 1 : share_of_a_cell(pooling, y, x));
            pay_patch<T, IS_MAX>(pooling, top - window_start(down, y),
                                 left - window_start(across, x), gradient, winners, sums);
        }
    }

    T *corner = grad_input + corner_of<T>(pooling, place);
#pragma unroll
    for (int cell = 0; cell < PATCH * PATCH; cell++) {
        if (is_in_image(pooling, place, cell)) {
            store_widely(corner + cell_offset(pooling, cell), pooling.channels - channel,
                         pack(sums[cell]));
        }
    }
}
