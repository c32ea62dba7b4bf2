#include "exec/stop.h"

#include <stdarg.h>

bool warp_stop(Warp *warp, const Instruction *instruction, Failure failure, const char *cure,
               const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (warp_fail(warp, failure.fault)) {
        SourceId where = frame_source(warp->frame, instruction);
        finding_end(finding_begin(failure.kind, where, "%s", message), cure);
    }
    return false;
}
