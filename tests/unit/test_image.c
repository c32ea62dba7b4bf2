#include "unit/pictures.h"
#include "unit/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { JPEG_TOLERANCE = 6 };

static ImageError error;

static Recipe random_recipe(void)
{
    Recipe recipe = {&kinds[random_below(kind_count)]};
    recipe.width = 1 + (int)random_below(random_below(2) ? 3 : 40);
    recipe.height = 1 + (int)random_below(random_below(2) ? 3 : 40);
    recipe.is_interlaced = random_below(2);
    recipe.orientation = (int)random_below(9);
    recipe.is_big_endian = random_below(2);
    recipe.gamma = !recipe.kind->is_jpeg && random_below(2) ? 1.0 : 0;
    return recipe;
}

static void make_file(const char *path, Recipe recipe)
{
    Image image = write_picture(path, recipe);
    image_free(&image);
}

static Image read_or_fail(const char *path)
{
    Image image;
    if (image_read(path, &image, &error) != IMAGE_OK) {
        fail_msg("%s: %s", path, error.message);
    }
    return image;
}

static void expect_refusal(const char *path, ImageStatus status, const char *words)
{
    Image image;
    assert_int_equal(image_read(path, &image, &error), status);
    assert_null(image.pixels);
    if (!strstr(error.message, words)) {
        fail_msg("'%s' lacks '%s'", error.message, words);
    }
}

/* EXIF defines an orientation by the sides on which the first row and the first column show. */
static void expect_pixels(const Image *shown, const Image *stored, int orientation, int tolerance)
{
    static const char *const sides[] = {"TL", "TL", "TR", "BR", "BL", "LT", "RT", "RB", "LB"};
    assert_int_equal(shown->width, orientation > 4 ? stored->height : stored->width);
    assert_int_equal(shown->height, orientation > 4 ? stored->width : stored->height);
    assert_int_equal(shown->channels, stored->channels);
    assert_int_equal(shown->depth, stored->depth);
    for (int y = 0; y < shown->height; y++) {
        for (int x = 0; x < shown->width; x++) {
            const int from[] = {
                ['T'] = y, ['B'] = shown->height - 1 - y, ['L'] = x, ['R'] = shown->width - 1 - x};
            int row = from[(int)sides[orientation][0]];
            int column = from[(int)sides[orientation][1]];
            for (int channel = 0; channel < shown->channels; channel++) {
                int wanted = (int)sample_at(stored, column, row, channel);
                assert_in_range(abs((int)sample_at(shown, x, y, channel) - wanted), 0, tolerance);
            }
        }
    }
}

TEST(every_kind_is_read_upright_and_survives_a_png)
{
    for (long round = 0; round < fuzz_rounds(600); round++) {
        Recipe recipe = random_recipe();
        Image stored = write_picture("picture", recipe);
        Image shown = read_or_fail("picture");
        expect_pixels(&shown, &stored, recipe.orientation, recipe.kind->is_jpeg * JPEG_TOLERANCE);

        unlink("copy.png");
        assert_int_equal(image_write("copy.png", &shown, IMAGE_KEEP_EXISTING, &error), IMAGE_OK);
        Image copy = read_or_fail("copy.png");
        expect_pixels(&copy, &shown, 1, 0);
        assert_true(copy.colour.gamma == recipe.gamma);
        image_free(&stored);
        image_free(&shown);
        image_free(&copy);
    }
}

static long size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

TEST(a_file_cut_anywhere_is_called_truncated)
{
    enum { SIGNATURE_BYTES = 4 };
    for (long round = 0; round < fuzz_rounds(600); round++) {
        make_file("picture", random_recipe());
        size_t cut = 1 + random_below(random_below(2) ? 4 : size_of("picture") - SIGNATURE_BYTES);
        assert_int_equal(truncate("picture", size_of("picture") - (long)cut), 0);
        expect_refusal("picture", IMAGE_DAMAGED, "truncated");
    }
}

static void change_a_byte(const char *path)
{
    long at = (long)random_below(size_of(path));
    unsigned char byte = 0;
    int file = open(path, O_RDWR);
    assert_int_equal(pread(file, &byte, 1, at), 1);
    byte ^= 1 + random_below(255);
    assert_int_equal(pwrite(file, &byte, 1, at), 1);
    close(file);
}

