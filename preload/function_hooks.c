// The calls that -finstrument-functions puts into every function.
#include "collector/function_spans.h"
#include "collector/stack/capture.h"
#include "preload/linking/library_start.h"
#include "preload/linking/next.h"

EXPORT void __cyg_profile_func_enter(void *function, void *call_site);
EXPORT void __cyg_profile_func_exit(void *function, void *call_site);

// The next ones are the C library's, which do nothing, unless the program has a tracer of its own.
void __cyg_profile_func_enter(void *function, void *call_site) {
    if (!library_start())
        return;
    record_function_enter((uintptr_t)function, (uintptr_t)call_site, HOOK_FRAME);
    NEXT(__cyg_profile_func_enter)(function, call_site);
}

void __cyg_profile_func_exit(void *function, void *call_site) {
    if (!library_start())
        return;
    record_function_exit((uintptr_t)function, HOOK_FRAME);
    NEXT(__cyg_profile_func_exit)(function, call_site);
}
