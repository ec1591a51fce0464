/* Reverses, searches and merge-sorts a singly linked list. */

#include "../workload.h"

enum { SIZE = 2000 };

struct link {
    struct link *next;
    int key;
};

static struct link *reverse(struct link *list) {
    struct link *reversed = NULL;
    while (list) {
        struct link *rest = list->next;
        list->next = reversed;
        reversed = list;
        list = rest;
    }
    return reversed;
}

static struct link *merge(struct link *a, struct link *b) {
    struct link *merged, **end = &merged;
    while (a && b) {
        struct link **first = a->key <= b->key ? &a : &b;
        *end = *first;
        end = &(*first)->next;
        *first = *end;
    }
    *end = a ? a : b;
    return merged;
}

static struct link *sort(struct link *list) {
    if (!list || !list->next) return list;
    struct link *middle = list;
    for (struct link *runner = list->next; runner && runner->next; runner = runner->next->next) middle = middle->next;
    struct link *second = middle->next;
    middle->next = NULL;
    return merge(sort(list), sort(second));
}

static int position(const struct link *list, int key) {
    int count = 0;
    for (; list && list->key < key; list = list->next) count++;
    return count;
}

int main(int argc, char **argv) {
    struct link *links = calloc(SIZE, sizeof *links), *list = links;
    for (int i = 1; i < SIZE; i++) links[i - 1].next = &links[i];
    uint64_t state = 17;
    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 2500); round > 0; round--) {
        for (struct link *link = list; link; link = link->next) link->key = next_random(&state) % 100000;
        list = sort(list);
        for (int key = 0; key < 100000; key += 5000) checksum = mix(checksum, position(list, key));
        list = reverse(list);
    }
    printf("%08x\n", checksum);
    return 0;
}
