/* Finds a data set's training set and its test set. */
#include "io/idx.h"
#include "models/data/samples.h"

#include <string.h>

enum { IDX_DEPTH = 3 };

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
        WW_TRY(list_folder(folder, IDX_DEPTH, paths));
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

/* Of a folder of IDX files it takes the test pair, or else the only pair that there is. */
static ww_status read_test_set(Samples *samples, const char *path)
{
    ww_status status = WW_SUCCESS;
    if (!is_text_model(samples->config->model) && path_is_folder(path)) {
        Strings paths = {0};
        status = list_folder(path, IDX_DEPTH, &paths);
        status = status ? status : read_idx_set(samples, &paths, false);
        if (status == WW_SUCCESS && samples->count == samples->training_count) {
            status = read_idx_set(samples, &paths, true);
        }
        strings_free(&paths);
    }
    bool is_unread = status == WW_SUCCESS && samples->count == samples->training_count;
    return is_unread ? samples_read(samples, path) : status;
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
        WW_TRY(read_test_set(samples, test));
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
