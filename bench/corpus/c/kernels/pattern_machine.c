/* Interprets the program of a parsing machine, with a stack for its choices and calls. */

#include "../workload.h"

enum Op { RANGE, ANY, CHOICE, COMMIT, CALL, RETURN, JUMP, COUNT, END };

typedef struct { uint8_t op, low, high; int8_t distance; } Inst;
typedef struct { const Inst *resume; const char *at; } Frame;

/* text = (date / word / any)*, where date = digits '-' digits, and word = letter+. */
static const Inst program[] = {
    {CHOICE, 0, 0, 6}, {CALL, 0, 0, 13}, {RANGE, '-', '-'}, {CALL, 0, 0, 11}, {COUNT, 0}, {COMMIT, 0, 0, -5},
    {CHOICE, 0, 0, 4}, {CALL, 0, 0, 12}, {COUNT, 1}, {COMMIT, 0, 0, -9},
    {CHOICE, 0, 0, 3}, {ANY}, {COMMIT, 0, 0, -12}, {END},
    {RANGE, '0', '9'}, {CHOICE, 0, 0, 3}, {RANGE, '0', '9'}, {COMMIT, 0, 0, -2}, {RETURN},
    {RANGE, 'a', 'z'}, {CHOICE, 0, 0, 3}, {RANGE, 'a', 'z'}, {COMMIT, 0, 0, -2}, {RETURN},
};

static void run(const Inst *inst, const char *at, int *counts) {
    for (Frame stack[16], *top = stack;;) {
        switch (inst->op) {
        case RANGE:
            if (*at < inst->low || *at > inst->high) break;
            at++, inst++;
            continue;
        case ANY:
            if (!*at) break;
            at++, inst++;
            continue;
        case CHOICE: *top++ = (Frame){inst + inst->distance, at}, inst++; continue;
        case COMMIT: top--, inst += inst->distance; continue;
        case CALL: *top++ = (Frame){inst + 1, NULL}, inst += inst->distance; continue;
        case RETURN: inst = (--top)->resume; continue;
        case JUMP: inst += inst->distance; continue;
        case COUNT: counts[inst++->low]++; continue;
        default: return;
        }
        while (!(--top)->at) {}
        inst = top->resume, at = top->at;
    }
}

int main(int argc, char **argv) {
    char *text = sample_text(200000);
    int counts[2] = {0};
    for (int round = scaled(argc, argv, 120); round > 0; round--) run(program, text + round, counts);
    printf("%d dates, %d words\n", counts[0], counts[1]);
    return 0;
}
