/* This is no C parser. It reads sums and products of numbers and of the file's own constants, and
 * what it finds is believed only if it agrees with the array's size. */
#include "checks/array_shape.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 8 };    /* of brackets and constants within each other */
enum { MAX_LOOKUPS = 64 }; /* each goes over the file, and each constant may name many more */

/* Whatever cannot be worked out is NaN. */
typedef struct Reader {
    const char *source, *at;
    int depth, lookups;
} Reader;

static double read_sum(Reader *reader);

static bool in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool take(Reader *reader, char wanted)
{
    reader->at += strspn(reader->at, " \t");
    bool is_there = *reader->at == wanted;
    reader->at += is_there;
    return is_there;
}

/* Moves to just after the next use of a name. */
static bool find_name(Reader *reader, const char *name, size_t length)
{
    for (const char *c = reader->at; *c; c++) {
        bool starts_word = c == reader->source || !in_name(c[-1]);
        if (starts_word && strncmp(c, name, length) == 0 && !in_name(c[length])) {
            reader->at = c + length;
            return true;
        }
    }
    return false;
}

static bool line_has_behind(const Reader *reader, const char *word)
{
    const char *line = reader->at;
    while (line > reader->source && line[-1] != '\n') {
        line--;
    }
    return memmem(line, (size_t)(reader->at - line), word, strlen(word)) != NULL;
}

/* From "NAME = value" or "#define NAME value". */
static double constant_value(Reader *user, const char *name, size_t length)
{
    Reader reader = {user->source, user->source, user->depth, user->lookups + 1};
    while (reader.lookups <= MAX_LOOKUPS && find_name(&reader, name, length)) {
        if (line_has_behind(&reader, "#define") || take(&reader, '=')) {
            double value = read_sum(&reader);
            user->lookups = reader.lookups;
            return value;
        }
    }
    return NAN;
}

static double read_factor(Reader *reader)
{
    if (take(reader, '(')) {
        double value = read_sum(reader);
        return take(reader, ')') ? value : NAN;
    }
    const char *word = reader->at;
    while (in_name(*reader->at)) {
        reader->at++;
    }
    if (isdigit((unsigned char)*word)) {
        return (double)strtoll(word, NULL, 0);
    }
    return reader->at > word ? constant_value(reader, word, (size_t)(reader->at - word)) : NAN;
}

static double read_product(Reader *reader)
{
    double value = read_factor(reader);
    while (!isnan(value)) {
        if (take(reader, '*')) {
            value *= read_factor(reader);
        } else if (take(reader, '/')) {
            value = trunc(value / read_factor(reader));
        } else {
            break;
        }
    }
    return value;
}

static double read_sum(Reader *reader)
{
    double value = ++reader->depth > MAX_DEPTH ? NAN : read_product(reader);
    while (!isnan(value)) {
        if (take(reader, '+')) {
            value += read_product(reader);
        } else if (take(reader, '-')) {
            value -= read_product(reader);
        } else {
            break;
        }
    }
    reader->depth--;
    return value;
}

/* A variable inside a function demangles as "kernel(float*)::tile". */
const char *variable_name(const char *symbol)
{
    const char *name = demangle(symbol);
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

/* Several kernels may each have a `tile`, so the search starts at the one that owns this. */
static void find_owner(Reader *reader, const char *symbol)
{
    const char *whole = demangle(symbol);
    const char *end = strpbrk(whole, "<(");
    const char *start = end;
    while (start && start > whole && in_name(start[-1])) {
        start--;
    }
    while (start != end && find_name(reader, start, (size_t)(end - start))) {
        if (take(reader, '(') && reader->at[strcspn(reader->at, ";{")] == '{') {
            return;
        }
    }
}

static bool find_declaration(Reader *reader, const char *symbol)
{
    const char *name = variable_name(symbol);
    find_owner(reader, symbol);
    while (find_name(reader, name, strlen(name))) {
        if (line_has_behind(reader, "__shared__") || line_has_behind(reader, "__constant__") ||
            line_has_behind(reader, "__device__")) {
            return true;
        }
    }
    return false;
}

static ArrayShape read_shape(Reader *reader, uint64_t size, uint32_t element_bytes)
{
    ArrayShape shape = {0};
    double bytes = element_bytes;
    while (shape.dimensions < MAX_DIMENSIONS && take(reader, '[')) {
        double length = read_sum(reader);
        int64_t *kept = &shape.lengths[shape.dimensions++];
        *kept = length >= 1 && length <= (double)size ? (int64_t)length : 0;
        bytes *= (double)*kept;
        reader->at += strcspn(reader->at, "]");
        take(reader, ']');
    }
    shape.is_known = bytes == (double)size;
    return shape;
}

ArrayShape array_shape(const Region *region, uint32_t element_bytes, SourceId where)
{
    ArrayShape shape = {0};
    const char *file = source_get(where).file;
    FILE *stream = file && region->name ? fopen(file, "r") : NULL;
    if (!stream) {
        return shape;
    }
    char *source = NULL;
    size_t capacity = 0;
    if (getdelim(&source, &capacity, '\0', stream) > 0) {
        Reader reader = {source, source};
        if (find_declaration(&reader, region->name)) {
            shape = read_shape(&reader, region->size, element_bytes);
        }
    }
    free(source);
    fclose(stream);
    return shape;
}
