// Each site keeps blocks of a size of its own, so a test can tell who was blamed for them.
#include "testing.h"

#include <dlfcn.h>
#include <zlib.h>

// No name tells that these three are wrappers.
static NOINLINE void *obtain(size_t size) {
    return keep(malloc(size));
}

// It has one caller.
static NOINLINE void *obtain_pair(size_t size) {
    return keep(obtain(2 * size));
}

static NOINLINE char *obtain_text(size_t length) {
    return keep(obtain(length + 1));
}

// It has as many callers, but chooses the size itself.
static NOINLINE void *new_node(void) {
    return keep(obtain(7000));
}

static NOINLINE void add_user(size_t size) {
    keep(obtain(400));
    keep(obtain_pair(size));
    keep(new_node());
}

static NOINLINE void add_group(void) {
    keep(obtain_text(1999));
    keep(new_node());
}

static NOINLINE void add_role(void) {
    keep(obtain_text(2999));
    keep(new_node());
}

static void wrappers(void) {
    add_user(30);
    add_user(70);
    add_group();
    add_role();
}

static NOINLINE void start_deflating(void) {
    static z_stream stream;
    CHECK(deflateInit(&stream, 6) == Z_OK);
}

// As in PostgreSQL, only the wrapper is exported.
static NOINLINE void *extend_context(size_t size) {
    return keep(malloc(size));
}

NOINLINE void *palloc0(size_t size) {
    return keep(extend_context(size));
}

NOINLINE void *host_new_row(void) {
    return keep(palloc0(6000));
}

NOINLINE void dispatch(const char *plugin, const char *command) {
    void (*function)(void) = dlsym(dlopen(plugin, RTLD_NOW), command);
    CHECK(function);
    function();
    keep(host_new_row());
}

int main(int argc, char **argv) {
    SCENARIO(wrappers);
    SCENARIO(start_deflating);
    CHECK(argc == 3);
    dispatch(argv[1], argv[2]);
    return 0;
}
