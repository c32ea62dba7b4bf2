/* What a wrong answer looks like: its smallest size, its pattern, and a map of its cells. */
#include "harness/harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAP_ROWS = 12, MAP_COLUMNS = 64, SIZES_TRIED_IN_TURN = 40 };
enum { FEWEST_FOR_A_FACTOR = 4, MOST_FOR_A_BLOCK = 1 << 16 }; /* cells */

typedef struct Answer {
    const double *got, *expected;
    int64_t rows, columns;
    const Shape *shape;
    int output;
} Answer;

static bool belongs_at(const Answer *answer, double got, int64_t index)
{
    return is_close(got, answer->expected[index], answer->output, answer->shape);
}

static bool is_right(const Answer *answer, int64_t index)
{
    return belongs_at(answer, answer->got[index], index);
}

/* Whether nearly every cell holds the value that belongs `distance` cells further on. */
static bool is_shifted(const Answer *answer, int64_t distance)
{
    int64_t count = answer->rows * answer->columns;
    int64_t matches = 0;
    for (int64_t i = 1; i + 1 < count; i++) {
        matches += belongs_at(answer, answer->got[i], i + distance);
    }
    return matches > 4 && 10 * matches >= 9 * count;
}

static bool is_transposed(const Answer *answer)
{
    bool matches = answer->rows > 1 && answer->columns > 1;
    for (int64_t i = 0; matches && i < answer->rows * answer->columns; i++) {
        double got = answer->got[i % answer->columns * answer->rows + i / answer->columns];
        matches = belongs_at(answer, got, i);
    }
    return matches;
}

/* The one factor that makes every cell right, or else NaN. Gradients often lack one. */
static double common_factor(const Answer *answer)
{
    int64_t count = answer->rows * answer->columns;
    int64_t largest = 0;
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = fabs(answer->expected[i]) > fabs(answer->expected[largest]) ? i : largest;
        wrong += !is_right(answer, i);
    }
    double factor = answer->got[largest] / answer->expected[largest];
    bool fits = wrong >= FEWEST_FOR_A_FACTOR;
    for (int64_t i = 0; fits && i < count; i++) {
        double error = answer->got[i] / factor - answer->expected[i];
        fits = belongs_at(answer, answer->got[i] / factor, i) ||
               fabs(error) <= 1e-3 * fabs(answer->expected[i]);
    }
    return fits ? factor : NAN;
}

/* The pattern, if the right cells make one rectangle. */
static const char *rectangle_pattern(const Answer *answer)
{
    int64_t count = answer->rows * answer->columns;
    int64_t first = 0;
    while (first < count && !is_right(answer, first)) {
        first++;
    }
    int64_t top = first / answer->columns;
    int64_t left = first % answer->columns;
    int64_t bottom = top;
    int64_t right = left;
    while (bottom < answer->rows && is_right(answer, bottom * answer->columns + left)) {
        bottom++;
    }
    while (first < count && right < answer->columns &&
           is_right(answer, top * answer->columns + right)) {
        right++;
    }
    /* Outside it, a cell can be right by chance. */
    int64_t misfits = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t row = i / answer->columns;
        int64_t column = i % answer->columns;
        bool is_inside = row >= top && row < bottom && column >= left && column < right;
        misfits += is_right(answer, i) != is_inside;
    }
    bool is_at_corner =
        (top == 0 || bottom == answer->rows) && (left == 0 || right == answer->columns);
    if (first == count || !is_at_corner || 100 * misfits > count) {
        return NULL;
    }
    if (2 * (bottom - top) > answer->rows && 2 * (right - left) > answer->columns) {
        return "the end is left out, as when the last, partial block is missing: round the number "
               "of blocks up, and see how much each one covers";
    }
    if ((bottom - top) * (right - left) > MOST_FOR_A_BLOCK) {
        return NULL;
    }
    return "only the first block is right: use blockIdx in the index, and launch enough blocks";
}

static bool is_first_input(const Trial *trial, int output)
{
    size_t bytes = trial->outputs[output].bytes;
    return trial->inputs[0].bytes == bytes &&
           memcmp(trial->on_host.output[output], trial_input_bytes(trial, 0), bytes) == 0;
}

static const char *find_pattern(const Answer *answer, const Trial *trial)
{
    int64_t count = answer->rows * answer->columns;
    int64_t unwritten = 0;
    int64_t not_numbers = 0;
    int64_t like_the_first = 0;
    int64_t right = 0;
    for (int64_t i = 0; i < count; i++) {
        unwritten += is_unwritten(answer->got[i]);
        not_numbers += isnan(answer->got[i]) != 0;
        like_the_first += answer->got[i] == answer->got[0];
        right += is_right(answer, i);
    }
    if (unwritten == count) {
        return "nothing is written: launch the kernel, and store to the output";
    }
    if (not_numbers > unwritten) {
        return "some results are NaN: look for 0 / 0, arithmetic on infinities, or the root or "
               "logarithm of a negative number";
    }
    if (is_first_input(trial, answer->output)) {
        return "the output is the input, unchanged: see whether the results are stored, and "
               "reach the caller";
    }
    if (like_the_first == count) {
        return "every element has the same value: see whether the results are stored at all";
    }
    if (is_transposed(answer)) {
        return "the result is transposed: rows and columns are exchanged in the output's index";
    }
    if (is_shifted(answer, 1) || is_shifted(answer, -1)) {
        return "the result is shifted by one: look for a + 1 or a - 1 in an index";
    }
    double factor = common_factor(answer);
    if (isfinite(factor)) {
        return format_text("every element is %.4g times what it should be", factor);
    }
    const char *rectangle = rectangle_pattern(answer);
    if (!rectangle && right + unwritten == count) {
        return "all that is written is right, and the rest is left out: see whether the grid "
               "covers every axis, with x first";
    }
    return rectangle;
}

