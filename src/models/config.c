#include "models/config.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum SettingType { WHOLE, REAL, SWITCH, CHOICE } SettingType;

typedef struct Setting {
    const char *key;
    size_t offset;
    SettingType type;
    double least, most;
    const char *const *choices; /* they end with NULL, and are stored as an enum */
} Setting;

static const char *const KINDS[] = {"mlp", "cnn", "gru", "gpt", "encoder", NULL};
static const char *const PRECISIONS[] = {"fp32", "tf32", "bf16", "fp16", NULL};
static const char *const OPTIMIZERS[] = {"sgd", "adam", "adamw", NULL};
static const char *const SCHEDULES[] = {"constant", "cosine", NULL};
static const char *const WHENS[] = {"false", "true", "auto", NULL};
static const char *const TRUTHS[] = {"false", "true", NULL};

#define MEMBER(name) #name, offsetof(ww_config, name)

/* The limits keep every product of sizes within 64 bits. Zero is a size that the data will give. */
static const Setting SETTINGS[] = {
    {MEMBER(model), CHOICE, 0, WW_ENCODER, KINDS},
    {MEMBER(image_height), WHOLE, 0, 1 << 14},
    {MEMBER(image_width), WHOLE, 0, 1 << 14},
    {MEMBER(image_channels), WHOLE, 0, 1 << 24},
    {MEMBER(classes), WHOLE, 0, 1 << 20},
    {MEMBER(vocabulary), WHOLE, 0, 1 << 22},
    {MEMBER(width), WHOLE, 1, 1 << 16},
    {MEMBER(layers), WHOLE, 0, 256},
    {MEMBER(heads), WHOLE, 0, 1 << 10},
    {MEMBER(channels), WHOLE, 1, 1 << 12},
    {MEMBER(context), WHOLE, 1, 1 << 17},
    {MEMBER(precision), CHOICE, 0, WW_PRECISION_FP16, PRECISIONS},
    {MEMBER(loss_scaling), SWITCH, 0, 1, TRUTHS},
    {MEMBER(dropout), REAL, 0, 0.99f},
    {MEMBER(seed), WHOLE, 0, 0x1p63},
    {MEMBER(batch), WHOLE, 1, 1 << 20},
    {MEMBER(micro_batches), WHOLE, 1, 1 << 10},
    {MEMBER(sequence), WHOLE, 0, 1 << 17},
    {MEMBER(epochs), REAL, 0, 1e6},
    {MEMBER(least_steps), WHOLE, 0, 1e12},
    {MEMBER(steps), WHOLE, 0, 1e12},
    {MEMBER(optimizer), CHOICE, 0, WW_ADAMW, OPTIMIZERS},
    {MEMBER(learning_rate), REAL, 0, 1e30f},
    {MEMBER(schedule), CHOICE, 0, WW_COSINE, SCHEDULES},
    {MEMBER(warmup), REAL, 0, 1},
    {MEMBER(final_rate), REAL, 0, 1},
    {MEMBER(beta1), REAL, 0, 0.99999f},
    {MEMBER(beta2), REAL, 0, 0.99999f},
    {MEMBER(epsilon), REAL, 1e-30f, 1},
    {MEMBER(weight_decay), REAL, 0, 1e3},
    {MEMBER(max_norm), REAL, 0, 1e30f},
    {MEMBER(evaluations), WHOLE, 0, 1e6},
    {MEMBER(held_out_examples), WHOLE, 0, 1e12},
    {MEMBER(checkpoint_seconds), REAL, 0, 1e9},
    {MEMBER(graph), SWITCH, 0, 1, TRUTHS},
    {MEMBER(overlap), SWITCH, 0, 1, TRUTHS},
    {MEMBER(fuse), SWITCH, 0, 1, TRUTHS},
    {MEMBER(recompute), CHOICE, 0, WW_RECOMPUTE_IF_CHEAP, WHENS},
};
enum { SETTING_COUNT = sizeof SETTINGS / sizeof *SETTINGS };

typedef struct Text {
    char text[64];
} Text;

static double value_of(const ww_config *config, const Setting *setting)
{
    const void *member = (const char *)config + setting->offset;
    switch (setting->type) {
    case WHOLE:
        return (double)*(const int64_t *)member;
    case REAL:
        return *(const float *)member;
    case SWITCH:
        return *(const bool *)member;
    default:
        return *(const int *)member;
    }
}

static bool is_in_range(const Setting *setting, double value)
{
    return value >= setting->least && value <= setting->most;
}

/* "a, b or c". */
static Text list_choices(const char *const *choices)
{
    Text list = {""};
    for (int i = 0; choices[i]; i++) {
        const char *separator = choices[i + 1] ? ", " : " or ";
        size_t used = strlen(list.text);
        snprintf(list.text + used, sizeof list - used, "%s%s", i ? separator : "", choices[i]);
    }
    return list;
}

static ww_status refuse_value(const Setting *setting, const char *given)
{
    Text allowed = {""};
    if (setting->choices) {
        allowed = list_choices(setting->choices);
    } else if (setting->type == WHOLE) {
        snprintf(allowed.text, sizeof allowed, "a whole number from %.0f to %.0f", setting->least,
                 setting->most);
    } else {
        snprintf(allowed.text, sizeof allowed, "a number from %g to %g", setting->least,
                 setting->most);
    }
    return ww_fail(WW_INVALID_ARGUMENT, "%s is '%s', and must be %s", setting->key, given,
                   allowed.text);
}

