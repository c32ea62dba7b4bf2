/* Works out what a file or a folder holds, and where its labels and its test set are. */
#include "io/idx.h"
#include "models/data/samples.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { FOLDER_DEPTH = 6 };

static bool is_table_name(const char *path)
{
    return path_has_ending(path, ".csv") || path_has_ending(path, ".tsv") ||
           path_has_ending(path, ".xlsx");
}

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
    bool is_picture = !samples->is_for_training && (picture_is_named(path) || !has_columns);
    return is_picture ? samples_read_picture(samples, path, NULL)
                      : samples_read_table(samples, path);
}

/* Notes for people, and what `fortune` keeps beside NAME: an index, and a link to it. */
static bool is_no_example(const char *path)
{
    const char *name = path_name(path);
    if (strncasecmp(name, "readme", 6) == 0 || strncasecmp(name, "license", 7) == 0) {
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
    if (status == WW_SUCCESS) {
        status = read_members(samples, path, &paths);
    }
    strings_free(&paths);
    return status;
}

/* Leaves the samples as they are if the folder has neither file of that set. */
static ww_status read_idx_set(Samples *samples, const Strings *paths, bool is_training)
{
    const char *images;
    const char *labels;
    WW_TRY(idx_find(paths, is_training, "images", &images));
    WW_TRY(idx_find(paths, is_training, "labels", &labels));
    if (!images != !labels) {
        return FILE_ERROR(images ? images : labels, "the file of its %s is missing",
                          images ? "labels" : "images");
    }
    return images ? samples_read_idx(samples, images, labels) : WW_SUCCESS;
}

/* The entry that is named such as "train", "train.csv" or "mnist_train.csv", or NULL. */
static const char *find_part(const Strings *entries, const char *part)
{
    for (int64_t i = 0; i < entries->count; i++) {
        const char *name = path_name(strings_at(entries, i));
        const char *found = strcasestr(name, part);
        bool is_word = found && (found == name || strchr("_-.", found[-1])) &&
                       strchr(".", found[strlen(part)]);
        if (is_word) {
            return strings_at(entries, i);
        }
    }
    return NULL;
}

/* Reads the training set, and gives the path of the test set, if it has one that is still unread.
 */
static ww_status read_folder_of_sets(Samples *samples, const char *folder, Strings *paths,
                                     const char **test)
{
    if (!is_text_model(samples->config->model)) {
        WW_TRY(list_folder(folder, 3, paths));
        WW_TRY(read_idx_set(samples, paths, true));
        samples->training_count = samples->count;
        if (samples->count > 0) {
            return *test ? WW_SUCCESS : read_idx_set(samples, paths, false);
        }
        strings_free(paths);
    }
    WW_TRY(list_folder(folder, 1, paths));
    static const char *const parts[] = {"validation", "valid", "val", "dev", "test", "testing"};
    const char *own_test = NULL;
    for (size_t i = 0; i < sizeof parts / sizeof *parts && !own_test; i++) {
        own_test = find_part(paths, parts[i]);
    }
    const char *training = find_part(paths, "train");
    training = training ? training : find_part(paths, "training");
    /* Alone, "train" may be a class beside "bus" and "car". */
    if (!training || !(own_test || is_table_name(training) || paths->count == 1)) {
        return samples_read(samples, folder);
    }
    *test = *test ? *test : own_test;
    return samples_read(samples, training);
}

static ww_status read_both_sets(Samples *samples, const char *path, Strings *paths)
{
    const char *test = samples->options.test;
    WW_TRY(path_is_folder(path) ? read_folder_of_sets(samples, path, paths, &test)
                                : samples_read(samples, path));
    if (samples->count == 0) {
        return FILE_ERROR(path, "it is empty");
    }
    if (test) {
        samples->training_count = samples->count;
        WW_TRY(samples_read(samples, test));
        WW_TRY(buffer_print(&samples->notes, "%s is the held-out data\n", test));
    }
    if (samples->training_count == samples->count) {
        samples->training_count = 0;
        return test ? FILE_ERROR(test, "it is empty") : WW_SUCCESS;
    }
    return WW_SUCCESS;
}

ww_status samples_read_data_set(Samples *samples, const char *path)
{
    Strings paths = {0};
    samples->is_for_training = true;
    ww_status status = read_both_sets(samples, path, &paths);
    strings_free(&paths);
    return status;
}
