/* Sorts random floats with a binary heap. */

#include "../workload.h"

enum { SIZE = 50000 };

static void sift_down(double *heap, int at, int size) {
    double sinking = heap[at];
    for (int child; (child = 2 * at + 1) < size; at = child) {
        if (child + 1 < size && heap[child] < heap[child + 1]) child++;
        if (heap[child] <= sinking) break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

static void sort(double *values, int size) {
    for (int at = size / 2; at-- > 0;) sift_down(values, at, size);
    while (--size > 0) {
        double largest = values[0];
        values[0] = values[size];
        values[size] = largest;
        sift_down(values, 0, size);
    }
}

int main(int argc, char **argv) {
    double *values = malloc(SIZE * sizeof *values), medians = 0;
    uint64_t state = 11;
    for (int round = scaled(argc, argv, 100); round > 0; round--) {
        for (int i = 0; i < SIZE; i++) values[i] = next_random(&state) / 1024.0;
        sort(values, SIZE);
        for (int i = 1; i < SIZE; i++) require(values[i - 1] <= values[i], "order");
        medians += values[SIZE / 2];
    }
    printf("%.4f\n", medians);
    return 0;
}