/* A PNG has checksums. A JPEG has none, so it can only be asked not to crash or leak. */
TEST(a_changed_byte_never_gives_a_png_other_pixels)
{
    for (long round = 0; round < fuzz_rounds(2000); round++) {
        Recipe recipe = random_recipe();
        recipe.orientation *= recipe.kind->is_jpeg;
        Image stored = write_picture("picture", recipe);
        change_a_byte("picture");
        Image shown;
        if (image_read("picture", &shown, &error) != IMAGE_OK) {
            assert_true(error.message[0] && !shown.pixels);
        } else if (!recipe.kind->is_jpeg) {
            expect_pixels(&shown, &stored, 1, 0);
        }
        image_free(&stored);
        image_free(&shown);
    }
}

TEST(a_huge_picture_is_refused_from_its_header)
{
    make_file("picture", (Recipe){kind_named("rgb"), 20000, 12501, .stops_early = true});
    expect_refusal("picture", IMAGE_TOO_LARGE, "250 megapixels");
    make_file("picture", (Recipe){kind_named("grey1"), 20000, INT32_MAX, .stops_early = true});
    expect_refusal("picture", IMAGE_TOO_LARGE, "20000 x 2147483647");
    make_file("picture", (Recipe){kind_named("jpeg"), 65000, 65000, .stops_early = true});
    expect_refusal("picture", IMAGE_TOO_LARGE, "250 megapixels");
}

/* The least that libpng takes for an RGB profile: a header, no tags, and filling. */
static void give_profile(Image *image)
{
    enum { BYTES = 512, FILLING_AT = 132 };
    unsigned char *profile = calloc(BYTES, 1);
    static const char header[] = "\0\0\2\0none\2\0\0\0mntrRGB XYZ \0\0\0\0\0\0\0\0\0\0\0\0acsp";
    memcpy(profile, header, sizeof header);
    for (int i = FILLING_AT; i < BYTES; i++) {
        profile[i] = (unsigned char)random_bits();
    }
    image->colour = (ImageColour){profile, BYTES};
}

TEST(a_colour_profile_is_kept_in_both_formats)
{
    static const char *const names[] = {"profile.PNG", "profile.JPEG"};
    Image image = write_picture("picture", (Recipe){kind_named("rgb"), 20, 10});
    give_profile(&image);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(image_write(names[i], &image, IMAGE_KEEP_EXISTING, &error), IMAGE_OK);
        Image copy = read_or_fail(names[i]);
        expect_pixels(&copy, &image, 1, i ? 32 : 0); /* noise is the worst case for a JPEG */
        assert_int_equal(copy.colour.profile_bytes, image.colour.profile_bytes);
        assert_memory_equal(copy.colour.profile, image.colour.profile, copy.colour.profile_bytes);
        image_free(&copy);
    }
    image_free(&image);
}

TEST(a_write_that_fails_midway_leaves_the_old_file_and_no_other)
{
    static const char *const names[] = {"old.png", "old.jpg"};
    Image large = write_picture("picture", (Recipe){kind_named("rgb"), 200, 200});
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < 2; i++) {
        Image old = write_picture(names[i], (Recipe){kind_named("rgb"), 5, 5});
        int files = count_files();
        assert_int_equal(image_write(names[i], &large, IMAGE_KEEP_EXISTING, &error), IMAGE_EXISTS);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, usual.rlim_max});
        ImageStatus status = image_write(names[i], &large, IMAGE_REPLACE_EXISTING, &error);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_int_equal(status, IMAGE_FILE_ERROR);
        assert_string_equal(error.message, "cannot write it: File too large");
        assert_int_equal(count_files(), files);
        Image kept = read_or_fail(names[i]);
        expect_pixels(&kept, &old, 1, 0);
        image_free(&old);
        image_free(&kept);
    }
    image_free(&large);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_is_read_upright_and_survives_a_png),
        cmocka_unit_test(a_file_cut_anywhere_is_called_truncated),
        cmocka_unit_test(a_changed_byte_never_gives_a_png_other_pixels),
        cmocka_unit_test(a_huge_picture_is_refused_from_its_header),
        cmocka_unit_test(a_colour_profile_is_kept_in_both_formats),
        cmocka_unit_test(a_write_that_fails_midway_leaves_the_old_file_and_no_other),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
