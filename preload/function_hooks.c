// The calls that -finstrument-functions puts into every function.
#include "collector/function_spans.h"
#include "preload/allocator.h"
#include "preload/start.h"

EXPORT void __cyg_profile_func_enter(void *function, void *call_site);
EXPORT void __cyg_profile_func_exit(void *function, void *call_site);

// The C library's, which do nothing, unless the program has a tracer of its own.
static __typeof__(__cyg_profile_func_enter) *next_enter;
static __typeof__(__cyg_profile_func_exit) *next_exit;

void __cyg_profile_func_enter(void *function, void *call_site) {
    if (!library_start())
        return;
    record_function_enter((uintptr_t)function, (uintptr_t)call_site, HOOK_FRAME);
    next_enter(function, call_site);
}

void __cyg_profile_func_exit(void *function, void *call_site) {
    if (!library_start())
        return;
    record_function_exit((uintptr_t)function, HOOK_FRAME);
    next_exit(function, call_site);
}

void function_hooks_start(void) {
    next_enter = next_symbol("__cyg_profile_func_enter");
    next_exit = next_symbol("__cyg_profile_func_exit");
}
