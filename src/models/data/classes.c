#include "models/data/builder.h"

#include <stdlib.h>
#include <string.h>

enum { EXAMPLES_OF_A_FULL_CLASS = 4 };

/* So that class 10 comes after class 9. */
static int by_name(const void *a, const void *b, void *classes)
{
    return strverscmp(strings_at(classes, *(const int32_t *)a),
                      strings_at(classes, *(const int32_t *)b));
}

static ww_status check_classes(const Builder *builder)
{
    const Samples *samples = &builder->samples;
    if (samples->classes.count == 1) {
        return FILE_ERROR(builder->path,
                          "every example has the label '%s', and a classifier "
                          "needs two classes or more",
                          strings_at(&samples->classes, 0));
    }
    if (!samples->model && samples->count >= 20 && 2 * samples->classes.count > samples->count) {
        return FILE_ERROR(builder->path,
                          "its %lld examples have %lld different labels, such as '%s', so these "
                          "are not classes. In a table, --label chooses another column",
                          (long long)samples->count, (long long)samples->classes.count,
                          strings_at(&samples->classes, 0));
    }
    return WW_SUCCESS;
}

/* Among classes with many examples, one with a single example is likely a slip or a row of totals.
 */
static ww_status note_lone_label(Samples *samples)
{
    if (samples->count < EXAMPLES_OF_A_FULL_CLASS * samples->classes.count) {
        return WW_SUCCESS;
    }
    int64_t *counts = calloc(samples->classes.count, sizeof *counts);
    if (!counts) {
        return no_memory();
    }
    for (int64_t i = 0; i < samples->count; i++) {
        counts[((const int32_t *)samples->labels.data)[i]]++;
    }
    int64_t lone = 0;
    while (lone < samples->classes.count && counts[lone] != 1) {
        lone++;
    }
    free(counts);
    return lone == samples->classes.count
               ? WW_SUCCESS
               : buffer_print(&samples->notes,
                              "only one example has the label '%s': is it meant?\n",
                              strings_at(&samples->classes, lone));
}

ww_status dataset_number_classes(Builder *builder)
{
    Strings *classes = &builder->samples.classes;
    ww_dataset *data = builder->data;
    WW_TRY(check_classes(builder));
    WW_TRY(note_lone_label(&builder->samples));
    data->class_names = calloc(classes->count, sizeof *data->class_names);
    builder->renumbered = calloc(2 * classes->count, sizeof *builder->renumbered);
    if (!data->class_names || !builder->renumbered) {
        return no_memory();
    }
    int32_t *sorted = builder->renumbered + classes->count;
    for (int32_t i = 0; i < classes->count; i++) {
        sorted[i] = i;
    }
    if (!builder->samples.model) {
        qsort_r(sorted, classes->count, sizeof *sorted, by_name, classes);
    }
    for (; data->classes < classes->count; data->classes++) {
        builder->renumbered[sorted[data->classes]] = (int32_t)data->classes;
        data->class_names[data->classes] = strdup(strings_at(classes, sorted[data->classes]));
        if (!data->class_names[data->classes]) {
            return no_memory();
        }
    }
    return WW_SUCCESS;
}
