/* Initializers, aliases, weak symbols, constructors, thread-local data and atomics. */
#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct entry { const char *name; int *place; short tag; double weight; } __attribute__((aligned(32)));
int numbers[100] = {1, 2, [50] = -3};
struct entry entries[] = {{"tab\t\"\\\xff" + 1, &numbers[50], -2, 0.1}, {"größe", numbers + 1, 7, -1e300}};
uintptr_t as_integer = (uintptr_t)&numbers[2] + 4;
union { char c; long l; } partly = {.c = 5};
float special[] = {__builtin_inff(), -0.0f, 1e-45f, __builtin_nanf("0x123")};
__int128 huge = -((__int128)3 << 90);

int twice(int x) { return 2 * x; }
int doubled(int) __attribute__((alias("twice")));
extern int same_numbers[100] __attribute__((alias("numbers")));
__attribute__((weak)) int replaceable(void) { return 4; }
extern int nobody_defines_this(void) __attribute__((weak));

__attribute__((constructor(200))) static void second(void) { printf("second %d\n", numbers[0]); }
__attribute__((constructor(101))) static void first(void) { puts("first"); }
__attribute__((destructor)) static void last(void) { puts("last"); }

static _Thread_local struct { int pad, count; } mine = {0, 10};
static atomic_int counter;
static _Atomic double total;
static _Atomic float halves;
static _Atomic unsigned char flags;
static _Atomic(int *) latest;

static void *work(void *argument) {
    for (int i = 0; i < 20000; i++) {
        mine.count++;
        atomic_fetch_add_explicit(&counter, 1, memory_order_relaxed);
        total += 0.5;
        __c11_atomic_fetch_add(&halves, 0.5f, memory_order_acq_rel);
        int seen = counter;
        while (!atomic_compare_exchange_weak(&counter, &seen, seen + 2)) {}
    }
    flags |= 1 << (intptr_t)argument;
    atomic_exchange(&latest, numbers);
    atomic_thread_fence(memory_order_seq_cst);
    atomic_signal_fence(memory_order_seq_cst);
    return (void *)(intptr_t)mine.count;
}

int main(int argc, char **argv) {
    for (int i = 0; i < 2; i++)
        printf("%s %d %d %g\n", entries[i].name + 3, *entries[i].place, entries[i].tag, entries[i].weight);
    printf("%d %d %d\n", (int)(as_integer - (uintptr_t)numbers), partly.c, (int)((uintptr_t)entries % 32));
    for (int i = 0; i < 4; i++) printf("%x ", ((union { float f; unsigned u; }){special[i * argc]}).u);
    printf("%lx\n", (long)(huge >> 64));
    printf("%d %d %d %d\n", doubled(argc), same_numbers[50], replaceable(), nobody_defines_this == 0);
    printf("%d %c %d\n", atoi("42") + argc, toupper('a' + argc),
           (short)(intptr_t)&numbers[3] - (short)(intptr_t)numbers);

    pthread_t threads[4];
    void *count;
    for (intptr_t i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], &count);
    printf("%d %g %g %d %d %d %d\n", counter, total, halves, flags, *latest, (int)(intptr_t)count, mine.count);
}
