/* The message of a thread's latest failure. It is apart from host.c because it needs no CUDA. */
#include "kernels/host.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[1024];

const char *ww_last_error(void)
{
    return last_error;
}

/* Through a copy, so that the new message may quote the old one. */
static void keep(const char *format, va_list arguments)
{
    char message[sizeof last_error] = "";
    vsnprintf(message, sizeof message, format, arguments);
    memcpy(last_error, message, sizeof message);
}

ww_status ww_fail(ww_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    keep(format, arguments);
    va_end(arguments);
    return status;
}

ww_status ww_refuse(const char *operation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    keep(format, arguments);
    va_end(arguments);
    return ww_fail(WW_INVALID_ARGUMENT, "%s: %s", operation, last_error);
}
