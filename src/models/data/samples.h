/* Examples as they come from files, before they are numbered, tokenized and split. */
#pragma once

#include "io/picture.h"
#include "io/tokenizer.h"
#include "models/dataset.h"
#include "models/model.h"

#include <warpwise/dataset.h>

enum { MAX_CLASSES = 100000 };

typedef struct Samples {
    const ww_config *config;
    const ww_model *model; /* NULL if it is still to be made */
    ww_data_options options;
    bool is_for_training; /* and then each needs a label */
    /* What becomes the model's `encoding`: the tokenizer; a table's "label" and "columns", and
     * whether it "has_header"; whether "a_file_is_one_text"; and the share that is "held_out". */
    json_t *layout;

    int64_t count;
    int64_t training_count; /* those after it are the test set's; zero if there is none */
    PictureShape shape;     /* of `values`; zeros until it is known */
    Buffer values;          /* bytes, for as long as every value is one, and then floats */
    bool has_floats;
    Strings texts;
    Buffer labels;    /* int32_t: each one's place in `classes`, or -1 */
    Strings classes;  /* the model's, or else in the order that they came */
    json_t *class_of; /* from a label in lower case to its place */
    Strings names;    /* of each, when they are not for training */
    Buffer notes;     /* lines for the summary */
} Samples;

static inline int64_t values_in(PictureShape shape)
{
    return shape.height * shape.width * shape.channels;
}

static inline bool is_text_model(ww_model_kind kind)
{
    return kind != WW_MLP && kind != WW_CNN;
}

static inline bool is_language_model(ww_model_kind kind)
{
    return kind == WW_GRU || kind == WW_GPT;
}

static inline bool is_table_name(const char *path)
{
    return path_has_ending(path, ".csv") || path_has_ending(path, ".tsv") ||
           path_has_ending(path, ".xlsx");
}

/* samples.c. Call samples_end whatever happens. */
ww_status samples_begin(const ww_config *config, const ww_model *model,
                        const ww_data_options *options, Samples *samples);
void samples_end(Samples *samples);

/* An example is its values or its text, and then a call of samples_finish. */
ww_status samples_add_pixels(Samples *samples, const unsigned char *pixels, int64_t count);
ww_status samples_add_numbers(Samples *samples, const float *numbers, int64_t count);
/* `line` is zero for a whole file, and `label` may be NULL. */
ww_status samples_finish(Samples *samples, const char *path, int64_t line, const char *label);

/* Turns the values into floats. */
ww_status samples_widen(Samples *samples);

/* samples_files.c: adds what a file or a folder holds. */
ww_status samples_read(Samples *samples, const char *path);

/* samples_sets.c: adds the training set, and then the test set if there is one. */
ww_status samples_read_data_set(Samples *samples, const char *path);

/* samples_pictures.c, samples_table.c and samples_texts.c. Labels may be NULL. */
ww_status samples_read_idx(Samples *samples, const char *images, const char *labels);
ww_status samples_read_picture(Samples *samples, const char *path, const char *label);
ww_status samples_read_table(Samples *samples, const char *path);
ww_status samples_read_texts(Samples *samples, const char *path, const char *label,
                             bool is_one_text);

/* inputs.c: appends an encoder's tokens for a text: at least one, and at most `context`. */
ww_status encode_example(const Tokenizer *tokenizer, const char *text, int64_t context,
                         Buffer *tokens);
