/* Filters sound, codes it as differences of four bits with an adaptive step, and decodes it. */

#include "../workload.h"

enum { SIZE = 40000, TAPS = 32 };

typedef struct { int predicted, index; } Coder;
static int steps[89];

static int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

static int16_t advance(Coder *coder, int code) {
    int step = steps[coder->index], change = step >> 3;
    if (code & 4) change += step;
    if (code & 2) change += step >> 1;
    if (code & 1) change += step >> 2;
    coder->index = clamp(coder->index + (code & 4 ? 2 * (code & 3) + 2 : -1), 0, 88);
    return coder->predicted = clamp(coder->predicted + (code & 8 ? -change : change), -32768, 32767);
}

static int encode(Coder *coder, int sample) {
    int difference = sample - coder->predicted, code = difference < 0 ? 8 : 0, step = steps[coder->index];
    difference = abs(difference);
    for (int bit = 4; bit; bit >>= 1, step >>= 1)
        if (difference >= step) code |= bit, difference -= step;
    advance(coder, code);
    return code;
}

static void filter(const int16_t *in, const int16_t *taps, int count, int16_t *out) {
    for (int i = 0; i < count; i++) {
        int sum = 0;
        for (int j = 0; j < TAPS; j++) sum += in[i + j] * taps[j];
        out[i] = clamp(sum >> 12, -32768, 32767);
    }
}

int main(int argc, char **argv) {
    static int16_t noise[SIZE + TAPS], sound[SIZE], taps[TAPS];
    static uint8_t codes[SIZE / 2];
    uint64_t state = 8, error = 0;
    for (int i = 0, step = 7; i < 89; i++, step += step / 10 + 1) steps[i] = clamp(step, 0, 32767);
    for (int i = 0; i < SIZE + TAPS; i++) noise[i] = next_random(&state) % 20001 - 10000;
    for (int round = scaled(argc, argv, 300); round > 0; round--) {
        Coder encoder = {0, 0}, decoder = {0, 0};
        for (int j = 0; j < TAPS; j++) taps[j] = (j + 1) * (TAPS - j) + round % 50;
        filter(noise, taps, SIZE, sound);
        for (int i = 0; i < SIZE; i += 2) {
            int low = encode(&encoder, sound[i]);
            codes[i / 2] = low | encode(&encoder, sound[i + 1]) << 4;
        }
        for (int i = 0; i < SIZE; i++) error += abs(sound[i] - advance(&decoder, codes[i / 2] >> i % 2 * 4 & 15));
    }
    printf("%llu\n", (unsigned long long)error);
    return 0;
}
