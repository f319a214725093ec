// A function for PostgreSQL 15 that keeps 20,000 bytes in the longest-lived context on each call.
// The declarations are those of postgres.h and fmgr.h, so that this file needs no headers.
#include <stddef.h>

extern void *CurrentMemoryContext, *TopMemoryContext;
void *palloc(size_t size);

const void *Pg_magic_func(void) {
    static const struct {
        int length, version, most_arguments, most_index_keys, name_length, passes_doubles;
        char abi[32];
    } magic = {sizeof magic, 1500, 100, 32, 64, 1, "PostgreSQL"};
    return &magic;
}

const int *pg_finfo_remember(void) {
    static const int calling_convention = 1;
    return &calling_convention;
}

size_t remember(void) {
    void *outer = CurrentMemoryContext;
    CurrentMemoryContext = TopMemoryContext;
    char *note = palloc(20000);
    note[0] = 1;
    CurrentMemoryContext = outer;
    return 1;
}
