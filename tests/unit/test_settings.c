/* Values, lesson.yaml and the layers of settings, as they come from damaged files. */
#include "course/experiment.h"
#include "support/files.h"
#include "unit/scratch.h"

static jmp_buf escape;
static bool expects_exit;

_Noreturn void __real_exit(int status); // NOLINT: the linker chooses these two names

_Noreturn void __wrap_exit(int status) // NOLINT
{
    if (expects_exit) {
        longjmp(escape, status);
    }
    __real_exit(status);
}

/* Gives the message with which `work` ends the program, or NULL if it does not. */
static const char *refusal_of(void (*work)(const char *), const char *text)
{
    static char message[1 << 14];
    FILE *terminal = stderr;
    stderr = fmemopen(message, sizeof message, "w");
    expects_exit = true;
    volatile int status = EXIT_OK;
    switch (setjmp(escape)) {
    case 0:
        work(text);
        break;
    case EXIT_BAD_INPUT:
        status = EXIT_BAD_INPUT;
        break;
    default:
        status = EXIT_WRONG;
    }
    expects_exit = false;
    fclose(stderr);
    stderr = terminal;
    assert_int_not_equal(status, EXIT_WRONG);
    return status == EXIT_OK ? NULL : message;
}

static const char lesson_file[] = "summary: Adds\ndifficulty: beginner\nminutes: 5\nneeds: [mpi]\n"
                                  "needs_arch: sm_80\nprogram: true\nhints: [One, Two]\nsettings:\n"
                                  "  n: {min: 1, max: 2^40}\n"
                                  "  block: {min: 32, max: 1024, power_of_two: true}\n";
static const char experiment_file[] = "n: 2^20\nblock: 256\nnoise: 0.5\nrungs: [a]\nsim:\n"
                                      "  n: [5, 6]\n  sweep:\n    - block: [64, 128]\n"
                                      "    - {n: 7, block: 32}\n";

static Experiment loaded;

static void load(const char *assignment)
{
    Overrides overrides = {0};
    if (assignment) {
        list_add(&overrides.assignments, assignment);
    }
    LessonInfo lesson = lesson_info_load(".");
    Experiment *experiment = experiment_load(&lesson, overrides, true);
    loaded = *experiment;
    free(experiment);
    assert_in_range(loaded.point_count, 1, MAX_POINTS);
    for (size_t p = 0; p < loaded.point_count; p++) {
        for (size_t i = 0; i < lesson.setting_count; i++) {
            assert_in_range(loaded.points[p].values[i], lesson.settings[i].least,
                            lesson.settings[i].most);
        }
    }
}

static int put_files(void **state __attribute__((unused)))
{
    put_text("lesson.yaml", lesson_file);
    put_text("experiment.yaml", experiment_file);
    return 0;
}

TEST(a_number_is_exact_or_refused)
{
    assert_null(refusal_of(load, "n=2^40"));
    assert_int_equal(loaded.points[0].values[0], 1LL << 40);
    const char *const refused[] = {"n=2^41",
                                   "n=2^64",
                                   "n=2^-1",
                                   "n=2^",
                                   "n=1e3",
                                   "n=1.5",
                                   "n=0x10",
                                   "n=-1",
                                   "n=[]",
                                   "n=''",
                                   "n={}",
                                   "n=1 k",
                                   "block=96",
                                   "noise=nan",
                                   "n=[[1]]",
                                   "=1",
                                   "n=18446744073709551617"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        const char *message = refusal_of(load, refused[i]);
        assert_true(message && strstr(message, refused[i]));
    }
}

TEST(a_key_with_its_lines_commented_out_holds_nothing)
{
    put_text("experiment.yaml", "n: 1\nblock: 32\nsweep:\n  # - n: 2\nsim:\n  # n: 3\nrungs:\n");
    assert_null(refusal_of(load, NULL));
    assert_int_equal(loaded.point_count, 1);
    assert_true(experiment_wants_rung(&loaded, "any"));
}

TEST(damaged_settings_are_in_range_or_refused)
{
    static const char *const words[] = {"2^63", "-1", "0",   "[",     "]",     "{}",  ": ", "\n",
                                        "- ",   ", ", "sim", "sweep", "\033[", "\\e", "nan"};
    long rounds = fuzz_rounds(900);
    long refused = 0;
    for (long round = 0; round < rounds; round++) {
        const char *samples[] = {lesson_file, experiment_file, "sweep=[{n: [1, 2^9]}, block: 64]"};
        char *text = mutated(samples[round % 3], words, COUNT_OF(words));
        samples[round % 3] = text;
        put_text("lesson.yaml", samples[0]);
        put_text("experiment.yaml", samples[1]);
        const char *message = refusal_of(load, samples[2]);
        assert_true(!message || (strstr(message, "error: ") && !strchr(message, '\033')));
        refused += message != NULL;
        free(text);
    }
    assert_in_range(refused, 1, rounds - 1);
}

int main(void)
{
    setenv("XDG_CONFIG_HOME", "/nonexistent", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_number_is_exact_or_refused, put_files),
        cmocka_unit_test_setup(a_key_with_its_lines_commented_out_holds_nothing, put_files),
        cmocka_unit_test(damaged_settings_are_in_range_or_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
