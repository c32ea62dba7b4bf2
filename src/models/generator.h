/* A generator's insides. */
#pragma once

#include "io/tokenizer.h"
#include "models/generate_stepper.h"

#include <warpwise/generate.h>
#include <warpwise/sample.h>

/* The device may be this many steps ahead of the tokens that the host has seen. */
enum { STEPS_AHEAD = 8 };

struct ww_generator {
    const Stepper *stepper;
    Stepping stepping;
    Tokenizer *tokenizer;

    ww_sample_args sampling; /* without a call's own settings */
    void *workspace;
    size_t workspace_bytes;
    /* Step n writes its tokens to row n % STEPS_AHEAD of this mapped memory, and that row's event
     * follows it. */
    int32_t *history;
    cudaEvent_t step_ended[STEPS_AHEAD];
};
