/* A training step: gather a batch, run it forward and backward, and update the parameters. All
 * that changes from one step to the next is on the device, so the host only has to say "again". */
#pragma once

#include "models/feed.h"

typedef struct Step {
    ww_model *model;
    ww_ranks *ranks; /* may be NULL */
    Feed feed;
    Pass *pass; /* of one micro-batch */
    int64_t steps_in_all;
    double steps_per_epoch;
    ww_optimizer_args update;
    cudaStream_t stream;
    cudaGraphExec_t one, several; /* NULL without the setting `graph` */
    cudaGraphExec_t first; /* if the update is in part deferred: a step with none to catch up */
} Step;

/* Destroy the step whether or not this succeeds. */
ww_status step_create(ww_model *model, const ww_dataset *data, ww_ranks *ranks, Step *step);
void step_destroy(Step *step);

/* Makes the graph, if that setting is on. Capturing a sum may wait for the other ranks. */
ww_status step_capture(Step *step);

/* Puts that many whole steps in the stream, at least one, and does not wait for them. */
ww_status step_launch(Step *step, int64_t count);
