/* `make docs`: rewrites what stands between <!-- begin ... --> and <!-- end --> in Markdown pages,
 * and the plots that they link to. With --check it changes nothing, and fails if it would have. */
#include "docs/page.h"
#include "support/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* False if the file is stale and stays so. */
static bool bring_up_to_date(const char *path, const char *text, bool only_checks)
{
    const char *present = read_text_file(path);
    if (present && text_equals(text, present)) {
        return true;
    }
    if (only_checks) {
        fprintf(stderr, "%s: error: it differs from its sources or records: run make docs\n", path);
        return false;
    }
    replace_file(path, text);
    printf("rewrote %s\n", path);
    return true;
}

int main(int argc, char **argv)
{
    bool only_checks = argc > 1 && text_equals(argv[1], "--check");
    bool is_fresh = true;
    for (int i = only_checks ? 2 : 1; i < argc; i++) {
        const char *page = read_text_file(argv[i]);
        if (!page) {
            fail(EXIT_BAD_INPUT, "cannot read %s: %s", argv[i], strerror(errno));
        }
        Page about = {.folder = folder_of(realpath(argv[i], NULL))};
        Rewriting rewriting = rewrite_page(page, &about);
        if (rewriting.problem) {
            fprintf(stderr, "%s:%d: error: %s\n", argv[i], rewriting.line, rewriting.problem);
            return EXIT_BAD_INPUT;
        }
        is_fresh &= bring_up_to_date(argv[i], rewriting.text, only_checks);
        for (size_t p = 0; p < about.pictures.count; p++) {
            is_fresh &= bring_up_to_date(about.picture_paths.items[p], about.pictures.items[p],
                                         only_checks);
        }
    }
    return is_fresh ? EXIT_OK : EXIT_WRONG;
}
