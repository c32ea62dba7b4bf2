/* Chooses the format, and looks after the files. */
#include "io/draft.h"
#include "io/image_codec.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

ImageStatus image_fail(ImageError *error, ImageStatus status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return error->status = status;
}

ImageStatus image_fail_for_memory(ImageError *error)
{
    return image_fail(error, IMAGE_NO_MEMORY, "there is not enough memory for this picture");
}

static ImageStatus fail_for_file(ImageError *error, const char *action)
{
    return image_fail(error, IMAGE_FILE_ERROR, "cannot %s it: %s", action, strerror(errno));
}

ImageStatus image_check_size(long long width, long long height, ImageError *error)
{
    if (width > IMAGE_MAX_SIDE || height > IMAGE_MAX_SIDE || width * height > IMAGE_MAX_PIXELS) {
        return image_fail(error, IMAGE_TOO_LARGE,
                          "%lld x %lld pixels is too large: the limit is %d megapixels, and %d "
                          "pixels a side",
                          width, height, IMAGE_MAX_PIXELS / 1000000, IMAGE_MAX_SIDE);
    }
    return IMAGE_OK;
}

ImageStatus image_allocate(Image *image, ImageError *error)
{
    image->pixels = malloc(image_bytes(image));
    return image->pixels ? IMAGE_OK : image_fail_for_memory(error);
}

void image_free(Image *image)
{
    free(image->pixels);
    free(image->colour.profile);
    *image = (Image){0};
}

/* Phones and browsers save these, sometimes under a name that ends in .jpg. */
static ImageStatus refuse_format(const char *start, ImageError *error)
{
    static const struct {
        size_t offset;
        const char *mark, *name;
    } formats[] = {{0, "GIF8", "GIF"}, {8, "WEBP", "WebP"}, {4, "ftyp", "HEIC, AVIF or video"},
                   {0, "II*", "TIFF"}, {0, "BM", "BMP"},    {0, "%PDF", "PDF"}};
    for (size_t i = 0; i < sizeof formats / sizeof formats[0]; i++) {
        if (memcmp(start + formats[i].offset, formats[i].mark, strlen(formats[i].mark)) == 0) {
            return image_fail(error, IMAGE_UNSUPPORTED,
                              "it holds %s, and not a PNG or JPEG image: convert it first",
                              formats[i].name);
        }
    }
    return image_fail(error, IMAGE_UNSUPPORTED, "it is not a PNG or JPEG image");
}

static ImageStatus decode(FILE *file, Image *image, int *orientation, ImageError *error)
{
    char start[12] = {0};
    size_t length = fread(start, 1, sizeof start, file);
    if (ferror(file) || fseek(file, 0, SEEK_SET) != 0) {
        return fail_for_file(error, "read");
    }
    if (length == 0) {
        return image_fail(error, IMAGE_DAMAGED, "the file is empty");
    }
    if (memcmp(start, "\x89PNG", 4) == 0) {
        return image_read_png(file, image, orientation, error);
    }
    if (memcmp(start, "\xff\xd8", 2) == 0) {
        return image_read_jpeg(file, image, orientation, error);
    }
    return refuse_format(start, error);
}

static ImageStatus check_is_file(const struct stat *status, ImageError *error)
{
    if (!S_ISREG(status->st_mode)) {
        return image_fail(error, IMAGE_FILE_ERROR, "it is %s, and not a file",
                          S_ISDIR(status->st_mode) ? "a folder" : "a pipe or a device");
    }
    return IMAGE_OK;
}

ImageStatus image_read(const char *path, Image *image, ImageError *error)
{
    *image = (Image){0};
    *error = (ImageError){0};
    struct stat status;
    if (stat(path, &status) == 0 && check_is_file(&status, error)) {
        return error->status;
    }
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return fail_for_file(error, "read");
    }
    int orientation = 1;
    if (decode(file, image, &orientation, error) || image_orient(image, orientation, error)) {
        image_free(image);
    }
    fclose(file);
    return error->status;
}

static bool has_ending(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

static ImageStatus check_format(const char *path, const Image *image, ImageError *error)
{
    bool is_jpeg = has_ending(path, ".jpg") || has_ending(path, ".jpeg");
    if (!is_jpeg && !has_ending(path, ".png")) {
        return image_fail(error, IMAGE_UNSUPPORTED, "the name must end in .png, .jpg or .jpeg");
    }
    if (!image) {
        return IMAGE_OK;
    }
    if (image->width < 1 || image->height < 1 || image->channels < 1 || image->channels > 4 ||
        (image->depth != 8 && image->depth != 16)) {
        return image_fail(error, IMAGE_UNSUPPORTED,
                          "no image has %d x %d pixels of %d channels and %d bits", image->width,
                          image->height, image->channels, image->depth);
    }
    if (image_check_size(image->width, image->height, error)) {
        return error->status;
    }
    return is_jpeg ? image_check_jpeg(image, error) : IMAGE_OK;
}

static ImageStatus fail_for_draft(const Draft *draft, ImageError *error)
{
    return image_fail(error, draft->is_taken ? IMAGE_EXISTS : IMAGE_FILE_ERROR, "%s",
                      draft->problem);
}

static ImageStatus open_draft(const char *path, const Image *image, ImageExisting existing,
                              Draft *draft, ImageError *error)
{
    *error = (ImageError){0};
    if (check_format(path, image, error)) {
        return error->status;
    }
    bool is_open = draft_open(draft, path, existing == IMAGE_REPLACE_EXISTING);
    return is_open ? IMAGE_OK : fail_for_draft(draft, error);
}

ImageStatus image_check_write(const char *path, const Image *image, ImageExisting existing,
                              ImageError *error)
{
    Draft draft;
    if (!open_draft(path, image, existing, &draft, error)) {
        draft_discard(&draft);
    }
    return error->status;
}

ImageStatus image_write(const char *path, const Image *image, ImageExisting existing,
                        ImageError *error)
{
    Draft draft = {0};
    if (open_draft(path, image, existing, &draft, error)) {
        return error->status;
    }
    if ((has_ending(path, ".png") ? image_write_png : image_write_jpeg)(draft.file, image, error)) {
        draft_discard(&draft);
    } else if (!draft_publish(&draft)) {
        fail_for_draft(&draft, error);
    }
    return error->status;
}
