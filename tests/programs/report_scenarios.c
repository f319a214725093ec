// report_scenarios SCENARIO [COUNT]: runs for the report's tests.
#include "testing.h"

#include <signal.h>
#include <sys/mman.h>

static void *volatile kept;

NOINLINE static void *parse_input(void) {
    SPANTRACE_SCOPE("parse");
    spantrace_count("tokens", 7);
    return malloc(1000);
}

NOINLINE static void store_result(void) {
    SPANTRACE_SCOPE("store");
    for (int i = 0; i < 4; i++)
        kept = malloc(750);
}

static void *background(void *unused) {
    SPANTRACE_SCOPE("background");
    usleep(5000);
    return unused;
}

// Each job allocates 1,000 bytes in parse, which it frees, and 3,000 in store, which stay.
static void jobs(int count) {
    for (int job = 0; job < count; job++) {
        SPANTRACE_SCOPE("job");
        spantrace_label(job ? "later job" : "first job");
        void *parsed = parse_input();
        store_result();
        usleep(2000);
        free(parsed);
    }
    spantrace_mark("jobs done");
    spantrace_begin(count % 2 ? "odd ending" : "even ending");
    usleep(2000);
    spantrace_end();
    join_thread(start_thread(background, NULL));
}

static void hostile(int count) {
    static const char name[] = "</script><img src=x onerror=alert(1)><!--\"'&amp;";
    for (int i = 0; i < count; i++) {
        SPANTRACE_SCOPE(name);
        spantrace_label(name);
        spantrace_count(name, INT64_C(9007199254740993) * (i == 0));
        spantrace_mark(name);
        kept = malloc(1000);
        SPANTRACE_SCOPE("bad\xff\n\x1b[31m");
    }
}

// Child N keeps N megabytes.
static void family(int count) {
    for (int child = 1; child <= count; child++) {
        if (fork() == 0) {
            spantrace_begin("child");
            kept = malloc(child * 1000000UL);
            spantrace_end();
            exit(0);
        }
        wait(NULL);
    }
}

// The same inside a span of the parent, and the more a child keeps, the fewer events it has.
static void quiet_giants(int count) {
    SPANTRACE_SCOPE("parent");
    for (int child = 1; child <= count; child++) {
        if (fork() == 0) {
            spantrace_begin("child");
            for (int i = 0; i < 100 * (count - child); i++)
                free(kept = malloc(10));
            kept = malloc(child * 1000000UL);
            exit(0);
        }
        wait(NULL);
    }
}

static void one_slow_span(int count) {
    for (int i = 0; i < count; i++) {
        SPANTRACE_SCOPE("step");
        if (i != count / 2)
            continue;
        spantrace_label("slow");
        for (int block = 0; block < 3; block++)
            free(kept = malloc(10));
    }
}

// Each span allocates 10 bytes.
static void spans(int count, int distinct_names) {
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "span %d", i % distinct_names);
        SPANTRACE_SCOPE(name);
        free(malloc(10));
    }
}

// Request N is labelled "id N", and allocates N % 100 + 1 bytes.
static void *requests(void *range) {
    for (int i = ((int *)range)[0]; i < ((int *)range)[1]; i++) {
        char label[32];
        snprintf(label, sizeof label, "id %d", i);
        SPANTRACE_SCOPE("request");
        spantrace_label(label);
        free(kept = malloc(i % 100 + 1));
    }
    return NULL;
}

// 16 threads, one after the other, inside a span that never ends.
static void labelled(int count) {
    spantrace_begin("serving");
    for (int thread = 0; thread < 16; thread++) {
        int range[] = {thread * count / 16, (thread + 1) * count / 16};
        join_thread(start_thread(requests, range));
    }
}

NOINLINE static void descend(int depth) { // NOLINT(misc-no-recursion)
    if (depth)
        descend(depth - 1);
    else
        kept = malloc(1000);
    kept = NULL;
}

NOINLINE static void often(void) {
    descend(40);
    kept = NULL;
}

NOINLINE static void seldom(void) {
    descend(40);
    kept = NULL;
}

// It loses three blocks through often() for each one through seldom(), and keeps mapping pages.
static void callers(int count) {
    for (int i = 0; i < count; i++) {
        (i % 4 ? often : seldom)();
        kept = mmap(NULL, 65536, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
}

// For each byte of its input it keeps a megabyte.
static void on_demand(void) {
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) {
        SPANTRACE_SCOPE("demand");
        kept = malloc(1000000);
    }
}

// Of 300 spans that allocate, the smallest is the only one that depends on the argument.
static void one_grows(int more_bytes) {
    for (int i = 0; i < 300; i++) {
        char name[32];
        snprintf(name, sizeof name, "span %d", i);
        SPANTRACE_SCOPE(name);
        free(kept = malloc(i == 123 ? 100 + more_bytes : 1000));
    }
}

// Outside its one small span it fills a block, frees it, and sleeps for a second.
static void sleeper(size_t size_bytes) {
    spantrace_begin("start");
    free(kept = malloc(10));
    spantrace_end();
    char *block = kept = memset(malloc(size_bytes), 1, size_bytes);
    usleep(50000);
    free(kept = malloc(10));
    free(block);
    usleep(1000000);
    free(kept = malloc(10));
}

static void nested(int count) {
    for (int i = 0; i < count; i++)
        spantrace_begin(i % 2 ? "inner" : "outer");
    kept = malloc(10);
    for (int i = 0; i < count; i++)
        spantrace_end();
}

int main(int argc, char **argv) {
    const char *scenario = argc > 1 ? argv[1] : "";
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (strcmp(scenario, "jobs") == 0)
        jobs(count);
    else if (strcmp(scenario, "hostile") == 0)
        hostile(count);
    else if (strcmp(scenario, "family") == 0)
        family(count);
    else if (strcmp(scenario, "quiet-giants") == 0)
        quiet_giants(count);
    else if (strcmp(scenario, "one-slow-span") == 0)
        one_slow_span(count);
    else if (strcmp(scenario, "names") == 0)
        spans(count, count);
    else if (strcmp(scenario, "spans") == 0)
        spans(count, 2);
    else if (strcmp(scenario, "labelled") == 0)
        labelled(count);
    else if (strcmp(scenario, "callers") == 0)
        callers(count);
    else if (strcmp(scenario, "on-demand") == 0)
        on_demand();
    else if (strcmp(scenario, "one-grows") == 0)
        one_grows(count);
    else if (strcmp(scenario, "sleeper") == 0)
        sleeper(count);
    else if (strcmp(scenario, "nested") == 0)
        nested(count);
    else if (strcmp(scenario, "killed") == 0)
        raise(SIGKILL);
}
