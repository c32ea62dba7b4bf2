/* What the tests of the models share: tiny models, and data that they can learn in a few steps. */
#pragma once

#include "models/dataset.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>
#include <warpwise/train.h>

enum { CLASSES = 3, VOCABULARY = 11, IMAGE_SIDE = 4, CONTEXT = 6, KINDS = WW_ENCODER + 1 };

#define assert_done(call) assert_status(call, WW_SUCCESS, "")
/* Fails unless the call gave that status, and a failure's message has this text in it. */
#define assert_status(call, status, text) check_status(call, status, text, __FILE__, __LINE__)
void check_status(ww_status got, ww_status status, const char *text, const char *file, int line);

/* Use it in place of cmocka's assert_float_equal, which lets NaN and infinity equal anything. */
#define assert_near(got, expected, error) check_near(got, expected, error, __FILE__, __LINE__)
void check_near(double got, double expected, double error, const char *file, int line);

/* It lasts until the program ends. */
const ww_dataset *tiny_data(ww_model_kind kind);

/* `settings` are "key=value", with spaces between them. */
ww_config tiny_config(ww_model_kind kind, const char *settings);
ww_model *tiny_model(ww_model_kind kind, const char *settings);
ww_model *trained_model(ww_model_kind kind, const char *settings, ww_progress *result);

/* The largest difference between two models' parameters. NaN if either has one. */
double model_distance(const ww_model *a, const ww_model *b);

/* A path in a folder of this run's own. The file is removed when the program ends. */
const char *scratch_path(const char *name);

FILE *open_or_fail(const char *path, const char *mode);
