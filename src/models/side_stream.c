/* The backward pass is a chain, in which each layer waits for the gradient from the next. The
 * parameters' gradients hang off that chain, and in a stream of their own they fill its gaps. */
#include "models/pass.h"

/* A sum over ranks has a fixed cost, so small layers wait to be sent together. */
enum { BUCKET_FLOATS = 1 << 20 };

ww_status side_stream_create(SideStream *side)
{
    const char *action = "making a stream";
    WW_TRY(check_cuda(action, cudaStreamCreateWithFlags(&side->stream, cudaStreamNonBlocking)));
    WW_TRY(check_cuda(action, cudaStreamCreateWithFlags(&side->exchange, cudaStreamNonBlocking)));
    return check_cuda(action, cudaEventCreateWithFlags(&side->event, cudaEventDisableTiming));
}

void side_stream_destroy(SideStream *side)
{
    if (side->stream) {
        cudaStreamDestroy(side->stream);
    }
    if (side->exchange) {
        cudaStreamDestroy(side->exchange);
    }
    if (side->event) {
        cudaEventDestroy(side->event);
    }
}

/* A wait refers to the event as last recorded, so one event serves for all. */
static void make_wait(Pass *pass, cudaStream_t waiter, cudaStream_t awaited)
{
    if (is_launching(pass)) {
        cudaError_t error = cudaEventRecord(pass->side.event, awaited);
        error = error ? error : cudaStreamWaitEvent(waiter, pass->side.event, 0);
        pass->status = check_cuda("joining two streams", error);
    }
}

void wait_for_aside(Pass *pass)
{
    if (pass->side.is_busy) {
        make_wait(pass, pass->main_stream, pass->side.stream);
        arena_release(&pass->arena);
        pass->side.is_busy = false;
    }
}

void begin_aside(Pass *pass)
{
    if (pass->model->config.overlap) {
        /* This bounds how far the side stream can lag, and with that the memory that it holds. */
        wait_for_aside(pass);
        make_wait(pass, pass->side.stream, pass->main_stream);
        pass->stream = pass->side.stream;
        pass->side.is_current = pass->side.is_busy = true;
    }
    pass->arena.moment++;
}

void end_aside(Pass *pass)
{
    pass->stream = pass->main_stream;
    pass->side.is_current = false;
    pass->arena.moment++;
}

void offer_gradient(Pass *pass, int64_t offset)
{
    ww_ranks *ranks = pass->ranks;
    if (!ranks || pass->part < pass->model->config.micro_batches - 1) {
        return;
    }
    int64_t count = pass->summed_from - offset;
    if (offset > 0 && count < (ranks->bucket_floats > 0 ? ranks->bucket_floats : BUCKET_FLOATS)) {
        return;
    }
    cudaStream_t exchange = pass->side.exchange;
    make_wait(pass, exchange, pass->main_stream);
    if (pass->side.is_busy) {
        make_wait(pass, exchange, pass->side.stream);
    }
    if (is_launching(pass)) {
        pass->status = ranks->sum(ranks, pass->model->gradient + offset, count, exchange);
    }
    pass->summed_from = offset;
    if (offset == 0 || !pass->model->config.overlap) {
        make_wait(pass, pass->main_stream, exchange);
    }
}
