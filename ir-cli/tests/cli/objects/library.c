/* Compiled by ir: one of each thing that an object file must express. */

int puts(const char *);
int frames_above(void);
extern int in_program;
extern int missing(void) __attribute__((weak));

int counter = 5;
int zeros[100000];
const char *const words[] = {"alpha", "beta" + 1};
static _Alignas(256) char aligned[3] = {1, 2, 3};
int *pointers[] = {&counter, &zeros[7], &in_program};

int count(void) { return ++counter + zeros[7] + in_program; }
int tally(void) __attribute__((alias("count")));
void *address_of_count(void) { return count; }
char *address_of_aligned(void) { return aligned; }

int dispatch(int which) {
    static void *const targets[] = {&&first, &&second};
    goto *targets[which];
first:
    return 10;
second:
    return 20;
}

__attribute__((constructor(300))) static void later(void) { counter *= 2; }
__attribute__((constructor(200))) static void earlier(void) { counter += 1; }
__attribute__((destructor(200))) static void last(void) { puts("last"); }
__attribute__((destructor(300))) static void first(void) { puts("first"); }

/* Frames of three shapes, for the unwinder. */
static __attribute__((noinline)) int large(int n) {
    volatile char buffer[20000];
    buffer[n] = 0;
    return frames_above() + buffer[n];
}
static __attribute__((noinline)) int dynamic(int n) {
    volatile char buffer[n + 1];
    buffer[n] = 0;
    return large(n) + buffer[n];
}
int descend(int n) {
    if (n < 0)
        return 0;
    return dynamic(n) ^ dynamic(n + 1) ^ dynamic(n + 2);
}

#ifdef __ELF__
__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((weak)) int kept(void) { return 2; }
int weak_calls(void) { return 100 * replaced() + 10 * kept() + (missing ? missing() : 3); }
#endif

#ifdef THREADS
_Thread_local int per_thread = 7;
static _Thread_local long per_thread_zero;
extern _Thread_local int per_thread_in_program;
int next_in_thread(void) { return ++per_thread + ++per_thread_zero + per_thread_in_program; }
#endif
