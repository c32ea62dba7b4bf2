/* Numbers as people write them: 1234.5, 1234,5, 1,234.5 or 1 234,5. */
#include "io/sheet.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_NUMBER_BYTES = 100 };

static const char digits[] = "0123456789";

/* The length of the sign between thousands at `text`, if exactly three digits follow it. */
static size_t grouping_bytes(const char *text, char decimal)
{
    const char *const signs[] = {
        decimal == '.' ? "," : ".", " ", "'", "\u2019", "\u00a0", "\u202f"};
    for (size_t i = 0; *text && i < sizeof signs / sizeof *signs; i++) {
        size_t bytes = strlen(signs[i]);
        if (strncmp(text, signs[i], bytes) == 0 && strspn(text + bytes, digits) == 3) {
            return bytes;
        }
    }
    return 0;
}

/* Writes the number as C spells it. False if it has a sign that is not C's, and not `decimal`. */
static bool respell(const char *cell, char decimal, char *plain)
{
    size_t minus_bytes = *cell == '-' ? 1 : strncmp(cell, "\u2212", 3) == 0 ? 3 : 0;
    *plain++ = minus_bytes ? '-' : '+';
    cell += minus_bytes ? minus_bytes : *cell == '+';
    size_t leading = strspn(cell, digits);
    bool may_group = leading >= 1 && leading <= 3 && *cell != '0';
    plain = mempcpy(plain, cell, leading);
    cell += leading;
    for (size_t sign; may_group && (sign = grouping_bytes(cell, decimal)); cell += sign + 3) {
        plain = mempcpy(plain, cell + sign, 3);
    }
    if (*cell == decimal) {
        *plain++ = '.';
        cell++;
    }
    memcpy(plain, cell, strlen(cell) + 1);
    return cell[strspn(cell, "0123456789eE+-")] == '\0';
}

bool sheet_number(const char *cell, char decimal, float *value)
{
    size_t length = strspn(cell, digits);
    if (length > 0 && length < 10 && !cell[length]) { /* quickly, for tables of pixels */
        *value = (float)strtol(cell, NULL, 10);
        return true;
    }
    if (strcasecmp(cell, "true") == 0 || strcasecmp(cell, "false") == 0) {
        *value = strlen(cell) == strlen("true");
        return true;
    }
    char plain[MAX_NUMBER_BYTES + 2];
    if (strlen(cell) > MAX_NUMBER_BYTES || !respell(cell, decimal, plain)) {
        return false;
    }
    char *end;
    locale_t plain_c = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* whatever the program has set */
    *value = strtof_l(plain, &end, plain_c);
    freelocale(plain_c);
    return *end == '\0' && isfinite(*value);
}

bool sheet_is_number(const char *cell)
{
    float value;
    return sheet_number(cell, '.', &value) || sheet_number(cell, ',', &value);
}

bool sheet_is_missing(const char *cell)
{
    static const char *const marks[] = {"", "?", "NA", "N/A", "#N/A", "NaN", "null"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        if (strcasecmp(cell, marks[i]) == 0) {
            return true;
        }
    }
    return false;
}

ww_status sheet_find_decimal(const Sheet *sheet, const int64_t *columns, int64_t count,
                             char *decimal)
{
    const char *doubtful = NULL;
    int64_t line = 0;
    for (const SheetRow *row = sheet->rows; row < sheet->rows + sheet->row_count; row++) {
        const char *const *cells = sheet_cells(sheet, row);
        for (int64_t i = 0; i < count; i++) {
            const char *cell = cells[columns[i]];
            float value;
            bool suits_point = strpbrk(cell, ".,") && sheet_number(cell, '.', &value);
            bool suits_comma = strpbrk(cell, ".,") && sheet_number(cell, ',', &value);
            if (suits_point != suits_comma) {
                *decimal = suits_point ? '.' : ',';
                return WW_SUCCESS;
            }
            /* Semicolons come from the countries where a point parts thousands. */
            if (!doubtful && suits_point && (strchr(cell, ',') || sheet->separator == ';')) {
                doubtful = cell;
                line = row->line;
            }
        }
    }
    *decimal = '.';
    return doubtful ? LINE_ERROR(sheet->path, line,
                                 "'%s' may have decimals or thousands, and no other number shows "
                                 "which. Give the decimal sign: --decimal . or --decimal ,",
                                 doubtful)
                    : WW_SUCCESS;
}
