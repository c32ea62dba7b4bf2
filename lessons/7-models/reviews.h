/* Text for a machine that has none: made-up reviews, such as "dull plot but very fine cast". The
 * last opinion decides, so a model that ignores the order of the words gets three in four right. */
#pragma once

#include "common.h"

#include <limits.h>

enum { REVIEWS_OF_A_KIND = 640 };

static inline void write_opinion(FILE *file, bool is_good, uint64_t *random)
{
    static const char *const ADJECTIVES[2][2] = {{"dull", "poor"}, {"fine", "great"}};
    static const char *const NOUNS[] = {"", " plot", " cast", " music"};
    const char *adverb = next_uniform(random) < 0.3 ? "very " : "";
    const char *adjective = ADJECTIVES[is_good][next_uniform(random) < 0.5];
    const char *noun = NOUNS[(int)(next_uniform(random) * COUNT_OF(NOUNS))];
    fprintf(file, "%s%s%s", adverb, adjective, noun);
}

static inline void write_reviews(const char *path, bool is_good)
{
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(EXIT_CANNOT_RUN);
    }
    uint64_t random = is_good ? 1 : 2;
    for (int i = 0; i < REVIEWS_OF_A_KIND; i++) {
        bool has_turn = i % 2 == 1;
        write_opinion(file, is_good != has_turn, &random);
        fputs(has_turn ? " but " : " and ", file);
        write_opinion(file, is_good, &random);
        fputc('\n', file);
    }
    if (fclose(file) != 0) {
        perror(path);
        exit(EXIT_CANNOT_RUN);
    }
}

/* They go through files, and so through the same reader and tokenizer as real text. */
static inline ww_dataset *open_reviews(const ww_config *config)
{
    char folder[PATH_MAX];
    char paths[2][PATH_MAX + sizeof "/good.txt"];
    make_scratch_folder(folder, sizeof folder);
    for (int i = 0; i < 2; i++) {
        snprintf(paths[i], sizeof paths[i], "%s/%s.txt", folder, i ? "good" : "bad");
        write_reviews(paths[i], i == 1);
    }
    ww_dataset *data = open_data(folder, config);
    unlink(paths[0]);
    unlink(paths[1]);
    rmdir(folder);
    return data;
}
