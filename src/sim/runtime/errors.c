#include "runtime/runtime.h"

#include <stdarg.h>

/* Programs print and compare these texts, so they are the ones that the real runtime gives. */
static const struct ErrorText {
    cudaError_t error;
    const char *text;
} errors[] = {
    {cudaSuccess, "no error"},
    {cudaErrorInvalidValue, "invalid argument"},
    {cudaErrorMemoryAllocation, "out of memory"},
    {cudaErrorInitializationError, "initialization error"},
    {cudaErrorInvalidConfiguration, "invalid configuration argument"},
    {cudaErrorInvalidPitchValue, "invalid pitch argument"},
    {cudaErrorInvalidSymbol, "invalid device symbol"},
    {cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {cudaErrorInvalidDeviceFunction, "invalid device function"},
    {cudaErrorNoDevice, "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "invalid device ordinal"},
    {cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"},
    {cudaErrorPeerAccessUnsupported, "peer access is not supported between these two devices"},
    {cudaErrorInvalidPtx, "a PTX JIT compilation failed"},
    {cudaErrorFileNotFound, "file not found"},
    {cudaErrorInvalidResourceHandle, "invalid resource handle"},
    {cudaErrorIllegalState, "the operation cannot be performed in the present state"},
    {cudaErrorSymbolNotFound, "named symbol not found"},
    {cudaErrorNotReady, "device not ready"},
    {cudaErrorIllegalAddress, "an illegal memory access was encountered"},
    {cudaErrorLaunchOutOfResources, "too many resources requested for launch"},
    {cudaErrorLaunchTimeout, "the launch timed out and was terminated"},
    {cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"},
    {cudaErrorPeerAccessNotEnabled, "peer access has not been enabled"},
    {cudaErrorAssert, "device-side assert triggered"},
    {cudaErrorHostMemoryAlreadyRegistered,
     "part or all of the requested memory range is already mapped"},
    {cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"},
    {cudaErrorIllegalInstruction, "an illegal instruction was encountered"},
    {cudaErrorInvalidClusterSize,
     "a kernel launch error has occurred due to cluster misconfiguration"},
    {cudaErrorMisalignedAddress, "misaligned address"},
    {cudaErrorLaunchFailure, "unspecified launch failure"},
    {cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"},
    {cudaErrorNotPermitted, "operation not permitted"},
    {cudaErrorNotSupported, "operation not supported"},
    {cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"},
    {cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"},
    {cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"},
    {cudaErrorStreamCaptureImplicit,
     "operation would make the legacy stream depend on a capturing blocking stream"},
    {cudaErrorGraphExecUpdateFailure,
     "the graph update was not performed because it included changes which violated "
     "constraints specific to instantiated graph update"},
    {cudaErrorUnknown, "unknown error"},
};

static _Thread_local cudaError_t last_error;

static FailedLaunch failed_launch;

const char *cudaGetErrorName(cudaError_t error)
{
#define RUNTIME_ERROR(name) {name, #name},
    static const struct ErrorText names[] = {
#include "runtime_errors.inc"
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].error == error) {
            return names[i].text;
        }
    }
    return "unrecognized error code";
}

/* An error that the simulator never returns has its name for a text. */
const char *cudaGetErrorString(cudaError_t error)
{
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (errors[i].error == error) {
            return errors[i].text;
        }
    }
    return cudaGetErrorName(error);
}

cudaError_t api_error(cudaError_t error)
{
    if (error != cudaSuccess) {
        last_error = error;
        if (error == failed_launch.error && failed_launch.has_started &&
            !failed_launch.returned_by) {
            failed_launch.returned_by = runtime.call;
        }
    }
    return error;
}

static const char *cure_for(cudaError_t error)
{
    if (error == cudaErrorStreamCaptureUnjoined) {
        return "after the other stream's last work, record an event there, and make the stream "
               "that began the capture wait for it with cudaStreamWaitEvent";
    }
    if (error == cudaErrorStreamCaptureUnsupported) {
        return "a capture only notes the work that is queued in a created stream: allocate and "
               "wait outside it, and order streams inside it with cudaStreamWaitEvent";
    }
    return "mend the call, and check the status that every CUDA call returns";
}

cudaError_t api_misuse(cudaError_t error, const char *format, ...)
{
    char problem[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    Finding *finding = finding_begin(FINDING_API, host_caller(), "%s %s", runtime.call, problem);
    if (error != cudaSuccess) {
        finding_note(finding, 0, "it returns %s", cudaGetErrorName(error));
    }
    finding_end(finding, cure_for(error));
    return api_error(error);
}

cudaError_t api_unsupported(const char *what)
{
    finding_end(
        finding_begin(FINDING_UNSUPPORTED, host_caller(), "the simulator does not offer %s", what),
        "run this program on a GPU; docs/simulator.md lists what is simulated");
    return api_error(cudaErrorNotSupported);
}

/* For missing.c, which cannot see the toolkit's types. */
int refuse_call(const char *name)
{
    API_LOCK;
    return (int)api_unsupported(name);
}

void remember_failed_launch(const FailedLaunch *failure)
{
    if (failed_launch.error == cudaSuccess) {
        failed_launch = *failure;
    }
}

static const char *failure_verb(void)
{
    return failed_launch.has_started ? "stops" : "never runs";
}

/* The error itself says little, so the program that asks for it is told the reason too. */
static void explain_failed_launch(void)
{
    static SourceId last_explained;
    SourceId where = host_trace_source(&failed_launch.trace);
    if (where != last_explained) {
        print_remark(where, "this kernel %s: %s (%s)", failure_verb(), failed_launch.reason,
                     failed_launch.cure);
    }
    last_explained = where;
    failed_launch.error = cudaSuccess;
}

void report_failed_launch(int exit_status)
{
    if (failed_launch.error == cudaSuccess) {
        return;
    }
    /* A kernel's fault also comes back from other calls, and a program that fails has seen it. */
    if (failed_launch.has_started && exit_status != 0) {
        explain_failed_launch();
        return;
    }
    Finding *finding = finding_begin(FINDING_LAUNCH, host_trace_source(&failed_launch.trace),
                                     "this kernel %s: %s", failure_verb(), failed_launch.reason);
    const char *error = cudaGetErrorName(failed_launch.error);
    if (failed_launch.returned_by) {
        finding_note(finding, 0, "%s returns %s, and yet the program exits with status 0",
                     failed_launch.returned_by, error);
    } else if (failed_launch.has_started) {
        finding_note(finding, 0,
                     "the program never waits for it: cudaDeviceSynchronize() would return %s",
                     error);
    } else {
        finding_note(finding, 0, "the program never asks cudaGetLastError(), which would return %s",
                     error);
    }
    finding_end(finding, failed_launch.cure);
}

cudaError_t cudaPeekAtLastError(void)
{
    API_LOCK;
    if (last_error != cudaSuccess && last_error == failed_launch.error) {
        explain_failed_launch();
    }
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = cudaPeekAtLastError();
    last_error = cudaSuccess;
    return error;
}
