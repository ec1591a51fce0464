/* Interprets packed instructions on sixteen registers and a memory: a sort by insertion, and a checksum of the result. */

#include "../workload.h"

enum Op { SET, ADD, ADD_IMMEDIATE, XOR, ROTATE, LOAD, STORE, IF_LESS, IF_NOT_LESS, HALT };
enum { WORDS = 400 };

#define INST(op, a, b, c) ((uint32_t)(op) | (a) << 8 | (b) << 12 | (uint32_t)(c) << 16)

static const uint32_t program[] = {
    INST(SET, 1, 0, 1),           INST(SET, 2, 0, WORDS),        INST(LOAD, 3, 1, 0),          INST(ADD_IMMEDIATE, 4, 1, 0),
    INST(LOAD, 5, 4, -1),         INST(IF_NOT_LESS, 3, 5, 3),    INST(STORE, 5, 4, 0),         INST(ADD_IMMEDIATE, 4, 4, -1),
    INST(IF_LESS, 0, 4, -5),      INST(STORE, 3, 4, 0),          INST(ADD_IMMEDIATE, 1, 1, 1), INST(IF_LESS, 1, 2, -10),
    INST(ADD_IMMEDIATE, 1, 1, -1), INST(LOAD, 3, 1, 0),          INST(XOR, 6, 6, 3),           INST(ROTATE, 6, 6, 5),
    INST(ADD, 6, 6, 1),           INST(IF_LESS, 0, 1, -6),       INST(HALT, 6, 0, 0),
};

static uint32_t run(const uint32_t *next, uint32_t *memory) {
    for (uint32_t registers[16] = {0};;) {
        uint32_t inst = *next++, *a = &registers[inst >> 8 & 15], b = registers[inst >> 12 & 15];
        int c = (int16_t)(inst >> 16);
        switch (inst & 255) {
        case SET: *a = c; break;
        case ADD: *a = b + registers[c & 15]; break;
        case ADD_IMMEDIATE: *a = b + c; break;
        case XOR: *a = b ^ registers[c & 15]; break;
        case ROTATE: *a = b << (c & 31) | b >> (-c & 31); break;
        case LOAD: require(b + c < WORDS, "a load is in memory"), *a = memory[b + c]; break;
        case STORE: require(b + c < WORDS, "a store is in memory"), memory[b + c] = *a; break;
        case IF_LESS: if (*a < b) next += c; break;
        case IF_NOT_LESS: if (*a >= b) next += c; break;
        default: return *a;
        }
    }
}

int main(int argc, char **argv) {
    uint64_t state = 21;
    uint32_t memory[WORDS], checksum = 0;
    for (int round = scaled(argc, argv, 800); round > 0; round--) {
        for (int i = 0; i < WORDS; i++) memory[i] = next_random(&state);
        checksum = mix(checksum, run(program, memory));
    }
    printf("%08x\n", checksum);
    return 0;
}
