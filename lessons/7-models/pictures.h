/* Small grey pictures in ten classes: Fashion-MNIST, or digits that are drawn here. Both come as
 * the library's own ww_dataset, which a lesson can look inside and also give to the trainer. */
#pragma once

#include "common.h"
#include "models/dataset.h"

enum { CLASSES = 10, CELLS = 8 };

/* These bring either kind of picture to a mean of about 0 and a deviation of about 1. */
#define PIXEL_MEAN 73.0f
#define PIXEL_SCALE (1 / 90.0f)

/* Whether a digit of seven segments, 6 cells wide and 7 high, covers a cell. */
static inline bool is_lit(int digit, long x, long y)
{
    static const int SEGMENTS[CLASSES] = {0x3f, 0x06, 0x5b, 0x4f, 0x66,
                                          0x6d, 0x7d, 0x07, 0x7f, 0x6f};
    bool is_across = x >= 0 && x <= 5;
    bool is_upper = y >= 0 && y <= 3;
    bool is_lower = y >= 3 && y <= 6;
    const bool is_on[] = {y == 0 && is_across, x == 5 && is_upper, x == 5 && is_lower,
                          y == 6 && is_across, x == 0 && is_lower, x == 0 && is_upper,
                          y == 3 && is_across};
    for (int segment = 0; segment < COUNT_OF(is_on); segment++) {
        if (is_on[segment] && SEGMENTS[digit] >> segment & 1) {
            return true;
        }
    }
    return false;
}

/* At a random place among 8 x 8 cells, under noise. A cell is `zoom` pixels wide. */
static inline void draw_digit(uint8_t *pixels, int digit, long zoom, uint64_t *random)
{
    long left = (long)(next_uniform(random) * 3);
    long top = (long)(next_uniform(random) * 2);
    for (long y = 0; y < CELLS; y++) {
        for (long x = 0; x < CELLS; x++) {
            int shade = 165 * is_lit(digit, x - left, y - top) + (int)(90 * next_uniform(random));
            for (long row = y * zoom; row < (y + 1) * zoom; row++) {
                memset(pixels + (row * CELLS + x) * zoom, shade, (size_t)zoom);
            }
        }
    }
}

static inline Examples draw_examples(long count, long zoom, uint64_t random)
{
    long length = CELLS * zoom * CELLS * zoom;
    Examples examples = {count, host_allocate((size_t)(count * length), 1), NULL,
                         (int32_t *)host_allocate((size_t)count, sizeof(int32_t))};
    for (long i = 0; i < count; i++) {
        examples.labels[i] = (int32_t)(next_uniform(&random) * CLASSES);
        draw_digit((uint8_t *)examples.values + i * length, examples.labels[i], zoom, &random);
    }
    return examples;
}

static inline ww_dataset *draw_digits(long training, long held_out, long zoom)
{
    ww_dataset *data = (ww_dataset *)host_allocate(1, sizeof *data);
    data->kind = DATA_PIXELS;
    data->training = draw_examples(training, zoom, 1);
    data->held_out = draw_examples(held_out, zoom, 2);
    data->height = data->width = CELLS * zoom;
    data->channels = 1;
    data->classes = CLASSES;
    return data;
}

static inline ww_dataset *open_fashion(void)
{
    const char *folder = find_data("FASHION_MNIST_PATH", "/usr/share/datasets/fashion-mnist",
                                   "  apt-get install dataset-fashion-mnist\n"
                                   "  set FASHION_MNIST_PATH to a folder with its four IDX files\n"
                                   "  add --set fashion=0, to learn from drawn digits\n");
    ww_config config;
    LIBRARY(ww_config_defaults(WW_MLP, &config));
    ww_dataset *data = open_data(folder, &config);
    if (data->kind != DATA_PIXELS || data->classes != CLASSES) {
        fprintf(stderr, "%s does not hold pictures of %d classes\n", folder, CLASSES);
        exit(EXIT_BAD_INPUT);
    }
    return data;
}

static inline long pixels_of(const ww_dataset *data)
{
    return data->height * data->width * data->channels;
}

/* The same examples in the card's memory. */
static inline Examples examples_on_card(const ww_dataset *data, const Examples *examples)
{
    size_t count = (size_t)examples->count;
    Examples copy = {examples->count, card_copy_of(examples->values, count, pixels_of(data)), NULL,
                     (int32_t *)card_copy_of(examples->labels, count, sizeof(int32_t))};
    return copy;
}

static inline void free_on_card(const Examples *examples)
{
    CHECK(cudaFree(examples->values));
    CHECK(cudaFree(examples->labels));
}
