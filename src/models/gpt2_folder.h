/* A folder with a GPT-2 of any size, as Hugging Face ships it: config.json, model.safetensors, and
 * the tokenizer's files. */
#pragma once

#include <warpwise/model.h>

/* Gives a gpt whose other settings suit fine-tuning. */
ww_status gpt2_load(const char *path, ww_purpose purpose, ww_model **model);
