/* The main of every lesson that declares a ladder. `warpwise run` starts it, and so can a profiler.
 */
#include "course/results.h"
#include "harness/harness.h"
#include "support/files.h"
#include "support/output.h"

#include <dlfcn.h>
#include <getopt.h>
#include <stdlib.h>

Harness harness;

typedef struct Arguments {
    const char *json; /* results go there, and no table is printed */
    const char *only;
    bool demonstrates;
} Arguments;

void check_cuda(cudaError_t error)
{
    if (error != cudaSuccess) {
        fail(error == cudaErrorMemoryAllocation ? EXIT_CANNOT_RUN : EXIT_WRONG,
             "a CUDA call failed: %s", cudaGetErrorString(error));
    }
}

bool is_simulated(void)
{
    return harness.simulator;
}

int setting_index(const char *name)
{
    int index = lesson_setting_index(&harness.info, name);
    if (index < 0) {
        fail(EXIT_BAD_INPUT, "%s/lesson.yaml declares no setting '%s'", harness.info.folder, name);
    }
    return index;
}

int64_t setting(const Problem *problem, const char *name)
{
    return problem->settings[setting_index(name)];
}

static Arguments read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'}, {"set", required_argument, NULL, 's'},
        {"seed", required_argument, NULL, 'r'},   {"json", required_argument, NULL, 'j'},
        {"judge", no_argument, NULL, 'd'},        {"only", required_argument, NULL, 'o'},
        {"demonstrate", no_argument, NULL, 'm'},  {NULL, 0, NULL, 0}};
    Arguments arguments = {0};
    /* What follows the options is the application's, if there is one. */
    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1 ||
                     (optind < argc && !apply);) {
        if (option == 'c') {
            list_add(&harness.overrides.files, optarg);
        } else if (option == 's') {
            list_add(&harness.overrides.assignments, optarg);
        } else if (option == 'r') {
            harness.seed = value_seed(optarg);
        } else if (option == 'j') {
            check_output(optarg, OUTPUT_RESULTS);
            arguments.json = optarg;
        } else if (option == 'd') {
            harness.is_judging = true;
        } else if (option == 'o') {
            arguments.only = optarg;
        } else if (option == 'm' && demonstrate) {
            arguments.demonstrates = true;
        } else {
            fail(EXIT_BAD_INPUT,
                 "a lesson takes --config FILE, --set KEY=VALUE, --seed N and --json FILE");
        }
    }
    return arguments;
}

static json_t *open_device(void)
{
    struct cudaDeviceProp properties;
    cudaError_t error = cudaSetDevice(harness.experiment->device);
    if (error != cudaSuccess) {
        fail(EXIT_CANNOT_RUN,
             "cannot use device %d: %s (`warpwise run` falls back on the simulator)",
             harness.experiment->device, cudaGetErrorString(error));
    }
    check_cuda(cudaGetDeviceProperties(&properties, harness.experiment->device));
    return json_pack("{s:s, s:s, s:s*}", "backend", harness.simulator ? "sim" : "gpu", "device",
                     properties.name, "vendor", lesson.vendor);
}

static bool is_climbing;

/* An answer that calls exit() has not passed, and is not to be blamed for the judge's buffers. */
static void refuse_early_exit(void)
{
    if (is_climbing) {
        fflush(NULL);
        _Exit(EXIT_WRONG);
    }
}

int main(int argc, char **argv)
{
    Arguments arguments = read_arguments(argc, argv);
    harness.simulator = dlsym(RTLD_DEFAULT, SIM_CONTROL_SYMBOL);
    harness.info = lesson_info_load(folder_of(lesson.source));
    harness.experiment = experiment_load(&harness.info, harness.overrides, harness.simulator);
    experiment_start_log(harness.experiment, harness.info.slug);
    if (!lesson.shape || !lesson.reference == !lesson.reference_element) {
        fail(EXIT_BAD_INPUT, "%s must declare a shape and one kind of reference", lesson.source);
    }

    if (harness.info.application.count && (!apply || !demonstrate)) {
        fail(EXIT_BAD_INPUT, "a lesson's application must define apply() and demonstrate()");
    }

    json_t *results = open_device();
    if (optind < argc) {
        int first = optind - 1;
        argv[first] = argv[0];
        optind = 0; /* the application may call getopt too */
        return apply(argc - first, argv + first);
    }
    if (arguments.demonstrates) {
        if (harness.simulator) {
            harness.simulator->counting_stop(); /* a profile is of the rungs */
        }
        return demonstrate();
    }
    if (harness.is_judging) {
        atexit(refuse_early_exit);
    }
    is_climbing = true;
    climb_ladder(results, arguments.only);
    is_climbing = false;
    bool has_findings = harness.simulator && harness.simulator->error_count();
    if (harness.is_judging && !results_are_right(results) && !has_findings) {
        json_object_set_new(results, "diagnosis", diagnose(lesson.rungs[0].launch));
    }
    if (arguments.json) {
        write_json(arguments.json, results);
    } else {
        results_print_ladder(results, NULL, TABLE_TEXT, stdout);
        putchar('\n');
        results_print_sweep(results, TABLE_TEXT, stdout);
    }
    return results_are_right(results) ? EXIT_OK : EXIT_WRONG;
}
