#include "course/markup.h"

#include <stdlib.h>
#include <string.h>

typedef struct Palette {
    const char *paper, *ink, *faint, *rule, *main, *other, *alert;
} Palette;

static const Palette light = {"#fff",    "#1f2328", "#59636e", "#d1d9e0",
                              "#2f6fd0", "#6e7781", "#c2410c"};
static const Palette dark = {"#14181e", "#e6edf3", "#9ba5b0", "#363d47",
                             "#5a9cf5", "#8b95a1", "#f59253"};

/* Inside HTML these rules reach the whole page, so each names the picture. */
static const char shapes[] =
    ".plot text{font-size:13px;font-family:system-ui,sans-serif}\n"
    ".plot .heading{font-size:15px;font-weight:600}.plot .small{font-size:11px}\n"
    ".plot .middle{text-anchor:middle}.plot .end{text-anchor:end}\n"
    ".plot .limit{stroke-width:2}.plot .dashed{stroke-dasharray:5 4}\n"
    ".plot .halo{stroke-width:4;paint-order:stroke}\n";

/* The colours are written out, since renderers other than browsers know no CSS variables. */
static void write_colours(FILE *output, const Palette *palette)
{
    fprintf(output, ".plot text{fill:%s}.plot .paper{fill:%s}.plot .faint{fill:%s}\n", palette->ink,
            palette->paper, palette->faint);
    fprintf(output, ".plot .main{fill:%s}.plot .other{fill:%s}.plot .alert{fill:%s}\n",
            palette->main, palette->other, palette->alert);
    fprintf(output, ".plot .empty{fill:%s}.plot .grid{stroke:%s}.plot .link{stroke:%s}\n",
            palette->rule, palette->rule, palette->other);
    fprintf(output, ".plot .limit{stroke:%s}.plot .halo{stroke:%s}\n", palette->alert,
            palette->paper);
}

static const char *entity_for(char c)
{
    switch (c) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        /* XML allows no other control characters, even as entities. */
        return (unsigned char)c < ' ' && !strchr("\t\n\r", c) ? "&#xfffd;" : NULL;
    }
}

const char *escaped(const char *text)
{
    if (!text) {
        return "";
    }
    char *valid = as_utf8(text);
    size_t length = 0;
    for (const char *c = valid; *c; c++) {
        length += entity_for(*c) ? strlen(entity_for(*c)) : 1;
    }
    char *result = allocate(length + 1, 1);
    char *end = result;
    for (const char *c = valid; *c; c++) {
        const char *entity = entity_for(*c);
        if (entity) {
            end = stpcpy(end, entity);
        } else {
            *end++ = *c;
        }
    }
    free(valid);
    return result;
}

void svg_begin(FILE *output, double width, double height, const char *title)
{
    fprintf(output,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"plot\" role=\"img\" width=\"%.0f\" "
            "height=\"%.0f\" viewBox=\"0 0 %.0f %.0f\">\n",
            width, height, width, height);
    fprintf(output, "<title>%s</title>\n<style>\n%s", escaped(title), shapes);
    write_colours(output, &light);
    fputs("@media(prefers-color-scheme:dark){\n", output);
    write_colours(output, &dark);
    fputs("}\n</style>\n", output);
    /* The page around a picture may not follow the system's theme, so it brings its background. */
    svg_box(output, "paper", (Spot){0, 0}, width, height);
}

void svg_end(FILE *output)
{
    fputs("</svg>\n", output);
}

void svg_box(FILE *output, const char *style, Spot corner, double width, double height)
{
    fprintf(output, "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>\n",
            style, corner.x, corner.y, width, height);
}

void svg_line(FILE *output, const char *style, Spot from, Spot to)
{
    fprintf(output, "<line class=\"%s\" x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>\n", style,
            from.x, from.y, to.x, to.y);
}

void svg_dot(FILE *output, const char *style, Spot centre, double radius)
{
    fprintf(output, "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\"/>\n", style, centre.x,
            centre.y, radius);
}

void svg_text(FILE *output, const char *style, Spot at, const char *text)
{
    fprintf(output, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\" dy=\".35em\">%s</text>\n", style,
            at.x, at.y, escaped(text));
}

void svg_slanted_text(FILE *output, const char *style, Spot at, const char *text)
{
    fprintf(output,
            "<text class=\"%s end\" transform=\"translate(%.1f %.1f) rotate(-45)\">%s</text>\n",
            style, at.x, at.y, escaped(text));
}
