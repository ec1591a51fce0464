/* The edit distance between pieces of text, by dynamic programming over two rows. */

#include "../workload.h"

enum { LENGTH = 700 };

static int smaller(int a, int b) {
    return a < b ? a : b;
}

static int distance(const char *a, int a_length, const char *b, int b_length) {
    int rows[2][LENGTH + 1], *above = rows[0], *row = rows[1];
    for (int j = 0; j <= b_length; j++) above[j] = j;
    for (int i = 1; i <= a_length; i++) {
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            row[j] = smaller(smaller(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
        }
        int *done = row;
        row = above;
        above = done;
    }
    return above[b_length];
}

int main(int argc, char **argv) {
    const char *text = sample_text(20000 + LENGTH);
    uint64_t state = 5;
    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 700); round > 0; round--) {
        const char *a = text + next_random(&state) % 20000, *b = text + next_random(&state) % 20000;
        checksum = mix(checksum, distance(a, LENGTH - round % 50, b, LENGTH - round % 30));
    }
    printf("%08x\n", checksum);
    return 0;
}
