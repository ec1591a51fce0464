/* Counts the iterations until each point of a grid leaves the Mandelbrot set. */

#include "../workload.h"

enum { COLUMNS = 1000, LIMIT = 500 };

static int escape_time(double real, double imaginary) {
    double x = 0, y = 0;
    int steps = 0;
    for (; steps < LIMIT && x * x + y * y <= 4; steps++) {
        double next_x = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next_x;
    }
    return steps;
}

int main(int argc, char **argv) {
    int rows = scaled(argc, argv, 1200);
    uint32_t checksum = 0;
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            checksum = mix(checksum, escape_time(-2 + 2.6 * column / COLUMNS, -1.2 + 2.4 * (row + 0.5) / rows));
        }
    }
    printf("%08x\n", checksum);
    return 0;
}
