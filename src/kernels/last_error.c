/* The message of a thread's latest failure. It is apart from host.c because it needs no CUDA. */
#include "kernels/host.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char last_error[1024];

const char *ww_last_error(void)
{
    return last_error;
}

ww_status ww_refuse(const char *operation, const char *format, ...)
{
    /* Through a copy, so that the new message may quote the old one. */
    char cause[sizeof last_error / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    snprintf(last_error, sizeof last_error, "%.500s: %s", operation, cause);
    return WW_INVALID_ARGUMENT;
}
