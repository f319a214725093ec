// Two ranges of NVTX, or with -DITT two overlapped tasks. The first lasts 3 ms. The second starts
// within it, lasts 6 ms, and ends on another thread.
#include "../testing.h"

#ifdef ITT
#include <ittnotify.h>

static uint64_t start(const char *name) {
    __itt_task_begin_overlapped(__itt_domain_create("test"), __itt_id_make(NULL, name[0]),
                                __itt_null, __itt_string_handle_create(name));
    return (uint64_t)name[0];
}

static void *end(void *range) {
    __itt_task_end_overlapped(__itt_domain_create("test"), __itt_id_make(NULL, *(uint64_t *)range));
    return NULL;
}
#else
#include <nvtx3/nvToolsExt.h>

static uint64_t start(const char *name) {
    return nvtxRangeStartA(name);
}

static void *end(void *range) {
    nvtxRangeEnd(*(uint64_t *)range);
    return NULL;
}
#endif

int main(void) {
    uint64_t first = start("first");
    usleep(1000);
    uint64_t second = start("second");
    usleep(2000);
    end(&first);
    usleep(4000);
    join_thread(start_thread(end, &second));
    return 0;
}
