/* What a lesson declares. From it the harness derives the checks, the timing and the sweep. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <warpwise/warpwise.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_BUFFERS = 8, MAX_SIZES = 4, MAX_RUNGS = 16, MAX_AWKWARD_SIZES = 8 };

/* What a buffer holds, and the random values that an input gets. */
typedef enum Element {
    ELEMENT_FLOAT, /* from -1 up to 1 */
    ELEMENT_INT32, /* from -128 to 127 */
    ELEMENT_UINT8, /* from 0 to 255 */
    /* From -1 to 1, rounded to the format. `prepare` and the reference see such inputs as floats.
     */
    ELEMENT_F16,
    ELEMENT_BF16,
    ELEMENT_TF32, /* a float on the device too */
} Element;

/* One instance of the lesson's problem. A rung gets device memory, and the reference the host's.
 * Cast the pointer of a buffer that does not hold floats. */
typedef struct Problem {
    const float *input[MAX_BUFFERS];
    float *output[MAX_BUFFERS];
    void *workspace; /* its contents are undefined when a rung starts */
    size_t workspace_bytes;
    const int64_t *settings; /* read them with setting() */
} Problem;

/* The value of one of the settings that lesson.yaml declares. */
int64_t setting(const Problem *problem, const char *name);

/* How far one output may be from the reference, on top of what the shape allows all of them. */
typedef struct Tolerance {
    int64_t terms;
    double error;
    double relative; /* times the size of the expected value */
} Tolerance;

/* How large the problem is for some settings. */
typedef struct Shape {
    int64_t input[MAX_BUFFERS]; /* elements */
    int64_t output[MAX_BUFFERS];
    int64_t output_columns; /* if output 0 is a matrix, for the map of a wrong answer */
    size_t workspace_bytes;
    int64_t terms; /* added up in one output element, which sets the tolerance; zero for exact */
    double error;  /* allowed on top of that, for a function that rounds more than a sum does */
    double bytes;  /* that any solution must move */
    double flops;
    Tolerance tolerance[MAX_BUFFERS];
    /* `reference` would be too slow here. Every element must then be finite, and a sample of them
     * is compared if the lesson has `reference_at`. */
    bool is_large;
} Shape;

/* A launcher puts its work in the default stream, and does not wait for it. */
typedef void Launcher(const Problem *problem);

typedef struct Rung {
    const char *name;
    Launcher *launch;
    const char *expected_finding; /* for a rung that is broken on purpose, such as "race" */
    /* For one that older cards cannot run: "sm_80" for that or later, "sm_90a" for sm_90 alone. */
    const char *needs_arch;
} Rung;

/* What the card is measured with, to give each rung its share. */
typedef enum Limit {
    LIMIT_COPY,
    LIMIT_READ,
    LIMIT_FP32,
    LIMIT_TF32, /* these three are the tensor cores', with sums in fp32 */
    LIMIT_F16,
    LIMIT_BF16,
} Limit;

/* An output, and the input of the same length that goes with it. */
typedef struct Pairing {
    const char *name;
    int output, input;
} Pairing;

/* For a result that is itself the loss, or whose elements add up to it. */
enum { NO_UPSTREAM = -1 };

/* Holds the reference's backward pass against finite differences of its forward pass. */
typedef struct GradientCheck {
    Pairing results[MAX_BUFFERS];   /* of the forward pass, each with its upstream gradient */
    Pairing gradients[MAX_BUFFERS]; /* each with the input that it is the gradient of */
    int64_t sizes[MAX_SIZES];       /* to check at, in place of 5, 7, 3 and 4 */
} GradientCheck;

typedef struct Lesson {
    const char *source;           /* __FILE__, beside which its YAML lies */
    const char *sizes[MAX_SIZES]; /* the settings that are sizes: checks try awkward values */
    Shape (*shape)(const Problem *problem);
    Element input_type[MAX_BUFFERS], output_type[MAX_BUFFERS];
    /* For work in place: a checked run finds a copy of input i in output i. Each timed run goes on
     * from what the one before left there. */
    bool is_updated[MAX_BUFFERS];

    /* Optional: rewrites the random inputs on the host, for data of another range or pattern. */
    void (*prepare)(const Problem *problem, void *const inputs[]);

    /* Give one of these. The first fills in every output. The second gives one element of output
     * 0, for a reference so slow that at large sizes only a sample of the elements is compared. */
    void (*reference)(const Problem *problem, double *const expected[]);
    double (*reference_element)(const Problem *problem, int64_t index);
    /* Optional, beside `reference`: one element of any output, for a shape that is large. NaN
     * leaves that element out. */
    double (*reference_at)(const Problem *problem, int output, int64_t index);

    GradientCheck gradient_check;

    Limit limit;

    /* A GPU then also runs each broken rung, again and again, to see whether it fails there. Only
     * for rungs that can neither hang nor fault. */
    bool tries_broken_rungs;

    Rung rungs[MAX_RUNGS];
    const char *vendor; /* the name of the library that vendor.cu calls, if there is one */

    /* Optional: the sizes to check at, where the harness's own would take too long or miss an edge.
     * Each row is in the order of `sizes`. */
    int64_t awkward_sizes[MAX_AWKWARD_SIZES][MAX_SIZES];

    /* Optional: what messages call the outputs, in place of "output 0" and so on. */
    const char *output_names[MAX_BUFFERS];
} Lesson;

/* lesson.cu defines the first, and vendor.cu, which is built only for a GPU, the second. */
extern const Lesson lesson;
__attribute__((weak)) void launch_vendor(const Problem *problem);

/* A launcher passes on the status of a library call through these. */
void check_library(ww_status status);
void check_vendor(int status);

/* Makes the run that is under way wrong, whatever its outputs hold. This is for a judge whose task
 * has rules of its own. The reason must outlive the launcher, and the first one is reported. */
void reject_answer(const char *reason);

/* How many blocks of `size` it takes to cover `count`. */
static inline unsigned blocks_for(int64_t count, int64_t size)
{
    return (unsigned)((count + size - 1) / size);
}

#ifdef __cplusplus
}
#endif
