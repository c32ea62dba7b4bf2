/* Makes a PNG or a JPEG into a model's input. */
#pragma once

#include "io/reading.h"

typedef struct PictureShape {
    int64_t height, width, channels;
} PictureShape;

bool picture_is_named(const char *path);

/* The shape that the file has: one channel if it is grey, and otherwise three. */
ww_status picture_shape(const char *path, PictureShape *shape);

/* Fills `pixels` with the picture, stretched to a shape of one or three channels. What is
 * transparent becomes white. */
ww_status picture_read(const char *path, PictureShape shape, unsigned char *pixels);
