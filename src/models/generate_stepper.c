#include "models/generate_stepper.h"

#include <stdarg.h>
#include <stdio.h>

ww_status stepping_allocate(Stepping *stepping, void *pointer_to_pointer, size_t bytes,
                            const char *what)
{
    void **allocation = &stepping->allocations[stepping->allocation_count++];
    WW_TRY(device_allocate(allocation, bytes, what));
    *(void **)pointer_to_pointer = *allocation;
    return WW_SUCCESS;
}

ww_status stepping_upload(Stepping *stepping, int32_t *to, const int32_t *tokens, int64_t count)
{
    /* A copy from memory that is not pinned has read it all when the call returns. */
    size_t bytes = (size_t)count * sizeof *tokens;
    return check_cuda("copying tokens",
                      cudaMemcpyAsync(to, tokens, bytes, cudaMemcpyHostToDevice, stepping->stream));
}

const void *stepping_weights(const Stepping *stepping, const char *format, ...)
{
    char name[sizeof stepping->model->parameters->name];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    const Parameter *parameter = model_find(stepping->model, name);
    return parameter ? model_weights(stepping->model, parameter) : NULL;
}
