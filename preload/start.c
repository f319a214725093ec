#include "preload/linking/library_start.h"

#include "collector/cpu_threads.h"
#include "collector/file/trace_path.h"
#include "collector/lifecycle.h"
#include "collector/system/complain.h"
#include "preload/allocators/allocator.h"
#include "preload/allocators/unseen.h"
#include "preload/attachment.h"
#include "preload/languages.h"
#include "preload/launch/environment.h"
#include "preload/linking/redirection.h"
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
    return is_loaded_late() || (!&spantrace_never_trace && !getauxval(AT_SECURE));
}

static void start_tracing(struct program *program) {
    enum start_setting setting = START_OFF;
    if (!process.was_loaded_late) {
        complain_start();
        setting = environment_read_start();
        environment_read_settings(&process.settings);
    }
    // The program's own clock_gettime may give made-up times, or allocate.
    process.clock.get_time =
        process.settings.portable_clock ? (void *)clock_gettime : libc_symbol("clock_gettime");
    languages_start();
    struct program unpatched = *program;
    if (setting == START_IF_ATTACHED)
        complain_stop(); // that the attachment has ended is no fault
    if (setting == START_ON || (setting == START_IF_ATTACHED && trace_path_has_session())) {
        patching_prepare(program);
        lifecycle_start(program);
        patching_start();
        unseen_start(hook_is_in_effect("malloc"));
        control.page.mode = recording_mode();
    }
    if (setting != START_ON && (gate.epoch || lifecycle_start_dormant(program)))
        attachment_start(&unpatched);
}

static void start(void) {
    withdraw_unbacked_hooks();
    next_find_all();
    process.was_loaded_late = is_loaded_late();
    process.own_code = module_range_of(&process);
    process.loader_code = module_range_of((const void *)_r_debug.r_brk);
    struct program program = {.arguments = environment_arguments(), .allocator = allocator_find()};
    bool sees_new = process.was_loaded_late ||
                    cxx_hooks_start(hook_is_in_effect("malloc") && hook_is_in_effect("free"));
    program.flags =
        (sees_new ? 0 : PROCESS_OWN_NEW) | (python_uses_its_own_pools() ? PROCESS_PYTHON_POOLS : 0);
    if (may_trace())
        start_tracing(&program);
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
    bool is_of_use = gate.epoch || process.end_attachment;
    if (!may_trace() || (!is_of_use && trace_path_has_session()))
        return;
    int saved_errno = errno;
    set_in_tracer(true);
    if (!process.was_loaded_late)
        environment_prepare_for_descendants();
    if (is_of_use) {
        process_hooks_register_handlers();
        recorders_watch_thread_ends();
    }
    if (is_of_use && !process.was_loaded_late)
        scan_hooks_register_handler();
    for (const struct link_map *module = _r_debug.r_map; module && process.was_loaded_late;
         module = module->l_next)
        redirect_imports(module);
    set_in_tracer(false);
    errno = saved_errno;
}
