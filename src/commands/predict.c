/* Prints a line for each example: its name, and its likeliest classes with their probabilities. */
#include "commands/commands.h"

#include <math.h>
#include <stdlib.h>

/* Of equals, the first class comes first. */
static int likeliest_first(const void *first, const void *second, void *context)
{
    const float *probabilities = context;
    int32_t a = *(const int32_t *)first;
    int32_t b = *(const int32_t *)second;
    int order = (probabilities[a] < probabilities[b]) - (probabilities[a] > probabilities[b]);
    return order ? order : a - b;
}

static json_t *record_of(const ww_model *model, const char *name, const float *probabilities,
                         int32_t best)
{
    json_t *all = json_array();
    for (int64_t i = 0; i < ww_model_config(model)->classes; i++) {
        json_array_append_new(all, json_real(probabilities[i]));
    }
    return json_pack("{s:o, s:s, s:f, s:o}", "input", json_of_text(name), "class",
                     ww_model_class_name(model, best), "probability", (double)probabilities[best],
                     "probabilities", all);
}

static void keep_accuracy(Job *job, int64_t right, int64_t labelled)
{
    if (labelled > 0) {
        double accuracy = (double)right / (double)labelled;
        fflush(stdout);
        log_message(LOG_INFO, "%lld of the %lld examples with a known label are right: %.2f%%",
                    (long long)right, (long long)labelled, 100 * accuracy);
        add_results(job, json_pack("{s:f}", "accuracy", accuracy));
    }
}

/* A tab or a line break in a name would shift the fields for whatever reads them. */
static void print_field(const char *before, const char *text)
{
    char *field = format_text("%s", text);
    printf("%s%s", before, make_printable(field, ""));
    free(field);
}

static void present(Job *job, const ww_inputs *inputs, float *probabilities)
{
    int64_t classes = ww_model_config(job->model)->classes;
    int64_t top_k = job->options->model.top_k;
    int64_t shown = top_k < 0 ? 1 : top_k == 0 ? classes : ww_min(top_k, classes);
    int32_t *order = allocate(classes, sizeof *order);
    json_t *names = json_array();
    for (int32_t i = 0; i < classes; i++) {
        order[i] = i;
        json_array_append_new(names, json_string(ww_model_class_name(job->model, i)));
    }
    json_t *records = json_array();
    int64_t right = 0;
    int64_t labelled = 0;
    for (int64_t example = 0; example < inputs->batch.count; example++) {
        float *own = probabilities + example * classes;
        qsort_r(order, classes, sizeof *order, likeliest_first, own);
        print_field("", inputs->names[example]);
        for (int64_t i = 0; i < shown; i++) {
            print_field("\t", ww_model_class_name(job->model, order[i]));
            printf("\t%.4f", own[order[i]]);
        }
        putchar('\n');
        if (job->options->json) {
            json_array_append_new(records,
                                  record_of(job->model, inputs->names[example], own, order[0]));
        }
        labelled += inputs->batch.labels[example] >= 0;
        right += inputs->batch.labels[example] == order[0];
    }
    add_results(job, json_pack("{s:o, s:o}", "classes", names, "predictions", records));
    keep_accuracy(job, right, labelled);
}

static ww_status classify(Job *job, const ww_inputs *inputs)
{
    if (inputs->batch.count == 0) {
        return ww_fail(WW_FILE_ERROR, "the input is empty");
    }
    int64_t classes = ww_model_config(job->model)->classes;
    float *probabilities = allocate(inputs->batch.count * classes, sizeof *probabilities);
    WW_TRY(ww_model_predict(job->model, &inputs->batch, probabilities));
    for (int64_t i = 0; i < inputs->batch.count * classes; i++) {
        if (!isfinite(probabilities[i])) {
            return ww_fail(WW_FILE_ERROR,
                           "%s: the model overflows on it. Is it on the training data's scale? If "
                           "so, try --set precision=fp32",
                           inputs->names[i / classes]);
        }
    }
    present(job, inputs, probabilities);
    return WW_SUCCESS;
}

ww_status run_predict(Job *job)
{
    WW_TRY(load_for_inference(job));
    TextList texts = job->options->model.texts;
    TextList operands = job->options->operands;
    ww_inputs *inputs;
    WW_TRY(texts.count
               ? ww_inputs_from_texts(job->model, texts.items, (int64_t)texts.count, &inputs)
               : ww_inputs_read(job->model, operands.items + 1, (int64_t)operands.count - 1,
                                &job->options->model.reading, &inputs));
    ww_status status = classify(job, inputs);
    ww_inputs_free(inputs);
    return status;
}
