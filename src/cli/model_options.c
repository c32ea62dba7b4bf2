#include "cli/model_options.h"

#include <string.h>

const char model_options_usage[] =
    "Options of train:\n"
    "  --data PATH, --out FILE  what to learn from, and the checkpoint to write\n"
    "  --epochs N, --steps N    how long to train; --set and --config change other settings\n"
    "  --resume, --force        go on from that checkpoint, or replace it\n"
    "  --test PATH              held-out data; else --held-out SHARE of the data (0.1)\n"
    "  --tokenizer FOLDER       GPT-2's tokens for a new gpt or gru, in place of bytes\n"
    "Options of train and predict:\n"
    "  --label COLUMN           a table's column of labels, by name or by number\n"
    "  --columns A,B            the columns to learn from; or --ignore A,B\n"
    "  --decimal SIGN, --encoding NAME, --invert   how to read numbers, text and pictures\n"
    "Options of predict:\n"
    "  --text TEXT, --top-k K   a text for an encoder; how many classes to show (1)\n"
    "Options of generate:\n"
    "  --prompt TEXT            the text to continue, or - for standard input\n"
    "  --tokens N, --samples N  the length of a text (200), and how many to write at once (1)\n"
    "  --temperature T          0 takes the likeliest token, and more is bolder (0.8)\n"
    "  --top-k K                draw among the K likeliest tokens, or all with 0 (40)\n"
    "  --ignore-end             go on past an end-of-text token\n"
    "These three run the simulator with --no-check, unless you say --checks.\n";

typedef enum Name {
    DATA,
    OUT,
    EPOCHS,
    STEPS,
    RESUME,
    FORCE,
    TEST,
    HELD_OUT,
    TOKENIZER,
    LABEL,
    COLUMNS,
    IGNORE,
    DECIMAL,
    ENCODING,
    INVERT,
    TEXT,
    TOP_K,
    PROMPT,
    TOKENS,
    SAMPLES,
    TEMPERATURE,
    IGNORE_END,
    CHECKS,
} Name;

static const struct {
    const char *name, *commands;
    bool is_flag;
} table[MODEL_OPTION_COUNT] = {
    [DATA] = {"--data", "train"},
    [OUT] = {"--out", "train"},
    [EPOCHS] = {"--epochs", "train"},
    [STEPS] = {"--steps", "train"},
    [RESUME] = {"--resume", "train", true},
    [FORCE] = {"--force", "train", true},
    [TEST] = {"--test", "train"},
    [HELD_OUT] = {"--held-out", "train"},
    [TOKENIZER] = {"--tokenizer", "train"},
    [LABEL] = {"--label", "train and predict"},
    [COLUMNS] = {"--columns", "train and predict"},
    [IGNORE] = {"--ignore", "train and predict"},
    [DECIMAL] = {"--decimal", "train and predict"},
    [ENCODING] = {"--encoding", "train and predict"},
    [INVERT] = {"--invert", "train and predict", true},
    [TEXT] = {"--text", "predict"},
    [TOP_K] = {"--top-k", "predict and generate"},
    [PROMPT] = {"--prompt", "generate"},
    [TOKENS] = {"--tokens", "generate"},
    [SAMPLES] = {"--samples", "generate"},
    [TEMPERATURE] = {"--temperature", "generate"},
    [IGNORE_END] = {"--ignore-end", "generate", true},
    [CHECKS] = {"--checks", "train, predict and generate", true},
};

ModelOptions model_options_defaults(void)
{
    return (ModelOptions){.tokens = 200, .samples = 1, .top_k = -1, .temperature = 0.8};
}

void model_options_list(struct option entries[MODEL_OPTION_COUNT])
{
    for (int i = 0; i < MODEL_OPTION_COUNT; i++) {
        int takes = table[i].is_flag ? no_argument : required_argument;
        entries[i] = (struct option){table[i].name + 2, takes, NULL, FIRST_MODEL_OPTION + i};
    }
}

static void apply_value(ModelOptions *options, Name name, Value value)
{
    static const char *const decimal_signs[] = {".", ","};
    switch (name) {
    case EPOCHS:
        value_real(value, 1e-9, 1e6);
        list_add(&options->settings, format_text("epochs=%s", value_text(value)));
        break;
    case STEPS:
        list_add(&options->settings,
                 format_text("steps=%lld", (long long)value_integer(value, 1, 1e12)));
        break;
    case HELD_OUT:
        options->reading.held_out = value_real(value, 0, 0.99) > 0 ? value_real(value, 0, 1) : -1;
        break;
    case DECIMAL:
        options->reading.decimal = *decimal_signs[value_choice(value, decimal_signs, 2)];
        break;
    case TOP_K:
        options->top_k = value_integer(value, 0, INT32_MAX);
        break;
    case TOKENS:
        options->tokens = value_integer(value, 1, INT32_MAX);
        break;
    case SAMPLES:
        options->samples = value_integer(value, 1, UINT16_MAX);
        break;
    default:
        options->temperature = value_real(value, 0, 100);
    }
}

void model_options_apply(ModelOptions *options, int code, const char *text)
{
    Name name = code - FIRST_MODEL_OPTION;
    ww_data_options *reading = &options->reading;
    const char **const texts[MODEL_OPTION_COUNT] = {
        [DATA] = &options->data,     [OUT] = &options->out,
        [TEST] = &reading->test,     [TOKENIZER] = &reading->tokenizer,
        [LABEL] = &reading->label,   [COLUMNS] = &reading->columns,
        [IGNORE] = &reading->ignore, [ENCODING] = &reading->encoding,
        [PROMPT] = &options->prompt};
    bool *const flags[MODEL_OPTION_COUNT] = {[RESUME] = &options->resume,
                                             [FORCE] = &options->force,
                                             [INVERT] = &reading->invert,
                                             [IGNORE_END] = &options->ignore_end,
                                             [CHECKS] = &options->checks};
    if (texts[name]) {
        *texts[name] = text;
    } else if (flags[name]) {
        *flags[name] = true;
    } else if (name == TEXT) {
        list_add(&options->texts, text);
    } else {
        apply_value(options, name, value_of_option(table[name].name, text));
    }
    options->given |= 1u << name;
}

static void refuse_pair(const ModelOptions *options, Name first, Name second)
{
    if (options->given >> first & options->given >> second & 1) {
        fail(EXIT_BAD_INPUT, "%s cannot go with %s", table[first].name, table[second].name);
    }
}

void check_option_suits(const char *name, const char *commands, const char *command)
{
    if (!list_has(split_text(commands, ", "), command)) {
        fail(EXIT_BAD_INPUT, "%s is an option of %s, and not of %s", name, commands, command);
    }
}

void model_options_check(const ModelOptions *options, const char *command)
{
    for (int i = 0; i < MODEL_OPTION_COUNT; i++) {
        if (options->given >> i & 1) {
            check_option_suits(table[i].name, table[i].commands, command);
        }
    }
    refuse_pair(options, EPOCHS, STEPS);
    refuse_pair(options, RESUME, FORCE);
    refuse_pair(options, TEST, HELD_OUT);
    refuse_pair(options, COLUMNS, IGNORE);
}

bool is_global_assignment(const char *assignment)
{
    return starts_with(assignment, "device=") || starts_with(assignment, "log_level=") ||
           starts_with(assignment, "log_file=");
}
