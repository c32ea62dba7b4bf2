/* The loop that generates. A graph takes a step and draws the next tokens, which stay on the device
 * for the next replay. The host keeps several replays queued, and reads the tokens as they come. */
#include "models/generate_text.h"
#include "models/generator.h"

#include <stdlib.h>

typedef struct Sample {
    Buffer tokens;  /* to be read again when the context is full */
    Buffer pending; /* the start of a character */
    bool has_ended;
} Sample;

typedef struct Run {
    ww_generator *generator;
    const ww_generation *generation;
    cudaGraphExec_t graph;
    Sample *samples;
    Buffer prompt, kept, text;
    int64_t live;            /* samples that have not ended */
    int64_t launched, taken; /* steps */
    int64_t held;            /* tokens in the stepper, once the launched steps have run */
    double start;
    ww_generation_report report;
} Run;

static const char *const ACTION = "generating";

static ww_status enqueue_step(const Run *run)
{
    ww_generator *generator = run->generator;
    ww_sample_args sampling = generator->sampling;
    sampling.temperature = run->generation->temperature;
    sampling.top_k = run->generation->top_k;
    sampling.seed = run->generation->seed;
    WW_TRY(generator->stepper->step(&generator->stepping));
    return ww_sample(&sampling, generator->workspace, generator->workspace_bytes,
                     generator->stepping.stream);
}

static ww_status capture_step(Run *run)
{
    cudaStream_t stream = run->generator->stepping.stream;
    WW_TRY(check_cuda(ACTION, cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal)));
    ww_status status = enqueue_step(run);
    cudaGraph_t graph = NULL;
    cudaError_t error = cudaStreamEndCapture(stream, &graph);
    if (status == WW_SUCCESS && error == cudaSuccess) {
        error = cudaGraphInstantiateWithFlags(&run->graph, graph, 0);
    }
    if (graph) {
        cudaGraphDestroy(graph);
    }
    return status == WW_SUCCESS ? check_cuda(ACTION, error) : status;
}

/* The stepper reads all but the last token, which is the first step's. */
static ww_status read_prompt(Run *run)
{
    Stepping *stepping = &run->generator->stepping;
    int64_t count = ww_min(run->report.prompt_tokens, stepping->context);
    run->report.skipped_tokens = run->report.prompt_tokens - count;
    const int32_t *tokens = (const int32_t *)run->prompt.data + run->report.skipped_tokens;
    run->held = count - 1;
    WW_TRY(run->generator->stepper->read_prompt(stepping, tokens, run->held));
    size_t kept_bytes = stepping->context == ENDLESS_CONTEXT ? 0 : (size_t)count * sizeof *tokens;
    for (int64_t i = 0; i < stepping->samples; i++) {
        WW_TRY(buffer_append(&run->samples[i].tokens, tokens, kept_bytes));
        WW_TRY(stepping_upload(stepping, &stepping->tokens[i], &tokens[count - 1], 1));
    }
    size_t bytes = (size_t)stepping->samples * sizeof(int64_t);
    return check_cuda(ACTION,
                      cudaMemsetAsync(run->generator->sampling.draws, 0, bytes, stepping->stream));
}

/* The cache cannot simply slide along, since every key in it depends on its token's position. */
static ww_status forget_older_half(Run *run)
{
    Stepping *stepping = &run->generator->stepping;
    run->held = stepping->context / 2;
    run->kept.bytes = 0;
    for (int64_t i = 0; i < stepping->samples; i++) {
        Buffer tokens = run->samples[i].tokens;
        /* The newest token is the next step's. */
        const int32_t *newest = (const int32_t *)tokens.data + BUFFER_COUNT(tokens, int32_t) - 1;
        WW_TRY(buffer_append(&run->kept, newest - run->held, (size_t)run->held * sizeof *newest));
    }
    return run->generator->stepper->read_each(stepping, run->kept.data, run->held);
}

