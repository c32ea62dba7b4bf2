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

ww_status dataset_number_classes(Builder *builder)
{
    Strings *classes = &builder->samples.classes;
    ww_dataset *data = builder->data;
    WW_TRY(check_classes(builder));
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

typedef struct Tally {
    int64_t all, training;
} Tally;

/* Among classes with many examples, one with a single example is likely a slip or a row of totals.
 * One that is only held out is often spelt another way there. */
static ww_status note_first_rare(Samples *samples, const Tally *tallies)
{
    bool are_full = samples->count >= EXAMPLES_OF_A_FULL_CLASS * samples->classes.count;
    const char *lone = NULL;
    const char *untrained = NULL;
    for (int64_t i = samples->classes.count - 1; i >= 0; i--) {
        const char *name = strings_at(&samples->classes, i);
        lone = are_full && tallies[i].all == 1 ? name : lone;
        untrained = tallies[i].all > 0 && tallies[i].training == 0 ? name : untrained;
    }
    if (lone) {
        WW_TRY(buffer_print(&samples->notes, "only one example has the label '%s': is it meant?\n",
                            lone));
    }
    return untrained ? buffer_print(&samples->notes,
                                    "only held-out examples have the label '%s', so this run "
                                    "cannot learn it\n",
                                    untrained)
                     : WW_SUCCESS;
}

ww_status dataset_note_rare_classes(Builder *builder)
{
    Samples *samples = &builder->samples;
    Tally *tallies = calloc(samples->classes.count, sizeof *tallies);
    if (!tallies) {
        return no_memory();
    }
    for (int64_t i = 0; i < samples->count; i++) {
        Tally *tally = &tallies[((const int32_t *)samples->labels.data)[builder->order[i]]];
        tally->all++;
        tally->training += i < builder->data->training.count;
    }
    ww_status status = note_first_rare(samples, tallies);
    free(tallies);
    return status;
}
