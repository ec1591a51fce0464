/* Sums, dot products, maxima and prefix sums over arrays that fit in the cache. */

#include "../workload.h"

enum { SIZE = 4096 };

static int64_t sum(const int32_t *values, int count) {
    int64_t total = 0;
    for (int i = 0; i < count; i++) total += values[i];
    return total;
}

static uint32_t dot(const int16_t *a, const int16_t *b, int count) {
    uint32_t total = 0;
    for (int i = 0; i < count; i++) total += a[i] * b[i];
    return total;
}

static int32_t largest_below(const int32_t *values, int count, int32_t limit) {
    int32_t best = 0;
    for (int i = 0; i < count; i++) {
        if (values[i] < limit && values[i] > best) best = values[i];
    }
    return best;
}

static void add_scaled(float *to, const float *from, float factor, int count) {
    for (int i = 0; i < count; i++) to[i] = to[i] * 0.5f + from[i] * factor;
}

static void prefix_sums(int32_t *values, int count) {
    for (int i = 1; i < count; i++) values[i] = (values[i] + values[i - 1]) & 0xfffff;
}

int main(int argc, char **argv) {
    int32_t *words = malloc(SIZE * sizeof *words);
    int16_t *halves = malloc(SIZE * sizeof *halves);
    float *x = malloc(SIZE * sizeof *x), *y = calloc(SIZE, sizeof *y);
    uint64_t state = 1;
    for (int i = 0; i < SIZE; i++) x[i] = halves[i] = (words[i] = next_random(&state) & 0xfffff) % 2000 - 1000;

    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 40000); round > 0; round--) {
        int count = SIZE - 8 - round % 8;
        checksum = mix(checksum, (uint32_t)sum(words, count));
        checksum = mix(checksum, dot(halves, halves + round % 8, count));
        checksum = mix(checksum, largest_below(words, count, checksum & 0xfffff));
        add_scaled(y, x, round % 5 + 1, count);
        prefix_sums(words, count);
    }
    printf("%08x %.3f\n", checksum, y[SIZE / 2]);
    return 0;
}
