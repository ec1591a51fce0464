/* Compiled by gcc: uses everything in library.c. */

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

extern int counter, zeros[], *pointers[];
extern const char *const words[];
int count(void), tally(void), dispatch(int), descend(int), weak_calls(void), next_in_thread(void);
void *address_of_count(void);
char *address_of_aligned(void);

int in_program = 1000;
int replaced(void) { return 4; }

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *frames) {
    ++*(int *)frames;
    return _URC_NO_REASON;
}

__attribute__((noinline)) int frames_above(void) {
    int frames = 0;
    _Unwind_Backtrace(count_frame, &frames);
    return frames;
}

#ifdef THREADS
#include <pthread.h>
extern _Thread_local int per_thread;
_Thread_local int per_thread_in_program = 100;

static void *in_thread(void *unused) {
    assert(next_in_thread() == 109 && next_in_thread() == 111 && per_thread == 9);
    return 0;
}
#endif

int main(void) {
    assert(counter == 12);
    counter = 20;
    zeros[7] = 300;
    assert(count() == 1321 && tally() == 1322 && counter == 22);
    assert(pointers[0] == &counter && pointers[1] == &zeros[7] && pointers[2] == &in_program);
    assert(!strcmp(words[0], "alpha") && !strcmp(words[1], "eta"));
    assert(address_of_count() == count);
    assert((uintptr_t)address_of_aligned() % 256 == 0 && address_of_aligned()[2] == 3);
    assert(dispatch(0) == 10 && dispatch(1) == 20);
    assert(descend(1) == frames_above() + 3);
#ifdef __ELF__
    assert(weak_calls() == 423);
#endif
#ifdef THREADS
    pthread_t thread;
    in_thread(0);
    assert(!pthread_create(&thread, 0, in_thread, 0) && !pthread_join(thread, 0));
#endif
    puts("main");
}
