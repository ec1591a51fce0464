/* Computed goto, longjmp, guaranteed tail calls, switches, the stack, and barriers. */
#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define KEEP __attribute__((noinline))

KEEP int interpret(const char *code) {
    static void *const labels[] = {&&add, &&twice, &&stop};
    int value = 0;
    if (!*code) goto add;
    goto *labels[(int)*code++];
add:
    value += 3;
    goto *labels[(int)*code++];
twice:
    value *= 2;
    goto *(value > 100 ? &&stop : labels[(int)*code++]);
stop:
    return value;
}

KEEP int by_distance(int which) {
    static const int distances[] = {&&first - &&first, &&second - &&first, &&third - &&first};
    goto *(&&first + distances[which]);
first:
    return puts("first");
second:
    return 20;
third:
    return which * 30;
}

KEEP int restricted(int *restrict a, int *restrict b, int *restrict c, int at) {
    int *from_a = at ? a + at : c;
    a[1] = 1;
    b[at] = 2;
    *from_a += 3;
    return a[1] + b[1];
}

static jmp_buf escape;
KEEP void descend(int depth) { if (depth == 0) longjmp(escape, 7); descend(depth - 1); }

KEEP long odd_steps(long n, long total);
KEEP long even_steps(long n, long total) {
    if (n == 0) return total;
    __attribute__((musttail)) return odd_steps(n - 1, total + 2);
}
KEEP long odd_steps(long n, long total) {
    if (n == 0) return total;
    __attribute__((musttail)) return even_steps(n - 1, total ^ n);
}

/* LLVM makes a table of distances of this. */
KEEP const char *name(unsigned n) {
    switch (n) {
    case 0: return "zero";
    case 1: return "one";
    case 2: return "two";
    case 3: return "three";
    default: return "many";
    }
}

KEEP int wide_switch(__int128 n) {
    switch (n) {
    case 1: puts("low"); return 1;
    case ((__int128)1 << 64) + 1: return 2;
    case -1: return 3;
    case 10 ... 12: return 4;
    default: return 0;
    }
}

KEEP int arrays(int size) {
    int total = 0;
    for (int round = 1; round < 20000; round++) {
        int numbers[size + 1000];
        _Alignas(64) char aligned[3];
        numbers[size] = round;
        __asm__ volatile("" : : "r"(numbers), "r"(aligned) : "memory");
        total += numbers[size] + (int)((unsigned long)aligned % 64);
    }
    return total + strlen(strcpy(alloca(size + 8), "seven"));
}

KEEP int hidden(int x, double y) {
    int z;
    __asm__("" : "=r"(z), "+x"(y) : "0"(x));
    __asm__ volatile("/* %0 */\n.p2align 4\n# nothing" : "+m"(x));
    return __builtin_expect(z > 1, 0) ? x + y : __builtin_constant_p(x) - 1;
}

/* The variable of one round must not be taken for that of the round before, nor be lost. */
KEEP int scopes(int count) {
    int total = 0;
    for (int i = 0; i < count; i++) {
        int sometimes;
        if (i % 2) sometimes = i;
        if (i % 2) total += sometimes;
    }
    return total;
}

int main(int argc, char **argv) {
    printf("%d %d\n", interpret("\0\0\1\0\1\2"), interpret("\1\0\1\1\1\1\1\1\1\1"));
    int a[2] = {0}, b[2] = {0};
    printf("%d %d %d\n", by_distance(argc), by_distance(argc + 1), restricted(a, b, a, argc));
    volatile int tries = 0;
    int code = setjmp(escape);
    if (++tries < 3) descend(5);
    printf("%d %d %ld\n", code, tries, even_steps(10000000 * argc, 0));
    for (int i = 0; i < 5; i++)
        printf("%s %d\n", name(i * argc), wide_switch(((__int128)(i % 2) << 64) + i * i * 3 - 2));
    printf("%d %d %d\n", wide_switch(argc), wide_switch(-argc), wide_switch(11 * argc));
    printf("%d %d %d %d\n", arrays(argc), hidden(argc + 4, 2.5), scopes(9 * argc), __builtin_frame_address(0) != 0);
}
