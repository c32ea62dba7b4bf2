#include "support/process.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t alarm_target, alarm_rang;

static void on_alarm(int number)
{
    (void)number;
    alarm_rang = true;
    kill(alarm_target, SIGKILL);
}

static void pass_on(int number)
{
    kill(alarm_target, number);
}

/* Ctrl-C reaches the program too, and it is the program's to handle. */
static int wait_for(const Command *command, pid_t child)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    size_t count = command->passes_on_signals ? COUNT_OF(numbers) : 1;
    struct sigaction action = {.sa_handler = command->passes_on_signals ? pass_on : SIG_IGN,
                               .sa_flags = SA_RESTART};
    struct sigaction old[COUNT_OF(numbers)];
    for (size_t i = 0; i < count; i++) {
        sigaction(numbers[i], &action, &old[i]);
    }
    int status = 0;
    waitpid(child, &status, 0);
    for (size_t i = 0; i < count; i++) {
        sigaction(numbers[i], &old[i], NULL);
    }
    return status;
}

static void set_alarm(double seconds)
{
    time_t whole = (time_t)seconds;
    struct itimerval timer = {.it_value = {whole, (suseconds_t)((seconds - (double)whole) * 1e6)}};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
}

static _Noreturn void become(const Command *command)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i = 0; i < command->environment.count; i++) {
        putenv((char *)command->environment.items[i]);
    }
    if (command->output) {
        int file = open(command->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (file < 0) {
            perror(command->output);
            _exit(127);
        }
        dup2(file, STDOUT_FILENO);
    }
    if (command->merges_errors) {
        dup2(STDOUT_FILENO, STDERR_FILENO);
    }
#ifndef __SANITIZE_ADDRESS__ /* whose own memory would count */
    if (command->memory_limit) {
        setrlimit(RLIMIT_DATA, &(struct rlimit){command->memory_limit, command->memory_limit});
    }
#endif
    const char *program = command->arguments.items[0];
    execvp(program, (char *const *)command->arguments.items);
    fprintf(stderr, "warpwise: error: cannot run %s: %s\n", program, strerror(errno));
    _exit(127);
}

/* As a subreaper, this process inherits whatever a killed program had started. */
static void kill_orphans(void)
{
    const char *path = format_text("/proc/self/task/%d/children", (int)getpid());
    for (const char *text = read_file(path, NULL); text && *text; text = read_file(path, NULL)) {
        TextList orphans = split_text(text, " ");
        for (size_t i = 0; i < orphans.count; i++) {
            pid_t orphan = (pid_t)strtol(orphans.items[i], NULL, 10);
            kill(orphan, SIGKILL);
            waitpid(orphan, NULL, 0);
        }
    }
}

Outcome run_command(const Command *command)
{
    fflush(NULL);
    prctl(PR_SET_CHILD_SUBREAPER, command->timeout > 0);
    pid_t child = fork();
    if (child < 0) {
        fail(EXIT_CANNOT_RUN, "cannot start a process: %s", strerror(errno));
    }
    if (child == 0) {
        become(command);
    }
    alarm_target = child;
    alarm_rang = false;
    set_alarm(command->timeout);
    int status = wait_for(command, child);
    set_alarm(0);

    Outcome outcome = {WEXITSTATUS(status), WIFSIGNALED(status) ? WTERMSIG(status) : 0, alarm_rang};
    outcome.status = outcome.signal ? 128 + outcome.signal : outcome.status;
    if (outcome.timed_out) {
        kill_orphans();
    }
    if (outcome.signal == SIGINT) {
        fputs(isatty(STDERR_FILENO) ? "\033[K\n" : "",
              stderr); /* what is left of a progress line */
        raise(SIGINT);
    }
    return outcome;
}

char *command_output(TextList arguments)
{
    Command command = {.arguments = arguments, .output = scratch_file(), .merges_errors = true};
    return run_command(&command).status == 0 ? read_file(command.output, NULL) : NULL;
}

const char *prepend_to_path(const char *variable, const char *folder)
{
    const char *rest = getenv(variable);
    bool has_rest = rest && *rest;
    return format_text("%s=%s%s%s", variable, folder, has_rest ? ":" : "", has_rest ? rest : "");
}
