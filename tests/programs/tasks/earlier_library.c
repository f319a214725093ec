// The tables of a library from before tasks, which prints each begin and end. With -DHAS_SCANS it
// has the second table too.
#define SPANTRACE_BUILDING_LIBRARY
#include <spantrace.h>
#include <stdio.h>

static void begin(const char *name) {
    printf("(%s", name);
}

static void end(void) {
    printf(")");
}

static void ignore(void) {}

static spantrace_handle current(void) {
    return 0;
}

// The types differ, but such a callee reads no argument.
void *const spantrace_calls[] = {begin,  end,    ignore, ignore, ignore, current,
                                 ignore, ignore, ignore, ignore, ignore, ignore};

#ifdef HAS_SCANS
void *const spantrace_later_calls[32] = {(void *)1, ignore}; // a call past these would crash
#endif
