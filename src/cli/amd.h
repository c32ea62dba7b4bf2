/* AMD's cards, on which only lessons written in HIP run. */
#pragma once

#include "cli/build.h"

/* What the options name if that is an AMD architecture, or else the AMD card with this number.
 * Its `amd_arch` is NULL if the lesson should go to NVIDIA's card or the simulator. `lesson` may
 * be NULL. The program ends if the options ask for what cannot be. */
Backend amd_backend(const Options *options, const LessonInfo *lesson, int device, bool will_run);

/* Builds it with hipcc. */
Executable build_for_amd(const LessonInfo *lesson, const Backend *backend, const Options *options);
