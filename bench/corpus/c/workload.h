/* What the programs of the corpus share: their argument, random numbers, checksums and sample text. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The share of `full` that the program's argument asks for, in percent, and at least 1. */
static inline int scaled(int argc, char **argv, int full) {
    int amount = (int)((int64_t)full * (argc > 1 ? atoi(argv[1]) : 100) / 100);
    return amount > 0 ? amount : 1;
}

static inline uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

static inline uint32_t mix(uint32_t checksum, uint32_t value) {
    return (checksum ^ value) * 16777619u;
}

static inline uint32_t mix_bytes(uint32_t checksum, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) checksum = mix(checksum, ((const unsigned char *)bytes)[i]);
    return checksum;
}

static inline void require(int holds, const char *what) {
    if (!holds) {
        printf("failed: %s\n", what);
        exit(1);
    }
}

/* Lines of made-up words, some far more common than others, with numbers, dates and addresses among them. */
static inline char *sample_text(size_t size) {
    static const char *const syllables[] = {"an", "ber", "co", "dis", "e", "fol", "ing", "ka", "lo", "men", "or",
                                            "pre", "qua", "ri", "st", "the", "un", "vi", "wo", "zy", "tion", "ll"};
    char *text = malloc(size + 100), *end = text;
    uint64_t state = 1;
    while ((size_t)(end - text) < size) {
        uint32_t kind = next_random(&state) % 100, number = next_random(&state);
        if (kind < 2) {
            end += sprintf(end, "%u-%02u-%02u", 1950 + number % 90, 1 + number % 12, 1 + number % 28);
        } else if (kind < 5) {
            end += sprintf(end, "%u.%u", number % 1000, number % 97);
        } else {
            char *start = end;
            uint32_t word = number % (2u << next_random(&state) % 15);
            do {
                for (const char *letter = syllables[word % 22]; *letter; letter++) *end++ = *letter;
                word /= 22;
            } while (word);
            if (kind < 12) *start += 'A' - 'a';
            if (kind == 12) end += sprintf(end, "@host%u.example", number % 50);
        }
        *end++ = next_random(&state) % 11 ? ' ' : '\n';
    }
    text[size] = 0;
    return text;
}
