/* Finds a page's regions, between <!-- begin ... --> and <!-- end -->, and writes them anew. */
#pragma once

#include "docs/regions.h"

typedef struct Rewriting {
    char *text;
    const char *problem; /* or NULL; with one, the text is of no use */
    int line;
} Rewriting;

Rewriting rewrite_page(const char *text, Page *page);
