/**
 * @file
 * Copying a matrix from one type to another.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Start from zero and set the members by name. */
typedef struct ww_convert_args {
    int64_t rows, columns;
    ww_type input_type;
    const void *input;
    int64_t input_stride; /**< Elements from one row to the next. Zero means `columns`. */
    ww_type output_type;
    void *output; /**< With no gaps. It must not overlap `input`. */
} ww_convert_args;

/** Rounds each element to the nearest of the output's type. */
WW_API ww_status ww_convert(const ww_convert_args *args, ww_stream stream);

#ifdef __cplusplus
}
#endif
