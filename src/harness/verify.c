/* Whether a launcher gives the right answer, and touches nothing else. */
#include "harness/harness.h"
#include "harness/probes.h"
#include "support/table.h"

#include <math.h>
#include <string.h>

static const char *launcher_failure;

void check_library(ww_status status)
{
    if (status != WW_SUCCESS) {
        launcher_failure = format_text("the library refused: %s", ww_last_error());
    }
}

void check_vendor(int status)
{
    if (status != 0) {
        const char *name = lesson.vendor ? lesson.vendor : "the vendor's library";
        launcher_failure = format_text("%s returned status %d", name, status);
    }
}

void reject_answer(const char *reason)
{
    launcher_failure = launcher_failure ? launcher_failure : reason;
}

void set_size(Point *point, const char *name, int64_t size)
{
    int index = setting_index(name);
    const Setting *limits = &harness.info.settings[index];
    size = size < limits->least ? limits->least : size;
    point->values[index] = size > limits->most ? limits->most : size;
}

/* A lesson that has awkward sizes of its own also sets the bounds of the random one. */
static uint64_t random_limit(size_t axes, size_t axis)
{
    static const int64_t usual[] = {20000, 300, 100, 20};
    int64_t largest = 0;
    for (size_t row = 0; row < MAX_AWKWARD_SIZES; row++) {
        int64_t size = lesson.awkward_sizes[row][axis];
        largest = size > largest ? size : largest;
    }
    return (uint64_t)(largest ? largest : usual[axes - 1]);
}

size_t awkward_points(Point base, Point *points)
{
    /* One element, just over a warp, thin in each direction, and no multiple of any tile. */
    static const int64_t tables[][MAX_AWKWARD_POINTS][MAX_SIZES] = {
        {{1}, {2}, {33}, {1000}, {4097}, {70001}},
        {{1, 1}, {1, 33}, {33, 1}, {33, 65}, {128, 64}, {132, 260}, {257, 131}},
        {{1, 1, 1}, {1, 33, 5}, {33, 1, 70}, {33, 65, 17}, {132, 260, 36}, {257, 131, 19}},
        {{1, 1, 1, 1}, {3, 1, 33, 5}, {2, 33, 7, 17}, {5, 12, 20, 36}},
    };
    size_t axes = 0;
    while (axes < MAX_SIZES && lesson.sizes[axes]) {
        axes++;
    }
    uint64_t state = harness.seed;
    size_t count = 0;
    /* After the table comes one shape that the seed chooses. */
    for (bool is_last = axes == 0; !is_last; count++) {
        bool is_own = lesson.awkward_sizes[0][0] && count < MAX_AWKWARD_SIZES;
        const int64_t *sizes = is_own ? lesson.awkward_sizes[count] : tables[axes - 1][count];
        is_last = sizes[0] == 0;
        points[count] = base;
        for (size_t axis = 0; axis < axes; axis++) {
            int64_t size = is_last ? 1 + (int64_t)(random_next(&state) % random_limit(axes, axis))
                                   : sizes[axis];
            set_size(&points[count], lesson.sizes[axis], size);
        }
    }
    return count;
}

/* Each addition rounds by up to 2^-24 of the running sum, which for random terms grows as the root
 * of their count. Those errors add up as a random walk does: this is some ten times their spread.
 */
static double tolerance(double expected, int64_t terms)
{
    return 4 * 0x1p-24 * ((double)terms + sqrt((double)terms) * fabs(expected));
}

/* Tensor cores cut their sums off where others round, by up to 2^-23 of the running sum for every
 * four terms. These errors all point towards zero, so they add up in a straight line. */
static double truncation(double expected, int64_t terms)
{
    return 0x1p-25 * (double)terms * (sqrt((double)terms) + fabs(expected));
}

