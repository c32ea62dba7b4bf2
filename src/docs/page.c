#include "docs/page.h"

#include <string.h>

#define OPENING "\n<!-- begin "
#define CLOSING "\n<!-- end -->"

static int line_after(const char *text, const char *line_end)
{
    int line = 2;
    for (const char *c = text; c < line_end; c++) {
        line += *c == '\n';
    }
    return line;
}

/* Writes the marker's line and the region's new text, and moves `rest` to its closing line. */
static const char *rewrite_region(const char *marker, Page *page, FILE *output, const char **rest)
{
    const char *body = strchrnul(marker + 1, '\n');
    const char *closing = strstr(body, CLOSING);
    const char *next = strstr(body, OPENING);
    const char *words = format_text("%.*s", (int)(body - marker), marker) + strlen(OPENING);
    if (!closing || (next && next < closing) || !ends_with(words, " -->")) {
        return "this region needs ' -->' to end its line, and a '<!-- end -->'";
    }
    fprintf(output, "%.*s\n", (int)(body - *rest), *rest);
    *rest = closing + 1;
    TextList parts = split_text(words, " ");
    parts.count--;
    return write_region(parts, page, output);
}

Rewriting rewrite_page(const char *text, Page *page)
{
    Rewriting result = {0};
    size_t length = 0;
    FILE *output = open_memstream(&result.text, &length);
    const char *rest = text;
    for (const char *marker; !result.problem && (marker = strstr(rest, OPENING));) {
        result.problem = rewrite_region(marker, page, output, &rest);
        result.line = result.problem ? line_after(text, marker) : 0;
    }
    fputs(rest, output);
    fclose(output);
    return result;
}
