#include "models/data/samples.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LABEL_BYTES = 200 };

/* "Spam" and "spam" are one class, but "A" and "a" are two. */
static void key_of(const char *label, char key[MAX_LABEL_BYTES + 1])
{
    size_t length = strnlen(label, MAX_LABEL_BYTES);
    for (size_t i = 0; i < length; i++) {
        bool is_ascii = (unsigned char)label[i] < 0x80;
        key[i] = length > 1 && is_ascii ? (char)tolower(label[i]) : label[i];
    }
    key[length] = '\0';
}

/* The class's place, or -1. */
static int32_t class_named(const Samples *samples, const char *label)
{
    char key[MAX_LABEL_BYTES + 1];
    key_of(label, key);
    const json_t *place = json_object_get(samples->class_of, key);
    return place ? (int32_t)json_integer_value(place) : -1;
}

/* It is found again both by its label and by its name, which is that label as UTF-8. */
static ww_status add_class(Samples *samples, const char *label, const char *name)
{
    const char *spellings[] = {label, name};
    for (int i = 0; i < 2; i++) {
        char key[MAX_LABEL_BYTES + 1];
        key_of(spellings[i], key);
        json_t *place = json_integer(samples->classes.count);
        if (json_object_set_new_nocheck(samples->class_of, key, place) != 0) {
            return no_memory();
        }
    }
    return strings_add(&samples->classes, name, strlen(name));
}

static ww_status add_classes_of_model(Samples *samples)
{
    char *const *names = samples->model->class_names;
    for (int index = 0; index < samples->config->classes; index++) {
        char number[16];
        snprintf(number, sizeof number, "%d", index);
        const char *name = names ? names[index] : number;
        WW_TRY(add_class(samples, name, name));
    }
    return WW_SUCCESS;
}

ww_status samples_begin(const ww_config *config, const ww_model *model,
                        const ww_data_options *options, Samples *samples)
{
    *samples = (Samples){config, model, options ? *options : (ww_data_options){0}};
    char decimal = samples->options.decimal;
    if ((decimal && decimal != '.' && decimal != ',') || !(samples->options.held_out < 1)) {
        return ww_fail(WW_INVALID_ARGUMENT, "decimal must be '.' or ',', and held_out under 1");
    }
    if (config->image_height > 0 && config->image_width > 0) {
        samples->shape =
            (PictureShape){config->image_height, config->image_width, config->image_channels};
    }
    bool has_layout = model && model->encoding;
    samples->layout = has_layout ? json_loads(model->encoding, 0, NULL) : json_object();
    if (!json_is_object(samples->layout)) {
        return ww_fail(WW_FILE_ERROR, "the model's description of its data is damaged");
    }
    samples->class_of = json_object();
    return model && !is_language_model(config->model) ? add_classes_of_model(samples) : WW_SUCCESS;
}

void samples_end(Samples *samples)
{
    json_decref(samples->layout);
    json_decref(samples->class_of);
    free(samples->values.data);
    free(samples->labels.data);
    free(samples->notes.data);
    strings_free(&samples->texts);
    strings_free(&samples->classes);
    strings_free(&samples->names);
}

static ww_status append_as_floats(Buffer *floats, const unsigned char *bytes, size_t count)
{
    WW_TRY(buffer_reserve(floats, count * sizeof(float)));
    float *added = (float *)floats->data + BUFFER_COUNT(*floats, float);
    for (size_t i = 0; i < count; i++) {
        added[i] = bytes[i];
    }
    floats->bytes += count * sizeof(float);
    return WW_SUCCESS;
}

ww_status samples_widen(Samples *samples)
{
    if (!samples->has_floats) {
        Buffer floats = {0};
        WW_TRY(append_as_floats(&floats, samples->values.data, samples->values.bytes));
        free(samples->values.data);
        samples->values = floats;
        samples->has_floats = true;
    }
    return WW_SUCCESS;
}

ww_status samples_add_pixels(Samples *samples, const unsigned char *pixels, int64_t count)
{
    return samples->has_floats ? append_as_floats(&samples->values, pixels, count)
                               : buffer_append(&samples->values, pixels, count);
}

ww_status samples_add_numbers(Samples *samples, const float *numbers, int64_t count)
{
    for (int64_t i = 0; i < count && !samples->has_floats; i++) {
        if (numbers[i] < 0 || numbers[i] > 255 || numbers[i] != (float)(int)numbers[i]) {
            WW_TRY(samples_widen(samples));
        }
    }
    if (samples->has_floats) {
        return buffer_append(&samples->values, numbers, count * sizeof *numbers);
    }
    WW_TRY(buffer_reserve(&samples->values, count));
    for (int64_t i = 0; i < count; i++) {
        ((unsigned char *)samples->values.data)[samples->values.bytes++] =
            (unsigned char)numbers[i];
    }
    return WW_SUCCESS;
}

static ww_status find_new_label(Samples *samples, const char *label, const char *name,
                                int32_t *class)
{
    *class = class_named(samples, name);
    if (*class >= 0 && !samples->model) {
        return ww_fail(WW_FILE_ERROR,
                       "two labels read as '%.60s', since they differ only in bytes that are not "
                       "UTF-8: rename one",
                       name);
    }
    if (*class >= 0 || !samples->is_for_training) {
        return WW_SUCCESS;
    }
    if (samples->model) {
        return ww_fail(WW_FILE_ERROR, "the model has no class '%.60s'", label);
    }
    if (strlen(label) > MAX_LABEL_BYTES || samples->classes.count == MAX_CLASSES) {
        return ww_fail(WW_FILE_ERROR,
                       "'%.40s' cannot be a label: the limits are %d bytes and %d classes", label,
                       MAX_LABEL_BYTES, MAX_CLASSES);
    }
    *class = (int32_t)samples->classes.count;
    return add_class(samples, label, name);
}

/* Its errors leave it to the caller to say where the label is. */
static ww_status find_class(Samples *samples, const char *label, int32_t *class)
{
    *class = class_named(samples, label);
    if (*class >= 0) {
        return WW_SUCCESS;
    }
    /* A folder's name may be any bytes, and a checkpoint holds only UTF-8. */
    Buffer name = {0};
    ww_status status = append_as_utf8(&name, label, strlen(label));
    status = status ? status : find_new_label(samples, label, name.data ? name.data : "", class);
    free(name.data);
    return status;
}

ww_status samples_finish(Samples *samples, const char *path, int64_t line, const char *label)
{
    int32_t class = -1;
    ww_status status = label ? find_class(samples, label, &class) : WW_SUCCESS;
    char place[24] = "";
    if (line > 0 && (status != WW_SUCCESS || !samples->is_for_training)) {
        snprintf(place, sizeof place, ":%lld", (long long)line);
    }
    if (status != WW_SUCCESS) {
        return ww_fail(status, "%s%s: %s", path, place, ww_last_error());
    }
    if (!samples->is_for_training) {
        char name[PATH_MAX + sizeof place];
        snprintf(name, sizeof name, "%s%s", path, place);
        WW_TRY(strings_add(&samples->names, name, strlen(name)));
    }
    samples->count++;
    return buffer_append(&samples->labels, &class, sizeof class);
}
