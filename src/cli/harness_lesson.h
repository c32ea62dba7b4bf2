/* Lessons whose main is the harness, which gives its results as JSON. */
#pragma once

#include "cli/session.h"

/* Runs the ladder, or with arguments the application, and fills in the session's results. */
int run_harness_lesson(Session *session, Executable executable);
