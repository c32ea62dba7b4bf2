/* Streams, the rules of the default one, and the host's waits. */
#include "checks/checks.h"
#include "checks/host_counters.h"
#include "runtime/work.h"

bool default_stream_is_per_thread;

/* A destroyed stream stays here until the host has waited for its work. */
static LIST(Stream *) streams;
static Stream *legacy_streams[MAX_DEVICES];
static _Thread_local Stream *thread_streams[MAX_DEVICES];

static void forget_finished_streams(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < streams.count; i++) {
        Stream *stream = streams.items[i];
        if (stream->is_destroyed && host_has_waited_for(&stream->track->known)) {
            track_destroy(stream->track);
        } else {
            streams.items[kept++] = stream;
        }
    }
    streams.count = kept;
}

static Stream *stream_create(unsigned flags, int priority)
{
    forget_finished_streams();
    Stream *stream = handle_create(HANDLE_STREAM, sizeof *stream);
    *stream = (Stream){.track = track_create(),
                       .device = current_device_index,
                       .priority = priority,
                       .flags = flags};
    LIST_PUSH(streams, stream);
    return stream;
}

cudaError_t stream_resolve(cudaStream_t handle, Stream **stream)
{
    bool is_per_thread = handle == cudaStreamPerThread || (!handle && default_stream_is_per_thread);
    if (handle && handle != cudaStreamLegacy && !is_per_thread) {
        *stream = handle;
        return handle_check(handle, HANDLE_STREAM);
    }
    Stream **known = &(is_per_thread ? thread_streams : legacy_streams)[current_device_index];
    if (!*known) {
        *known = stream_create(cudaStreamDefault, 0);
        (*known)->is_legacy = !is_per_thread;
    }
    *stream = *known;
    return cudaSuccess;
}

/* The legacy stream waits for all blocking streams of its device, and they wait for it. */
void stream_catch_up(Stream *stream)
{
    const Stream *legacy = legacy_streams[stream->device];
    if (stream != legacy) {
        if (legacy && !(stream->flags & cudaStreamNonBlocking)) {
            moment_join(&stream->track->known, &legacy->track->known);
        }
        return;
    }
    for (size_t i = 0; i < streams.count; i++) {
        const Stream *other = streams.items[i];
        if (other->device == stream->device && !(other->flags & cudaStreamNonBlocking)) {
            moment_join(&stream->track->known, &other->track->known);
        }
    }
}

static cudaError_t run_in(Stream *stream, const Work *work)
{
    if (work_current()) {
        return api_misuse(cudaErrorNotPermitted, "is called from a stream's host function");
    }
    if (stream->is_legacy) {
        RETURN_IF_ERROR(refuse_legacy_stream_during_capture());
    }
    stream_catch_up(stream);
    if (work->kind == WORK_KERNEL) {
        host_count_call(HOST_LAUNCH_CALLS, 1);
    }
    work_run(stream->track, work);
    if (work->is_awaited) {
        return host_synchronize(&runtime.devices[stream->device], &stream->track->known);
    }
    return cudaSuccess;
}

cudaError_t submit(cudaStream_t handle, Work *work)
{
    Stream *stream = NULL;
    cudaError_t error = stream_resolve(handle, &stream);
    if (error == cudaSuccess) {
        work->device = stream->device;
        host_trace_take(&work->trace);
        error = stream->capture ? capture_work(stream, work) : run_in(stream, work);
    }
    work_release(work);
    return error;
}

cudaError_t host_synchronize(Device *device, const Moment *moment)
{
    host_wait(moment);
    host_guards_update();
    output_flush();
    device->sticky = device->fault;
    return api_error(device->sticky);
}

cudaError_t device_synchronize(Device *device)
{
    Moment all = {0};
    for (size_t i = 0; i < streams.count; i++) {
        if (streams.items[i]->device == device->index) {
            moment_join(&all, &streams.items[i]->track->known);
        }
    }
    cudaError_t error = host_synchronize(device, &all);
    moment_clear(&all);
    return error;
}

cudaError_t cudaDeviceSynchronize(void)
{
    API_CALL;
    RETURN_IF_ERROR(refuse_during_capture());
    host_count_call(HOST_WAITS, 1);
    return device_synchronize(current_device());
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority)
{
    API_CALL;
    REQUIRE_OUTPUT(pStream);
    REQUIRE(flags <= cudaStreamNonBlocking, "is given unknown flags");
    *pStream = stream_create(flags, priority);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    API_CALL;
    return cudaStreamCreateWithPriority(pStream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream)
{
    API_CALL;
    return cudaStreamCreateWithPriority(pStream, cudaStreamDefault, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    API_CALL;
    RETURN_IF_ERROR(handle_check(stream, HANDLE_STREAM));
    stream->is_destroyed = true;
    handle_destroy(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle)
{
    API_CALL;
    Stream *stream = NULL;
    RETURN_IF_ERROR(stream_resolve(handle, &stream));
    if (stream->capture) {
        return capture_refuse(stream->capture);
    }
    if (stream->is_legacy) {
        stream_catch_up(stream);
    }
    host_count_call(HOST_WAITS, 1);
    return host_synchronize(&runtime.devices[stream->device], &stream->track->known);
}

/* The work is always done, and a program that has been told so may rely on it. */
cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    API_CALL;
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaStreamGetFlags(cudaStream_t hStream, unsigned *flags)
{
    API_CALL;
    Stream *stream = NULL;
    REQUIRE_OUTPUT(flags);
    RETURN_IF_ERROR(stream_resolve(hStream, &stream));
    *flags = stream->flags;
    return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t hStream, int *priority)
{
    API_CALL;
    Stream *stream = NULL;
    REQUIRE_OUTPUT(priority);
    RETURN_IF_ERROR(stream_resolve(hStream, &stream));
    *priority = stream->priority;
    return cudaSuccess;
}

cudaError_t cudaStreamGetDevice(cudaStream_t hStream, int *device)
{
    API_CALL;
    Stream *stream = NULL;
    REQUIRE_OUTPUT(device);
    RETURN_IF_ERROR(stream_resolve(hStream, &stream));
    *device = stream->device;
    return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    API_CALL;
    REQUIRE(fn, "is given no function");
    return submit(stream, &(Work){.kind = WORK_HOST, .host = {.function = fn, .data = userData}});
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                  void *userData, unsigned flags)
{
    API_CALL;
    REQUIRE(callback && flags == 0, "needs a function, and zero for its flags");
    return submit(stream, &(Work){.kind = WORK_HOST, .host = {NULL, callback, stream, userData}});
}
