/* A data set as the trainer sees it. All of it is in the host's memory. */
#pragma once

#include <warpwise/model.h>

typedef enum DataKind {
    DATA_PIXELS, /* `values` are bytes: count x height x width x channels */
    DATA_ROWS,   /* floats: count x channels. The height and the width are 1 */
    DATA_STREAM, /* int32 tokens: `count` of them in a row, each the label of the one before */
    DATA_TEXTS   /* int32 tokens: text i is from starts[i] up to starts[i + 1], and is not empty */
} DataKind;

typedef struct Examples {
    int64_t count;
    void *values;
    int64_t *starts; /* count + 1, for texts alone */
    int32_t *labels; /* one for each example, from 0 up to `classes`. A stream has none */
} Examples;

struct ww_dataset {
    DataKind kind;
    Examples training, held_out; /* the second may be empty */
    int64_t height, width, channels;
    int64_t classes;
    char **class_names; /* NULL if they are only numbered */
    int64_t vocabulary;
    /* Text that tells how to turn an input into an example: a tokenizer, or the names of a table's
     * columns. A model keeps it, in its checkpoints too, and never looks inside. May be NULL. */
    char *encoding;
    char *summary; /* for people. May be NULL */
};
