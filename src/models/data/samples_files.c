/* Works out what a file or a folder holds, and where its labels are. */
#include "io/idx.h"
#include "models/data/samples.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { FOLDER_DEPTH = 6 };

/* Such as "a/t10k-labels-idx1-ubyte.gz" for "a/t10k-images-idx3-ubyte.gz". */
static bool find_labels_beside(const char *images, char labels[PATH_MAX])
{
    snprintf(labels, PATH_MAX, "%s", images);
    char *name = (char *)path_name(labels);
    char *contents = strstr(name, "images");
    char *rank = strstr(name, "idx");
    if (contents && rank && rank[3]) {
        size_t at = contents - labels;
        snprintf(contents, PATH_MAX - at, "labels%s", images + at + strlen("images"));
        rank[3] = '1';
    }
    return contents && rank && access(labels, F_OK) == 0;
}

static ww_status read_idx_file(Samples *samples, const char *path)
{
    char labels[PATH_MAX];
    bool has_labels = find_labels_beside(path, labels);
    if (!has_labels && samples->is_for_training) {
        return FILE_ERROR(path, "give the folder that holds the files of images and of labels");
    }
    return samples_read_idx(samples, path, has_labels ? labels : NULL);
}

static ww_status read_single_file(Samples *samples, const char *path)
{
    ww_model_kind kind = samples->config->model;
    if (is_language_model(kind)) {
        return samples_read_texts(samples, path, NULL, true);
    }
    if (kind == WW_ENCODER && !samples->is_for_training && !is_table_name(path)) {
        bool is_one_text = json_is_true(json_object_get(samples->layout, "a_file_is_one_text"));
        return samples_read_texts(samples, path, NULL, is_one_text && strcmp(path, "-") != 0);
    }
    if (kind == WW_ENCODER || is_table_name(path)) {
        return samples_read_table(samples, path);
    }
    if (idx_is_named(path, "")) {
        return read_idx_file(samples, path);
    }
    if (samples->is_for_training && picture_is_named(path)) {
        return FILE_ERROR(path, "give a folder with a subfolder of pictures for each class");
    }
    bool has_columns = json_object_get(samples->layout, "columns");
    bool may_be_picture = !has_columns && strcmp(path, "-") != 0;
    bool is_picture = !samples->is_for_training && (picture_is_named(path) || may_be_picture);
    return is_picture ? samples_read_picture(samples, path, NULL)
                      : samples_read_table(samples, path);
}

/* Notes for people, checkpoints, and what `fortune` keeps beside NAME: an index, and a link to it.
 */
static bool is_no_example(const char *path)
{
    const char *name = path_name(path);
    if (strncasecmp(name, "readme", 6) == 0 || strncasecmp(name, "license", 7) == 0 ||
        path_has_ending(name, ".safetensors")) {
        return true;
    }
    const char *dot = strrchr(name, '.');
    if (!dot || (strcmp(dot, ".dat") != 0 && strcmp(dot, ".u8") != 0)) {
        return false;
    }
    char plain[PATH_MAX];
    snprintf(plain, sizeof plain, "%.*s", (int)(dot - path), path);
    return access(plain, F_OK) == 0;
}

/* `inner` is a file's path from the folder on. */
static void label_of(const char *inner, char label[PATH_MAX])
{
    size_t length = strcspn(inner, "/");
    if (!inner[length] && path_has_ending(inner, ".txt")) {
        length = strcasestr(inner, ".txt") - inner;
    }
    snprintf(label, PATH_MAX, "%.*s", (int)length, inner);
}

static const char *inner_path(const char *folder, const char *path)
{
    return path + strlen(folder) + (path[strlen(folder)] == '/');
}

static bool is_within(const char *path, const char *outer)
{
    size_t length = strlen(outer);
    return strncmp(path, outer, length) == 0 && (path[length] == '/' || !path[length]);
}

