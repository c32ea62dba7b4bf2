/* The half of a generator that depends on the architecture: it turns each sample's latest token
 * into the logits of its next one, and remembers what it needs of the earlier ones. */
#pragma once

#include "models/model.h"

enum { MOST_ALLOCATIONS = 12 };
#define ENDLESS_CONTEXT INT64_MAX

typedef struct Stepping {
    ww_model *model;
    int64_t samples;
    cudaStream_t stream;
    int32_t *tokens; /* on the device, for each sample */

    /* The stepper's `create` sets these. */
    void *own;
    ww_type logits_type;
    void *logits;
    int64_t logits_stride;
    int64_t context; /* the most tokens that it can take in, its prompt included */

    void *allocations[MOST_ALLOCATIONS];
    int allocation_count;
} Stepping;

typedef struct Stepper {
    ww_status (*create)(Stepping *stepping);
    /* Frees `own`, even if `create` failed. */
    void (*destroy)(Stepping *stepping);
    /* Makes every sample forget all, and take in these tokens from the host. There may be none. */
    ww_status (*read_prompt)(Stepping *stepping, const int32_t *tokens, int64_t count);
    /* The same with `count` tokens for each sample. An endless context has no need of it. */
    ww_status (*read_each)(Stepping *stepping, const int32_t *tokens, int64_t count);
    /* Takes in `tokens` and writes `logits`. It must be fit for a graph. */
    ww_status (*step)(Stepping *stepping);
} Stepper;

extern const Stepper gpt_stepper, gru_stepper;

/* Device memory that is freed with the generator. */
ww_status stepping_allocate(Stepping *stepping, void *pointer_to_pointer, size_t bytes,
                            const char *what);

/* Returns when `tokens` may be changed again. */
ww_status stepping_upload(Stepping *stepping, int32_t *to, const int32_t *tokens, int64_t count);

/* The parameter whose name the format gives, as the layers read it. */
__attribute__((format(printf, 2, 3))) const void *stepping_weights(const Stepping *stepping,
                                                                   const char *format, ...);
