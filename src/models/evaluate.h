/* Measuring a model on examples that it is not trained on. */
#pragma once

#include "models/feed.h"

/* Runs an evaluation pass over the feed, or as much of it as `held_out_examples` allows. */
ww_status evaluate_feed(Pass *pass, const Feed *feed, ww_stream stream, ww_metrics *metrics);

/* A pass adds to its totals. The second of these waits for the stream, and then reads them. */
ww_status clear_totals(const Pass *pass, ww_stream stream);
ww_status read_totals(const Pass *pass, ww_stream stream, ww_metrics *metrics);