static ww_status read_member(Samples *samples, const char *path, const char *inner)
{
    char label[PATH_MAX];
    label_of(inner, label);
    ww_model_kind kind = samples->config->model;
    bool is_in_subfolder = strchr(inner, '/');
    if (!is_text_model(kind)) {
        return samples_read_picture(samples, path, is_in_subfolder ? label : NULL);
    }
    if (is_language_model(kind) || (!is_in_subfolder && !samples->is_for_training)) {
        return read_single_file(samples, path);
    }
    return samples_read_texts(samples, path, label, is_in_subfolder);
}

/* The test set's path from the folder on, if it lies inside the training data; otherwise "". */
static void find_test_inside(const Samples *samples, const char *folder, char inner[PATH_MAX])
{
    char outer[PATH_MAX];
    char test[PATH_MAX];
    inner[0] = '\0';
    bool is_training_set = samples->is_for_training && samples->training_count == 0;
    if (is_training_set && samples->options.test && realpath(folder, outer) &&
        realpath(samples->options.test, test) && is_within(test, outer)) {
        snprintf(inner, PATH_MAX, "%s", inner_path(outer, test));
    }
}

/* Takes the test set's files off the list, so that they neither are learnt nor make a class. */
static ww_status leave_out_test(const Samples *samples, const char *folder, Strings *paths)
{
    char test[PATH_MAX];
    find_test_inside(samples, folder, test);
    if (!test[0]) {
        return WW_SUCCESS;
    }
    Strings all = *paths;
    *paths = (Strings){0};
    ww_status status = WW_SUCCESS;
    for (int64_t i = 0; i < all.count && status == WW_SUCCESS; i++) {
        const char *path = strings_at(&all, i);
        if (!is_within(inner_path(folder, path), test)) {
            status = strings_add(paths, path, strlen(path));
        }
    }
    strings_free(&all);
    return status;
}

static ww_status read_members(Samples *samples, const char *folder, const Strings *paths)
{
    ww_model_kind kind = samples->config->model;
    bool needs_labels = samples->is_for_training && !is_language_model(kind);
    bool needs_subfolder = needs_labels && !is_text_model(kind);
    for (int64_t i = 0; i < paths->count && needs_labels; i++) {
        needs_subfolder |= strchr(inner_path(folder, strings_at(paths, i)), '/') != NULL;
    }
    int64_t before = samples->count;
    int64_t passed_over = 0;
    for (int64_t i = 0; i < paths->count; i++) {
        const char *path = strings_at(paths, i);
        const char *inner = inner_path(folder, path);
        if (needs_labels && !needs_subfolder && is_table_name(path)) {
            return FILE_ERROR(path, "give this table itself as the data, and not its folder");
        }
        bool is_suited = is_text_model(kind) ? !is_no_example(path) : picture_is_named(path);
        if (is_suited && (strchr(inner, '/') || !needs_subfolder)) {
            WW_TRY(read_member(samples, path, inner));
        } else {
            passed_over++;
        }
    }
    if (samples->count == before) {
        return FILE_ERROR(folder, "it holds no %s",
                          is_text_model(kind) ? "text"
                          : needs_labels
                              ? "IDX files such as train-images-idx3-ubyte.gz, "
                                "no train.csv, and no subfolders of pictures"
                              : "PNG or JPEG pictures. Name a table or an IDX file itself");
    }
    return passed_over ? buffer_print(&samples->notes, "%s: %lld other files were passed over\n",
                                      folder, (long long)passed_over)
                       : WW_SUCCESS;
}

ww_status samples_read(Samples *samples, const char *path)
{
    if (!path_is_folder(path)) {
        return read_single_file(samples, path);
    }
    Strings paths = {0};
    ww_status status = list_folder(path, FOLDER_DEPTH, &paths);
    status = status ? status : leave_out_test(samples, path, &paths);
    status = status ? status : read_members(samples, path, &paths);
    strings_free(&paths);
    return status;
}
