/* Splits lines into fields, some of them quoted, and sums a column by the value of another. */

#include "../workload.h"

typedef struct { const char *start; size_t size; } Field;
typedef struct { const char *text; size_t at, size; int line; } Reader;

static int read_row(Reader *reader, Field *fields) {
    int count = 0, is_quoted = 0;
    size_t start = reader->at;
    while (reader->at < reader->size) {
        char letter = reader->text[reader->at++];
        if (letter == '"') {
            is_quoted = !is_quoted;
        } else if (!is_quoted && (letter == ',' || letter == '\n')) {
            fields[count++] = (Field){reader->text + start, reader->at - 1 - start};
            start = reader->at;
            if (letter == '\n') return reader->line++, count;
        }
    }
    return 0;
}

static int64_t cents(Field field) {
    int64_t value = 0;
    for (size_t i = 0; i < field.size; i++)
        if (field.start[i] >= '0') value = 10 * value + field.start[i] - '0';
    return field.start[0] == '-' ? -value : value;
}

int main(int argc, char **argv) {
    char *words = sample_text(100000), *text = malloc(1 << 20), *end = text;
    uint64_t state = 4;
    int64_t totals[64] = {0};
    for (int at = 0; at < 99000; at += 20) {
        int number = next_random(&state);
        end += sprintf(end, "%d,\"%.*s\",%d.%02d,k%x\n", at, number % 30, words + at, number % 9000 - 2000, number % 100, number % 300);
    }
    for (int round = scaled(argc, argv, 1200); round > 0; round--) {
        Reader reader = {text, 0, end - text, 0};
        for (Field fields[8]; read_row(&reader, fields) == 4;)
            totals[mix_bytes(0, fields[3].start, fields[3].size) % 64] += cents(fields[2]) + reader.line;
    }
    printf("%08x\n", mix_bytes(0, totals, sizeof totals));
    return 0;
}
