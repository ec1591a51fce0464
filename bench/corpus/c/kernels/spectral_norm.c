/* Finds the spectral norm of a matrix that is given by a formula, by the power method. */

#include "../workload.h"

#include <math.h>

static double element(int row, int column) {
    return 1.0 / ((row + column) * (row + column + 1) / 2 + row + 1);
}

static void apply(double *result, const double *vector, int size, int is_transposed) {
    for (int i = 0; i < size; i++) {
        double sum = 0;
        for (int j = 0; j < size; j++) sum += (is_transposed ? element(j, i) : element(i, j)) * vector[j];
        result[i] = sum;
    }
}

static double length(const double *vector, int size) {
    double squared = 0;
    for (int i = 0; i < size; i++) squared += vector[i] * vector[i];
    return sqrt(squared);
}

int main(int argc, char **argv) {
    int rounds = scaled(argc, argv, 150), size = 900 + rounds % 200;
    double *vector = malloc(2 * size * sizeof *vector), *image = vector + size, growth = 1;
    for (int i = 0; i < size; i++) vector[i] = 1;
    while (rounds-- > 0) {
        apply(image, vector, size, 0);
        apply(vector, image, size, 1);
        growth = length(vector, size);
        for (int i = 0; i < size; i++) vector[i] /= growth;
    }
    printf("%.9f\n", sqrt(growth));
    return 0;
}
