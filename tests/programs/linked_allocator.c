// Calls an allocator that is linked in, whose names begin with PREFIX. In the span "work" it churns
// 1,000 blocks of 100 bytes, grows one from 64 to 4,000 bytes, and loses ten of 300.
#include "testing.h"

#define JOIN_(prefix, name) prefix##name
#define JOIN(prefix, name) JOIN_(prefix, name)
#ifndef PREFIX
#define PREFIX
#endif

void *JOIN(PREFIX, malloc)(size_t size);
void *JOIN(PREFIX, realloc)(void *block, size_t size);
void JOIN(PREFIX, free)(void *block);

static NOINLINE void lose_blocks(void) {
    for (int i = 0; i < 10; i++)
        memset(keep(JOIN(PREFIX, malloc)(300)), 0, 300);
}

static void *work(void *unused) {
    SPANTRACE_SCOPE("work");
    for (int i = 0; i < 1000; i++)
        JOIN(PREFIX, free)(keep(JOIN(PREFIX, malloc)(100)));
    JOIN(PREFIX, free)(JOIN(PREFIX, realloc)(JOIN(PREFIX, malloc)(64), 4000));
    lose_blocks();
    return unused;
}

int main(void) {
    join_thread(start_thread(work, NULL));
    FILE *file = fopen("/dev/null", "r"); // the C library allocates too
    return fclose(file);
}
