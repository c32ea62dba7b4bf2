/* A file has no name until it is complete, where the file system allows that. */
#include "skip.h"
#include "unit/pictures.h"
#include "unit/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void die_at_once(int number)
{
    (void)number;
    raise(SIGKILL);
}

TEST(a_process_killed_while_it_writes_leaves_no_file)
{
    Image large = write_picture("picture", (Recipe){kind_named("rgb"), 200, 200});
    int files = count_files();
    pid_t child = fork();
    if (child == 0) {
        ImageError error;
        signal(SIGXFSZ, die_at_once);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, 10000});
        _exit((int)image_write("killed.png", &large, IMAGE_KEEP_EXISTING, &error));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_int_equal(count_files(), files);
    image_free(&large);
}

int main(void)
{
    int nameless = open("/tmp", O_TMPFILE | O_WRONLY, S_IRUSR | S_IWUSR);
    if (nameless < 0) {
        return skip_this_file("the file system of /tmp cannot make a file with no name");
    }
    close(nameless);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_killed_while_it_writes_leaves_no_file)};
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