bool is_close(double got, double expected, int output, const Shape *shape)
{
    Tolerance own = shape->tolerance[output];
    int64_t terms = shape->terms + own.terms;
    double allowed = terms ? tolerance(expected, terms) : 0;
    if (is_tensor_format(lesson.input_type[0])) {
        allowed += truncation(expected, terms);
    }
    allowed += rounding_error(lesson.output_type[output], fabs(expected) + allowed);
    allowed += shape->error + own.error + own.relative * fabs(expected);
    /* Written so that NaN fails. */
    return isfinite(expected) && fabs(got - expected) <= allowed;
}

const char *sizes_text(const Point *point)
{
    TextList sizes = {0};
    for (int i = 0; i < MAX_SIZES && lesson.sizes[i]; i++) {
        long long size = point->values[setting_index(lesson.sizes[i])];
        list_add(&sizes, format_text("%s=%lld", lesson.sizes[i], size));
    }
    return list_join(sizes, " ");
}

const char *output_name(int output)
{
    const char *name = lesson.output_names[output];
    return name ? name : format_text("output %d", output);
}

static const char *element_name(const Shape *shape, int output, long long index)
{
    const char *name = output_name(output);
    long long columns = output == 0 ? shape->output_columns : 0;
    if (lesson.output_names[output] && shape->output[output] == 1) {
        return name;
    }
    if (columns) {
        return format_text("row %lld, column %lld of %s", index / columns, index % columns, name);
    }
    return format_text("element %lld of %s", index, name);
}

static const char *describe_element(const Shape *shape, int output, int64_t index, double got,
                                    const char *wanted)
{
    const char *place = element_name(shape, output, index);
    if (is_unwritten(got)) {
        return format_text("%s was never written", place);
    }
    return format_text("%s is %.9g, and should be %s", place, got, wanted);
}

/* The first of the compared elements from `from` on that is wrong, or else their count. */
static int64_t next_wrong(const Trial *trial, int output, int64_t from)
{
    const void *data = trial->on_host.output[output];
    Element type = lesson.output_type[output];
    int64_t count = trial->compared[output];
    for (int64_t i = from; i < count; i++) {
        int64_t index = trial->sample[output] ? trial->sample[output][i] : i;
        double expected = trial->expected[output][i];
        double got = element_value(type, data, index, expected);
        if (got != expected && !is_close(got, expected, output, &trial->shape)) {
            return i;
        }
    }
    return count;
}

static const char *compare_output(const Trial *trial, int output)
{
    const void *data = trial->on_host.output[output];
    Element type = lesson.output_type[output];
    int64_t count = trial->shape.output[output];
    int64_t odd =
        trial->sample[output] && is_real(type) ? first_not_finite(type, data, count) : count;
    if (odd < count) {
        return describe_element(&trial->shape, output, odd, element_value(type, data, odd, 0),
                                "finite");
    }
    int64_t wrong = next_wrong(trial, output, 0);
    if (wrong == trial->compared[output]) {
        return NULL;
    }
    int64_t index = trial->sample[output] ? trial->sample[output][wrong] : wrong;
    double expected = trial->expected[output][wrong];
    double got = element_value(type, data, index, expected);
    return describe_element(&trial->shape, output, index, got, format_text("%.9g", expected));
}

static bool input_is_unchanged(const Trial *trial, int input)
{
    enum { CHUNK_BYTES = 1 << 22 };
    static char chunk[CHUNK_BYTES];
    const Buffer *buffer = &trial->inputs[input];
    for (size_t start = 0; start < buffer->bytes; start += CHUNK_BYTES) {
        size_t bytes = buffer->bytes - start < CHUNK_BYTES ? buffer->bytes - start : CHUNK_BYTES;
        check_cuda(cudaMemcpy(chunk, (char *)buffer->data + start, bytes, cudaMemcpyDeviceToHost));
        if (memcmp(chunk, (const char *)trial_input_bytes(trial, input) + start, bytes) != 0) {
            return false;
        }
    }
    return !buffer_damage(buffer);
}

