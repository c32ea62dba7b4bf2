/* What the library's tests share. They run on a GPU if there is one, else on the simulator. */
#pragma once

#include "reference/gradient.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cuda_runtime_api.h>
#include <warpwise/warpwise.h>

/* From a fixed seed, so that a failure repeats. Both ends are included. */
int64_t random_between(int64_t least, int64_t most);

/* An array on both sides. On the device it ends where its allocation does, and starts `offset`
 * elements into it, which spoils its alignment. */
typedef struct Array {
    ww_type type;
    int64_t count;
    float *host;
    void *device;
    void *allocation;
} Array;

/* Its values are random in [-1, 1], and exact in every type. */
Array array_random(ww_type type, int64_t count, int64_t offset);
Array array_of_nan(ww_type type, int64_t count, int64_t offset);
Array scalar_of(float value);
/* Rounds the values to the type on the host too, so that a reference sees what a kernel does. */
void array_upload(const Array *array);
void array_download(Array *array);
size_t array_bytes(const Array *array);
void array_free(Array *array);
/* Takes any number of pointers to arrays. */
#define free_each(...) free_until_null((Array *[]){__VA_ARGS__, NULL})
void free_until_null(Array **arrays);

/* Filled with NaN, so that a kernel that counts on what it held before gives a wrong result. */
Array workspace_of(size_t bytes, int64_t offset);

/* Zeros, for what a reference works out. Never NULL, even for none. */
double *doubles(int64_t count);

/* A pointer among an operation's arguments. A layer's test has a table of them, and for each an
 * array and the values that are expected of it. */
typedef struct Member {
    const char *name;
    size_t offset;
} Member;
#define MEMBER(args_type, member) {#member, offsetof(args_type, member)}

/* Points each member of `args` at its array, on one side or the other, or at NULL. */
void point_members(void *args, const Member *members, const Array *arrays, const bool *is_left_out,
                   int count, bool is_on_device);
void arrays_free(Array *arrays, double **expected, int count);

float rounded_to(ww_type type, float value);

/* Whether a value that was stored in this type is right. Beyond that rounding, its arithmetic may
 * err by `error`, times the expected value where that is above 1. NaN and infinity must match. */
bool is_close_in(ww_type type, double got, double expected, double error);

/* Downloads the array, and fails unless every element is close in that sense. */
void assert_array_close(const char *name, Array *array, const double *expected, double error);

/* Fails unless `gradient` matches finite differences of `loss` with respect to `values`. */
void assert_gradient(const char *name, Loss *loss, void *context, float *values,
                     const double *gradient, int64_t count);

/* Fails unless the call was refused with a message that has this text in it. */
void assert_refused(ww_status status, const char *text);

typedef void Enqueue(void *context, cudaStream_t stream);
/* Captures what `enqueue` puts in a stream as a graph, and runs that. */
void run_as_graph(Enqueue *enqueue, void *context);
/* The same, or else straight in the default stream. */
void run_as_graph_if(bool is_in_graph, Enqueue *enqueue, void *context);
