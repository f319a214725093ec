#include "preload/scan_hooks.h"

#include "collector/lifecycle.h"
#include "collector/scans.h"
#include "preload/linking/next.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>

static bool may_have_destructors;

extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *module);

static void before_destructors(void *exit_function) {
    lifecycle_notice_fork();
    scan_self(SCAN_BEFORE_DESTRUCTORS, exit_function);
}

void scan_hooks_register_handler(void) {
    may_have_destructors = process.settings.scan != SCAN_OFF &&
                           (next_symbol("_Znwm", NULL) || program_calls("__cxa_atexit"));
    // When main returns, exit begins with the destructors of that thread's variables.
    if (may_have_destructors)
        __cxa_thread_atexit_impl(before_destructors, libc_symbol("exit"), &process);
}

// Under another name, since a function that is known not to return is never called by a jump, and
// ours would be a frame in the destructors' stacks.
EXPORT void traced_exit(int status) __asm__("exit");
void traced_exit(int status) {
    if (may_have_destructors)
        before_destructors(NULL);
    void (*volatile next)(int) = NEXT(exit);
    next(status);
}

void scan_hooks_note_prctl(long option, unsigned long argument) {
    if (option == PR_SET_SECCOMP)
        scans_note_filter();
    else if (option == PR_SET_PTRACER)
        scans_note_ptracer(argument);
}

EXPORT int prctl(int option, ...) {
    unsigned long all[4];
    va_list rest;
    va_start(rest, option);
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        all[i] = va_arg(rest, unsigned long);
    va_end(rest);
    scan_hooks_note_prctl(option, all[0]);
    return NEXT(prctl)(option, all[0], all[1], all[2], all[3]);
}

// A program that asks how large a block really is may keep pointers past the size that it asked
// for. NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists
#define SIZE_HOOK(name, parameters, arguments)                                                     \
    EXPORT size_t name parameters;                                                                 \
    size_t name parameters {                                                                       \
        if (unlikely(!scan_facts.program_asks_sizes))                                              \
            scan_facts.program_asks_sizes = true;                                                  \
        return NEXT(name) arguments;                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

SIZE_HOOK(malloc_usable_size, (void *block), (block))
SIZE_HOOK(sallocx, (const void *block, int flags), (block, flags))
SIZE_HOOK(nallocx, (size_t size, int flags), (size, flags))
SIZE_HOOK(tc_malloc_size, (void *block), (block))
SIZE_HOOK(tc_nallocx, (size_t size, int flags), (size, flags))
SIZE_HOOK(mi_usable_size, (const void *block), (block))
SIZE_HOOK(mi_malloc_usable_size, (const void *block), (block))
SIZE_HOOK(mi_good_size, (size_t size), (size))
