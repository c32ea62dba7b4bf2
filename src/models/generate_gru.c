/* All that a gru remembers is each layer's state. A prompt and a step go through the same layers:
 * the first as one long text, and the second as one token for each sample. */
#include "models/generate_stepper.h"

#include <stdlib.h>
#include <warpwise/dense.h>
#include <warpwise/embedding.h>
#include <warpwise/gru.h>

/* A prompt is read this many tokens at a time, so that its length needs no memory. */
enum { PART_TOKENS = 256 };

typedef struct Gru {
    char *states;     /* layers x samples x width */
    size_t row_bytes; /* of a width */
    void *vectors[2]; /* a layer's input and output, by turns */
    int32_t *part;
    void *workspace;
    size_t workspace_bytes;
} Gru;

static char *state_of(const Stepping *stepping, int layer, int64_t sample)
{
    const Gru *gru = stepping->own;
    return gru->states + (size_t)(layer * stepping->samples + sample) * gru->row_bytes;
}

static ww_gru_args layer_shape(const ww_model *model, int64_t steps, int64_t batch)
{
    return (ww_gru_args){.type = model->type,
                         .tf32 = model->config.precision == WW_PRECISION_TF32,
                         .steps = steps,
                         .batch = batch,
                         .inputs = model->config.width,
                         .hidden = model->config.width};
}

static ww_dense_args head_of(const Stepping *stepping)
{
    const ww_model *model = stepping->model;
    const Gru *gru = stepping->own;
    return (ww_dense_args){.type = model->type,
                           .tf32 = model->config.precision == WW_PRECISION_TF32,
                           .rows = stepping->samples,
                           .inputs = model->config.width,
                           .outputs = stepping->logits_stride,
                           .input = gru->vectors[model->config.layers % 2],
                           .weight = stepping_weights(stepping, "head.weight"),
                           .weight_is_transposed = true,
                           .bias = stepping_weights(stepping, "head.bias"),
                           .output = stepping->logits};
}

/* The most that any call needs. A shorter product may be split, and need more than a longer one. */
static size_t workspace_bytes_of(const Stepping *stepping)
{
    ww_dense_args head = head_of(stepping);
    ww_gru_args step = layer_shape(stepping->model, 1, stepping->samples);
    int64_t most = ww_max(ww_dense_workspace_bytes(&head), ww_gru_workspace_bytes(&step));
    for (int64_t steps = 1; steps <= PART_TOKENS; steps++) {
        ww_gru_args part = layer_shape(stepping->model, steps, 1);
        most = ww_max(most, ww_gru_workspace_bytes(&part));
    }
    return (size_t)most;
}

static ww_status create(Stepping *stepping)
{
    const ww_model *model = stepping->model;
    Gru *gru = stepping->own = calloc(1, sizeof *gru);
    WW_TRY(check_host_memory(gru));
    stepping->context = ENDLESS_CONTEXT;
    stepping->logits_type = model->type;
    stepping->logits_stride = padded_rows(model->config.vocabulary);
    gru->row_bytes = (size_t)model->config.width * ww_type_bytes(model->type);
    gru->workspace_bytes = workspace_bytes_of(stepping);

    size_t samples = (size_t)stepping->samples;
    size_t states_bytes = (size_t)model->config.layers * samples * gru->row_bytes;
    size_t vectors_bytes = (size_t)ww_max(PART_TOKENS, stepping->samples) * gru->row_bytes;
    size_t logits_bytes = samples * (size_t)stepping->logits_stride * ww_type_bytes(model->type);
    WW_TRY(stepping_allocate(stepping, &gru->states, states_bytes, "the samples' states"));
    WW_TRY(stepping_allocate(stepping, &gru->vectors[0], vectors_bytes, "a layer's input"));
    WW_TRY(stepping_allocate(stepping, &gru->vectors[1], vectors_bytes, "a layer's output"));
    WW_TRY(stepping_allocate(stepping, &gru->part, PART_TOKENS * sizeof(int32_t), "the prompt"));
    WW_TRY(stepping_allocate(stepping, &stepping->logits, logits_bytes, "the samples' logits"));
    return stepping_allocate(stepping, &gru->workspace, gru->workspace_bytes, "a step");
}

static void destroy(Stepping *stepping)
{
    free(stepping->own);
}

/* Moves the states of the first `batch` samples on. The tokens are on the device. */
static ww_status run_layers(const Stepping *stepping, const int32_t *tokens, int64_t steps,
                            int64_t batch)
{
    const ww_model *model = stepping->model;
    const Gru *gru = stepping->own;
    ww_embedding_args embedding = {.type = model->type,
                                   .tokens = steps * batch,
                                   .vocabulary = model->config.vocabulary,
                                   .width = model->config.width,
                                   .ids = tokens,
                                   .table = stepping_weights(stepping, "embedding.weight"),
                                   .output = gru->vectors[0]};
    WW_TRY(ww_embedding_forward(&embedding, NULL, 0, stepping->stream));
    for (int i = 0; i < model->config.layers; i++) {
        ww_gru_args layer = layer_shape(model, steps, batch);
        layer.input = gru->vectors[i % 2];
        layer.output = gru->vectors[(i + 1) % 2];
        layer.input_weight = stepping_weights(stepping, "gru.%d.weight_ih", i);
        layer.hidden_weight = stepping_weights(stepping, "gru.%d.weight_hh", i);
        layer.input_bias = stepping_weights(stepping, "gru.%d.bias_ih", i);
        layer.hidden_bias = stepping_weights(stepping, "gru.%d.bias_hh", i);
        layer.initial_state = layer.final_state = state_of(stepping, i, 0);
        WW_TRY(ww_gru_forward(&layer, gru->workspace, gru->workspace_bytes, stepping->stream));
    }
    return WW_SUCCESS;
}

/* Gives every sample the first one's states, doubling their number with each copy. */
static ww_status spread_states(const Stepping *stepping)
{
    const Gru *gru = stepping->own;
    for (int layer = 0; layer < stepping->model->config.layers; layer++) {
        for (int64_t done = 1; done < stepping->samples; done *= 2) {
            size_t bytes = (size_t)ww_min(done, stepping->samples - done) * gru->row_bytes;
            WW_TRY(check_cuda("copying states",
                              cudaMemcpyAsync(state_of(stepping, layer, done),
                                              state_of(stepping, layer, 0), bytes,
                                              cudaMemcpyDeviceToDevice, stepping->stream)));
        }
    }
    return WW_SUCCESS;
}

static ww_status read_prompt(Stepping *stepping, const int32_t *tokens, int64_t count)
{
    const Gru *gru = stepping->own;
    size_t bytes = (size_t)(stepping->model->config.layers * stepping->samples) * gru->row_bytes;
    WW_TRY(check_cuda("clearing states", cudaMemsetAsync(gru->states, 0, bytes, stepping->stream)));
    for (int64_t first = 0; first < count; first += PART_TOKENS) {
        int64_t steps = ww_min(PART_TOKENS, count - first);
        WW_TRY(stepping_upload(stepping, gru->part, tokens + first, steps));
        WW_TRY(run_layers(stepping, gru->part, steps, 1));
    }
    return spread_states(stepping);
}

static ww_status step(Stepping *stepping)
{
    const Gru *gru = stepping->own;
    WW_TRY(run_layers(stepping, stepping->tokens, 1, stepping->samples));
    ww_dense_args head = head_of(stepping);
    return ww_dense_forward(&head, gru->workspace, gru->workspace_bytes, stepping->stream);
}

const Stepper gru_stepper = {create, destroy, read_prompt, NULL, step};
