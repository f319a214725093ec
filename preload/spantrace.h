/* Marks units of work for spantrace. For C99 and C++, with GCC or Clang.
 *
 * A program that includes this needs no link flag. Without libspantrace.so each call costs one
 * branch; with -DSPANTRACE_DISABLE it costs nothing. Arguments are evaluated either way.
 *
 * Every call is safe in any thread and in signal handlers, and keeps errno. Names are compared by
 * content and copied before the call returns. Other languages call the functions of the same names
 * that the library exports.
 */
#ifndef SPANTRACE_H
#define SPANTRACE_H

#include <stddef.h>
#include <stdint.h>

/* A path in the span graph. It stays valid for ever, also in forked children. 0 is the root. */
typedef uint64_t spantrace_handle;

/* Names that end in an underscore are not for programs to use. */
struct spantrace_calls_ {
    void (*call_begin)(const char *);
    void (*call_end)(void);
    void (*call_label)(const char *);
    void (*call_count)(const char *, int64_t);
    void (*call_mark)(const char *);
    spantrace_handle (*call_current)(void);
    void (*call_enter)(spantrace_handle);
    void (*call_exit)(void);
    void (*call_pool_alloc)(const char *, const void *, size_t);
    void (*call_pool_free)(const char *, const void *);
    void (*call_pause)(void);
    void (*call_resume)(void);
};

/* What the first release lacks. Each library has as many of these as `count` says. */
struct spantrace_later_calls_ {
    size_t count;
    void (*call_scan)(void);
};

#define SPANTRACE_LOOK_UP_CALL_ (-0x5350414eL)

#define SPANTRACE_INLINE_                                                                          \
    __attribute__((always_inline, artificial, no_instrument_function, unused)) static __inline__

#if defined(SPANTRACE_BUILDING_LIBRARY)
#define SPANTRACE_CALL_(name, parameters, arguments)                                               \
    __attribute__((visibility("default"))) void spantrace_##name parameters;
#else

#if defined(SPANTRACE_DISABLE)
#define spantrace_library_ ((const struct spantrace_calls_ *)0)
#define spantrace_later_ ((const struct spantrace_later_calls_ *)0)
#else
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif
extern const struct spantrace_calls_ spantrace_calls __attribute__((weak, visibility("default")));
extern const struct spantrace_later_calls_ spantrace_later_calls
    __attribute__((weak, visibility("default")));
static void *spantrace_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));
static long spantrace_syscall_(long, ...) __attribute__((weakref("syscall")));
#ifdef __cplusplus
}
#endif

static const struct spantrace_calls_ *spantrace_library_ = &spantrace_calls;
static const struct spantrace_later_calls_ *spantrace_later_ = &spantrace_later_calls;

/* Before glibc 2.34 only programs that are linked with -ldl have dlsym. The library also answers a
 * system call that does not exist. */
__attribute__((no_instrument_function)) static const void *spantrace_look_up_(const char *name) {
    void *(*volatile look_up)(void *, const char *) = spantrace_dlsym_;
    long (*volatile call)(long, ...) = spantrace_syscall_;
    const void *found = NULL;
    if (look_up)
        return look_up(NULL, name);
    if (call)
        call(SPANTRACE_LOOK_UP_CALL_, name, &found);
    return found;
}

/* In an executable, some linkers settle a weak reference as null for good. The library has set its
 * variable by now, and this runs before the program's own constructors. */
__attribute__((constructor(101), no_instrument_function)) static void spantrace_find_(void) {
    if (spantrace_library_ || !getenv("SPANTRACE_SESSION"))
        return;
    spantrace_library_ = (const struct spantrace_calls_ *)spantrace_look_up_("spantrace_calls");
    spantrace_later_ =
        (const struct spantrace_later_calls_ *)spantrace_look_up_("spantrace_later_calls");
}
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists */
#define SPANTRACE_CALL_(name, parameters, arguments)                                               \
    SPANTRACE_INLINE_ void spantrace_##name parameters {                                           \
        const struct spantrace_calls_ *library = spantrace_library_;                               \
        if (library) {                                                                             \
            library->call_##name arguments;                                                        \
            __asm__ __volatile__(""); /* no tail call, which would hide the caller from stacks */  \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

/* Open and close a span on this thread. */
SPANTRACE_CALL_(begin, (const char *name), (name))
SPANTRACE_CALL_(end, (void), ())

/* Detail for the innermost open instance alone, such as a URL. Never used for grouping. */
SPANTRACE_CALL_(label, (const char *text), (text))

/* Adds to a named counter of the innermost open span. */
SPANTRACE_CALL_(count, (const char *name, int64_t delta), (name, delta))

/* A named instant, usable wherever a view takes a time. */
SPANTRACE_CALL_(mark, (const char *name), (name))

/* What this thread does between the two calls belongs to the handle's span. */
SPANTRACE_CALL_(enter, (spantrace_handle handle), (handle))
SPANTRACE_CALL_(exit, (void), ())

/* Blocks of the program's own allocator, kept apart from the heap under the pool's name. Report an
 * allocation after making it, and a free before making it. */
SPANTRACE_CALL_(pool_alloc, (const char *pool, const void *ptr, size_t size), (pool, ptr, size))
SPANTRACE_CALL_(pool_free, (const char *pool, const void *ptr), (pool, ptr))

/* Stop and restart the recording of new allocations in the whole process. Pauses nest. */
SPANTRACE_CALL_(pause, (void), ())
SPANTRACE_CALL_(resume, (void), ())

#ifdef SPANTRACE_BUILDING_LIBRARY
__attribute__((visibility("default"))) spantrace_handle spantrace_current(void);
__attribute__((visibility("default"))) void spantrace_scan(void);
#else
/* Records which blocks point to which, so that the report can tell what is lost by now and who
 * holds the rest. All threads stand still for about a millisecond a megabyte. */
SPANTRACE_INLINE_ void spantrace_scan(void) {
    const struct spantrace_later_calls_ *later = spantrace_later_;
    if (later) {
        later->call_scan();
        __asm__ __volatile__("");
    }
}

/* The innermost open span of this thread, for spantrace_enter. */
SPANTRACE_INLINE_ spantrace_handle spantrace_current(void) {
    const struct spantrace_calls_ *library = spantrace_library_;
    return library ? library->call_current() : 0;
}

SPANTRACE_INLINE_ void spantrace_leave_scope_(const char *scope) {
    (void)scope;
    spantrace_end();
}

#define SPANTRACE_JOIN_(prefix, number) prefix##number
#define SPANTRACE_VARIABLE_(number) SPANTRACE_JOIN_(spantrace_scope_, number)

/* A span until the end of the block, also when an exception leaves it (in C, with -fexceptions). */
#define SPANTRACE_SCOPE(name)                                                                      \
    __attribute__((cleanup(spantrace_leave_scope_), unused)) const char SPANTRACE_VARIABLE_(       \
        __COUNTER__) = (spantrace_begin(name), '\0')
#endif

#endif
