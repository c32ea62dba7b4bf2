/* Plots of a GPU's results, the same for a report and for the lesson's page. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

enum { PLOT_WIDTH = 860, PLOT_MARGIN = 16, PLOT_COUNT = 3, TRAINING_PLOT_COUNT = 3 };

typedef struct Plot {
    const char *name, *title;
    const char *needs; /* in words, for results that do not suit it */
    bool (*suits)(const json_t *results);
    void (*draw)(const json_t *results, FILE *output);
} Plot;

extern const Plot ladder_plot, sweep_plot, roofline_plot;
extern const Plot *const all_plots[PLOT_COUNT];
extern const Plot training_plots[TRAINING_PLOT_COUNT];

/* NULL if there is none of that name. */
const Plot *plot_named(const char *name);

/* A whole SVG element, or NULL if the results do not suit the plot. */
char *plot_svg(const Plot *plot, const json_t *results);

/* For the plots themselves: opens the picture, with its title and what was measured. */
void plot_begin(const Plot *plot, const json_t *results, double height, FILE *output);
bool is_vendors_rung(const json_t *results, const json_t *rung);
