// The source of sample.ll, which the seeded runs of the LLVM reader change at random:
// clang-19 -O2 -S -emit-llvm -fno-ident -fno-unroll-loops sample.c
#include <stdarg.h>

struct point { double x; int y; };
struct large { long words[5]; unsigned field : 19; };
typedef int lanes __attribute__((vector_size(16)));

int printf(const char *, ...);
static _Thread_local long calls;
const char *names[] = {"zero", "one\n", "two"};
struct point origin = {1.5, -2};
__attribute__((weak)) int *second = &origin.y;

struct point shift(struct point p, struct large by) { calls++; p.x += by.words[2]; p.y ^= by.field; return p; }
__int128 scale(__int128 a, float b) { return a / 7 * (__int128)b; }
int checked(int a, int b) { int sum; return __builtin_add_overflow(a, b, &sum) ? __builtin_clz(a) : sum; }
int swap(_Atomic int *cell, int old) { __c11_atomic_compare_exchange_strong(cell, &old, 1, 5, 5); return (*cell += old); }
lanes mix(lanes a, lanes b) { return __builtin_shufflevector(a, a * b, 0, 5, 2, 7); }

long total(int count, ...) {
    va_list list;
    va_start(list, count);
    long sum = calls;
    while (count--) sum += va_arg(list, int);
    va_end(list);
    return sum;
}

int run(const unsigned char *code, int size) {
    static void *handlers[] = {&&copy, &&print, &&stop};
    char buffer[size];
copy:
    __builtin_memcpy(buffer, code, size);
    goto *handlers[*code++];
print:
    switch (*code) {
    case 1: printf("%s %g", names[size], origin.x); break;
    case 2 ... 4: printf("%.4s", buffer); break;
    case 100: goto stop;
    }
    goto *handlers[*code++];
stop:
    return *code;
}
