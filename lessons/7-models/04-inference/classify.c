/* Prints the likeliest class of each picture or row: classify MODEL.safetensors INPUT... */
#include <stdio.h>
#include <stdlib.h>
#include <warpwise/dataset.h>

static void check(ww_status status)
{
    if (status != WW_SUCCESS) {
        fprintf(stderr, "%s\n", ww_last_error());
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: classify MODEL.safetensors INPUT...\n");
        return 2;
    }
    ww_model *model = NULL;
    ww_inputs *inputs = NULL;
    check(ww_model_load(argv[1], WW_FOR_INFERENCE, &model));
    check(ww_inputs_read(model, (const char *const *)argv + 2, argc - 2, NULL, &inputs));

    int64_t classes = ww_model_config(model)->classes;
    float *answers = calloc(inputs->batch.count * classes, sizeof *answers);
    check(ww_model_predict(model, &inputs->batch, answers)); /* it refuses NULL */
    for (int64_t i = 0; i < inputs->batch.count; i++) {
        const float *answer = answers + i * classes;
        int64_t best = 0;
        for (int64_t c = 1; c < classes; c++) {
            best = answer[c] > answer[best] ? c : best;
        }
        printf("%s\t%s\t%.3f\n", inputs->names[i], ww_model_class_name(model, best), answer[best]);
    }
    free(answers);
    ww_inputs_free(inputs);
    ww_model_destroy(model);
    return 0;
}
