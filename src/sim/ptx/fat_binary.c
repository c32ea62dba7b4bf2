#include "ptx/fat_binary.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MARK "\x50\xed\x55\xba"
#define FIRST_WORD ".version "
#define TARGET "\n.target sm_"

typedef struct Header {
    uint32_t mark;
    uint16_t version, header_bytes;
    uint64_t body_bytes;
} Header;

static Header header_of(const char *data)
{
    Header header;
    memcpy(&header, data, sizeof header);
    return header;
}

bool is_fat_binary(const char *data)
{
    return strncmp(data, MARK, strlen(MARK)) == 0;
}

bool fat_binary_is_whole(const char *data, size_t bytes)
{
    if (bytes < sizeof(Header)) {
        return false;
    }
    Header header = header_of(data);
    return header.header_bytes <= bytes && header.body_bytes <= bytes - header.header_bytes;
}

static const char *end_of_text(const char *text, const char *end)
{
    while (text < end && (isspace((unsigned char)*text) || (unsigned char)*text >= ' ')) {
        text++;
    }
    return text;
}

/* Zero for a card that is later than ours. "sm_90a" runs on sm_90 alone, and is the best for it. */
static long suitability(const char *target_name, int arch)
{
    char *suffix = NULL;
    long target = strtol(target_name, &suffix, 10);
    if (*suffix == 'a') {
        return target == arch ? 2 * target + 1 : 0;
    }
    return target > 0 && target <= arch ? 2 * target : 0;
}

const char *fat_binary_ptx(const char *data, int arch, bool *has_ptx)
{
    Header header = header_of(data);
    const char *end = data + header.header_bytes + header.body_bytes;
    const char *best = NULL;
    long best_suitability = 0;
    for (const char *text, *rest = data;
         (text = memmem(rest, (size_t)(end - rest), FIRST_WORD, strlen(FIRST_WORD)));) {
        rest = end_of_text(text, end);
        /* Plain PTX, as against its copy for debuggers or the start of a compressed one. */
        bool is_plain = rest < end && *rest == '\0' && rest[-1] == '\n';
        const char *target = is_plain ? strstr(text, TARGET) : NULL;
        long own = target ? suitability(target + strlen(TARGET), arch) : 0;
        *has_ptx |= target != NULL;
        if (own > best_suitability) {
            best = text;
            best_suitability = own;
        }
    }
    return best;
}
