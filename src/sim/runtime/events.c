#include "checks/host_counters.h"
#include "runtime/work.h"

#include <stdlib.h>
#include <time.h>

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    API_CALL;
    REQUIRE_OUTPUT(event);
    *event = handle_create(HANDLE_EVENT, sizeof **event);
    (*event)->flags = flags;
    (*event)->device = current_device_index;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    API_CALL;
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    API_CALL;
    RETURN_IF_ERROR(handle_check(event, HANDLE_EVENT));
    moment_clear(&event->moment);
    free((void *)event->frontier.items);
    handle_destroy(event);
    return cudaSuccess;
}

/* An event's time is when the simulator got there. It says nothing about a GPU's speed. */
static double host_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle)
{
    API_CALL;
    Stream *stream = NULL;
    RETURN_IF_ERROR(handle_check(event, HANDLE_EVENT));
    RETURN_IF_ERROR(stream_resolve(handle, &stream));
    if (stream->device != event->device) {
        return api_misuse(cudaErrorInvalidResourceHandle, "is given an event of another device");
    }
    capture_record(event, stream);
    if (!stream->capture) {
        stream_catch_up(stream);
        event->moment.count = 0;
        moment_join(&event->moment, &stream->track->known);
        event->milliseconds = host_milliseconds();
        event->is_recorded = true;
    }
    return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    API_CALL;
    return flags ? api_unsupported("event nodes in a graph") : cudaEventRecord(event, stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned flags)
{
    API_CALL;
    (void)flags;
    Stream *stream = NULL;
    RETURN_IF_ERROR(handle_check(event, HANDLE_EVENT));
    RETURN_IF_ERROR(stream_resolve(handle, &stream));
    if (event->capture) {
        return capture_wait(stream, event);
    }
    moment_join(&stream->track->known, &event->moment);
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    API_CALL;
    RETURN_IF_ERROR(handle_check(event, HANDLE_EVENT));
    host_count_call(HOST_WAITS, 1);
    return host_synchronize(&runtime.devices[event->device], &event->moment);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    API_CALL;
    return cudaEventSynchronize(event);
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    API_CALL;
    REQUIRE_OUTPUT(ms);
    RETURN_IF_ERROR(handle_check(start, HANDLE_EVENT));
    RETURN_IF_ERROR(handle_check(end, HANDLE_EVENT));
    if (!start->is_recorded || !end->is_recorded) {
        return api_misuse(cudaErrorInvalidResourceHandle,
                          "is given an event that was never recorded");
    }
    if ((start->flags | end->flags) & cudaEventDisableTiming) {
        return api_misuse(cudaErrorInvalidResourceHandle, "is given an event that keeps no time");
    }
    if (runtime.is_checking && !host_has_waited_for(&end->moment)) {
        finding_end(
            finding_begin(FINDING_STREAM_ORDER, host_caller(),
                          "this asks for the time of an event that may not have happened yet"),
            "call cudaEventSynchronize on the later event first");
    }
    *ms = (float)(end->milliseconds - start->milliseconds);
    return cudaSuccess;
}
