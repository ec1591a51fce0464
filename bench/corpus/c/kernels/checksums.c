/* A table-driven CRC, a modular checksum, and a hash of rotations and additions. */

#include "../workload.h"

enum { SIZE = 1 << 16 };

static uint32_t table[256];

static uint32_t crc(uint32_t remainder, const unsigned char *bytes, size_t size) {
    while (size--) remainder = table[(remainder ^ *bytes++) & 0xff] ^ remainder >> 8;
    return remainder;
}

static uint32_t modular_sums(const unsigned char *bytes, size_t size) {
    uint32_t low = 1, high = 0;
    for (size_t i = 0; i < size; i++) {
        low = (low + bytes[i]) % 65521;
        high = (high + low) % 65521;
    }
    return high << 16 | low;
}

static uint32_t rotate(uint32_t x, int count) {
    return x << count | x >> (32 - count);
}

static uint32_t stir(uint32_t seed, const unsigned char *bytes, size_t size) {
    uint32_t lanes[4] = {seed, ~seed, 1, 2};
    for (size_t i = 0; i + 4 <= size; i += 4) {
        lanes[0] += bytes[i] | bytes[i + 1] << 8 | bytes[i + 2] << 16 | (uint32_t)bytes[i + 3] << 24;
        for (int step = 0; step < 4; step++) {
            lanes[(step + 1) % 4] ^= rotate(lanes[step] + lanes[(step + 3) % 4], 5 + 4 * step);
        }
    }
    return lanes[0] ^ lanes[1] ^ lanes[2] ^ lanes[3];
}

int main(int argc, char **argv) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320u : 0);
    }
    unsigned char *bytes = (unsigned char *)sample_text(SIZE);
    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 1000); round > 0; round--) {
        checksum = stir(crc(checksum, bytes, SIZE) + modular_sums(bytes, SIZE), bytes, SIZE);
        bytes[checksum % SIZE] = round;
    }
    printf("%08x\n", checksum);
    return 0;
}
