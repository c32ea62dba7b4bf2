/* Examples from IDX, PNG and JPEG files. */
#include "io/idx.h"
#include "models/data/samples.h"

#include <stdlib.h>

/* A new model takes its pictures at the size of the first, unless a side of that is longer. */
enum { USUAL_SIDE = 64 };

static ww_status check_shape(Samples *samples, const char *path, PictureShape shape)
{
    PictureShape *known = &samples->shape;
    if (values_in(*known) == 0) {
        *known = shape;
    }
    if (known->height != shape.height || known->width != shape.width ||
        known->channels != shape.channels) {
        return FILE_ERROR(
            path, "its examples are %lld x %lld x %lld, and must be %lld x %lld x %lld",
            (long long)shape.height, (long long)shape.width, (long long)shape.channels,
            (long long)known->height, (long long)known->width, (long long)known->channels);
    }
    return WW_SUCCESS;
}

static ww_status read_pair(Samples *samples, const char *images_path, Idx *images,
                           const char *labels_path, Idx *labels)
{
    WW_TRY(idx_read(images_path, images));
    const int64_t *sizes = images->shape;
    if (images->rank == 1) {
        return FILE_ERROR(images_path, "it has one dimension, so it holds labels and not images");
    }
    PictureShape shape = images->rank == 2 ? (PictureShape){1, 1, sizes[1]}
                                           : (PictureShape){sizes[1], sizes[2], sizes[3]};
    WW_TRY(check_shape(samples, images_path, shape));
    WW_TRY(labels_path ? idx_read(labels_path, labels) : WW_SUCCESS);
    if (labels_path && labels->rank != 1) {
        return FILE_ERROR(labels_path, "it has %d dimensions, and labels have one", labels->rank);
    }
    if (labels_path && labels->shape[0] != sizes[0]) {
        return FILE_ERROR(labels_path, "it has %lld labels, and %s has %lld images",
                          (long long)labels->shape[0], images_path, (long long)sizes[0]);
    }
    WW_TRY(samples_add_pixels(samples, images->data, sizes[0] * values_in(shape)));
    for (int64_t i = 0; i < sizes[0]; i++) {
        char label[4];
        snprintf(label, sizeof label, "%d", labels_path ? labels->data[i] : 0);
        WW_TRY(samples_finish(samples, images_path, i + 1, labels_path ? label : NULL));
    }
    return WW_SUCCESS;
}

ww_status samples_read_idx(Samples *samples, const char *images_path, const char *labels_path)
{
    Idx images = {0};
    Idx labels = {0};
    ww_status status = read_pair(samples, images_path, &images, labels_path, &labels);
    free(images.file.data);
    free(labels.file.data);
    return status;
}

static ww_status choose_shape(Samples *samples, const char *path)
{
    PictureShape own;
    WW_TRY(picture_shape(path, &own));
    PictureShape *shape = &samples->shape;
    if (shape->height == 0) {
        bool is_small = own.height <= USUAL_SIDE && own.width <= USUAL_SIDE;
        shape->height = is_small ? own.height : USUAL_SIDE;
        shape->width = is_small ? own.width : USUAL_SIDE;
    }
    int64_t wanted = samples->config->image_channels;
    shape->channels = wanted ? wanted : own.channels;
    return WW_SUCCESS;
}

ww_status samples_read_picture(Samples *samples, const char *path, const char *label)
{
    if (samples->shape.height * samples->shape.width == 1) {
        return FILE_ERROR(path, "it is a picture, and the model takes rows of a table");
    }
    WW_TRY(values_in(samples->shape) ? WW_SUCCESS : choose_shape(samples, path));
    int64_t count = values_in(samples->shape);
    unsigned char *pixels = malloc(count);
    ww_status status = pixels ? picture_read(path, samples->shape, pixels) : no_memory();
    if (status == WW_SUCCESS) {
        for (int64_t i = 0; samples->options.invert && i < count; i++) {
            pixels[i] = 255 - pixels[i];
        }
        status = samples_add_pixels(samples, pixels, count);
    }
    free(pixels);
    WW_TRY(status);
    return samples_finish(samples, path, 0, label);
}