static const char *inspect_buffers(Trial *trial)
{
    const char *fault = NULL;
    for (int i = 0; i < MAX_BUFFERS; i++) {
        if (!input_is_unchanged(trial, i)) {
            fault = format_text("it writes to input %d", i);
            trial_upload(trial, i);
        }
    }
    if (!fault && buffer_damage(&trial->workspace)) {
        fault = format_text("it writes %s of the workspace", buffer_damage(&trial->workspace));
    }
    for (int i = 0; i < MAX_BUFFERS && !fault; i++) {
        const Buffer *output = &trial->outputs[i];
        check_cuda(cudaMemcpy(trial->on_host.output[i], output->data, output->bytes,
                              cudaMemcpyDeviceToHost));
        const char *damage = buffer_damage(output);
        fault = damage ? format_text("it writes %s of %s", damage, output_name(i))
                       : compare_output(trial, i);
        trial->wrong_output = fault && !damage ? i : NO_OUTPUT;
    }
    return fault;
}

static const char *launch_and_wait(Trial *trial, Launcher *launch)
{
    for (int i = 0; i < MAX_BUFFERS; i++) {
        buffer_poison(&trial->outputs[i]);
        if (lesson.is_updated[i]) {
            check_cuda(cudaMemcpy(trial->outputs[i].data, trial->inputs[i].data,
                                  trial->inputs[i].bytes, cudaMemcpyDeviceToDevice));
        }
    }
    buffer_poison(&trial->workspace);
    launcher_failure = NULL;
    trial->wrong_output = NO_OUTPUT;
    launch(&trial->on_device);
    cudaError_t at_launch = cudaGetLastError();
    cudaError_t while_running = cudaDeviceSynchronize();
    if (while_running != cudaSuccess) {
        harness.is_device_lost = true;
        return format_text("its kernel failed: %s", cudaGetErrorString(while_running));
    }
    if (at_launch != cudaSuccess) {
        return format_text("its launch failed: %s", cudaGetErrorString(at_launch));
    }
    return launcher_failure;
}

static const char *run_once(Trial *trial, Launcher *launch)
{
    const char *failure = launch_and_wait(trial, launch);
    return failure ? failure : inspect_buffers(trial);
}

const char *trial_verify(Trial *trial, Launcher *launch)
{
    const SimControl *simulator = harness.simulator;
    uint64_t errors_before = simulator ? simulator->error_count() : 0;
    const char *fault = run_once(trial, launch);
    if (simulator && simulator->error_count() > errors_before) {
        fault = format_text("the simulator found an error [%s]", simulator->latest_error_kind());
    }
    return fault ? format_text("at %s, %s", sizes_text(&trial->point), fault) : NULL;
}

static int64_t count_wrong(const Trial *trial)
{
    int64_t count = trial->compared[0];
    int64_t wrong = 0;
    for (int64_t i = next_wrong(trial, 0, 0); i < count; i = next_wrong(trial, 0, i + 1)) {
        wrong++;
    }
    return wrong;
}

const char *trial_try_broken(Trial *trial, Launcher *launch)
{
    enum { MAX_TRIES = 200 };
    uint64_t right_checksum = 0;
    for (int run = 1; run <= MAX_TRIES; run++) {
        const char *fault = launch_and_wait(trial, launch);
        if (fault) {
            return fault;
        }
        /* Comparing on the host takes far longer than a run, so it waits for a new result. */
        uint64_t checksum = probe_checksum(trial->outputs[0].data, trial->outputs[0].bytes);
        check_cuda(cudaGetLastError());
        fault = run == 1 || checksum != right_checksum ? inspect_buffers(trial) : NULL;
        if (fault && trial->wrong_output != 0) {
            return fault;
        }
        if (fault) {
            return format_text("run %d was the first to fail, in %s of %s elements", run,
                               grouped_digits(count_wrong(trial)),
                               grouped_digits(trial->compared[0]));
        }
        right_checksum = checksum;
    }
    return format_text("all %d runs came out right", MAX_TRIES);
}
