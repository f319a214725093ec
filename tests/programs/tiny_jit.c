// Allocates through code that it generates, and names that code in a perf map as a runtime does.
#include "testing.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { SLOT_BYTES = 64, SLOT_COUNT = 1024 };

// Each calls its argument, by "\xff\xd7". A nop after the call hides how the function returns.
#define FRAMED "\x55\x48\x89\xe5\x6a\x01\x6a\x01\xff\xd7\x90\xc9\xc3"
#define FRAMELESS "\x6a\x01\xff\xd7\x90\x59\xc3"
#define TRAMPOLINE "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3"
#define OWN_RBP "\x55\x48\x89\xf5\xff\xd7\x90\x5d\xc3" // rbp is its second argument

typedef void generated(void (*callee)(void), uintptr_t rbp);

static char *slots;
static __thread char map_path[32];
static __thread size_t wanted_bytes;

static const char *own_map(void) {
    sprintf(map_path, "/tmp/perf-%d.map", getpid());
    return map_path;
}

static void write_line(const char *path, int flags, int slot, const char *name) {
    int map = open(path, O_WRONLY | O_CREAT | flags, 0644);
    char line[256];
    int length = sprintf(line, "0x%016lx %x %s\n", (uintptr_t)slots + (size_t)slot * SLOT_BYTES,
                         SLOT_BYTES, name);
    CHECK(write(map, line, length) == length && close(map) == 0);
}

static void compile(int slot, const char *code, const char *name) {
    memcpy(slots + (size_t)slot * SLOT_BYTES, code, strlen(code) + 1);
    if (name)
        write_line(own_map(), O_APPEND, slot, name);
}

NOINLINE static void allocate(void) {
    keep(malloc(wanted_bytes));
}

NOINLINE static void enter(int slot, size_t size_bytes, uintptr_t rbp) {
    wanted_bytes = size_bytes;
    ((generated *)(slots + (size_t)slot * SLOT_BYTES))(allocate, rbp);
    keep(NULL);
}

static void shapes(void) {
    compile(0, FRAMED, "framed");
    compile(1, TRAMPOLINE, "trampoline");
    compile(2, FRAMELESS, "frameless");
    for (int i = 0; i < 300; i++)
        enter(i % 3, 1001 + i % 3, 0);
}

static void wild_pointers(void) {
    char *unmapped = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    uintptr_t values[] = {0, 8, -8, (uintptr_t)unmapped, frame, frame + 1, frame + (1 << 19)};
    for (int i = 0; i < 7; i++) {
        compile(i, OWN_RBP, "wild");
        enter(i, 1001, values[i]);
    }
}

static void replace(int flags) {
    static const char *const names[] = {"first", "second", "first", "the last"};
    compile(0, FRAMED, NULL);
    for (int i = 0; i < 40; i++) {
        if (i % 10 == 0) {
            write_line(own_map(), flags, 0, names[i / 10]);
            usleep(5000); // as compiling takes time and memory
            free(keep(malloc(1)));
        }
        enter(0, 1001 + i / 10, 0);
    }
}

static void replaced(void) {
    replace(O_APPEND);
}

static void rewritten(void) {
    replace(O_TRUNC);
}

static void named_at_exit(void) {
    compile(0, FRAMED, NULL);
    enter(0, 1001, 0);
    write_line(own_map(), O_APPEND, 0, "first");
}

// Afterwards both processes put code of their own at one address.
static void forked(void) {
    compile(0, FRAMED, "first");
    pid_t child = fork();
    compile(1, FRAMED, child ? "second" : "third");
    enter(1, child ? 1002 : 1003, 0);
    if (!child) {
        enter(0, 1001, 0);
        exit(0);
    }
    expect_success(child);
}

static void killed(void) {
    compile(0, FRAMED, "first");
    enter(0, 1001, 0);
    raise(SIGKILL);
}

static void *compile_and_run(void *first_slot) {
    for (int slot = (int)(intptr_t)first_slot; slot < SLOT_COUNT; slot += 4) {
        char name[32];
        sprintf(name, "function_%d", slot);
        compile(slot, FRAMED, name);
        enter(slot, 1000 + slot, 0);
    }
    return NULL;
}

static void threads(void) {
    pthread_t all[4];
    for (intptr_t i = 0; i < 4; i++)
        all[i] = start_thread(compile_and_run, (void *)i);
    for (int i = 0; i < 4; i++)
        join_thread(all[i]);
}

static void junk(void) {
    FILE *map = fopen(own_map(), "w");
    CHECK(map);
    fprintf(map, "password=secret\n0 ffffffffffffffff all\n%0100000d\n", 0);
    fclose(map);
    compile(0, FRAMED, "first");
    enter(0, 1001, 0);
}

// Needs a folder in /tmp for the hard link.
static void untrusted(const char *how) {
    compile(0, FRAMED, NULL);
    bool is_link = strstr(how, "link");
    if (strcmp(how, "fifo") == 0)
        CHECK(mkfifo(own_map(), 0644) == 0);
    else
        write_line(is_link ? "target" : own_map(), O_TRUNC, 0, "first");
    if (strcmp(how, "hardlink") == 0 && link("target", own_map()) != 0)
        exit(STATUS_UNSUPPORTED);
    char target[4096];
    CHECK(strcmp(how, "symlink") != 0 || symlink(realpath("target", target), own_map()) == 0);
    CHECK(strcmp(how, "writable") != 0 || chmod(own_map(), 0666) == 0);
    CHECK(strcmp(how, "huge") != 0 || truncate(own_map(), 1 << 28) == 0);
    CHECK(strcmp(how, "old") != 0 ||
          utimensat(AT_FDCWD, own_map(), (struct timespec[]){{1, 0}, {1, 0}}, 0) == 0);
    if (strcmp(how, "foreign") == 0 && chown(own_map(), 54321, -1) != 0)
        exit(STATUS_UNSUPPORTED);
    enter(0, 1001, 0);
}

int main(int argc, char **argv) {
#ifndef __x86_64__
    return STATUS_UNSUPPORTED;
#endif
    slots = mmap(NULL, (size_t)SLOT_BYTES * SLOT_COUNT, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        return STATUS_UNSUPPORTED;
    unlink(own_map());
    SCENARIO(shapes);
    SCENARIO(wild_pointers);
    SCENARIO(replaced);
    SCENARIO(rewritten);
    SCENARIO(named_at_exit);
    SCENARIO(forked);
    SCENARIO(killed);
    SCENARIO(threads);
    SCENARIO(junk);
    CHECK(argc > 1);
    untrusted(argv[1]);
}
