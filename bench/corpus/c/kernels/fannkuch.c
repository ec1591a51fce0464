/* For every permutation, counts the prefix reversals that bring the first element home. */

#include "../workload.h"

enum { MOST = 12 };

static int flips(const int *permutation, int size) {
    int copy[MOST], count = 0;
    for (int i = 0; i < size; i++) copy[i] = permutation[i];
    for (; copy[0] != 0; count++) {
        for (int low = 0, high = copy[0]; low < high; low++, high--) {
            int saved = copy[low];
            copy[low] = copy[high];
            copy[high] = saved;
        }
    }
    return count;
}

/* Visits the permutations by Heap's algorithm. */
static uint32_t survey(int size, int *most) {
    int permutation[MOST], counters[MOST] = {0};
    for (int i = 0; i < size; i++) permutation[i] = i;
    uint32_t checksum = 0;
    for (int level = 1; level < size;) {
        if (counters[level] == level) {
            counters[level++] = 0;
            continue;
        }
        int other = level % 2 ? counters[level] : 0, saved = permutation[other];
        permutation[other] = permutation[level];
        permutation[level] = saved;
        counters[level]++;
        level = 1;

        int count = flips(permutation, size);
        if (count > *most) *most = count;
        checksum = checksum * 3 + count;
    }
    return checksum;
}

int main(int argc, char **argv) {
    uint32_t checksum = 0;
    int most = 0;
    for (int round = scaled(argc, argv, 50); round > 0; round--) checksum = mix(checksum, survey(9 - round % 2, &most));
    printf("%08x, at most %d flips\n", checksum, most);
    return 0;
}
