// The guest program: a sieve, a quicksort and a checksum. To rebuild guest.hex:
//
//   clang --target=riscv64 -march=rv64im -mno-relax -O2 -ffreestanding -fno-jump-tables -c guest.c
//   llvm-objcopy -O binary --only-section=.text guest.o guest.bin
//   od -An -v -tx4 -w32 guest.bin > guest.hex
//
// It has no data of its own and only static callees, so it needs no linker. `start` must come first.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long u64;

enum { SIEVE = 200000, SORTED = 20000 };

static u64 count_primes(u8 *composite);
static void sort(u32 *numbers, long low, long high);

static void report(u64 number) {
    register u64 a0 __asm__("a0") = number;
    __asm__ volatile("ecall" : : "r"(a0));
}

void start(u8 *heap, u64 rounds) {
    u32 *numbers = (u32 *)heap;
    u64 state = 1;
    for (u64 round = 0; round < rounds; round++) {
        u64 checksum = count_primes(heap);
        for (long i = 0; i < SORTED; i++) {
            state = state * 1103515245 + 12345;
            numbers[i] = (u32)(state >> 20);
        }
        sort(numbers, 0, SORTED - 1);
        for (long i = 0; i < SORTED; i++)
            checksum = checksum * 31 + numbers[i] % (u32)(i + 1);
        report(checksum);
    }
    __asm__ volatile("ebreak");
}

__attribute__((noinline)) static u64 count_primes(u8 *composite) {
    for (long i = 0; i < SIEVE; i++)
        composite[i] = 0;
    u64 count = 0;
    for (long i = 2; i < SIEVE; i++) {
        if (composite[i])
            continue;
        count++;
        for (long multiple = 2 * i; multiple < SIEVE; multiple += i)
            composite[multiple] = 1;
    }
    return count;
}

static void sort(u32 *numbers, long low, long high) {
    while (low < high) {
        u32 pivot = numbers[high];
        long below = low;
        for (long i = low; i < high; i++) {
            u32 number = numbers[i];
            numbers[i] = numbers[below];
            numbers[below] = number;
            below += number < pivot;
        }
        numbers[high] = numbers[below];
        numbers[below] = pivot;
        sort(numbers, low, below - 1);
        low = below + 1;
    }
}
