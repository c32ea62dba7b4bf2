/* Making and freeing a generator. */
#include "models/generator.h"

#include "kernels/check_range.h"
#include "models/network.h"

#include <stdlib.h>

static ww_status choose_stepper(ww_generator *generator, ww_model_kind kind)
{
    generator->stepper = architecture_of(kind)->stepper;
    if (!generator->stepper) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "this %s is a classifier, and only a gpt or a gru can generate text",
                       ww_model_kind_name(kind));
    }
    return WW_SUCCESS;
}

static ww_status prepare_history(ww_generator *generator)
{
    const char *action = "preparing to generate";
    size_t bytes = STEPS_AHEAD * (size_t)generator->stepping.samples * sizeof(int32_t);
    WW_TRY(check_cuda(action,
                      cudaHostAlloc((void **)&generator->history, bytes, cudaHostAllocMapped)));
    for (int i = 0; i < STEPS_AHEAD; i++) {
        cudaEvent_t *event = &generator->step_ended[i];
        WW_TRY(check_cuda(action, cudaEventCreateWithFlags(event, cudaEventDisableTiming)));
    }
    generator->sampling.history_length = STEPS_AHEAD;
    void **on_device = (void **)&generator->sampling.history;
    return check_cuda(action, cudaHostGetDevicePointer(on_device, generator->history, 0));
}

static ww_status prepare_sampling(ww_generator *generator)
{
    Stepping *stepping = &generator->stepping;
    generator->sampling = (ww_sample_args){.type = stepping->logits_type,
                                           .rows = stepping->samples,
                                           .columns = stepping->model->config.vocabulary,
                                           .stride = stepping->logits_stride,
                                           .logits = stepping->logits,
                                           .tokens = stepping->tokens};
    generator->workspace_bytes = ww_sample_workspace_bytes(&generator->sampling);
    size_t draws_bytes = (size_t)stepping->samples * sizeof(int64_t);
    WW_TRY(stepping_allocate(stepping, &generator->sampling.draws, draws_bytes, "sampling"));
    WW_TRY(
        stepping_allocate(stepping, &generator->workspace, generator->workspace_bytes, "sampling"));
    return prepare_history(generator);
}

static ww_status prepare(ww_generator *generator)
{
    Stepping *stepping = &generator->stepping;
    WW_TRY(choose_stepper(generator, stepping->model->config.model));
    WW_TRY(check_cuda("preparing to generate", cudaStreamCreate(&stepping->stream)));
    size_t tokens_bytes = (size_t)stepping->samples * sizeof(int32_t);
    WW_TRY(stepping_allocate(stepping, &stepping->tokens, tokens_bytes, "the samples' tokens"));
    WW_TRY(generator->stepper->create(stepping));
    WW_TRY(prepare_sampling(generator));
    WW_TRY(tokenizer_create(stepping->model->encoding, &generator->tokenizer));
    return check_cuda("preparing to generate", cudaStreamSynchronize(stepping->stream));
}

ww_status ww_generator_create(ww_model *model, int64_t samples, ww_generator **generator)
{
    REQUIRE(generator);
    *generator = NULL;
    REQUIRE(model);
    WW_TRY(check_range(__func__, "", "samples", samples, 1, UINT16_MAX));
    ww_generator *made = calloc(1, sizeof *made);
    WW_TRY(check_host_memory(made));
    made->stepping = (Stepping){.model = model, .samples = samples};
    ww_status status = prepare(made);
    if (status != WW_SUCCESS) {
        ww_generator_destroy(made);
        return status;
    }
    *generator = made;
    return WW_SUCCESS;
}

void ww_generator_destroy(ww_generator *generator)
{
    if (!generator) {
        return;
    }
    Stepping *stepping = &generator->stepping;
    if (stepping->stream) {
        cudaStreamSynchronize(stepping->stream);
        cudaStreamDestroy(stepping->stream);
        generator->stepper->destroy(stepping);
    }
    for (int i = 0; i < stepping->allocation_count; i++) {
        cudaFree(stepping->allocations[i]);
    }
    for (int i = 0; i < STEPS_AHEAD && generator->step_ended[i]; i++) {
        cudaEventDestroy(generator->step_ended[i]);
    }
    cudaFreeHost(generator->history);
    tokenizer_destroy(generator->tokenizer);
    free(generator);
}
