/* Writes records with numbers and escaped strings into a growing buffer, a few bytes at a time. */

#include "../workload.h"

struct buffer {
    char *bytes;
    size_t size, capacity;
};

static void reserve(struct buffer *buffer, size_t more) {
    if (buffer->size + more > buffer->capacity) {
        buffer->capacity = 2 * buffer->capacity + more;
        buffer->bytes = realloc(buffer->bytes, buffer->capacity);
    }
}

static void put_char(struct buffer *buffer, char c) {
    reserve(buffer, 1);
    buffer->bytes[buffer->size++] = c;
}

static void put_string(struct buffer *buffer, const char *string) {
    size_t size = strlen(string);
    reserve(buffer, size);
    memcpy(buffer->bytes + buffer->size, string, size);
    buffer->size += size;
}

static void put_number(struct buffer *buffer, int number) {
    char digits[12];
    int count = 0;
    if (number < 0) put_char(buffer, '-');
    do digits[count++] = '0' + abs(number % 10);
    while (number /= 10);
    while (count) put_char(buffer, digits[--count]);
}

static void put_quoted(struct buffer *buffer, const char *text, int size) {
    put_char(buffer, '"');
    for (int i = 0; i < size; i++) {
        switch (text[i]) {
        case '\n': put_string(buffer, "\\n"); break;
        case '"':
        case '\\':
        case '@': put_char(buffer, '\\'); /* falls through */
        default: put_char(buffer, text[i]);
        }
    }
    put_char(buffer, '"');
}

int main(int argc, char **argv) {
    const char *text = sample_text(10100);
    uint64_t state = 23;
    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 2500); round > 0; round--) {
        struct buffer buffer = {0};
        for (int record = 0; record < 1000; record++) {
            put_string(&buffer, "{\"id\": ");
            put_number(&buffer, (int)next_random(&state) / (record + 1) - 5000000);
            put_string(&buffer, ", \"text\": ");
            put_quoted(&buffer, text + next_random(&state) % 10000, 10 + record % 60);
            put_string(&buffer, "}\n");
        }
        checksum = mix_bytes(checksum + (uint32_t)buffer.size, buffer.bytes + buffer.size / 2, 500);
        free(buffer.bytes);
    }
    printf("%08x\n", checksum);
    return 0;
}
