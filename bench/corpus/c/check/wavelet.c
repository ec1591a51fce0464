/* Codes a picture by lifting its rows and columns into a wavelet, and the quantized result by Rice codes. */

#include "../workload.h"

enum { SIDE = 256 };

static void lift(const int16_t *in, int16_t *out, int count, int step) {
    int16_t *low = out, *high = out + count / 2 * step;
    for (int i = 0; i < count / 2; i++) {
        int right = in[(2 * i + 2 < count ? 2 * i + 2 : 2 * i) * step];
        high[i * step] = in[(2 * i + 1) * step] - ((in[2 * i * step] + right) >> 1);
    }
    for (int i = 0; i < count / 2; i++) low[i * step] = in[2 * i * step] + ((high[(i ? i - 1 : 0) * step] + high[i * step] + 2) >> 2);
}

static void quantize(int16_t *values, int count, int reciprocal) {
    for (int i = 0; i < count; i++) {
        int magnitude = abs(values[i]) * reciprocal >> 16;
        values[i] = values[i] < 0 ? -magnitude : magnitude;
    }
}

static size_t pack(const int16_t *values, int count, uint8_t *out) {
    uint8_t *end = out;
    uint64_t bits = 0;
    for (int i = 0, pending = 0, mean = 16; i < count; i++) {
        int number = values[i] < 0 ? -2 * values[i] - 1 : 2 * values[i], width = 0;
        while (16 << width < mean) width++;
        int is_escaped = number >> width > 20, size = is_escaped ? 38 : (number >> width) + 1 + width;
        bits = bits << size | (is_escaped ? 1 << 16 | number : 1 << width | (number & ((1 << width) - 1)));
        for (pending += size; pending >= 8; pending -= 8) *end++ = bits >> (pending - 8);
        mean += number - mean / 16;
    }
    return end - out;
}

int main(int argc, char **argv) {
    static int16_t picture[SIDE * SIDE], rows[SIDE * SIDE];
    static uint8_t source[SIDE * SIDE], packed[SIDE * SIDE * 5];
    uint64_t state = 12;
    uint32_t checksum = 0;
    for (int i = 0; i < SIDE * SIDE; i++) source[i] = i % SIDE * (i / SIDE) / 300 + next_random(&state) % 24;
    for (int round = scaled(argc, argv, 500); round > 0; round--) {
        for (int i = 0; i < SIDE * SIDE; i++) picture[i] = source[i] - 128;
        for (int side = SIDE; side >= 16; side /= 2) {
            for (int y = 0; y < side; y++) lift(picture + y * SIDE, rows + y * SIDE, side, 1);
            for (int x = 0; x < side; x++) lift(rows + x, picture + x, side, SIDE);
        }
        quantize(picture, SIDE * SIDE, 65536 / (3 + round % 8));
        checksum = mix_bytes(checksum, packed, pack(picture, SIDE * SIDE, packed));
    }
    printf("%08x\n", checksum);
    return 0;
}
