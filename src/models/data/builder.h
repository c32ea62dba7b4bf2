/* A data set in the making. */
#pragma once

#include "models/data/samples.h"

typedef struct Builder {
    const char *path;
    Samples samples;
    ww_dataset *data;
    int64_t *order;      /* of the samples: first those for training, and then the held-out ones */
    int32_t *renumbered; /* for each of the samples' classes, its number in the data set */
    Tokenizer *tokenizer;
} Builder;

/* classes.c: sets the data set's classes, and `renumbered`. */
ww_status dataset_number_classes(Builder *builder);

/* Once the samples are split: notes a class with one example, and one with none to train on. */
ww_status dataset_note_rare_classes(Builder *builder);

/* summary.c: appends lines for people. */
ww_status dataset_summarise(const ww_dataset *data, Buffer *text);
