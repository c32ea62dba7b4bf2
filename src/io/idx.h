/* IDX, the format of MNIST and of the data sets that copy it: two zero bytes, a type, a count of
 * dimensions, each one's size in four bytes with the highest first, and then the elements. */
#pragma once

#include "io/reading.h"

typedef struct Idx {
    int rank;
    int64_t shape[4]; /* 1 beyond the rank */
    const unsigned char *data;
    Buffer file; /* for the caller to free, whatever happens */
} Idx;

/* Reads a file of unsigned bytes, plain or gzipped. */
ww_status idx_read(const char *path, Idx *idx);

/* Whether the name is such as "train-images-idx3-ubyte.gz" or "t10k-images.idx3-ubyte". `contents`
 * is "images" or "labels". */
bool idx_is_named(const char *path, const char *contents);

/* Finds the training or the test set's file among a folder's, or gives NULL. Of several, it takes
 * the one nearest the top, and fails unless the others there differ from it only by ".gz". */
ww_status idx_find(const Strings *paths, bool is_training, const char *contents, const char **path);
