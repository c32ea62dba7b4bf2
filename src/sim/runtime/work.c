/* Running, copying and releasing a piece of work, whether a stream or a graph holds it. */
#include "runtime/work.h"

#include "checks/checks.h"
#include "runtime/images.h"

#include <stdlib.h>

static void run_host_function(const Work *work)
{
    const HostWork *host = &work->host;
    output_flush();
    if (host->function) {
        host->function(host->data);
    } else {
        host->callback(host->stream, cudaSuccess, host->data);
    }
}

void work_run(Track *track, const Work *work)
{
    static const struct {
        const char *what;
        void (*run)(const Work *work);
    } kinds[] = {
        [WORK_KERNEL] = {"a kernel", run_kernel},
        [WORK_COPY] = {"a copy", run_copy},
        [WORK_FILL] = {"a cudaMemset", run_copy},
        [WORK_HOST] = {"a host function", run_host_function},
        [WORK_FREE] = {"a cudaFreeAsync", run_free},
        [WORK_GRAPH_ALLOCATE] = {"a graph's allocation", run_graph_allocation},
        [WORK_GRAPH_FREE] = {"a graph's free", run_graph_free},
    };
    if (!kinds[work->kind].run || runtime.devices[work->device].fault != cudaSuccess) {
        return;
    }
    if (work->kind == WORK_HOST) {
        /* It may tell any host thread that the work before it is done, in ways not seen here. */
        host_wait(&track->known);
        host_guards_update();
    }
    work_begin(track, kinds[work->kind].what, &work->trace);
    kinds[work->kind].run(work);
    work_end();
    if (work->kind == WORK_HOST) {
        host_guards_update(); /* it opened the pages that it used */
    }
}

static bool has_graph_memory(const Work *work)
{
    return work->kind == WORK_GRAPH_ALLOCATE || work->kind == WORK_GRAPH_FREE;
}

Work work_clone(const Work *work)
{
    Work clone = *work;
    if (work->kind == WORK_KERNEL) {
        size_t bytes = kernel_argument_room(work->kernel.kernel);
        clone.kernel.arguments = memcpy(allocate(bytes), work->kernel.arguments, bytes);
    } else if (has_graph_memory(work)) {
        graph_memory_retain(work->memory);
    }
    return clone;
}

void work_release(Work *work)
{
    if (work->kind == WORK_KERNEL) {
        free(work->kernel.arguments);
    } else if (has_graph_memory(work)) {
        graph_memory_release(work->memory);
    }
    work->kind = WORK_NOTHING;
}
