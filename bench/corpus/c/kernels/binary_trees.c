/* Allocates, walks and frees complete binary trees. */

#include "../workload.h"

struct tree {
    struct tree *left, *right;
    int label;
};

static struct tree *grow(int depth, int label) {
    struct tree *tree = malloc(sizeof *tree);
    tree->label = label;
    tree->left = depth ? grow(depth - 1, 2 * label) : NULL;
    tree->right = depth ? grow(depth - 1, 2 * label + 1) : NULL;
    return tree;
}

static uint32_t weigh(const struct tree *tree) {
    return tree->left ? tree->label + 3 * weigh(tree->left) - weigh(tree->right) : tree->label;
}

static void fell(struct tree *tree) {
    if (tree) {
        fell(tree->left);
        fell(tree->right);
        free(tree);
    }
}

int main(int argc, char **argv) {
    struct tree *old = grow(15, 1);
    uint32_t checksum = 0;
    for (int round = scaled(argc, argv, 100); round > 0; round--) {
        for (int depth = 4; depth <= 14; depth += 2) {
            for (int count = 1 << (15 - depth); count > 0; count -= 2) {
                struct tree *young = grow(depth, round + count);
                checksum = mix(checksum, weigh(young));
                fell(young);
            }
        }
        checksum = mix(checksum, weigh(old));
    }
    printf("%08x\n", checksum);
    return 0;
}
