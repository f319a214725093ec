/* Marks units of work for spantrace. For C99 and C++, with GCC or Clang.
 *
 * A program that includes this needs no link flag. Without libspantrace.so each call costs one
 * branch; with -DSPANTRACE_DISABLE it costs nothing. Arguments are evaluated either way.
 *
 * Every call is thread-safe and keeps errno. Names are compared by content and copied before the
 * call returns. Other languages call the functions of the same names that the library exports.
 */
#ifndef SPANTRACE_H
#define SPANTRACE_H

#include <stddef.h>
#include <stdint.h>

/* A path in the span graph. It stays valid for ever, also in forked children. 0 is the root. */
typedef uint64_t spantrace_handle;

#ifdef SPANTRACE_BUILDING_LIBRARY
#define SPANTRACE_CALL_(name, parameters, arguments)                                               \
    __attribute__((visibility("default"))) void spantrace_##name parameters;
__attribute__((visibility("default"))) spantrace_handle spantrace_current(void);
#else

/* The address of an exported function, or null without the library. It is read from the global
 * offset table by hand: in a program that is not position-independent, the linker would settle an
 * ordinary weak reference as null for good. */
#if defined(SPANTRACE_DISABLE)
#define SPANTRACE_FIND_(pointer, name) (pointer) = 0
#elif defined(__x86_64__)
#define SPANTRACE_FIND_(pointer, name)                                                             \
    __asm__(".weak " name "\n\t{movq " name "@GOTPCREL(%%rip), %0|"                                \
            "mov %0, QWORD PTR [rip + " name "@GOTPCREL]}"                                         \
            : "=r"(pointer))
#elif defined(__aarch64__)
#define SPANTRACE_FIND_(pointer, name)                                                             \
    __asm__(".weak " name "\n\tadrp %0, :got:" name "\n\tldr %0, [%0, :got_lo12:" name "]"         \
            : "=r"(pointer))
#else
#error "spantrace supports x86-64 and AArch64; define SPANTRACE_DISABLE on other machines"
#endif

/* The assembler name keeps the wrapper from hiding the exported function. */
#define SPANTRACE_WRAPPER_(result, name, parameters)                                               \
    static __inline__ result spantrace_##name parameters __asm__("spantrace_inline_" #name);       \
    __attribute__((always_inline, no_instrument_function,                                          \
                   unused)) static __inline__ result spantrace_##name parameters

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists */
#define SPANTRACE_CALL_(name, parameters, arguments)                                               \
    SPANTRACE_WRAPPER_(void, name, parameters) {                                                   \
        void(*exported) parameters;                                                                \
        SPANTRACE_FIND_(exported, "spantrace_" #name);                                             \
        if (exported)                                                                              \
            exported arguments;                                                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* The innermost open span of this thread, for spantrace_enter. */
SPANTRACE_WRAPPER_(spantrace_handle, current, (void)) {
    spantrace_handle (*exported)(void);
    SPANTRACE_FIND_(exported, "spantrace_current");
    return exported ? exported() : 0;
}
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

#ifndef SPANTRACE_BUILDING_LIBRARY
__attribute__((always_inline, no_instrument_function, unused)) static __inline__ void
spantrace_leave_scope_(const char *scope) {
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
