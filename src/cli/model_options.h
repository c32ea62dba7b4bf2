/* The options that belong to train, predict and generate. */
#pragma once

#include "course/experiment.h"

#include <getopt.h>
#include <warpwise/dataset.h>

enum { MODEL_OPTION_COUNT = 23, FIRST_MODEL_OPTION = 1000 };

typedef struct ModelOptions {
    const char *data, *out;
    bool resume, force, checks;
    TextList settings; /* "KEY=VALUE", from --epochs and --steps */
    ww_data_options reading;
    bool reads_texts; /* the model that is to be trained does */
    TextList texts;

    const char *prompt;
    int64_t tokens, samples;
    int64_t top_k; /* -1 if not given */
    double temperature;
    bool ignore_end;

    uint32_t given; /* a bit for each option */
} ModelOptions;

extern const char model_options_usage[];

ModelOptions model_options_defaults(void);

/* Entries for getopt_long, whose codes start at FIRST_MODEL_OPTION. */
void model_options_list(struct option entries[MODEL_OPTION_COUNT]);
void model_options_apply(ModelOptions *options, int code, const char *text);

/* Ends the program unless the command is among those that the option is for. */
void check_option_suits(const char *name, const char *commands, const char *command);

/* Ends the program if the command has no use for one that was given. */
void model_options_check(const ModelOptions *options, const char *command);

/* Whether a --set is for the program, such as "device=1", and not for the model. */
bool is_global_assignment(const char *assignment);
