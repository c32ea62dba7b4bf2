/* Each pass of a convolution is a product of two matrices, neither of which exists in memory. A
 * view says where in a tensor each element of such a matrix lies.
 *
 * The number of a line is three digits, such as an image, a row and a column, and so is the number
 * of a column, such as a filter's row, its column and a channel. Each digit moves along one of the
 * tensor's axes. So an element lies at the sum of a spot for its line and a spot for its column,
 * and it is zero if that is above, below or beside the tensor. */
#pragma once

#include "kernels/convolution_engine.h"
#include "kernels/divisor.cuh"
#include "kernels/units.cuh"

typedef struct alignas(VECTOR_BYTES) Spot {
    int64_t offset; /* in elements */
    int y, x;
} Spot;

enum { DIGITS = 3, FAR_OUTSIDE = -(1 << 29) };

typedef struct Numbering {
    int64_t count;
    Divisor middle, last; /* how many values those digits have */
    Spot origin, steps[DIGITS];
} Numbering;

typedef struct View {
    void *data;
    int height, width;
    bool has_vectors; /* the columns come in aligned groups of 16 bytes */
    Numbering lines, columns;
} View;

/* c = a b + bias. The forward pass sums over the columns of both. The input's gradient sums over
 * a's columns and b's lines. The weight's sums over the lines of both, and c is transposed. */
typedef struct Product {
    View a, b, c;
    const void *bias;
} Product;

__device__ inline Spot spot_at(const Numbering &numbering, int64_t number)
{
    Division last = divide(number, numbering.last);
    Division middle = divide(last.quotient, numbering.middle);
    const int64_t digits[] = {middle.quotient, middle.remainder, last.remainder};
    Spot spot = numbering.origin;
    for (int i = 0; i < DIGITS; i++) {
        spot.offset += digits[i] * numbering.steps[i].offset;
        spot.y += (int)digits[i] * numbering.steps[i].y;
        spot.x += (int)digits[i] * numbering.steps[i].x;
    }
    return number < numbering.count ? spot : Spot{0, FAR_OUTSIDE, 0};
}

__device__ inline bool is_inside(const View &view, Spot line, Spot column)
{
    return (unsigned)(line.y + column.y) < (unsigned)view.height &&
           (unsigned)(line.x + column.x) < (unsigned)view.width;
}

typedef enum Axis { FIRST, DOWN, ACROSS, LAST } Axis;

typedef struct Digit {
    Axis axis;
    int64_t values = 1;
    int step = 1, start = 0;
} Digit;

typedef struct Digits {
    Digit digits[DIGITS];
} Digits;

static inline Spot moved(Spot spot, Sizes sizes, Axis axis, int distance)
{
    int64_t row = sizes.width * sizes.last;
    const int64_t strides[] = {sizes.height * row, row, sizes.last, 1};
    return {spot.offset + distance * strides[axis], spot.y + (axis == DOWN ? distance : 0),
            spot.x + (axis == ACROSS ? distance : 0)};
}

static inline Numbering numbering_of(Sizes sizes, const Digit *digits)
{
    Numbering numbering = {1, divisor_of(ww_max(digits[1].values, 1)),
                           divisor_of(ww_max(digits[2].values, 1))};
    for (int i = 0; i < DIGITS; i++) {
        Digit digit = digits[i];
        numbering.count *= digit.values;
        numbering.origin = moved(numbering.origin, sizes, digit.axis, digit.start);
        numbering.steps[i] = moved({}, sizes, digit.axis, digit.step);
    }
    return numbering;
}

static inline View view_of(const Convolution *c, Tensor tensor, Digits lines, Digits columns)
{
    Sizes sizes = sizes_of(c, tensor);
    return {.data = c->data[tensor],
            .height = (int)sizes.height,
            .width = (int)sizes.width,
            .has_vectors = ww_is_aligned(c->data[tensor], VECTOR_BYTES) &&
                           sizes.last * ww_type_bytes(c->type) % VECTOR_BYTES == 0,
            .lines = numbering_of(sizes, lines.digits),
            .columns = numbering_of(sizes, columns.digits)};
}

/* The forward pass and the weight's gradient use the same three matrices. A line of `patches` is
 * all that the filter covers for one output pixel. */
static inline Product product_of_patches(const Convolution *c)
{
    Side y = c->down;
    Side x = c->across;
    Digit images = {FIRST, c->batch};
    Digits corners = {{images,
                       {DOWN, y.outputs, y.stride, -y.padding},
                       {ACROSS, x.outputs, x.stride, -x.padding}}};
    Digits taps = {{{DOWN, y.taps}, {ACROSS, x.taps}, {LAST, c->channels}}};
    Digits pixels = {{images, {DOWN, y.outputs}, {ACROSS, x.outputs}}};

    View patches = view_of(c, IMAGE, corners, taps);
    View weight = view_of(c, WEIGHT, {{{FIRST, c->filters}}}, taps);
    View output = view_of(c, OUTPUT, pixels, {{{LAST, c->filters}}});
    return c->result == OUTPUT ? Product{patches, weight, output, c->data[BIAS]}
                               : Product{patches, output, weight, NULL};
}

/* For the input's gradient, the padded image is cut into cells. If a cell is one stride long, its
 * place a was read by output p - i through tap a + i stride, for each i that makes that a tap. A
 * cell that spans several strides has as many outputs of its own, and i counts back from the last.
 */
typedef struct Cells {
    Digit in_image, in_output; /* p */
    Digit places;              /* a */
    Digit outputs_back, taps;  /* i */
} Cells;

static inline Cells cells_of(Axis axis, Side side, int span)
{
    int length = span * side.stride;
    int first = side.padding / length;
    int count = (side.padding + side.size - 1) / length - first + 1;
    int64_t reach = ww_ceil_div(side.taps, side.stride) + span - 1;
    return {.in_image = {axis, count, length, first * length - side.padding},
            .in_output = {axis, count, span, first * span + span - 1},
            .places = {axis, length},
            .outputs_back = {axis, reach, -1},
            .taps = {axis, reach, side.stride, side.stride - length}};
}

/* A line of the result is a cell, with all the channels of all its places. */
static inline Product product_of_cells(const Convolution *c, int span)
{
    Cells y = cells_of(DOWN, c->down, span);
    Cells x = cells_of(ACROSS, c->across, span);
    Digit images = {FIRST, c->batch};
    Digits places = {{y.places, x.places, {LAST, c->channels}}};
    return {view_of(c, OUTPUT, {{images, y.in_output, x.in_output}},
                    {{y.outputs_back, x.outputs_back, {LAST, c->filters}}}),
            view_of(c, WEIGHT, {{y.taps, x.taps, {FIRST, c->filters}}}, places),
            view_of(c, IMAGE, {{images, y.in_image, x.in_image}}, places)};
}
