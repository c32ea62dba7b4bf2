#include "ptx/resources.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ENTRY "entry function '"
#define USED ": Used "

enum { MAX_THREAD_REGISTERS = 255 };

Resources reported_resources(FILE *report, const char *kernel, Resources assumed)
{
    Resources resources = assumed;
    char *line = NULL;
    size_t capacity = 0;
    bool is_about_kernel = false;
    while (getline(&line, &capacity, report) >= 0) {
        const char *entry = strstr(line, ENTRY);
        const char *used = strstr(line, USED);
        if (entry) {
            entry += strlen(ENTRY);
            is_about_kernel =
                strncmp(entry, kernel, strlen(kernel)) == 0 && entry[strlen(kernel)] == '\'';
        } else if (is_about_kernel && strstr(line, " bytes stack frame")) {
            resources.local_bytes = strtoul(line, NULL, 10);
        } else if (is_about_kernel && used) {
            long count = strtol(used + strlen(USED), NULL, 10);
            bool is_possible = count >= 1 && count <= MAX_THREAD_REGISTERS;
            resources.registers = is_possible ? (int)count : assumed.registers;
            break; /* the frames that follow are those of its callees */
        }
    }
    free(line);
    return resources;
}
