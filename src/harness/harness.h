/* What the harness's files share. */
#pragma once

#include "course/experiment.h"
#include "harness/application.h"
#include "harness/lesson.h"
#include "sim/control.h"

#include <cuda_runtime_api.h>

typedef struct Harness {
    LessonInfo info;
    Overrides overrides;
    Experiment *experiment;
    uint64_t seed;
    const SimControl *simulator; /* NULL on a GPU */
    bool is_judging;             /* the rung is a learner's, and a wrong answer gets a diagnosis */
    bool is_device_lost;         /* a kernel has faulted, and every call fails from then on */
} Harness;

extern Harness harness;

/* A setting's position in a point. Ends the program if lesson.yaml does not declare it. */
int setting_index(const char *name);

/* A buffer on the device. On a GPU, guard bands of NaN lie on both sides of it; the simulator
 * needs none, as it checks every access against the exact allocation. */
typedef struct Buffer {
    char *allocation;
    void *data;
    size_t bytes;
} Buffer;

/* buffers.c */
Buffer buffer_create(size_t bytes);
void buffer_destroy(Buffer *buffer);
void buffer_poison(const Buffer *buffer);
/* NULL if the guards are whole; otherwise where they are not. */
const char *buffer_damage(const Buffer *buffer);

enum { NO_OUTPUT = -1 };

/* The problem at one point, with its inputs and its right answer. */
typedef struct Trial {
    Point point;
    Shape shape;
    Problem on_host, on_device;
    void *packed[MAX_BUFFERS]; /* a 16-bit input as the device holds it, or NULL */
    Buffer inputs[MAX_BUFFERS], outputs[MAX_BUFFERS], workspace;
    double *expected[MAX_BUFFERS];
    int64_t *sample[MAX_BUFFERS];  /* the elements that `expected` holds, or NULL for all */
    int64_t compared[MAX_BUFFERS]; /* how many it holds */
    int wrong_output;              /* the first that differed in the last run, or NO_OUTPUT */
} Trial;

/* trial.c */
void trial_create(Trial *trial, Point point);
/* The bytes that an input has on the device, in the host's memory. */
const void *trial_input_bytes(const Trial *trial, int input);
void trial_upload(const Trial *trial, int input);
void trial_destroy(Trial *trial);
uint64_t random_next(uint64_t *state);

/* Halves the default sizes until the problem fits in memory. Fails if the user chose them. */
Point fit_in_memory(Point point);

/* verify.c: runs a launcher once. NULL if all is well, and otherwise what is wrong. */
const char *trial_verify(Trial *trial, Launcher *launch);

const char *output_name(int output);

/* Runs a launcher that is broken on purpose until output 0 is wrong, and says how that went. */
const char *trial_try_broken(Trial *trial, Launcher *launch);

/* Whether a value in this output is within the tolerance of the expected one. */
bool is_close(double got, double expected, int output, const Shape *shape);

/* elements.c */
size_t element_bytes(Element type);
bool is_real(Element type);
bool is_tensor_format(Element type);
/* Every real type comes as floats. */
void *random_elements(Element type, int64_t count, uint64_t *state);
/* Rounds such floats to the type, and leaves any other data alone. */
void round_elements(Element type, void *data, int64_t count);
/* A copy of such floats in 16 bits each, or NULL if the type has another size. */
void *packed_elements(Element type, const float *values, int64_t count);
/* The most that storing a value in the type can change it, beyond what a float would. */
double rounding_error(Element type, double value);
/* An element of an output that has been fetched. If it is still poison, and that is not what is
 * expected there, it comes back as a NaN that is_unwritten() knows. */
double element_value(Element type, const void *data, int64_t index, double expected);
bool is_unwritten(double got);
/* The first element of a real type that is infinite or NaN, or else `count`. */
int64_t first_not_finite(Element type, const void *data, int64_t count);

/* "rows=3 columns=5". */
const char *sizes_text(const Point *point);

/* diagnose.c: {"smallest", and where the output shows it "size", "pattern" and "map"}, or NULL. */
json_t *diagnose(Launcher *launch);

/* gradients.c: {"status", "message"}, or NULL if the lesson declares no gradient check. */
json_t *check_gradients(void);

/* Gives a setting the nearest value to `size` that it can take. */
void set_size(Point *point, const char *name, int64_t size);

/* Fills `points` with the awkward sizes, smallest first, and returns how many. */
enum { MAX_AWKWARD_POINTS = 12 };
size_t awkward_points(Point base, Point *points);

typedef struct Timing {
    double ms;     /* the median */
    double spread; /* between the quartiles, over the median */
    int repeats;
} Timing;

/* timing.c: times the launchers in turn, so that all of them meet the same clocks. */
void time_launchers(Launcher *const *launchers, size_t count, const Problem *problem,
                    Timing *timings);

/* limits.c: {"name", and "gb_per_s" or "tflop_per_s"}. */
json_t *measure_limit(Limit limit);

/* Adds "gb_per_s" or "tflop_per_s", whichever the lesson is limited by, and returns it. */
double set_rate(json_t *record, double bytes, double flops, double ms);

/* ladder.c: adds the rungs and the sweep. `only` names one broken rung to run here, or is NULL. */
void climb_ladder(json_t *results, const char *only);
