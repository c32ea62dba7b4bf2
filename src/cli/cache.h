/* Files that nvcc makes, kept for as long as their command and their inputs' contents stay the
 * same. */
#pragma once

#include "support/text.h"

typedef struct Product {
    const char *label;          /* for the log */
    TextList command;           /* without the output */
    TextList inputs;            /* for a link; a compiler lists its own */
    const char *working_folder; /* if the command has relative paths */
    bool is_compiled;
    const char *folder; /* set by cache_locate */
    const char *path;
} Product;

/* Sets the folder and the path. `name` is the file's own. */
void cache_locate(Product *product, const char *name);

/* Whether it has been made, from its inputs as they are now. */
bool cache_is_fresh(const Product *product);

/* Makes those that are stale, several at a time. Two processes may do so at once. */
bool cache_make(const Product *products, size_t count);

/* What nvcc printed when it last made, or failed to make, the product. */
const char *cache_messages(const Product *product);

const char *cache_folder(void);

/* Makes that folder if need be. Gives the reason that it cannot be written to, or NULL. */
const char *cache_problem(void);
