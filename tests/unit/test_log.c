#include "unit/unit.h" /* first: cmocka has a macro called fail */
#undef fail

#include "support/files.h"
#include "support/log.h"

#include <pthread.h>

enum { WRITERS = 4, LINES_EACH = 2000 };

static void *write_lines(void *writer)
{
    for (int line = 0; line < LINES_EACH; line++) {
        log_message(LOG_DEBUG, "writer %d line %d.", *(int *)writer, line);
    }
    return NULL;
}

TEST(lines_from_several_threads_stay_whole_and_in_order)
{
    const char *path = scratch_file();
    assert_true(log_open(path));
    pthread_t threads[WRITERS];
    int numbers[WRITERS] = {0, 1, 2, 3};
    for (int i = 0; i < WRITERS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, write_lines, &numbers[i]), 0);
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    TextList lines = split_text(read_file(path, NULL), "\n");
    assert_int_equal(lines.count, WRITERS * LINES_EACH);
    int next[WRITERS] = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *message = strstr(lines.items[i], "debug   writer ");
        assert_non_null(message);
        int writer = message[strlen("debug   writer ")] - '0';
        assert_in_range(writer, 0, WRITERS - 1);
        assert_string_equal(message,
                            format_text("debug   writer %d line %d.", writer, next[writer]++));
    }
}

TEST(a_message_cannot_forge_an_entry)
{
    const char *path = scratch_file();
    assert_true(log_open(path));
    log_message(LOG_DEBUG, "the label 'a\n2027-01-01 00:00:00 error   \033[2J'");
    assert_true(ends_with(read_file(path, NULL), "'a\n    2027-01-01 00:00:00 error   ?[2J'\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_from_several_threads_stay_whole_and_in_order),
        cmocka_unit_test(a_message_cannot_forge_an_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
