#include "preload/linking/library_start.h"

#include "collector/cpu_threads.h"
#include "collector/file/trace_path.h"
#include "collector/lifecycle.h"
#include "collector/system/complain.h"
#include "preload/allocators/allocator.h"
#include "preload/allocators/unseen.h"
#include "preload/languages.h"
#include "preload/launch/environment.h"
#include "preload/linking/withdrawal.h"
#include "preload/patching/patching.h"
#include "preload/process_hooks.h"
#include "preload/scan_hooks.h"

#include <link.h>
#include <sys/auxv.h>

enum { START_WAIT_US = 100 };

_Atomic bool library_is_started;

static _Atomic bool start_is_claimed;
static __thread bool starting;

// spananalyze exports this, so that an exported LD_PRELOAD does not move the trace it is to read.
extern const char spantrace_never_trace __attribute__((weak, visibility("default")));

static bool python_uses_its_own_pools(void) {
    const char *choice = environment_find("PYTHONMALLOC");
    return !(choice && strncmp(choice, "malloc", strlen("malloc")) == 0) &&
           first_symbol("PyObject_Malloc");
}

// In a setuid program the variables, and the directory, are an attacker's choice.
static bool may_trace(void) {
    return !&spantrace_never_trace && !getauxval(AT_SECURE);
}

static void start(void) {
    withdraw_unbacked_hooks();
    next_find_all();
    process.own_code = module_range_of(&process);
    process.loader_code = module_range_of((const void *)_r_debug.r_brk);
    struct program program = {.arguments = environment_arguments(), .allocator = allocator_find()};
    bool malloc_is_hooked = hook_is_in_effect("malloc");
    program.flags =
        (cxx_hooks_start(malloc_is_hooked && hook_is_in_effect("free")) ? 0 : PROCESS_OWN_NEW) |
        (python_uses_its_own_pools() ? PROCESS_PYTHON_POOLS : 0);
    if (may_trace()) {
        complain_start();
        environment_read_settings(&process.settings);
        // The program's own clock_gettime may give made-up times, or allocate.
        process.clock.get_time =
            process.settings.portable_clock ? (void *)clock_gettime : libc_symbol("clock_gettime");
        languages_start();
        const char *inner_allocator = patching_prepare(malloc_is_hooked);
        if (inner_allocator)
            program.allocator = inner_allocator;
        else if (!malloc_is_hooked)
            program.flags |= PROCESS_OWN_MALLOC;
        lifecycle_start(&program);
        patching_start();
        unseen_start(malloc_is_hooked);
    }
    allocator_publish();
}

bool library_start_slowly(void) {
    if (starting)
        return false;
    if (!atomic_exchange(&start_is_claimed, true)) {
        int saved_errno = errno;
        bool was_in_allocator = in_allocator;
        uint64_t mask = signals_block();
        starting = true;
        start();
        starting = false;
        library_is_started = true;
        signals_restore(mask);
        if (process.settings.cpu_hz && process.recording)
            cpu_threads_start();
        in_allocator = was_in_allocator;
        errno = saved_errno;
    }
    while (!library_is_started)
        sleep_us(START_WAIT_US);
    return true;
}

static void set_in_tracer(bool in_tracer) {
    this_thread.in_tracer = in_tracer;
    gate_announce_change();
}

__attribute__((constructor)) static void construct(void) {
    library_start();
    if (!may_trace() || (!gate.epoch && trace_path_has_session()))
        return;
    int saved_errno = errno;
    set_in_tracer(true);
    environment_prepare_for_descendants();
    if (gate.epoch) {
        process_hooks_register_handlers();
        scan_hooks_register_handler();
        recorders_watch_thread_ends();
    }
    set_in_tracer(false);
    errno = saved_errno;
}
