// Programs for the views, with sizes that tell every allocation apart.
#include "testing.h"

#include <signal.h>

static NOINLINE void *xmalloc(size_t size) {
    return keep(malloc(size));
}

static NOINLINE void *make_buffer(void) {
    return keep(xmalloc(70000)); // line: buffer
}

static inline __attribute__((always_inline)) void *inlined_helper(void) {
    return keep(malloc(300)); // line: inlined
}

static NOINLINE void two_lines(void) {
    keep(malloc(1000)); // line: first
    keep(malloc(20));   // line: second
    keep(inlined_helper());
}

static NOINLINE void scratch(void) {
    for (int i = 0; i < 50; i++)
        free(keep(malloc(8)));
}

static NOINLINE void descend(int levels) {
    if (levels)
        descend(levels - 1);
    keep(malloc(5));
}

static NOINLINE void *after_peak(void) {
    return keep(malloc(60000));
}

// The peak is two_lines (1,320), descend (20) and make_buffer (70,000).
static NOINLINE void calls(void) {
    two_lines();
    descend(3);
    free(make_buffer());
    scratch();
    keep(after_peak());
}

// Each request keeps 100 bytes in parse > token and 7 in itself; load keeps 1,000 in parse.
static NOINLINE void requests(void) {
    for (int i = 0; i < 3; i++) {
        char label[16];
        snprintf(label, sizeof label, "/users/%d", i);
        spantrace_begin("request");
        spantrace_label(label);
        keep(malloc(7));
        spantrace_begin("parse");
        spantrace_count("rows", 10 + i);
        spantrace_begin("token");
        keep(malloc(100));
        spantrace_end();
        spantrace_end();
        if (i == 1)
            spantrace_mark("middle");
        churn("render", 2, 4000);
        spantrace_end();
    }
    spantrace_begin("load");
    spantrace_begin("parse");
    spantrace_count("rows", -3);
    keep(malloc(1000));
    spantrace_end();
    spantrace_end();
}

// a > b > a: each level keeps a tenth of the one above.
static void mutual(void) {
    const char *names[] = {"a", "b", "a"};
    for (size_t level = 0, size = 100; level < 3; level++, size /= 10) {
        spantrace_begin(names[level]);
        keep(malloc(size));
    }
    for (int level = 0; level < 3; level++)
        spantrace_end();
}

static void deep(void) {
    for (int level = 0; level < 100000; level++)
        spantrace_begin(level % 2 ? "odd" : "even");
    keep(malloc(9));
    for (int level = 0; level < 100000; level++)
        spantrace_end();
}

static void hostile(void) {
    const char *name = "\033[31mred\n\xff\xc2\x9b\"</b>";
    spantrace_begin(name);
    spantrace_label(name);
    spantrace_count(name, 1);
    churn("日本語の長い名前日本語の長い名前日本語の長い名前日本語の長い名前日本語", 1, 1);
    churn("map<int, vector<int> > > x", 1, 2);
    spantrace_end();
}

static void killed(void) {
    spantrace_begin("doomed");
    keep(malloc(11));
    raise(SIGKILL);
}

// The child frees the parent's 5,000 bytes, holds 300 of its own, and exits with 3.
static void forks(void) {
    spantrace_begin("setup");
    void *inherited = keep(malloc(5000));
    spantrace_end();
    pid_t child = fork();
    if (child == 0) {
        free(inherited);
        keep(malloc(300));
        exit(3);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}

static void many(void) {
    churn("many", 100000, 1000);
}

int main(int argc, char **argv) {
    SCENARIO(calls);
    SCENARIO(requests);
    SCENARIO(mutual);
    SCENARIO(deep);
    SCENARIO(hostile);
    SCENARIO(killed);
    SCENARIO(forks);
    SCENARIO(many);
    return 2;
}
