/* The simulator's life in a process: its settings, its lock, and what it reports at the end. */
#include "checks/checks.h"
#include "checks/host_counters.h"
#include "runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>

Runtime runtime;
_Thread_local int current_device_index;
_Thread_local bool has_called_runtime;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int lock_depth;
static LIST(char) output;
static HostTrace output_launch; /* of the kernel that printed last */

int api_enter(const char *name)
{
    pthread_mutex_lock(&lock);
    if (lock_depth++ == 0) {
        runtime.call = name;
        has_called_runtime |= strncmp(name, "cuda", strlen("cuda")) == 0;
    }
    return lock_depth;
}

void api_leave(const int *entered)
{
    lock_depth = *entered - 1;
    pthread_mutex_unlock(&lock);
}

void output_append(const char *text, size_t length)
{
    output.items = list_reserve(output.items, &output.capacity, output.count + length, 1);
    memcpy(output.items + output.count, text, length);
    output.count += length;
    output_launch = work_current()->trace;
    if (output.count > current_device()->limits[cudaLimitPrintfFifoSize]) {
        output_flush();
    }
}

void output_flush(void)
{
    if (output.count) {
        fwrite(output.items, 1, output.count, stdout);
        fflush(stdout);
    }
    output.count = 0;
}

static long long setting(const char *name, long long otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoll(text, NULL, 10) : otherwise;
}

static bool counts_lines(void)
{
    return setting(SIM_ENV_PROFILE, 0) >= 2;
}

void runtime_set_counting(bool is_counting)
{
    runtime.is_counting = is_counting;
    host_counters_are_on = is_counting && counts_lines();
}

static void report_lost_output(void)
{
    finding_end(finding_begin(
                    FINDING_STREAM_ORDER, host_trace_source(&output_launch),
                    "the program ends without waiting for this kernel, so what it prints is lost"),
                "call cudaDeviceSynchronize() before main returns");
}

static void release_notes(Region *region)
{
    host_guards_remove(region);
    host_counters_release(region);
    race_release(region);
    undefined_release(region);
}

/* It is registered before the program's own handlers, and so runs after its static destructors. */
static void on_process_exit(int status, void *unused)
{
    (void)unused;
    API_LOCK;
    if (output.count && status == 0) {
        report_lost_output();
    }
    report_failed_launch(status);
    if (status == 0 && runtime.is_checking && finding_error_count() == 0) {
        report_leaks();
    }
    if (counts_lines()) {
        counters_report_lines(setting(SIM_ENV_PROFILE, 0) >= 3);
        host_counters_report();
    }
}

__attribute__((constructor)) static void start(void)
{
    runtime.card = card_for_arch((int)setting(SIM_ENV_ARCH, 90));
    runtime.device_count = (int)setting(SIM_ENV_DEVICES, 1);
    runtime.is_checking = !setting(SIM_ENV_NO_CHECK, 0);
    leaks_are_errors = setting(SIM_ENV_STRICT, 0);
    runtime_set_counting(setting(SIM_ENV_PROFILE, 0));
    runtime.seed = (uint64_t)setting(SIM_ENV_SEED, 0);
    if (!runtime.card || runtime.device_count < 1 || runtime.device_count > MAX_DEVICES) {
        fprintf(stderr,
                "warpwise: the simulator takes 75, 80, 86, 89 or 90 for %s, and 1 to %d for %s\n",
                SIM_ENV_ARCH, MAX_DEVICES, SIM_ENV_DEVICES);
        exit(2);
    }
    for (int i = 0; i < runtime.device_count; i++) {
        runtime.devices[i].index = i;
        device_set_defaults(&runtime.devices[i]);
    }
    if (runtime.is_counting) {
        counters_keep_profile();
    }
    region_release_hook = release_notes;
    host_faults_install();
    on_exit(on_process_exit, NULL);
}
