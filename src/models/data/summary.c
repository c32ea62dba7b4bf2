#include "models/data/builder.h"

enum { CLASSES_IN_SUMMARY = 12 };

ww_status dataset_summarise(const ww_dataset *data, Buffer *text)
{
    if (data->kind == DATA_STREAM || data->kind == DATA_TEXTS) {
        WW_TRY(buffer_print(text, "%s, with a vocabulary of %lld",
                            data->kind == DATA_STREAM ? "tokens" : "texts",
                            (long long)data->vocabulary));
    } else if (data->height * data->width == 1) {
        WW_TRY(buffer_print(text, "rows of %lld numbers", (long long)data->channels));
    } else {
        WW_TRY(buffer_print(text, "pictures of %lld x %lld x %lld", (long long)data->height,
                            (long long)data->width, (long long)data->channels));
    }
    WW_TRY(buffer_print(text, ": %lld to train on, and %lld held out\n",
                        (long long)data->training.count, (long long)data->held_out.count));
    if (data->classes > 0) {
        WW_TRY(buffer_print(text, "%lld classes:", (long long)data->classes));
        for (int64_t i = 0; i < ww_min(data->classes, CLASSES_IN_SUMMARY); i++) {
            WW_TRY(buffer_print(text, "%s %s", i ? "," : "", data->class_names[i]));
        }
        WW_TRY(buffer_print(text, "%s\n", data->classes > CLASSES_IN_SUMMARY ? ", ..." : ""));
    }
    return WW_SUCCESS;
}

const char *ww_dataset_summary(const ww_dataset *data)
{
    return data && data->summary ? data->summary : "";
}
