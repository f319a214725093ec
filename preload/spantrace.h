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

/* A span instance that is not tied to one thread. Without the library every task is 0, and the
 * calls ignore that value. */
typedef uint64_t spantrace_task;
/* Parents that are no task: none, and whatever is innermost on the calling thread. */
#define SPANTRACE_ROOT UINT64_C(0)
#define SPANTRACE_HERE UINT64_C(1)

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
    size_t (*call_begin_scope)(const char *);
    void (*call_end_scope)(size_t);
    spantrace_task (*call_task_open)(const char *, spantrace_task);
    void (*call_task_enter)(spantrace_task);
    void (*call_task_leave)(spantrace_task);
    void (*call_task_close)(spantrace_task);
    void (*call_task_label)(spantrace_task, const char *);
    void (*call_pause_thread)(void);
    void (*call_resume_thread)(void);
};

/* The place of a call among those, from 1. */
#define SPANTRACE_PLACE_(name)                                                                     \
    (offsetof(struct spantrace_later_calls_, call_##name) / sizeof(size_t))

#define SPANTRACE_LOOK_UP_CALL_ (-0x5350414eL)

#define SPANTRACE_INLINE_                                                                          \
    __attribute__((always_inline, artificial, no_instrument_function, unused)) static __inline__

#if defined(SPANTRACE_BUILDING_LIBRARY)
#define SPANTRACE_CALL_(name, parameters, arguments)                                               \
    __attribute__((visibility("default"))) void spantrace_##name parameters;
#define SPANTRACE_LATER_CALL_ SPANTRACE_CALL_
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
#define SPANTRACE_HAS_(later, name) ((later) && (later)->count >= SPANTRACE_PLACE_(name))
#define SPANTRACE_LATER_CALL_(name, parameters, arguments)                                         \
    SPANTRACE_INLINE_ void spantrace_##name parameters {                                           \
        const struct spantrace_later_calls_ *later = spantrace_later_;                             \
        if (SPANTRACE_HAS_(later, name)) {                                                         \
            later->call_##name arguments;                                                          \
            __asm__ __volatile__("");                                                              \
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
/* The same for the calling thread alone. */
SPANTRACE_LATER_CALL_(pause_thread, (void), ())
SPANTRACE_LATER_CALL_(resume_thread, (void), ())

/* Records which blocks point to which, so that the report can tell what is lost by now and who
 * holds the rest. All threads stand still for about a millisecond a megabyte. */
SPANTRACE_LATER_CALL_(scan, (void), ())

/* This thread works for the task between the two calls. Any thread may, many times, and several at
 * once. Spans that are open inside it at a leave go on at the next enter. */
SPANTRACE_LATER_CALL_(task_enter, (spantrace_task task), (task))
SPANTRACE_LATER_CALL_(task_leave, (spantrace_task task), (task))

/* The task has ended. Any thread may say so, once. It can still be a parent. */
SPANTRACE_LATER_CALL_(task_close, (spantrace_task task), (task))

/* Adds to the label of an open task, after a space if it has one. It need not be entered. */
SPANTRACE_LATER_CALL_(task_label, (spantrace_task task, const char *text), (task, text))

#ifdef SPANTRACE_BUILDING_LIBRARY
#pragma GCC visibility push(default)
spantrace_handle spantrace_current(void);
spantrace_task spantrace_task_open(const char *name, spantrace_task parent);
/* For bindings that have an id for each task already: the task is that key with the top bit set. */
spantrace_task spantrace_task_open_as(uint64_t key, const char *name, spantrace_task parent);
#pragma GCC visibility pop
#else
/* A new task below `parent`: a task, SPANTRACE_HERE or SPANTRACE_ROOT. It is not entered yet. */
SPANTRACE_INLINE_ spantrace_task spantrace_task_open(const char *name, spantrace_task parent) {
    const struct spantrace_later_calls_ *later = spantrace_later_;
    return SPANTRACE_HAS_(later, task_open) ? later->call_task_open(name, parent) : 0;
}

/* The innermost open span of this thread, for spantrace_enter. */
SPANTRACE_INLINE_ spantrace_handle spantrace_current(void) {
    const struct spantrace_calls_ *library = spantrace_library_;
    return library ? library->call_current() : 0;
}

/* A scope keeps its depth, by which the library notices one that ends out of order. */
SPANTRACE_INLINE_ size_t spantrace_begin_scope_(const char *name) {
    const struct spantrace_later_calls_ *later = spantrace_later_;
    if (!spantrace_library_)
        return 0;
    if (SPANTRACE_HAS_(later, end_scope))
        return later->call_begin_scope(name);
    spantrace_begin(name);
    return 0;
}

SPANTRACE_INLINE_ void spantrace_end_scope_(const size_t *depth) {
    const struct spantrace_later_calls_ *later = spantrace_later_;
    if (!spantrace_library_)
        return;
    if (SPANTRACE_HAS_(later, end_scope))
        later->call_end_scope(*depth);
    else
        spantrace_end();
    __asm__ __volatile__("");
}

#define SPANTRACE_JOIN_(prefix, number) prefix##number
#define SPANTRACE_VARIABLE_(number) SPANTRACE_JOIN_(spantrace_scope_, number)

/* A span until the end of the block, also when an exception leaves it (in C, with -fexceptions). */
#define SPANTRACE_SCOPE(name)                                                                      \
    __attribute__((cleanup(spantrace_end_scope_), unused)) const size_t SPANTRACE_VARIABLE_(       \
        __COUNTER__) = spantrace_begin_scope_(name)
#endif

#endif
