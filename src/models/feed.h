/* Examples where the device can read them, and the way from there into a pass. */
#pragma once

#include "models/dataset.h"
#include "models/pass.h"

#include <warpwise/examples.h>

typedef struct Feed {
    ww_examples_args source; /* all but the batch and the order */
    void *memory;
    bool is_on_host; /* pinned: each batch then crosses the bus as it is gathered */
    size_t device_bytes;
} Feed;

ww_status check_kind_of_data(ww_model_kind kind, const ww_dataset *data);
void take_sizes_from_data(ww_config *config, const ww_dataset *data);

/* Refuses data of another kind, shape or meaning than the model was made for. */
ww_status check_data_suits(const ww_model *model, const ww_dataset *data);

/* Copies the examples to the device, or to pinned memory if they would crowd it. Close the feed
 * whether or not this succeeds. */
ww_status feed_open(const ww_model *model, const ww_dataset *data, const Examples *examples,
                    Feed *feed);
void feed_close(Feed *feed);

/* Fills the pass's batch. `examples` holds the source and the order. */
ww_status gather_into(const Pass *pass, ww_examples_args examples, ww_stream stream);

/* Of the values, the labels and their order. */
uint32_t checksum_of(const ww_dataset *data, const Examples *examples);
