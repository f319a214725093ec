// heaps table|tree|cache BLOCKS: builds a heap of that shape with keys in random order, and scans
// it. Half of the blocks are entries, and half are their values.
//   table   a chained hash table
//   tree    a balanced tree with links to parents, as std::map has
//   cache   a hash table whose entries are also in a doubly linked list, so two variables share
//   them
#include <spantrace.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    struct entry *links[3];
    char *value;
};

struct entry **table;
struct entry *tree;
struct entry *newest;

static size_t random_below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % limit;
}

static struct entry *new_entry(void) {
    struct entry *entry = calloc(1, sizeof *entry);
    entry->value = calloc(1, 24);
    return entry;
}

static void build_table(size_t count, int has_list) {
    table = calloc(count, sizeof(struct entry *));
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = new_entry(), **bucket = &table[random_below(count)];
        entry->links[0] = *bucket;
        *bucket = entry;
        if (!has_list)
            continue;
        entry->links[1] = newest;
        if (newest)
            newest->links[2] = entry;
        newest = entry;
    }
}

static void build_tree(size_t count) {
    struct entry **shuffled = calloc(count, sizeof(struct entry *));
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(i + 1);
        shuffled[i] = shuffled[other];
        shuffled[other] = new_entry();
    }
    for (size_t i = 1; i < count; i++) {
        shuffled[i]->links[2] = shuffled[(i - 1) / 2];
        shuffled[(i - 1) / 2]->links[i % 2] = shuffled[i];
    }
    tree = shuffled[0];
    free((void *)shuffled);
}

int main(int argc, char **argv) {
    size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) / 2 : 0;
    if (!count)
        return 2;
    if (strcmp(argv[1], "tree") == 0)
        build_tree(count);
    else
        build_table(count, strcmp(argv[1], "cache") == 0);
    spantrace_scan();
    return 0;
}
