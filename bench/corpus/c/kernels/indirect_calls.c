/* Evaluates an expression tree whose nodes are called through tables of methods. */

#include "../workload.h"

struct node;

struct methods {
    uint32_t (*evaluate)(const struct node *, const uint32_t *variables);
};

struct node {
    const struct methods *methods;
    struct node *left, *right;
    uint32_t number;
};

static uint32_t evaluate(const struct node *node, const uint32_t *variables) {
    return node->methods->evaluate(node, variables);
}

static uint32_t constant(const struct node *node, const uint32_t *variables) {
    return node->number;
}

static uint32_t variable(const struct node *node, const uint32_t *variables) {
    return variables[node->number % 4];
}

static uint32_t sum(const struct node *node, const uint32_t *variables) {
    return evaluate(node->left, variables) + evaluate(node->right, variables);
}

static uint32_t product(const struct node *node, const uint32_t *variables) {
    return evaluate(node->left, variables) * (evaluate(node->right, variables) | 1);
}

static uint32_t larger(const struct node *node, const uint32_t *variables) {
    uint32_t left = evaluate(node->left, variables), right = evaluate(node->right, variables);
    return left > right ? left : right;
}

static const struct methods classes[] = {{constant}, {variable}, {sum}, {product}, {larger}};

static struct node *build(int depth, uint64_t *state) {
    struct node *node = calloc(1, sizeof *node);
    node->number = next_random(state);
    node->methods = &classes[depth ? 2 + next_random(state) % 3 : next_random(state) % 2];
    if (depth) {
        node->left = build(depth - 1, state);
        node->right = build(next_random(state) % depth, state);
    }
    return node;
}

int main(int argc, char **argv) {
    uint64_t state = 13;
    const struct node *root = build(10, &state);
    uint32_t variables[4] = {1, 2, 3, 4};
    for (int round = scaled(argc, argv, 1000000); round > 0; round--) {
        variables[round % 4] = mix(evaluate(root, variables), round);
    }
    printf("%08x\n", mix_bytes(0, variables, sizeof variables));
    return 0;
}
