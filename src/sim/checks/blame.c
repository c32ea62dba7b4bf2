#include "checks/blame.h"

#include "base/alloc.h"

static LIST(bool) blamed_lines;
static bool whole_launch_is_blamed;

void blame_line(SourceId source)
{
    *LIST_AT(blamed_lines, source) = true;
}

bool line_is_blamed(SourceId source)
{
    return source < blamed_lines.count && blamed_lines.items[source];
}

void blame_launch(bool is_blamed)
{
    whole_launch_is_blamed = is_blamed;
}

bool launch_is_blamed(void)
{
    return whole_launch_is_blamed;
}
