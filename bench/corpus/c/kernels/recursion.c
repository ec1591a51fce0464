/* Small recursive functions: Fibonacci numbers, Takeuchi's function and the queens problem. */

#include "../workload.h"

static int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static int takeuchi(int x, int y, int z) {
    return y < x ? takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y)) : z;
}

static int queens(unsigned all, unsigned columns, unsigned rising, unsigned falling) {
    int solutions = columns == all;
    for (unsigned open = all & ~(columns | rising | falling); open; open &= open - 1) {
        unsigned square = open & -open;
        solutions += queens(all, columns | square, (rising | square) << 1, (falling | square) >> 1);
    }
    return solutions;
}

int main(int argc, char **argv) {
    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 100); round > 0; round--) {
        checksum = mix(checksum, fibonacci(28 + round % 2));
        checksum = mix(checksum, takeuchi(22 + round % 2, 15, 8));
        checksum = mix(checksum, queens((1u << (10 + round % 2)) - 1, 0, 0, 0));
    }
    printf("%08x\n", checksum);
    return 0;
}
