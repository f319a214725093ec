// `repeated_events KIND N` makes N events of one kind, and keeps nothing of them.
#include "testing.h"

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

static void blocks(void) {
    churn("blocks", count, 1000);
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

int main(int argc, char **argv) {
    CHECK(argc == 3);
    count = strtol(argv[2], NULL, 10);
    SCENARIO(marks);
    SCENARIO(distinct_marks);
    SCENARIO(blocks);
    SCENARIO(labels);
    SCENARIO(handles);
    return 2;
}
