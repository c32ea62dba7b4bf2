/* A training run's figures against its steps, from the "curve" of its results. */
#include "course/markup.h"
#include "course/plot.h"
#include "course/results.h"

#include <math.h>

enum { HEIGHT = 360, TOP = 70, BOTTOM = 312, LEFT = 70, RIGHT = PLOT_WIDTH - 2 * PLOT_MARGIN };

/* It runs from one round number to another, with a tick at every `step`. */
typedef struct Axis {
    double least, most, step;
} Axis;

typedef struct Frame {
    const json_t *curve;
    Axis steps, values;
    double scale; /* of the values as they are shown */
} Frame;

static Axis axis_over(double least, double most)
{
    double span = most > least ? most - least : fmax(fabs(most), 1e-9);
    double power = pow(10, floor(log10(span / 5)));
    double step = power * (span > 25 * power ? 10 : span > 10 * power ? 5 : 2);
    double first = floor(least / step) * step;
    return (Axis){first, fmax(ceil(most / step) * step, first + step), step};
}

static Axis axis_of(const json_t *curve, const char *key, const char *other_key, double scale)
{
    const char *keys[] = {key, other_key};
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t i = 0; i < 2 * json_array_size(curve); i++) {
        const json_t *value = json_object_get(json_array_get(curve, i / 2), keys[i % 2]);
        least = value ? fmin(least, scale * json_number_value(value)) : least;
        most = value ? fmax(most, scale * json_number_value(value)) : most;
    }
    return axis_over(least, most);
}

static double place_on(Axis axis, double value, double from, double to)
{
    return from + (to - from) * (value - axis.least) / (axis.most - axis.least);
}

static void draw_axes(const Frame *frame, const char *unit, FILE *output)
{
    Axis values = frame->values;
    for (long tick = 0; tick <= lround((values.most - values.least) / values.step); tick++) {
        double value = values.least + (double)tick * values.step;
        double y = place_on(values, value, BOTTOM, TOP);
        svg_line(output, "grid", (Spot){LEFT, y}, (Spot){RIGHT, y});
        svg_text(output, "faint end", (Spot){LEFT - 8, y}, format_text("%g%s", value, unit));
    }
    Axis steps = frame->steps;
    for (long tick = 0; tick <= lround((steps.most - steps.least) / steps.step); tick++) {
        double step = steps.least + (double)tick * steps.step;
        svg_text(output, "faint middle", (Spot){place_on(steps, step, LEFT, RIGHT), BOTTOM + 14},
                 step == floor(step) ? grouped_digits((long long)step) : "");
    }
    svg_text(output, "faint middle", (Spot){(LEFT + RIGHT) / 2.0, BOTTOM + 34}, "step");
}

/* Held-out figures are few, so each gets a dot. */
static void draw_series(const Frame *frame, const char *key, FILE *output)
{
    bool is_held_out = starts_with(key, "held_out");
    Spot last = {0};
    for (size_t i = 0; i < json_array_size(frame->curve); i++) {
        const json_t *point = json_array_get(frame->curve, i);
        if (!json_object_get(point, key)) {
            continue;
        }
        Spot spot = {place_on(frame->steps, number_at(point, "step"), LEFT, RIGHT),
                     place_on(frame->values, frame->scale * number_at(point, key), BOTTOM, TOP)};
        if (last.x > 0) {
            svg_line(output, is_held_out ? "limit" : "link", last, spot);
        }
        if (is_held_out) {
            svg_dot(output, "alert", spot, 3.5);
        }
        last = spot;
    }
}

static void draw_curves(const Plot *plot, const json_t *results, const char *key,
                        const char *other_key, const char *unit, FILE *output)
{
    const json_t *curve = json_object_get(results, "curve");
    double scale = *unit == '%' ? 100 : 1;
    Frame frame = {curve, axis_of(curve, "step", "", 1), axis_of(curve, key, other_key, scale),
                   scale};
    plot_begin(plot, results, HEIGHT, output);
    draw_axes(&frame, unit, output);
    draw_series(&frame, key, output);
    draw_series(&frame, other_key, output);
}

static bool has_curve(const json_t *results)
{
    return json_array_size(json_object_get(results, "curve")) > 0;
}

static bool has_held_out(const json_t *results)
{
    const json_t *curve = json_object_get(results, "curve");
    for (size_t i = 0; i < json_array_size(curve); i++) {
        if (json_object_get(json_array_get(curve, i), "held_out_accuracy")) {
            return true;
        }
    }
    return false;
}

static void draw_loss(const json_t *results, FILE *output)
{
    draw_curves(&training_plots[0], results, "loss", "held_out_loss", "", output);
    svg_line(output, "link", (Spot){RIGHT - 200, 43}, (Spot){RIGHT - 180, 43});
    svg_text(output, "faint", (Spot){RIGHT - 174, 43}, "training");
    svg_dot(output, "alert", (Spot){RIGHT - 76, 43}, 3.5);
    svg_text(output, "faint", (Spot){RIGHT - 66, 43}, "held out");
}

static void draw_accuracy(const json_t *results, FILE *output)
{
    draw_curves(&training_plots[1], results, "held_out_accuracy", "", "%", output);
}

static void draw_rate(const json_t *results, FILE *output)
{
    draw_curves(&training_plots[2], results, "learning_rate", "", "", output);
}

const Plot training_plots[TRAINING_PLOT_COUNT] = {
    {"loss", "Loss", "a training run", has_curve, draw_loss},
    {"accuracy", "Held-out accuracy", "held-out data", has_held_out, draw_accuracy},
    {"learning-rate", "Learning rate", "a training run", has_curve, draw_rate},
};
