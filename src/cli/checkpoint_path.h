/* Where train may write its checkpoint. */
#pragma once

#include "cli/options.h"

/* Ends the program if writing to --out would fail, or would cost the user a file or another run's
 * work. Otherwise the path is this process's until it ends. */
void claim_checkpoint_path(const Options *options);
