/* The commands. Each returns the program's exit status. */
#pragma once

#include "cli/options.h"

int command_list(const Options *options);
int command_run_lesson(const Options *options);
int command_run_files(const Options *options);
int command_exercise(const Options *options);
int command_check(const Options *options);
int command_hint(const Options *options);
int command_solution(const Options *options);
int command_train(const Options *options);
int command_predict(const Options *options);
int command_generate(const Options *options);
int command_exec(const Options *options);
int command_build(const Options *options);
int command_record(const Options *options);
int command_doctor(const Options *options);
