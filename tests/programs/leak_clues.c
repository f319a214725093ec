// leak_clues SCENARIO: leaks whose evidence is known by construction.
#include "leak_shapes.h"

#include <dlfcn.h>
#include <iconv.h>
#include <locale.h>
#include <stdbool.h>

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
        hold(new_label("a long label that is made once, when the program starts"));
    for (int i = 0; i < 2000; i++) {
        work(4);
        new_label("temporary"); // CALLER
    }
}

struct user {
    char *name;
    char details[56];
};

NOINLINE static void add_user(void) {
    struct user *user = keep(calloc(1, sizeof *user)); // USER
    user->name = strdup("name");                       // NAME
    keep(user);
}

static void object_in_two_parts(void) {
    for (int i = 0; i < 2000; i++) {
        work(2);
        add_user();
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
    hold(malloc(5 << 20)); // LARGE
    for (int i = 0; i < 3; i++)
        hold(malloc(10));
}

static void short_growth(void) {
    for (int i = 0; i < 12; i++)
        hold(malloc(1 << 20)); // SHORT
}

// Amid twenty lines that each lose a little, again and again.
static void large_table_among_small_losses(void) {
    for (int i = 0; i < 1000; i++)
        hold(malloc(4000)); // TABLE
    for (int i = 0; i < 20000; i++) {
        char name[32];
        snprintf(name, sizeof name, "job %d", i % 20);
        SPANTRACE_SCOPE(name);
        work(2);
        keep(calloc(1, 8));
    }
}

static void once_and_again(void) {
    keep(calloc(1, 1 << 20)); // ONCE
    for (int i = 0; i < 3; i++) {
        work(1000);
        keep(calloc(1, 10)); // AGAIN
    }
    work(1000);
}

// One line makes 64 blocks that stay in use, and 100 that are lost.
static void lost_beside_held(void) {
    for (int i = 0; i < 2000; i++) {
        work(2);
        void *block = keep(calloc(1, 100)); // BOTH
        if (i < 64)
            hold(block);
        else if (i % 19 != 0 || i >= 1976)
            free(block);
    }
}

// Each buffer is resized three times, and one in four is then lost.
static void resized(void) {
    for (int i = 0; i < 2000; i++) {
        char *buffer = NULL;
        for (size_t size = 16; size <= 128; size *= 2)
            buffer = memset(keep(realloc(buffer, size)), 0, size);
        if (i % 4)
            free(buffer); // RELEASES
    }
}

static void runtime_only(void) {
    setlocale(LC_ALL, "C.UTF-8");
    printf("%d\n", localtime(&(time_t){0})->tm_year);
    CHECK(dlopen("libstdc++.so.6", RTLD_NOW));
    work(1000);
}

static void unclosed_converter(void) {
    CHECK(iconv_open("UTF-16", "UTF-8") != (iconv_t)-1); // CONVERTER
    work(1000);
}

// Gathers 256 KiB, after four workers have each held 1 MiB.
static void gather_after_workers(bool overlap) {
    int gate[2], ready[2];
    char byte = 0;
    CHECK(pipe(gate) == 0 && pipe(ready) == 0);
    pid_t workers[4];
    for (int i = 0; i < 4; i++) {
        if (!(workers[i] = fork())) {
            hold(malloc(1 << 20));
            close(gate[1]);
            CHECK(write(ready[1], &byte, 1) == 1);
            exit(overlap ? (int)read(gate[0], &byte, 1) : 0);
        }
        CHECK(read(ready[0], &byte, 1) == 1);
        if (!overlap)
            expect_success(workers[i]);
    }
    close(gate[1]);
    for (int i = 0; overlap && i < 4; i++)
        expect_success(workers[i]);
    for (int i = 0; i < 1024; i++)
        hold(malloc(256)); // GATHERS
}

static void workers_at_once(void) {
    gather_after_workers(true);
}

static void workers_in_turn(void) {
    gather_after_workers(false);
}

int main(int argc, char **argv) {
    SCENARIO(retries);
    SCENARIO(shared_helper);
    SCENARIO(object_in_two_parts);
    SCENARIO(unique_span_names);
    SCENARIO(hostile_name);
    SCENARIO(deep_spans);
    SCENARIO(short_run);
    SCENARIO(short_growth);
    SCENARIO(large_table_among_small_losses);
    SCENARIO(once_and_again);
    SCENARIO(lost_beside_held);
    SCENARIO(resized);
    SCENARIO(runtime_only);
    SCENARIO(unclosed_converter);
    SCENARIO(workers_at_once);
    SCENARIO(workers_in_turn);
    return 2;
}
