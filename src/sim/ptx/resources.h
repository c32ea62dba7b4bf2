/* PTX does not say how many registers ptxas will use, or what it will spill. Its report does. */
#pragma once

#include <stdio.h>

typedef struct Resources {
    int registers;
    size_t local_bytes; /* spills included */
} Resources;

/* What the report does not say of this kernel stays as it is in `assumed`. */
Resources reported_resources(FILE *report, const char *kernel, Resources assumed);
