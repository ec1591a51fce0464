/* Multiplies matrices of floats by rows, and of integers by dot products. */

#include "../workload.h"

enum { MOST = 128 };

static void multiply_floats(double *product, const double *a, const double *b, int n) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) product[i * n + j] = 0;
        for (int k = 0; k < n; k++) {
            for (int j = 0; j < n; j++) product[i * n + j] += a[i * n + k] * b[k * n + j];
        }
    }
}

static void multiply_integers(int product[][MOST], int a[][MOST], int b[][MOST], int n) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            int sum = 0;
            for (int k = 0; k < n; k++) sum += a[i][k] * b[k][j];
            product[i][j] = sum;
        }
    }
}

static int integers[3][MOST][MOST];

int main(int argc, char **argv) {
    double *a = malloc(3 * MOST * MOST * sizeof *a), *b = a + MOST * MOST, *product = b + MOST * MOST, trace = 0;
    uint64_t state = 19;
    for (int i = 0; i < 2 * MOST * MOST; i++) {
        int value = next_random(&state) % 200 - 100;
        a[i] = value / 8.0;
        integers[i / (MOST * MOST)][i / MOST % MOST][i % MOST] = value;
    }
    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 250); round > 0; round--) {
        int n = MOST - round % 16;
        multiply_floats(product, a, b, n);
        multiply_integers(integers[2], integers[0], integers[1], n);
        for (int i = 0; i < n; i++) {
            trace += product[i * n + i];
            checksum = mix(checksum, integers[2][i][n - 1 - i]);
        }
    }
    printf("%08x %.4f\n", checksum, trace);
    return 0;
}
