/* A finding about synchronisation explains the undefined values that come of it, so the check for
 * those keeps quiet about a line that is blamed, or about a whole launch. */
#pragma once

#include "base/source.h"

void blame_line(SourceId source);
bool line_is_blamed(SourceId source);

void blame_launch(bool is_blamed);
bool launch_is_blamed(void);
