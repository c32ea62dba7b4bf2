/* Batch norm with a 2 x 2 max pooling after it. The normalised image is never stored, and nor are
 * the winners: the backward pass reads the input anyway, and finds them again.
 *
 * Here a line of the walk is a window, and its columns are the channels. An odd last row or column
 * makes windows that are not whole. They have no output, but their inputs still have gradients, by
 * way of the statistics. */
#pragma once

#include "kernels/batch_norm_kernels.cuh"
#include "kernels/divisor.cuh"

enum { WINDOW_CELLS = 4 };

typedef struct Windows {
    int64_t count;
    Divisor down, across; /* in one image */
} Windows;

template <typename T> struct Window {
    int64_t corner_offset, pooled_offset;
    bool has_lower, has_right;
    Packed<T> cells[WINDOW_CELLS], upstream; /* zero where they do not exist */

    __device__ bool has_cell(int cell) const
    {
        return (cell / 2 == 0 || has_lower) && (cell % 2 == 0 || has_right);
    }

    __device__ bool is_whole() const
    {
        return has_lower && has_right;
    }

    __device__ int64_t offset_of(const ww_batch_norm_args &args, int cell) const
    {
        return corner_offset + (cell / 2 * args.image_width + cell % 2) * args.channels;
    }
};

template <typename T>
__device__ Packed<T> load_channels(const Walk &walk, const void *data, int64_t offset)
{
    const T *from = (const T *)data + offset;
    return walk.is_aligned ? load_vector(from)
                           : load_elements(from, walk.columns - first_column<T>(), 0);
}

template <typename T>
__device__ void store_channels(const Walk &walk, void *data, int64_t offset, Floats<T> values)
{
    store_up_to((T *)data + offset, walk.columns - first_column<T>(), pack(values));
}

template <typename T, bool IS_BACKWARD>
__device__ Window<T> load_window(const Walk &walk, const Windows &windows,
                                 const ww_batch_norm_args &args, int64_t number)
{
    int height = (int)args.image_height;
    int width = (int)args.image_width;
    Division x = divide(number, windows.across);
    Division y = divide(x.quotient, windows.down);
    int64_t corner = (y.quotient * height + 2 * y.remainder) * width + 2 * x.remainder;
    int64_t pooled = (y.quotient * (height / 2) + y.remainder) * (width / 2) + x.remainder;
    Window<T> window = {.corner_offset = corner * walk.columns + first_column<T>(),
                        .pooled_offset = pooled * walk.columns + first_column<T>(),
                        .has_lower = 2 * y.remainder + 1 < height,
                        .has_right = 2 * x.remainder + 1 < width};
#pragma unroll
    for (int cell = 0; cell < WINDOW_CELLS; cell++) {
        if (window.has_cell(cell)) {
            window.cells[cell] = load_channels<T>(walk, args.input, window.offset_of(args, cell));
        }
    }
    if (IS_BACKWARD && window.is_whole()) {
        window.upstream = load_channels<T>(walk, args.grad_output, window.pooled_offset);
    }
    return window;
}

/* A thread has few windows, so it would spend most of its time waiting for them. Each is therefore
 * loaded a turn ahead, and the first while the block looks up its channels. */
template <typename T, bool IS_BACKWARD, typename LookUp, typename Visit>
__device__ void walk_windows(const Walk &walk, const Windows &windows,
                             const ww_batch_norm_args &args, LookUp look_up, Visit visit)
{
    int64_t part = walk.starts_at_the_end ? gridDim.y - 1 - blockIdx.y : blockIdx.y;
    int64_t number = part * walk.part_lines + threadIdx.y;
    int64_t end =
        first_column<T>() < walk.columns ? min((part + 1) * walk.part_lines, windows.count) : 0;
    wait_for_previous_kernel();
    allow_next_kernel();
    Window<T> next = {};
    if (number < end) {
        next = load_window<T, IS_BACKWARD>(walk, windows, args, number);
    }
    look_up();
#pragma unroll 1
    while (number < end) {
        Window<T> window = next;
        number += blockDim.y;
        if (number < end) {
            next = load_window<T, IS_BACKWARD>(walk, windows, args, number);
        }
        visit(window);
    }
}

template <typename T> __device__ float input_at(const Window<T> &window, int cell, int element)
{
    return unpack(window.cells[cell]).elements[element];
}

typedef struct Winner {
    int cell;
    float input, before_relu;
} Winner;

/* The ReLU can be left for afterwards. It changes the winner only where that gets no gradient. */
template <typename T>
__device__ Winner winner_of(const Window<T> &window, int element, const Channel &channel)
{
    Winner winner = {};
#pragma unroll
    for (int cell = 0; cell < WINDOW_CELLS; cell++) {
        float x = input_at(window, cell, element);
        float y = before_relu(channel, x);
        if (cell == 0 || y > winner.before_relu || isnan(y)) {
            winner = {cell, x, y};
        }
    }
    return winner;
}

template <typename T>
__global__ void __launch_bounds__(THREADS, 2)
    normalize_and_pool(Walk walk, Windows windows, ww_batch_norm_args args)
{
    Channel channels[VECTOR_ELEMENTS<T>];
    auto look_up = [&] { look_up_layer<T>(walk, args, channels); };
    walk_windows<T, false>(walk, windows, args, look_up, [&](const Window<T> &window) {
        Floats<T> values;
#pragma unroll
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float y = winner_of(window, i, channels[i]).before_relu;
            values.elements[i] = args.relu && y < 0 ? 0 : y;
        }
        if (window.is_whole()) {
            store_channels(walk, args.output, window.pooled_offset, values);
        }
    });
}

template <typename T>
__global__ void __launch_bounds__(THREADS, 2)
    sum_pooled_gradients(Walk walk, Windows windows, ww_batch_norm_args args, Sums *partials)
{
    Channel channels[VECTOR_ELEMENTS<T>];
    Sums sums[VECTOR_ELEMENTS<T>] = {};
    auto look_up = [&] { look_up_layer<T>(walk, args, channels); };
    walk_windows<T, true>(walk, windows, args, look_up, [&](const Window<T> &window) {
        Floats<T> upstream = unpack(window.upstream);
#pragma unroll
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float x = winner_of(window, i, channels[i]).input;
            add_term(&sums[i], channels[i], args.relu, x, upstream.elements[i]);
        }
    });
    store_partials<T>(walk, sums, partials);
}

template <typename T>
__global__ void __launch_bounds__(THREADS, 2)
    correct_pooled_gradients(Walk walk, Windows windows, ww_batch_norm_args args,
                             const Correction *corrections)
{
    Facts facts[VECTOR_ELEMENTS<T>];
    auto look_up = [&] { look_up_facts<T>(walk, args, corrections, facts); };
    walk_windows<T, true>(walk, windows, args, look_up, [&](const Window<T> &window) {
        Floats<T> upstream = unpack(window.upstream);
        Floats<T> gradients[WINDOW_CELLS];
#pragma unroll
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            Winner winner = winner_of(window, i, facts[i].channel);
            float prize =
                through_relu(facts[i].channel, args.relu, winner.input, upstream.elements[i]);
            for (int cell = 0; cell < WINDOW_CELLS; cell++) {
                gradients[cell].elements[i] =
                    corrected(facts[i], args.training, input_at(window, cell, i),
                              cell == winner.cell ? prize : 0);
            }
        }
#pragma unroll
        for (int cell = 0; cell < WINDOW_CELLS; cell++) {
            if (window.has_cell(cell)) {
                store_channels(walk, args.grad_input, window.offset_of(args, cell),
                               gradients[cell]);
            }
        }
    });
}
