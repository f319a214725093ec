// The library that loader_host.c loads. OWNER names the function that allocates.
#include <stdlib.h>

#ifndef OWNER
#define OWNER plugin_block
#endif

static __thread void *volatile blocks[4096]; // too large for the loader's spare static space

__attribute__((noinline)) void *OWNER(size_t size) {
    blocks[0] = malloc(size);
    return blocks[0];
}

void *plugin_allocate(size_t size) {
    blocks[1] = OWNER(size);
    return blocks[1];
}

void plugin_free(void *block) {
    free(block);
}

__attribute__((constructor)) static void allocate_under_the_loader_lock(void) {
    blocks[2] = malloc(1);
    free(blocks[2]);
}