static ww_status launch_steps(Run *run)
{
    ww_generator *generator = run->generator;
    cudaStream_t stream = generator->stepping.stream;
    if (run->held == generator->stepping.context && run->launched == run->taken) {
        WW_TRY(forget_older_half(run));
    }
    /* The simulator runs a step as it is launched, so running ahead would only hold the text up. */
    int64_t end = ww_min(run->taken + (is_simulated() ? 1 : STEPS_AHEAD), run->generation->tokens);
    for (; run->launched < end && run->held < generator->stepping.context; run->launched++) {
        cudaEvent_t ended = generator->step_ended[run->launched % STEPS_AHEAD];
        WW_TRY(check_cuda(ACTION, cudaGraphLaunch(run->graph, stream)));
        WW_TRY(check_cuda(ACTION, cudaEventRecord(ended, stream)));
        run->held++;
    }
    return WW_SUCCESS;
}

static ww_status deliver(Run *run, int64_t index, int32_t token)
{
    const ww_generation *generation = run->generation;
    const Tokenizer *tokenizer = run->generator->tokenizer;
    Sample *sample = &run->samples[index];
    bool is_end = token == tokenizer_end_of_text(tokenizer);
    sample->has_ended =
        run->taken == generation->tokens || (is_end && !generation->ignores_end_of_text);
    run->live -= sample->has_ended;
    run->report.tokens++;

    size_t count = 0;
    const char *bytes = is_end ? NULL : tokenizer_bytes(tokenizer, token, &count);
    WW_TRY(take_characters(&sample->pending, bytes, count, sample->has_ended, &run->text));
    ww_piece piece = {index, token, run->text.data, run->text.bytes, sample->has_ended};
    if (generation->on_piece && !generation->on_piece(&piece, generation->context)) {
        run->live = 0;
    }
    return WW_SUCCESS;
}

static ww_status take_step(Run *run)
{
    const ww_generator *generator = run->generator;
    int64_t samples = generator->stepping.samples;
    int64_t row = run->taken++ % STEPS_AHEAD;
    WW_TRY(check_cuda(ACTION, cudaEventSynchronize(generator->step_ended[row])));
    double elapsed_ms = (seconds_now() - run->start) * 1e3;
    if (run->taken == 1) {
        run->report.first_token_ms = elapsed_ms;
    } else {
        run->report.token_ms = (elapsed_ms - run->report.first_token_ms) / (double)(run->taken - 1);
    }
    for (int64_t i = 0; i < samples && run->live > 0; i++) {
        int32_t token = generator->history[row * samples + i];
        WW_TRY(buffer_append(&run->samples[i].tokens, &token, sizeof token));
        if (!run->samples[i].has_ended) {
            WW_TRY(deliver(run, i, token));
        }
    }
    return WW_SUCCESS;
}

static ww_status generate(Run *run)
{
    const Stepping *stepping = &run->generator->stepping;
    run->samples = calloc((size_t)stepping->samples, sizeof *run->samples);
    WW_TRY(check_host_memory(run->samples));
    WW_TRY(encode_prompt(run->generator->tokenizer, stepping->model->config.vocabulary,
                         run->generation, &run->prompt));
    run->report.prompt_tokens = BUFFER_COUNT(run->prompt, int32_t);
    run->live = run->generation->tokens > 0 ? stepping->samples : 0;
    WW_TRY(capture_step(run));
    if (run->live > 0) {
        WW_TRY(read_prompt(run));
    }
    while (run->live > 0) {
        WW_TRY(launch_steps(run));
        WW_TRY(take_step(run));
    }
    return WW_SUCCESS;
}

static void end_run(Run *run)
{
    cudaStreamSynchronize(run->generator->stepping.stream);
    if (run->graph) {
        cudaGraphExecDestroy(run->graph);
    }
    for (int64_t i = 0; run->samples && i < run->generator->stepping.samples; i++) {
        free(run->samples[i].tokens.data);
        free(run->samples[i].pending.data);
    }
    free(run->samples);
    free(run->prompt.data);
    free(run->kept.data);
    free(run->text.data);
}

ww_status ww_generate(ww_generator *generator, const ww_generation *generation,
                      ww_generation_report *report)
{
    REQUIRE(generator);
    REQUIRE(generation);
    if (generation->tokens < 0 || generation->tokens > (int64_t)1 << 40) {
        return ww_fail(WW_INVALID_ARGUMENT, "%s: tokens is %lld, and must be from 0 to 2^40",
                       __func__, (long long)generation->tokens);
    }
    Run run = {generator, generation, .start = seconds_now()};
    ww_status status = generate(&run);
    end_run(&run);
    if (report) {
        *report = run.report;
    }
    return status;
}
