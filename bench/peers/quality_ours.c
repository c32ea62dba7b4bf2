/* Trains a model with its default settings, by the calls that `warpwise train` makes, and leaves
 * what PyTorch needs to follow the same recipe: the first parameters, and the examples as they
 * were split and tokenised.
 *
 * Usage: quality_ours MODEL DATA START_FILE RESULT_FILE [KEY=VALUE]... */
#include "io/safetensors.h"
#include "models/dataset.h"

#include <stdio.h>
#include <stdlib.h>
#include <warpwise/dataset.h>
#include <warpwise/train.h>

static void check(ww_status status)
{
    if (status != WW_SUCCESS) {
        fprintf(stderr, "%s\n", ww_last_error());
        exit(2);
    }
}

/* Gives the count of tensors: the values, and then the labels and the starts if there are any. */
static int describe(const ww_dataset *data, const Examples *examples, const char *const names[3],
                    StoredTensor *tensors)
{
    int64_t count = examples->count;
    if (data->kind == DATA_PIXELS || data->kind == DATA_ROWS) {
        TensorType type = data->kind == DATA_PIXELS ? TENSOR_U8 : TENSOR_F32;
        tensors[0] = (StoredTensor){names[0],
                                    type,
                                    4,
                                    {count, data->height, data->width, data->channels},
                                    examples->values};
    } else {
        int64_t tokens = data->kind == DATA_TEXTS ? examples->starts[count] : count;
        tensors[0] = (StoredTensor){names[0], TENSOR_I32, 1, {tokens}, examples->values};
    }
    tensors[1] = (StoredTensor){names[1], TENSOR_I32, 1, {count}, examples->labels};
    tensors[2] = (StoredTensor){names[2], TENSOR_I64, 1, {count + 1}, examples->starts};
    return data->kind == DATA_STREAM ? 1 : data->kind == DATA_TEXTS ? 3 : 2;
}

static void write_result(const char *path, const ww_model *model, const ww_dataset *data,
                         const ww_progress *end)
{
    static const char *const TRAINING[] = {"training.values", "training.labels", "training.starts"};
    static const char *const HELD_OUT[] = {"held_out.values", "held_out.labels", "held_out.starts"};
    StoredTensor tensors[6];
    int count = describe(data, &data->training, TRAINING, tensors);
    count += describe(data, &data->held_out, HELD_OUT, tensors + count);

    char result[256];
    snprintf(result, sizeof result,
             "{\"parameters\": %lld, \"steps\": %lld, \"loss\": %.5f, \"accuracy\": %.5f, "
             "\"seconds\": %.3f}",
             (long long)ww_model_size(model), (long long)end->steps, end->held_out.loss,
             end->held_out.accuracy, end->seconds);
    json_t *metadata = json_pack("{s:s}", "result", result);
    check(safetensors_write(path, tensors, (size_t)count, metadata, true));
    json_decref(metadata);
    puts(result);
}

int main(int count, char **arguments)
{
    if (count < 5) {
        fputs("usage: quality_ours MODEL DATA START_FILE RESULT_FILE [KEY=VALUE]...\n", stderr);
        return 2;
    }
    ww_config config;
    check(ww_config_open(arguments[1], &config));
    for (int i = 5; i < count; i++) {
        check(ww_config_set(&config, arguments[i]));
    }
    ww_dataset *data = NULL;
    ww_model *model = NULL;
    ww_progress end;
    check(ww_dataset_open(arguments[2], &config, NULL, &data));
    check(ww_model_create(&config, data, &model));
    check(ww_model_save(model, arguments[3]));
    check(ww_model_train(model, data, NULL, &end));
    write_result(arguments[4], model, data, &end);
    ww_model_destroy(model);
    ww_dataset_close(data);
    return 0;
}
