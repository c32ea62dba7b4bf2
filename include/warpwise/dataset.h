/**
 * @file
 * Files as data sets to train on, and as inputs to classify.
 *
 * `mlp` and `cnn` take a folder of IDX files, a CSV file of numbers, or a folder with a subfolder
 * of pictures for each class. `encoder` takes a CSV file with a column of text, or a folder with a
 * text file or a subfolder for each class. `gru` and `gpt` take a text file or a folder of them.
 * An error names the file and, where there is one, the line.
 */
#pragma once

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Start from zero and set the members by name. Each is the command's option of the same name. */
typedef struct ww_data_options {
    const char *test; /**< A file or a folder of held-out data. */
    /** With no held-out data, the share that is kept from training. Zero means a tenth, and a
     * negative number none. */
    double held_out;

    const char *label;   /**< A table's column of labels: its name, or its number from 1. */
    const char *columns; /**< The columns to learn from, with commas between them. */
    const char *ignore;  /**< Or else those to leave out. */
    char decimal;        /**< '.' or ',', where the numbers themselves do not show which. */

    const char *encoding; /**< Of text that is not UTF-8, by a name that iconv knows. */
    const char
        *tokenizer; /**< For a new `gru` or `gpt`: a folder with GPT-2's, in place of bytes. */
    bool invert;    /**< Makes negatives of PNG and JPEG pictures. */
} ww_data_options;

/**
 * Reads a data set for a model that is still to be made.
 *
 * @param config Gives the architecture, and the seed that chooses the held-out examples. If they
 * are set, it also gives the size of a picture and the most words that an encoder may know.
 * @param options May be NULL, here and below.
 */
WW_API ww_status ww_dataset_open(const char *path, const ww_config *config,
                                 const ww_data_options *options, ww_dataset **data);

/** Reads a data set with the classes, the columns and the tokenizer that a model already has. */
WW_API ww_status ww_dataset_open_for(const char *path, const ww_model *model,
                                     const ww_data_options *options, ww_dataset **data);

/** NULL is allowed. */
WW_API void ww_dataset_close(ww_dataset *data);

/** Lines that say what was read and how, so that a person can see a wrong guess. */
WW_API const char *ww_dataset_summary(const ww_dataset *data);

/** Examples for ww_model_predict(). */
typedef struct ww_inputs {
    ww_batch batch;           /**< A label is -1 where the input gives none that the model knows. */
    const char *const *names; /**< Of each example: "FILE", "FILE:LINE" or "FILE:NUMBER". */
} ww_inputs;

/** Reads pictures, IDX files, tables, text files or folders, as the classifier's data was read. */
WW_API ww_status ww_inputs_read(const ww_model *model, const char *const *paths, int64_t count,
                                const ww_data_options *options, ww_inputs **inputs);

/** Turns texts in UTF-8 into an encoder's tokens. Each is its own name. */
WW_API ww_status ww_inputs_from_texts(const ww_model *model, const char *const *texts,
                                      int64_t count, ww_inputs **inputs);

/** NULL is allowed. */
WW_API void ww_inputs_free(ww_inputs *inputs);

#ifdef __cplusplus
}
#endif
