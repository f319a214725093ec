// leak_clues SCENARIO: leaks whose evidence is known by construction.
#include "leak_shapes.h"

#include <dlfcn.h>
#include <locale.h>

NOINLINE static void close_file(char *buffer) {
    SPANTRACE_SCOPE("close");
    free(buffer); // FREES
}

// One upload in eight is retried, and loses 400 bytes: 50 B for each upload.
static void retries(void) {
    for (int i = 0; i < 4000; i++) {
        SPANTRACE_SCOPE("upload");
        spantrace_begin("open");
        char *buffer = keep(malloc(400));
        spantrace_end();
        spantrace_count("bytes", 400);
        if (i % 8 == 0)
            spantrace_count("retries", 1);
        else
            close_file(buffer);
    }
}

NOINLINE static char *new_label(const char *text) {
    return keep(strdup(text)); // LABEL
}

// One caller of a helper leaks 10 bytes a turn, beside another that keeps far more at start-up.
static void shared_helper(void) {
    for (int i = 0; i < 1000; i++)
        new_label("a long label that is made once, when the program starts");
    for (int i = 0; i < 2000; i++) {
        work(4);
        new_label("temporary"); // CALLER
    }
}

NOINLINE static void add_user(struct node **users) {
    push(users, malloc(sizeof **users)); // USER
    keep(strdup("name"));                // NAME
}

static void object_in_two_parts(void) {
    struct node *users = NULL;
    for (int i = 0; i < 2000; i++) {
        work(2);
        add_user(&users);
    }
}

static void unique_span_names(void) {
    SPANTRACE_SCOPE("serve");
    for (int i = 0; i < 2000; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %d", i);
        SPANTRACE_SCOPE(name);
        keep(malloc(24));
    }
}

static void hostile_name(void) {
    for (int i = 0; i < 2000; i++) {
        SPANTRACE_SCOPE("\033[2J\xff\n");
        keep(malloc(24));
    }
}

static void deep_spans(void) {
    for (int i = 0; i < 100000; i++) {
        spantrace_begin(i % 2 ? "odd" : "even");
        keep(malloc(24));
    }
}

static void short_run(void) {
    keep(malloc(5 << 20)); // LARGE
    for (int i = 0; i < 3; i++)
        keep(malloc(10));
}

static void runtime_only(void) {
    setlocale(LC_ALL, "C.UTF-8");
    printf("%d\n", localtime(&(time_t){0})->tm_year);
    CHECK(dlopen("libstdc++.so.6", RTLD_NOW));
    work(1000);
}

int main(int argc, char **argv) {
    SCENARIO(retries);
    SCENARIO(shared_helper);
    SCENARIO(object_in_two_parts);
    SCENARIO(unique_span_names);
    SCENARIO(hostile_name);
    SCENARIO(deep_spans);
    SCENARIO(short_run);
    SCENARIO(runtime_only);
    return 2;
}
