#include "collector/stack/libunwind_walk.h"

#include "collector/stack/return_thunks.h"
#include <dlfcn.h>

static int (*backtrace_function)(void **return_addresses, int capacity);
static __thread bool running;

bool libunwind_load(void) {
    void *library = dlopen(LIBUNWIND_NAME, RTLD_NOW | RTLD_LOCAL);
    if (library)
        backtrace_function = dlsym(library, "unw_backtrace");
    return backtrace_function;
}

bool libunwind_is_running(void) {
    return running;
}

void libunwind_walk(struct module_table *modules, struct call_addresses *calls) {
    calls->count = 0;
    calls->cut = true;
    if (running)
        return;
    int saved_errno = errno;
    running = true;
    int count = backtrace_function((void **)calls->addresses, WALK_CAPACITY);
    running = false;
    errno = saved_errno;

    for (int i = 0; i < count; i++)
        if (!is_in_thunk(calls->addresses[i]))
            calls->addresses[calls->count++] = // on AArch64, some releases give one byte less
                (calls->addresses[i] + INSTRUCTION_ALIGNMENT - 1) & -INSTRUCTION_ALIGNMENT;
    // libunwind does not say why it stopped, and guesses its way through code outside every module.
    for (size_t i = 0; i < calls->count; i++) {
        if (!module_find(modules, --calls->addresses[i])) {
            calls->count = i + 1;
            return;
        }
    }
    calls->cut = calls->count == 0 || calls->count == WALK_CAPACITY;
}
