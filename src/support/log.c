#include "support/log.h"

#include "support/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

const char *const log_level_names[LOG_LEVELS] = {"debug", "info", "warning", "error"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LogLevel terminal_level = LOG_INFO;
static FILE *file;

void log_set_level(LogLevel level)
{
    pthread_mutex_lock(&lock);
    terminal_level = level;
    pthread_mutex_unlock(&lock);
}

bool log_open(const char *path)
{
    FILE *opened = fopen(path, "ae");
    pthread_mutex_lock(&lock);
    if (file) {
        fclose(file);
    }
    file = opened;
    pthread_mutex_unlock(&lock);
    return opened;
}

/* A message's later lines are indented, so that none can pass for an entry of its own. */
static void write_to_file(LogLevel level, char *message)
{
    char date[32];
    struct tm local;
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S", localtime_r(&now, &local));
    fprintf(file, "%s %-7s %s\n", date, log_level_names[level], strsep(&message, "\n"));
    while (message) {
        fprintf(file, "    %s\n", strsep(&message, "\n"));
    }
    if (fflush(file) != 0) {
        fprintf(stderr, "warpwise: warning: cannot write the log: %s\n", strerror(errno));
        fclose(file);
        file = NULL;
    }
}

void log_message(LogLevel level, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_printable(message, "\t\n");

    pthread_mutex_lock(&lock);
    if (level >= terminal_level && level == LOG_INFO) {
        fprintf(stderr, "warpwise: %s\n", message);
    } else if (level >= terminal_level) {
        fprintf(stderr, "warpwise: %s: %s\n", log_level_names[level], message);
    }
    if (file) {
        write_to_file(level, message);
    }
    pthread_mutex_unlock(&lock);
}
