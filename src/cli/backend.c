#include "cli/backend.h"

#include "config.h"
#include "course/arch.h"
#include "course/places.h"
#include "sim/runtime/cards.h"
#include "support/files.h"

#include <cuda.h>
#include <dlfcn.h>

enum { OLDEST_ARCH = 75 };

/* The driver is loaded at run time, since a program that links to it cannot start without it. */
#define DRIVER_CALL(driver, name) ((__typeof__(name) *)dlsym(driver, #name))

static Probe with_problem(Probe probe, const char *problem, const char *fix)
{
    probe.problem = problem;
    probe.fix = fix;
    return probe;
}

Probe probe_card(int device)
{
    Probe probe = {0};
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!driver) {
        return with_problem(probe, "no NVIDIA driver is installed",
                            "if this machine has an NVIDIA card, install its driver");
    }
    DRIVER_CALL(driver, cuDriverGetVersion)(&probe.driver_version);
    CUresult started = DRIVER_CALL(driver, cuInit)(0);
    if (started != CUDA_SUCCESS) {
        return with_problem(
            probe, format_text("the driver finds no working card (error %d)", (int)started),
            "see what nvidia-smi says, check CUDA_VISIBLE_DEVICES, and restart after a driver "
            "update");
    }
    CUdevice card = 0;
    if (DRIVER_CALL(driver, cuDeviceGet)(&card, device) != CUDA_SUCCESS) {
        fail(EXIT_BAD_INPUT, "there is no device %d: nvidia-smi -L lists this machine's", device);
    }
    int major = 0;
    int minor = 0;
    DRIVER_CALL(driver, cuDeviceGetName)(probe.name, sizeof probe.name, card);
    DRIVER_CALL(driver, cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                              card);
    DRIVER_CALL(driver, cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                              card);
    probe.arch = 10 * major + minor;
    if (probe.arch < OLDEST_ARCH) {
        return with_problem(
            probe, format_text("the %s (sm_%d) is older than sm_75", probe.name, probe.arch),
            "use the simulator, or a card from 2018 or later");
    }
    if (probe.driver_version / 1000 < WARPWISE_TOOLKIT_MAJOR) {
        return with_problem(
            probe,
            format_text("the driver is for CUDA %d.%d and the toolkit is %s",
                        probe.driver_version / 1000, probe.driver_version % 1000 / 10,
                        cuda_toolkit()->version),
            "update the driver, or put an older toolkit's nvcc first in PATH and delete build/");
    }
    return probe;
}

static Backend simulator(const Options *options, const char *reason)
{
    int arch = options->arch ? options->arch : FULLEST_ARCH;
    if (!is_folder(simulator_folder())) {
        fail(EXIT_CANNOT_RUN, "%s, and the simulator needs CUDA 13 where this toolkit is %s",
             reason, cuda_toolkit()->version);
    }
    if (!card_for_arch(arch)) {
        fail(EXIT_CANNOT_RUN,
             "the simulator has sm_75, sm_80, sm_86, sm_89 and sm_90, but no sm_%d", arch);
    }
    return (Backend){true, arch, format_text("Simulated %s", card_for_arch(arch)->name), reason};
}

Backend backend_choose(const Options *options, int device)
{
    if (options->wish == WISH_SIM) {
        return simulator(options, "the command or an option needs it");
    }
    Probe probe = probe_card(device);
    if (!probe.problem && options->arch > probe.arch) {
        probe = with_problem(
            probe, format_text("the %s cannot run code for sm_%d", probe.name, options->arch),
            "leave out --arch");
    }
    if (!probe.problem) {
        return (Backend){false, options->arch ? options->arch : probe.arch,
                         format_text("%s", probe.name), NULL};
    }
    if (options->wish == WISH_GPU) {
        fail(EXIT_CANNOT_RUN, "cannot run on a GPU: %s (%s)", probe.problem, probe.fix);
    }
    return simulator(options, probe.problem);
}

Backend backend_fullest(const char *reason)
{
    return simulator(&(Options){.arch = FULLEST_ARCH}, reason);
}

Backend backend_for_lesson(Backend chosen, Wish wish, const LessonInfo *lesson)
{
    if (!lesson || arch_meets(chosen.arch, lesson->needs_arch)) {
        return chosen;
    }
    const char *reason =
        format_text("this lesson needs %s, and the card is sm_%d", lesson->needs_arch, chosen.arch);
    if (wish == WISH_GPU) {
        fail(EXIT_CANNOT_RUN, "cannot run on a GPU: %s (leave out --gpu)", reason);
    }
    return backend_fullest(reason);
}

const char *backend_arch_name(const Backend *backend)
{
    return backend->amd_arch ? backend->amd_arch : format_text("sm_%d", backend->arch);
}

void backend_announce(const Backend *backend)
{
    if (backend->is_simulator) {
        log_message(LOG_INFO, "running on the simulator, as sm_%d, because %s", backend->arch,
                    backend->reason);
    } else {
        log_message(LOG_INFO, "running on the %s, built for %s", backend->device,
                    backend_arch_name(backend));
    }
}