/* The worst of the cells that one character stands for. */
static char map_character(const Answer *answer, int64_t top, int64_t left, int64_t height,
                          int64_t width)
{
    char worst = '.';
    for (int64_t row = top; row < top + height && row < answer->rows; row++) {
        for (int64_t column = left; column < left + width && column < answer->columns; column++) {
            int64_t i = row * answer->columns + column;
            if (is_unwritten(answer->got[i])) {
                worst = '_';
            } else if (!is_right(answer, i)) {
                return isnan(answer->got[i]) ? 'N' : 'X';
            }
        }
    }
    return worst;
}

static json_t *draw_map(const Answer *answer, int64_t height, int64_t width)
{
    json_t *lines = json_array();
    for (int64_t top = 0; top < answer->rows; top += height) {
        char line[MAP_COLUMNS + 1] = {0};
        for (int64_t left = 0; left < answer->columns; left += width) {
            line[left / width] = map_character(answer, top, left, height, width);
        }
        json_array_append_new(lines, json_string(line));
    }
    return lines;
}

static json_t *describe_wrong_output(const Trial *trial)
{
    int output = trial->wrong_output;
    const Shape *shape = &trial->shape;
    int64_t count = shape->output[output];
    /* An output as long as the first is taken to have its shape. */
    bool is_matrix = shape->output_columns && count == shape->output[0];
    int64_t columns = is_matrix ? shape->output_columns : count;
    double *got = allocate((size_t)count, sizeof *got);
    for (int64_t i = 0; i < count; i++) {
        got[i] = element_value(lesson.output_type[output], trial->on_host.output[output], i,
                               trial->expected[output][i]);
    }
    Answer answer = {got, trial->expected[output], count / columns, columns, shape, output};
    json_int_t height = blocks_for(answer.rows, MAP_ROWS);
    json_int_t width = blocks_for(answer.columns, MAP_COLUMNS);
    json_t *picture =
        json_pack("{s:s, s:s, s:s*, s:o, s:I, s:I}", "size", sizes_text(&trial->point), "output",
                  output_name(output), "pattern", find_pattern(&answer, trial), "map",
                  draw_map(&answer, height, width), "mark_rows", height, "mark_columns", width);
    free(got);
    return picture;
}

/* With `picture`, describes there what is wrong with the output, if anything is. */
static bool fails_at(Launcher *launch, Point point, json_t *picture)
{
    if (harness.is_device_lost) {
        return false;
    }
    Trial trial;
    trial_create(&trial, point);
    const char *fault = trial_verify(&trial, launch);
    int wrong = trial.wrong_output;
    if (picture && wrong != NO_OUTPUT && !trial.sample[wrong] && trial.shape.output[wrong] > 1) {
        json_object_update_new(picture, describe_wrong_output(&trial));
    }
    trial_destroy(&trial);
    return fault;
}

/* Small sizes are tried in turn, and larger ones by halving the gap to one that passes. */
static Point shrink(Launcher *launch, Point point, int setting)
{
    Point trial = point;
    int64_t passes = harness.info.settings[setting].least - 1;
    while (passes + 1 < point.values[setting]) {
        int64_t size =
            passes < SIZES_TRIED_IN_TURN ? passes + 1 : (passes + point.values[setting]) / 2;
        trial.values[setting] = size;
        *(fails_at(launch, trial, NULL) ? &point.values[setting] : &passes) = size;
    }
    return point;
}

json_t *diagnose(Launcher *launch)
{
    Point points[MAX_AWKWARD_POINTS + 1];
    size_t count = awkward_points(harness.experiment->points[0], points);
    points[count] = harness.experiment->points[0];
    size_t first = 0;
    while (first <= count && !fails_at(launch, points[first], NULL)) {
        first++;
    }
    if (first > count) {
        return NULL;
    }
    Point smallest = points[first];
    for (int i = 0; i < MAX_SIZES && lesson.sizes[i]; i++) {
        smallest = shrink(launch, smallest, setting_index(lesson.sizes[i]));
    }
    /* A pattern shows best in the largest of the fixed sizes, which is the last but the seed's. */
    json_t *diagnosis = json_pack("{s:s}", "smallest", sizes_text(&smallest));
    for (size_t i = count; i > 1 && !json_object_get(diagnosis, "map"); i--) {
        fails_at(launch, points[i - 2], diagnosis);
    }
    if (!json_object_get(diagnosis, "map")) {
        fails_at(launch, points[first], diagnosis);
    }
    return diagnosis;
}
