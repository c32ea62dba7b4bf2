/* The look of the report, and its tables. */
#include "cli/report.h"
#include "course/markup.h"

static const char style_sheet[] =
    ":root{color-scheme:light dark;--paper:#fff;--ink:#1f2328;--faint:#59636e;--rule:#d1d9e0;"
    "--link:#1f5fc0;--error:#b91c1c;--warning:#9a5b00;--red:#fde8e8;--amber:#fdf2d6;"
    "--grey:#f3f5f7}\n"
    "@media(prefers-color-scheme:dark){:root{--paper:#14181e;--ink:#e6edf3;--faint:#9ba5b0;"
    "--rule:#363d47;--link:#7ab2fa;--error:#ff8f87;--warning:#e9b949;--red:#3f1e21;"
    "--amber:#382f17;--grey:#1e242c}}\n"
    "body{max-width:1180px;margin:2em auto;padding:0 1em;font:15px/1.5 system-ui,sans-serif;"
    "background:var(--paper);color:var(--ink);overflow-wrap:break-word}\n"
    "h1{margin-bottom:0}h2{margin-top:1.6em;border-bottom:1px solid var(--rule)}\n"
    "h3{font-size:1em;margin:1.6em 0 .4em}p{margin:.5em 0}a{color:var(--link)}\n"
    "svg{display:block;max-width:100%;height:auto;margin:.8em 0}\n"
    "pre,.code{font:12px/1.5 ui-monospace,monospace;tab-size:4}\n"
    "pre{margin:.4em 0;padding:.5em .8em;background:var(--grey);overflow-x:auto}\n"
    ".wide{overflow-x:auto}table{border-collapse:collapse;font-size:13px}\n"
    "th{vertical-align:bottom;white-space:pre;border-bottom:1px solid var(--rule)}\n"
    "th,td{padding:.15em .7em;text-align:left}.number{text-align:right;white-space:pre}\n"
    ".aside{color:var(--faint)}b.error{color:var(--error)}b.warning{color:var(--warning)}\n"
    ".finding{margin:1em 0;padding:.1em 1em;border-left:4px solid var(--warning)}\n"
    ".finding.error{border-color:var(--error)}\n"
    ".listing{width:100%}.listing td{padding:0 .5em;vertical-align:top}\n"
    ".listing th{position:sticky;top:0;background:var(--paper)}\n"
    ".listing th.number{padding:.15em .5em;font-size:10px}.listing .number{font-size:12px}\n"
    ".code{width:100%;white-space:pre-wrap;overflow-wrap:anywhere}\n"
    ".wasteful{background:var(--amber)}.marked{background:var(--red)}\n"
    ".remark{margin:.2em 0 .4em;padding:.2em .7em;background:var(--grey)}\n"
    "tr:target{outline:2px solid var(--link);scroll-margin-top:8em}\n";

void write_page_start(const char *title, FILE *output)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
          output);
    fprintf(output, "<title>%s - Warpwise</title>\n<style>\n%s</style>\n</head>\n<body>\n",
            escaped(title), style_sheet);
    fprintf(output, "<h1>%s</h1>\n", escaped(title));
}

/* A heading of one space marks the terminal's bars, for which the page has plots. */
static bool is_shown(const Column *column)
{
    for (size_t row = 0; row < column->cells.count; row++) {
        if (*column->cells.items[row]) {
            return !text_equals(column->heading, " ");
        }
    }
    return false;
}

static void write_cell(const char *tag, const Column *column, const char *text, FILE *output)
{
    fprintf(output, "<%s%s>%s</%s>", tag, column->is_numeric ? " class=\"number\"" : "",
            escaped(text), tag);
}

void write_html_table(const Table *table, FILE *output)
{
    const Column *shown[MAX_COLUMNS];
    size_t count = 0;
    fputs("<div class=\"wide\"><table>\n<tr>", output);
    for (const Column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        if (is_shown(column)) {
            shown[count++] = column;
            write_cell("th", column, column->heading, output);
        }
    }
    for (size_t row = 0; row < table->row_count; row++) {
        fputs("</tr>\n<tr>", output);
        for (size_t i = 0; i < count; i++) {
            TextList cells = shown[i]->cells;
            write_cell("td", shown[i], row < cells.count ? cells.items[row] : "", output);
        }
    }
    fputs("</tr>\n</table></div>\n", output);
}
