/* Inserts, finds and removes keys in a growing hash table with open addressing. */

#include "../workload.h"

struct entry {
    uint64_t key;
    uint32_t count;
};

struct table {
    struct entry *entries;
    size_t mask, used;
};

static size_t home(const struct table *table, uint64_t key) {
    return (size_t)(key * 0x9e3779b97f4a7c15u >> 40) & table->mask;
}

static struct entry *find(const struct table *table, uint64_t key) {
    size_t at = home(table, key);
    while (table->entries[at].key && table->entries[at].key != key) at = (at + 1) & table->mask;
    return &table->entries[at];
}

static void grow(struct table *table) {
    struct table old = *table;
    table->mask = 2 * old.mask + 1;
    table->entries = calloc(table->mask + 1, sizeof *table->entries);
    for (size_t i = 0; i <= old.mask; i++) {
        if (old.entries[i].key) *find(table, old.entries[i].key) = old.entries[i];
    }
    free(old.entries);
}

static void count(struct table *table, uint64_t key) {
    if (4 * table->used > 3 * table->mask) grow(table);
    struct entry *entry = find(table, key);
    table->used += !entry->key;
    entry->key = key;
    entry->count++;
}

/* Closes the gap by moving later entries back. */
static void remove_key(struct table *table, uint64_t key) {
    size_t gap = find(table, key) - table->entries;
    if (!table->entries[gap].key) return;
    for (size_t at = (gap + 1) & table->mask; table->entries[at].key; at = (at + 1) & table->mask) {
        if (((at - home(table, table->entries[at].key)) & table->mask) >= ((at - gap) & table->mask)) {
            table->entries[gap] = table->entries[at];
            gap = at;
        }
    }
    table->entries[gap] = (struct entry){0, 0};
    table->used--;
}

int main(int argc, char **argv) {
    uint64_t state = 9;
    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 100); round > 0; round--) {
        struct table table = {calloc(8, sizeof(struct entry)), 7, 0};
        for (int i = 0; i < 150000; i++) {
            count(&table, 1 + next_random(&state) % 20000);
            checksum += find(&table, 1 + next_random(&state) % 30000)->count;
            if (i % 4 == 0) remove_key(&table, 1 + next_random(&state) % 20000);
        }
        checksum = mix(checksum, (uint32_t)table.used);
        free(table.entries);
    }
    printf("%08x\n", checksum);
    return 0;
}