static ww_status assign_choice(void *member, const Setting *setting, const char *text)
{
    for (int i = 0; setting->choices[i]; i++) {
        if (strcasecmp(text, setting->choices[i]) == 0) {
            if (setting->type == SWITCH) {
                *(bool *)member = i;
            } else {
                *(int *)member = i;
            }
            return WW_SUCCESS;
        }
    }
    return refuse_value(setting, text);
}

/* A file must mean the same in a program whose locale has a decimal comma. */
static locale_t enter_plain_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_plain_locale(locale_t before)
{
    locale_t plain = uselocale(before);
    if (plain != before) {
        freelocale(plain);
    }
}

static ww_status assign_number(void *member, const Setting *setting, const char *text)
{
    char *end = (char *)text;
    locale_t before = enter_plain_locale();
    errno = 0;
    int64_t whole = setting->type == WHOLE ? strtoll(text, &end, 10) : 0;
    bool is_too_large = errno == ERANGE;
    float real = setting->type == REAL ? strtof(text, &end) : 0;
    leave_plain_locale(before);
    if (end == text || *end || is_too_large || !is_in_range(setting, (double)whole + real)) {
        return refuse_value(setting, text);
    }
    if (setting->type == WHOLE) {
        *(int64_t *)member = whole;
    } else {
        *(float *)member = real;
    }
    return WW_SUCCESS;
}

static ww_status refuse_key(const char *key)
{
    char keys[640] = "";
    for (int i = 0; i < SETTING_COUNT; i++) {
        size_t used = strlen(keys);
        snprintf(keys + used, sizeof keys - used, "%s%s", i ? ", " : "", SETTINGS[i].key);
    }
    return ww_fail(WW_INVALID_ARGUMENT, "a model has no setting '%.60s'. It has %s", key, keys);
}

ww_status config_assign(ww_config *config, const char *key, const char *text)
{
    const Setting *setting = SETTINGS;
    while (strcmp(setting->key, key) != 0) {
        if (++setting == SETTINGS + SETTING_COUNT) {
            return refuse_key(key);
        }
    }
    ww_config changed = *config;
    void *member = (char *)&changed + setting->offset;
    WW_TRY(setting->choices ? assign_choice(member, setting, text)
                            : assign_number(member, setting, text));
    if (changed.model != config->model) {
        return ww_fail(WW_INVALID_ARGUMENT, "model is '%s' here, and these settings are for '%s'",
                       text, ww_model_kind_name(config->model));
    }
    if (member == &changed.epochs) {
        changed.steps = changed.least_steps = 0;
    }
    *config = changed;
    return WW_SUCCESS;
}

/* The fewest digits that read back as the same float. Nine always do. */
static Text format_real(double value)
{
    Text text = {""};
    locale_t before = enter_plain_locale();
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(text.text, sizeof text, "%.*g", digits, value);
        if (strtof(text.text, NULL) == value) {
            break;
        }
    }
    leave_plain_locale(before);
    return text;
}

static Text format_value(const ww_config *config, const Setting *setting)
{
    Text text = {""};
    double value = value_of(config, setting);
    if (setting->type == WHOLE) {
        long long whole = *(const int64_t *)((const char *)config + setting->offset);
        snprintf(text.text, sizeof text, "%lld", whole);
    } else if (setting->choices && is_in_range(setting, value)) {
        snprintf(text.text, sizeof text, "%s", setting->choices[(int)value]);
    } else {
        text = format_real(value);
    }
    return text;
}

size_t ww_config_format(const ww_config *config, char *text, size_t capacity)
{
    size_t length = 0;
    for (int i = 0; config && i < SETTING_COUNT; i++) {
        bool has_room = text && length < capacity;
        length +=
            (size_t)snprintf(has_room ? text + length : NULL, has_room ? capacity - length : 0,
                             "%s: %s\n", SETTINGS[i].key, format_value(config, &SETTINGS[i]).text);
    }
    return length;
}

ww_status config_check(const ww_config *config)
{
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (!is_in_range(&SETTINGS[i], value_of(config, &SETTINGS[i]))) {
            return refuse_value(&SETTINGS[i], format_value(config, &SETTINGS[i]).text);
        }
    }
    return WW_SUCCESS;
}

ww_status config_check_same_sizes(const ww_config *before, const ww_config *after)
{
    for (const Setting *size = SETTINGS; size->offset < offsetof(ww_config, precision); size++) {
        if (value_of(before, size) != value_of(after, size)) {
            bool is_context = size->offset == offsetof(ww_config, context);
            return ww_fail(WW_INVALID_ARGUMENT, "%s is %s in this model, and cannot become %s%s",
                           size->key, format_value(before, size).text,
                           format_value(after, size).text,
                           is_context ? ". To train on shorter pieces, set sequence" : "");
        }
    }
    return WW_SUCCESS;
}

ww_status config_find_kind(const char *name, ww_model_kind *kind)
{
    return assign_choice(kind, &SETTINGS[0], name);
}

const char *ww_model_kind_name(ww_model_kind kind)
{
    return is_in_range(&SETTINGS[0], kind) ? KINDS[kind] : "unknown";
}

int64_t config_sequence(const ww_config *config)
{
    if (config->model == WW_MLP || config->model == WW_CNN) {
        return 1;
    }
    return config->sequence ? config->sequence : config->context;
}
