/* Streams the first sample as it is written, and prints any others when they are complete. */
#include "commands/commands.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <warpwise/generate.h>

enum { USUAL_TOP_K = 40 };

typedef struct Sample {
    Buffer text;
    json_t *tokens;
} Sample;

typedef struct Printer {
    Sample *samples;
    int64_t count;
    const char *prompt;
    bool has_begun;
    ww_status status;
} Printer;

/* A model may write any byte. A file or a pipe gets them all, and a terminal no control codes. */
static void print_text(const char *text, size_t bytes)
{
    if (!isatty(STDOUT_FILENO)) {
        fwrite(text, 1, bytes, stdout);
        return;
    }
    char *shown = allocate(bytes + 1, 1);
    for (size_t i = 0; i < bytes; i++) {
        shown[i] = text[i] ? text[i] : '?';
    }
    fputs(make_printable(shown, "\t\n"), stdout);
    free(shown);
}

static void begin_sample(const Printer *printer, int64_t sample)
{
    if (printer->count > 1) {
        printf("--- sample %lld ---\n", (long long)sample + 1);
    }
    print_text(printer->prompt, strlen(printer->prompt));
}

static bool on_piece(const ww_piece *piece, void *context)
{
    Printer *printer = context;
    Sample *sample = &printer->samples[piece->sample];
    json_array_append_new(sample->tokens, json_integer(piece->token));
    printer->status = buffer_append(&sample->text, piece->text, piece->bytes);
    if (!printer->has_begun) {
        begin_sample(printer, 0);
        printer->has_begun = true;
    }
    if (piece->sample == 0) {
        print_text(piece->text, piece->bytes);
        fflush(stdout);
    }
    return printer->status == WW_SUCCESS && !stop_signal && !ferror(stdout);
}

static json_t *finish_samples(const Printer *printer)
{
    json_t *records = json_array();
    for (int64_t i = 0; i < printer->count; i++) {
        const Buffer *text = &printer->samples[i].text;
        const char *characters = text->data ? text->data : "";
        if (i > 0) {
            begin_sample(printer, i);
            print_text(characters, text->bytes);
        }
        putchar('\n');
        json_array_append_new(records, json_pack("{s:s%, s:o}", "text", characters, text->bytes,
                                                 "tokens", printer->samples[i].tokens));
    }
    fflush(stdout);
    return records;
}

static void keep_report(Job *job, const ww_generation_report *report, json_t *samples)
{
    if (report->skipped_tokens > 0) {
        log_message(LOG_WARNING,
                    "the prompt is longer than the model's context, so its first %lld "
                    "tokens were not read",
                    (long long)report->skipped_tokens);
    }
    log_message(LOG_INFO, "%lld tokens: the first after %.4g ms, and then one every %.4g ms%s",
                (long long)report->tokens, report->first_token_ms, report->token_ms,
                job->options->model.samples > 1 ? " for each sample" : "");
    add_results(job,
                json_pack("{s:I, s:I, s:f, s:f, s:b, s:o}", "prompt_tokens",
                          (json_int_t)report->prompt_tokens, "tokens", (json_int_t)report->tokens,
                          "first_token_ms", report->first_token_ms, "token_ms", report->token_ms,
                          "was_stopped", stop_signal != 0, "samples", samples));
}

static ww_status write_samples(Job *job, ww_generator *generator, const char *prompt)
{
    const ModelOptions *options = &job->options->model;
    Printer printer = {allocate(options->samples, sizeof(Sample)), options->samples, prompt};
    for (int64_t i = 0; i < printer.count; i++) {
        printer.samples[i].tokens = json_array();
    }
    ww_generation generation = {.prompt = prompt,
                                .tokens = options->tokens,
                                .temperature = (float)options->temperature,
                                .top_k = options->top_k < 0 ? USUAL_TOP_K : options->top_k,
                                .seed = job->options->seed,
                                .ignores_end_of_text = options->ignore_end,
                                .on_piece = on_piece,
                                .context = &printer};
    ww_generation_report report;
    catch_stop_signals();
    WW_TRY(ww_generate(generator, &generation, &report));
    WW_TRY(printer.status);
    keep_report(job, &report, finish_samples(&printer));
    return WW_SUCCESS;
}

ww_status run_generate(Job *job)
{
    const char *prompt = job->options->model.prompt ? job->options->model.prompt : "";
    if (text_equals(prompt, "-")) {
        Buffer input = {0};
        WW_TRY(read_text("-", NULL, &input));
        prompt = input.data;
    }
    WW_TRY(load_for_inference(job));
    ww_generator *generator;
    WW_TRY(ww_generator_create(job->model, job->options->model.samples, &generator));
    ww_status status = write_samples(job, generator, prompt);
    ww_generator_destroy(generator);
    return status;
}
