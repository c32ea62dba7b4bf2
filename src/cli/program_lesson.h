/* Lessons with their own main. Each gets its settings as KEY=VALUE arguments, and prints a line for
 * each rung, as course/rung_lines.h has them. Other lines are shown as they are. */
#pragma once

#include "cli/session.h"

/* Runs it once for each point, and fills in the session's results. Returns the worst status. */
int run_program_lesson(Session *session, const LessonInfo *lesson, Executable executable);
