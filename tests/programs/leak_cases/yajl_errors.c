// yajl_errors ROUNDS: gives yajl a document that ends inside a string.
#include <stdlib.h>

// From yajl/yajl_tree.h, so that this file can be linted without it.
void *yajl_tree_parse(const char *input, char *error, size_t error_size);

int main(int argc, char **argv) {
    char error[200];
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--)
        if (yajl_tree_parse("{\"name\": \"unfinished", error, sizeof error))
            return 1;
    return 0;
}
