// `repeated_events KIND N` makes N events of one kind, and keeps nothing of them.
#include "testing.h"

#include <sys/mman.h>
#include <sys/prctl.h>

static long count;

static const char *numbered(long number) {
    static char text[32];
    snprintf(text, sizeof text, "n%ld", number);
    return text;
}

static void marks(void) {
    for (long i = 0; i < count; i++) {
        spantrace_mark("tick");
        if (i == count - 2)
            churn("late", 1, 100);
    }
}

static void distinct_marks(void) {
    for (long i = 0; i < count; i++) {
        spantrace_mark(numbered(i));
        if (i == count - 2)
            churn("late", 1, 100);
    }
}

static void labels(void) {
    for (long i = 0; i < count; i++) {
        SPANTRACE_SCOPE("request");
        spantrace_label(numbered(i));
        spantrace_count("rows", i);
    }
}

static void handles(void) {
    for (long i = 0; i < count; i++) {
        spantrace_begin("request");
        spantrace_handle handle = spantrace_current();
        spantrace_end();
        spantrace_enter(handle);
        spantrace_exit();
    }
}

static void thread_names(void) {
    for (long i = 0; i < count; i++) {
        CHECK(prctl(PR_SET_NAME, numbered(i)) == 0);
        free(keep(malloc(1)));
    }
}

static void mappings(void) {
    for (long i = 0; i < count; i++)
        CHECK(munmap(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                     4096) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    count = strtol(argv[2], NULL, 10);
    SCENARIO(marks);
    SCENARIO(distinct_marks);
    SCENARIO(labels);
    SCENARIO(handles);
    SCENARIO(thread_names);
    SCENARIO(mappings);
    return 2;
}
