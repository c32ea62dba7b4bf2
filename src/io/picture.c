#include "io/picture.h"

#include "io/image.h"

#include <math.h>

bool picture_is_named(const char *path)
{
    return path_has_ending(path, ".png") || path_has_ending(path, ".jpg") ||
           path_has_ending(path, ".jpeg");
}

static ww_status read_image(const char *path, Image *image)
{
    ImageError error;
    bool has_failed = image_read(path, image, &error);
    return has_failed ? FILE_ERROR(path, "%s", error.message) : WW_SUCCESS;
}

ww_status picture_shape(const char *path, PictureShape *shape)
{
    Image image;
    WW_TRY(read_image(path, &image));
    *shape = (PictureShape){image.height, image.width, image.channels < 3 ? 1 : 3};
    image_free(&image);
    return WW_SUCCESS;
}

/* From 0 to 1. */
static double sample_at(const Image *image, size_t index)
{
    return image->depth == 8 ? ((const uint8_t *)image->pixels)[index] / 255.0
                             : ((const uint16_t *)image->pixels)[index] / 65535.0;
}

static void add_pixel(const Image *image, int64_t row, int64_t column, double weight,
                      double colour[3])
{
    size_t first = (size_t)(row * image->width + column) * image->channels;
    double alpha = image_has_alpha(image) ? sample_at(image, first + image->channels - 1) : 1;
    for (int channel = 0; channel < 3; channel++) {
        double sample = sample_at(image, first + (image->channels < 3 ? 0 : channel));
        colour[channel] += weight * (alpha * sample + 1 - alpha);
    }
}

/* Along an axis of `from` old pixels and `to` new ones: the share of a new one that an old covers.
 */
static double share_of(int64_t old, int64_t from, int64_t new, int64_t to)
{
    int64_t overlap = ww_min((old + 1) * to, (new + 1) * from) - ww_max(old * to, new * from);
    return (double)overlap / (double)from;
}

/* The mean of the area that a new pixel covers, so that thin lines outlive a large reduction. */
static void mean_colour(const Image *image, PictureShape shape, int64_t y, int64_t x,
                        double colour[3])
{
    int64_t end_row = ww_ceil_div((y + 1) * image->height, shape.height);
    int64_t end_column = ww_ceil_div((x + 1) * image->width, shape.width);
    for (int64_t row = y * image->height / shape.height; row < end_row; row++) {
        double row_share = share_of(row, image->height, y, shape.height);
        for (int64_t column = x * image->width / shape.width; column < end_column; column++) {
            double share = row_share * share_of(column, image->width, x, shape.width);
            add_pixel(image, row, column, share, colour);
        }
    }
}

ww_status picture_read(const char *path, PictureShape shape, unsigned char *pixels)
{
    if (shape.channels != 1 && shape.channels != 3) {
        return FILE_ERROR(path, "it is a picture, and the model takes %lld numbers a pixel",
                          (long long)shape.channels);
    }
    Image image;
    WW_TRY(read_image(path, &image));
    for (int64_t pixel = 0; pixel < shape.height * shape.width; pixel++) {
        double colour[3] = {0};
        mean_colour(&image, shape, pixel / shape.width, pixel % shape.width, colour);
        if (shape.channels == 1) {
            colour[0] = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2]; /* BT.601 */
        }
        for (int channel = 0; channel < shape.channels; channel++) {
            *pixels++ = (unsigned char)lround(255 * colour[channel]);
        }
    }
    image_free(&image);
    return WW_SUCCESS;
}
