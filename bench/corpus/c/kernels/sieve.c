/* The sieve of Eratosthenes, once over bytes and once over bits. */

#include "../workload.h"

enum { LIMIT = 200000 };

static int sieve_bytes(char *is_prime, int limit) {
    int count = 0;
    for (int i = 0; i < limit; i++) is_prime[i] = 1;
    for (int i = 2; i < limit; i++) {
        if (!is_prime[i]) continue;
        count++;
        for (int multiple = 2 * i; multiple < limit; multiple += i) is_prime[multiple] = 0;
    }
    return count;
}

static int sieve_bits(uint32_t *crossed, unsigned limit) {
    int count = 1;
    memset(crossed, 0, limit / 8 + 4);
    for (unsigned i = 3; i < limit; i += 2) {
        if (crossed[i / 32] >> i % 32 & 1) continue;
        count++;
        for (unsigned multiple = 3 * i; multiple < limit; multiple += 2 * i) crossed[multiple / 32] |= 1u << multiple % 32;
    }
    return count;
}

int main(int argc, char **argv) {
    char *bytes = malloc(LIMIT);
    uint32_t *bits = malloc(LIMIT), checksum = 0;
    for (int round = scaled(argc, argv, 500); round > 0; round--) {
        int count = sieve_bytes(bytes, LIMIT - round);
        require(count == sieve_bits(bits, LIMIT - round), "both sieves agree");
        checksum = mix(checksum, count);
    }
    printf("%08x\n", checksum);
    return 0;
}
