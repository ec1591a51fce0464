/* A stack machine, dispatched by a switch, that adds up the lengths of Collatz sequences. */

#include "../workload.h"

enum { PUSH, LOAD, STORE, ADD, SUB, MUL, AND, SHIFT_RIGHT, LESS, JUMP, JUMP_IF_ZERO, HALT };
enum { START, N, STEPS };

static int64_t interpret(const unsigned char *code, int64_t *variables) {
    int64_t stack[16], *top = stack;
    for (const unsigned char *next = code;;) {
        switch (*next++) {
        case PUSH: *++top = *next++; break;
        case LOAD: *++top = variables[*next++]; break;
        case STORE: variables[*next++] = *top--; break;
        case ADD: top--, top[0] += top[1]; break;
        case SUB: top--, top[0] -= top[1]; break;
        case MUL: top--, top[0] *= top[1]; break;
        case AND: top--, top[0] &= top[1]; break;
        case SHIFT_RIGHT: top--, top[0] >>= top[1]; break;
        case LESS: top--, top[0] = top[0] < top[1]; break;
        case JUMP: next = code + *next; break;
        case JUMP_IF_ZERO: next = *top-- ? next + 1 : code + *next; break;
        case HALT: return *top;
        }
    }
}

unsigned char collatz[] = {
    /*  0 */ LOAD, START, JUMP_IF_ZERO, 57, LOAD, START, STORE, N,
    /*  8 */ LOAD, START, PUSH, 1, SUB, STORE, START,
    /* 15 */ PUSH, 1, LOAD, N, LESS, JUMP_IF_ZERO, 0,
    /* 22 */ LOAD, STEPS, PUSH, 1, ADD, STORE, STEPS,
    /* 29 */ LOAD, N, PUSH, 1, AND, JUMP_IF_ZERO, 48,
    /* 36 */ LOAD, N, PUSH, 3, MUL, PUSH, 1, ADD, STORE, N, JUMP, 15,
    /* 48 */ LOAD, N, PUSH, 1, SHIFT_RIGHT, STORE, N, JUMP, 15,
    /* 57 */ LOAD, STEPS, HALT,
};

int main(int argc, char **argv) {
    int64_t variables[3] = {[START] = scaled(argc, argv, 150000)};
    printf("%lld\n", (long long)interpret(collatz, variables));
    return 0;
}
